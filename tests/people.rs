//! Identity, admission, routing, and which profile and gate a message gets.

use serde_json::{Value, json};

use crate::support::anthropic::{reply, serve, text};
use crate::support::{Chat, MANIFEST, PEOPLE, ROLES, SETTINGS, Workspace, run, shared};

fn placement(workspace: &Workspace, flags: &str) -> Value {
    workspace.sh(format!("gates explain Read okf/a --json {flags}").trim()).succeeds().json()
}

/// The agent, the profile and the gate.
fn resolved(workspace: &Workspace, flags: &str) -> String {
    let found = placement(workspace, flags);
    ["agent", "profile", "gate"].map(|key| found[key]["name"].as_str().unwrap_or("refused")).join(" ")
}

/// The team, with a gate and a profile for a space and for a person to name.
fn with_overrides() -> Workspace {
    let workspace = Workspace::team();
    let deny = ["Read(.env)", "Read(.env.*)", "Read(**/secrets/**)"];
    for name in ["spaces", "persons"] {
        let gate = json!({"permissions": {"allow": [format!("Read(okf/{name}/**)")], "deny": deny}});
        workspace.write(&format!(".claude/settings.{name}.json"), gate.to_string());
        workspace.write(&format!(".openstation/profiles/{name}.md"), format!("PROFILE {name}"));
    }
    workspace
}

#[test]
fn the_requirements_own_yaml_loads_as_written() {
    let Some(file) = shared("requirements/roles-and-people.txt") else { return };
    let (workspace, document) = (Workspace::new(), std::fs::read_to_string(file).unwrap());
    for (file, key) in [(ROLES, "roles:\n"), (PEOPLE, "members:\n"), (MANIFEST, "agents:\n")] {
        workspace.write(file, document.split("\n\n").find(|block| block.starts_with(key)).unwrap());
    }
    workspace.sh("gates write --force").succeeds();
    workspace.sh("gates check").succeeds();
    assert_eq!(resolved(&workspace, "--person slack:U01234567 --space slack:dm"), "notes admin notes");
    assert_eq!(resolved(&workspace, "--person telegram:123456789 --space telegram:dm"), "notes member notes");
    assert_eq!(placement(&workspace, "--person sam --space slack:dm")["verdict"], "deny");
}

#[test]
fn a_contact_matches_however_it_was_typed() {
    let workspace = Workspace::team();
    workspace.replace(PEOPLE, "email: admin@example.com", "Email: [Admin@Example.com, kim@example.com]");
    for (contact, person) in [
        ("telegram:1000000002", json!("a-member")),
        ("email:ADMIN@example.COM", json!("an-admin")),
        ("email:kim@example.com", json!("an-admin")),
        ("An-Admin", json!("an-admin")),
        ("email:\u{212a}im@example.com", Value::Null),
        ("slack:1000000002", Value::Null),
    ] {
        assert_eq!(placement(&workspace, &format!("--person {contact}"))["person"], person, "{contact}");
    }
}

#[test]
fn a_stranger_is_refused_at_no_cost_unless_there_is_a_default_role_or_slack_vouches() {
    let mut workspace = Workspace::team();
    let server = serve(&mut workspace, |_| reply(&[text("done")]));
    let stranger = |role| run(&mut workspace.command(&["dev", "--person", "slack:U9", "--as", role]), "hi");
    stranger("member").fails("slack:U9 isn't in .openstation/people.yaml");
    workspace.sh("tool list --person slack:U9").fails("no defaultRole");
    assert!(server.requests().is_empty());
    assert_eq!(workspace.events("turned_away")[0]["by"], "cli:sam as slack:U9");

    workspace.replace(PEOPLE, "members:", "defaultRole: member\nmembers:");
    stranger("admin").succeeds().says("with the role member, from defaultRole");
    workspace.write(PEOPLE, "# nobody yet\n");
    stranger("member").fails("no defaultRole");
    std::fs::remove_file(workspace.path(PEOPLE)).unwrap();
    stranger("admin").succeeds().says("with the role admin, from --as");
    workspace.sh("tool list --person telegram:9").fails("there is no .openstation/people.yaml");
    assert_eq!(Vec::from_iter(workspace.events("asked").iter().map(|it| it["role"].clone())), ["member", "admin"]);
}

#[test]
fn a_space_admits_only_its_roles_and_a_role_with_no_profile_is_refused() {
    let workspace = Workspace::team();
    workspace.sh("dev --space slack:dm:D1 --person an-admin").succeeds();
    workspace.sh("dev --space slack:dm:D1 --person a-member").fails("admits only admin");
    workspace.sh("dev --space slack:dm --person a-member --as admin --agent notes").fails("admits only admin");
    workspace.sh("dev --space slack:dm").fails("admits only admin");

    workspace.replace(ROLES, "  admin:", "  guest: {scope: both}\n  admin:").replace(
        PEOPLE,
        "role: member",
        "role: guest",
    );
    workspace.sh("dev --person a-member").fails("profiles/guest.md is missing");
    workspace.sh("dev").succeeds().says("people with the role guest are refused");
}

#[test]
fn profile_and_gate_each_resolve_person_then_space_then_agent() {
    // Every way of setting the four overrides.
    for bits in 0..16 {
        let [space_profile, space_gate, person_profile, person_gate] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
        let keys = |name: &str, profile: bool, gate: bool| {
            let set = [("profile", profile), ("claudeSettings", gate)].into_iter().filter(|(_, is_set)| *is_set);
            Value::from_iter(set.map(|(key, _)| (key, name)))
        };
        let (mut channel, mut person) =
            (keys("spaces", space_profile, space_gate), keys("persons", person_profile, person_gate));
        (channel["id"], person["id"], person["role"]) = (json!("here"), json!("p"), json!("admin"));
        let workspace = with_overrides();
        workspace.configure("agents.notes.channels", &json!([channel]).to_string());
        workspace.write(PEOPLE, json!({"members": [person]}).to_string());

        let pick = |by_person, by_space, own| {
            if by_person {
                "persons"
            } else if by_space {
                "spaces"
            } else {
                own
            }
        };
        let expected = |is_there: bool| {
            let profile = pick(person_profile, space_profile && is_there, "member");
            format!("notes {profile} {}", pick(person_gate, space_gate && is_there, "notes"))
        };
        assert_eq!(resolved(&workspace, "--person p --space here"), expected(true));
        assert_eq!(resolved(&workspace, "--person p --space elsewhere"), expected(false));
    }
}

#[test]
fn the_startup_role_is_only_the_profile_fallback_and_an_admission_role_selects_nothing() {
    let workspace = Workspace::team();
    workspace.write(".claude/settings.admin.json", "{}");
    assert_eq!(resolved(&workspace, "--as admin"), "notes member notes");
    assert_eq!(resolved(&workspace, "--person an-admin"), "notes member notes");
    workspace.configure("agents.notes.profile", "null");
    assert_eq!(resolved(&workspace, "--person an-admin"), "notes member notes");
    assert_eq!(resolved(&workspace, "--person a-member --as admin"), "notes admin notes");
    workspace.sh("dev --as admn").exits(2).says("did you mean `admin`?");
    workspace.sh("dev --as reader").exits(2).says("has `scope: agent`");
}

#[test]
fn the_most_specific_channel_wins_and_then_the_default() {
    let workspace = Workspace::new();
    for (agent, channel) in
        [("a", "slack"), ("b", "slack:dm"), ("c", "#Ops"), ("d", "email:ops"), ("e", "telegram:group:-100")]
    {
        workspace.sh(&format!("agents add {agent} --channel {channel}")).succeeds();
    }
    for (space, agent) in [
        ("slack:channel:C1", "a"),
        ("slack:dm:D1", "b"),
        ("slack:D1", "b"),
        ("slack:Design", "a"),
        ("slack:dm:ops", "c"),
        ("email:dm:OPS", "d"),
        ("telegram:-100", "e"),
        ("telegram:dm:-100", "notes"),
        ("email", "notes"),
    ] {
        assert_eq!(resolved(&workspace, &format!("--space {space}")), format!("{agent} member {agent}"), "{space}");
    }
    workspace.configure("agents.notes.default", "false").sh("dev").exits(2).says("pass --agent");
}

#[test]
fn one_process_serves_each_message_with_its_own_agent_authority_and_history() {
    let mut workspace = with_overrides();
    let server = serve(&mut workspace, |_| reply(&[text("done")]));
    workspace.replace(PEOPLE, "role: member", "role: member\n    claudeSettings: persons\n    profile: persons");
    let lines = ["/person an-admin", "FIRST", "/space review", "SECOND", "/space", "/person a-member", "THIRD"];
    workspace
        .dev(&[&lines[..], &["/person nobody", "FOURTH", "/person an-admin", "FIFTH"]].concat())
        .fails("nobody isn't in");

    let seen: Vec<_> = server.requests().iter().map(|request| request.body.to_string()).collect();
    let holds = |index: usize, texts: [&str; 3]| texts.map(|text| seen[index].contains(text));
    assert_eq!(holds(1, ["gaps and contradictions. You", "SECOND", "FIRST"]), [true, true, false]);
    assert_eq!(holds(2, ["PROFILE persons", "FIRST", r#""name":"Write""#]), [true, false, false]);
    assert_eq!(holds(3, ["FIRST", "THIRD", "FOURTH"]), [true, false, false]);
    let asked = workspace.events("asked");
    assert_eq!(Vec::from_iter(asked.iter().map(|it| it["gate"].clone())), ["notes", "reviewer", "persons", "notes"]);
}

#[test]
fn a_spaces_gate_is_enforced_and_its_profiles_tools_grant_nothing() {
    let workspace = with_overrides();
    workspace.write(".openstation/profiles/spaces.md", "---\ntools: [Read, Write]\n---\n").write("okf/spaces/a", "a");
    workspace.configure("agents.notes.channels", "[{id: here, profile: spaces, claudeSettings: spaces}]");
    let call = |tool: &str, arguments: Value| workspace.sh(&format!("tool call {tool} {arguments} --space here"));
    call("Read", json!({"file_path": "okf/spaces/a"})).succeeds();
    call("Read", json!({"file_path": "okf/policies/notes.md"})).fails("no rule in .claude/settings.spaces.json");
    call("Write", json!({"file_path": "okf/spaces/b", "content": "b"})).fails("no rule in");
    call("Glob", json!({"pattern": "*"})).fails("no tool `Glob`");
    workspace.sh("gates explain Glob --space here").prints("deny\n").prints("the profile's `tools`");
}

#[test]
fn removing_a_person_bites_on_their_next_message() {
    let workspace = Workspace::team();
    let mut chat = Chat::start(workspace.command(&["dev", "--person", "a-member"]));
    chat.send("one thing").until("committed");
    assert!(workspace.git(&["log", "-1"]).contains("cli:sam as a-member"));
    workspace.replace(PEOPLE, "id: a-member", "id: someone-else");
    chat.send("another thing").until("a-member isn't in");
    workspace.write(SETTINGS, "{");
    chat.send("a third").until("until the configuration is mended");
}

#[test]
fn what_a_role_hides_is_in_no_shared_conversation_state_or_index() {
    let workspace = Workspace::wide_open();
    workspace.note("okf/issues/hr/pay.md", "CANARY", "Text.");
    workspace
        .write(ROLES, "roles: {member: {scope: person}, guest: {scope: person, deny: ['Read(okf/issues/hr/**)']}}");
    workspace.sh("members add kim").succeeds();
    let as_kim = || {
        let steps =
            json!([["history"], ["call", "mcp__probe__run", {"steps": [["get", "kept"], ["set", "kept", "CANARY"]]}]]);
        run(&mut workspace.command(&["dev", "--executor", "puppet", "--person", "kim"]), &steps.to_string())
            .succeeds()
            .stdout
    };
    as_kim();
    assert!(as_kim().starts_with("ok:1") && as_kim().contains("CANARY"));
    workspace.sh("members set-role kim guest").succeeds();
    let reply = as_kim();
    assert!(reply.starts_with("ok:0") && !reply.contains("CANARY"), "{reply}");
    workspace.sh("notebook index issues").succeeds();
    assert!(!workspace.read("okf/issues/index.md").contains("CANARY"));
    let authority = workspace.review().page("/authority");
    assert!(authority.contains("Read(okf/issues/hr/**)") && authority.contains("<h3>kim</h3>"));
}
