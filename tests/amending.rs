//! `agents add`, and the `members` commands.

use serde_json::json;

use crate::support::{MANIFEST, PEOPLE, ROLES, Workspace};

#[track_caller]
fn assert_only_gained_lines(before: &str, after: &str) {
    let mut rest = after.split_inclusive('\n');
    assert!(before.split_inclusive('\n').all(|old| rest.any(|new| new == old)), "{before}\nbecame\n{after}");
}

#[test]
fn a_new_agent_works_at_once_with_or_without_roles() {
    for workspace in [Workspace::new(), Workspace::team()] {
        let before = workspace.read(MANIFEST);
        let added = workspace.sh("agents add triage --channel bugs --channel telegram:group:-100").succeeds();
        added.prints("created .claude/agents/triage.md").prints("created .claude/settings.triage.json");
        assert_only_gained_lines(&before, &workspace.read(MANIFEST));

        workspace.sh("gates check").succeeds();
        workspace.dev(&["/space bugs", "the build is red"]).succeeds().says("Agent: triage").says("committed");
        workspace.sh("gates explain Read a/secrets/b --agent triage").prints("deny\n");
        let listed = workspace.sh("agents list --json").json();
        assert_eq!(listed.as_array().unwrap().last().unwrap()["channels"], json!(["bugs", "telegram:group:-100"]));
        workspace.sh("agents list").prints("\nnotes ").prints("bugs, telegram:group:-100");
    }
}

#[test]
fn any_layout_is_added_to_and_a_lone_agent_stays_the_default() {
    for manifest in [
        "agents:\n  notes:\n",
        "agents: {notes: {}} # mine",
        "agents:\n  notes: {executor: offline}\n",
        "---\n# top\nagents:\n    notes:\n        executor: offline # why\n\n# limits\nlimits:\n    steps: 3\n",
        "\u{feff}agents:\r\n  notes:\r\n    default: false\r\n  # end\r\n",
    ] {
        let workspace = Workspace::new();
        workspace.write(MANIFEST, manifest).sh("agents add no --channel 123").succeeds();
        workspace.sh("dev").succeeds().says("Agent: notes");
        workspace.sh("dev --space 123").succeeds().says("Agent: no,");
        let after = workspace.read(MANIFEST);
        assert_eq!(after.matches('#').count(), manifest.matches('#').count(), "{after}");
        assert_eq!(after.matches('\r').count(), if manifest.contains('\r') { after.lines().count() } else { 0 });
    }
    for people in [
        "",
        "# none yet",
        "members:\n",
        "members: []\n",
        "members:\n- id: a # first\n  role: admin\ndefaultRole: admin",
    ] {
        let workspace = Workspace::new();
        workspace
            .write(PEOPLE, people)
            .sh("members add no --contact telegram:007 --contact email:a@b.example")
            .succeeds();
        workspace.sh("gates explain Read --person telegram:007").prints("person:  no\n");
        assert_eq!(workspace.read(PEOPLE).matches('#').count(), people.matches('#').count());
    }
}

#[test]
fn the_first_member_creates_a_closed_roster_and_a_missing_profile() {
    let workspace = Workspace::new();
    workspace
        .sh("members add kim --role lead")
        .succeeds()
        .says("only the people in the roster")
        .prints("profiles/lead.md");
    let expected = json!([{"id": "kim", "role": "lead", "profile": null, "claudeSettings": null, "contacts": []}]);
    assert_eq!(workspace.sh("members list --json").json(), expected);
    workspace.sh("members list").says("Only the people in");
    workspace.sh("dev --person kim").succeeds();

    let (before, profile) = (workspace.read(PEOPLE), workspace.read(".openstation/profiles/member.md"));
    workspace.sh("members add lee --contact slack:U1").succeeds().lacks("defaultRole");
    assert_only_gained_lines(&before, &workspace.read(PEOPLE));
    assert_eq!(workspace.read(".openstation/profiles/member.md"), profile);
}

#[test]
fn an_addition_that_would_be_a_mistake_changes_nothing() {
    let workspace = Workspace::team();
    workspace.write(".claude/settings.taken.json", r#"{"permissions": {"deny": ["Bash"]}}"#).sh("log").succeeds();
    let before = workspace.snapshot();
    for (command, code, message) in [
        ("agents add Reviewer", 1, "already"),
        ("agents add ../x", 2, "is not a name"),
        ("agents add b --channel #Review", 2, "ambiguous"),
        ("agents add taken", 1, "no role gave it"),
        ("members add A-Member", 1, "listed already"),
        ("members add b --role lead", 2, "`lead` isn't declared"),
        ("members add b --contact slack:u0000000001", 2, "belongs to both"),
        ("members add b --contact slak:U1", 2, "did you mean `slack`?"),
    ] {
        workspace.sh(command).exits(code).says(message);
        assert_eq!(workspace.snapshot(), before, "{command}");
    }
}

#[test]
fn additions_made_together_are_all_kept() {
    let workspace = &Workspace::new();
    std::thread::scope(|scope| {
        (0..8).for_each(|number| _ = scope.spawn(move || workspace.sh(&format!("members add p{number}")).succeeds()));
    });
    assert_eq!(workspace.sh("members list --json").json().as_array().unwrap().len(), 8);
}

#[test]
fn a_comment_stays_with_its_entry_and_a_leftover_gate_or_missing_profile_is_seen_to() {
    let workspace = Workspace::team();
    for (file, command) in [(MANIFEST, "agents add b"), (PEOPLE, "members add b")] {
        let before = workspace.read(file) + "\n    # deny: [Bash]\n";
        workspace.write(file, &before).sh(command).succeeds();
        assert!(workspace.read(file).starts_with(&before), "{}", workspace.read(file));
    }
    workspace.write(".claude/settings.c.json", workspace.read(".claude/settings.b.json"));
    workspace.sh("agents add c").fails("generated for another agent");
    std::fs::remove_file(workspace.path(".openstation/profiles/admin.md")).unwrap();
    workspace.sh("members add c --role admin").succeeds().prints("created .openstation/profiles/admin.md");
}

#[test]
fn a_new_agent_is_kept_from_what_the_default_one_is() {
    let workspace = Workspace::new();
    workspace.gate(&["Read"], &["Read(okf/hr/**)"]).sh("agents add triage").succeeds();
    workspace.sh("gates explain Read okf/hr/pay.md --agent triage").prints("deny\n");
    let team = Workspace::team();
    team.sh("agents add triage").succeeds();
    team.sh("gates explain Write okf/policies/a.md --agent triage").prints("ask\n");
}

#[test]
fn a_role_is_changed_and_a_person_removed_in_any_layout() {
    for people in [
        "# ours\nmembers:\n  - id: kim\n    role: member\n  - id: lee # the lead\n    role: member\n  - {id: max, role: member}\n",
        "\u{feff}members:\r\n- id: kim\r\n  role: member # for now\r\n  contacts:\r\n    cli: [a, b]\r\n\r\n- id: lee\r\n  role: 'member'\r\n- id: max\r\n  role: member",
        "members: [{id: kim, role: member}, {id: lee, role: member}, {id: max, role: member}] # all\n",
        r#"{"members": [{"id": "kim", "role": "member"}, {"id": "lee", "role": "member"}, {"id": "max", "role": "member"}]}"#,
        "members:\n    # First\n    -   id: kim\n        role: member\n    # Second\n    -   id: lee\n        role: member\n    -   id: max\n        role: member\n",
    ] {
        for order in [["kim", "max", "lee"], ["lee", "kim", "max"]] {
            let workspace = Workspace::new();
            let roles = || {
                Vec::from_iter(
                    workspace.sh("members list --json").json().as_array().unwrap().iter().map(|it| it["role"].clone()),
                )
            };
            workspace.write(PEOPLE, people).sh("members set-role LEE lead").succeeds().prints("profiles/lead.md");
            assert_eq!(roles(), ["member", "lead", "member"]);
            assert_eq!(workspace.read(PEOPLE).matches('#').count(), people.matches('#').count());
            for (id, left) in order.into_iter().zip([2, 1, 0]) {
                workspace.sh(&format!("members remove {id}")).succeeds();
                assert_eq!(roles().len(), left, "{people}");
            }
            workspace.sh("members remove kim").fails("kim isn't in");
            workspace.sh("members add kim").succeeds();
        }
    }
}

#[test]
fn under_a_default_role_no_removal_lifts_a_restriction() {
    let workspace = Workspace::new();
    workspace.write(ROLES, "roles: {member: {scope: person}, viewer: {scope: person, deny: [Edit]}}");
    workspace.write(PEOPLE, "defaultRole: member\nmembers:\n- {id: kim, role: viewer}\n- {id: lee, role: member}\n");
    workspace.sh("members remove kim").fails("without their restrictions");
    workspace.sh("members remove lee").succeeds().says("admits anyone, lee too");
    workspace.sh("members add joe").succeeds();
    workspace
        .replace(PEOPLE, "id: joe", "id: joe\n  profile: admin")
        .sh("members remove joe")
        .fails("their restrictions");
    workspace.sh("members invite max --role viewr").fails("did you mean `viewer`?");
    workspace.sh("members invite kim --role member").fails("members set-role");
    workspace.sh("members invite max --expires 31d").exits(2).says("up to 30d");
}

#[test]
fn a_person_can_be_removed_while_a_gate_is_broken_and_a_role_with_no_rules_is_pointed_out() {
    let workspace = Workspace::new();
    workspace.sh("members add kim --role viewer").succeeds().says("viewer can do all that a member can");
    workspace.sh("members add lee --role admin").succeeds().lacks("can do all");
    workspace.gate(&["Read"], &["Raed(okf/**)"]).sh("members remove kim").succeeds();
    assert!(!workspace.read(PEOPLE).contains("kim"));
    workspace.write(PEOPLE, "members: [{id: lee").sh("members remove lee").exits(2).says(PEOPLE);
}
