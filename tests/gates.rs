//! Roles into gates: `gates write`, `check` and `explain`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{MANIFEST, ROLES, SETTINGS, Workspace};

fn settings(workspace: &Workspace) -> Value {
    serde_json::from_str(&workspace.read(SETTINGS)).unwrap()
}

#[test]
fn the_team_example_is_current_and_does_what_it_says() {
    let workspace = Workspace::team();
    let before = workspace.snapshot();
    workspace.sh("gates check").succeeds().prints("ok .claude/settings.reviewer.json");
    workspace.sh("gates write").succeeds().lacks("wrote");
    assert_eq!(workspace.snapshot(), before);
    workspace.sh("doctor").succeeds().lacks("warning");

    workspace.dev(&["/space review", "two notes disagree"]).succeeds().says("Add okf/reviews/");
    workspace.put("okf/issues/a.md", "Call +44 20 7946 0000").fails("leave phone numbers out");
    workspace.put("okf/policies/new.md", "A rule.").fails("nobody could be asked");
    workspace.put("okf/issues/a.md", "Fine.").succeeds();
}

#[test]
fn write_unions_roles_and_inline_rules_and_keeps_what_it_does_not_own() {
    let workspace = Workspace::team();
    let foreign = json!({"model": "x", "permissions": {"defaultMode": "plan"}, "hooks": {"Stop": [1]}});
    workspace.write(SETTINGS, foreign.to_string()).configure("agents.notes.deny", "[Edit(okf/locked/**), Read(.env)]");
    workspace.sh("gates write").succeeds().prints("+ deny Edit(okf/locked/**)").prints("+ hook on");

    let written = settings(&workspace);
    let deny = ["Edit(okf/locked/**)", "Read(**/secrets/**)", "Read(.env)", "Read(.env.*)"];
    let allow = ["Edit(okf/**)", "Read", "schedule_cancel", "schedule_create", "schedule_list"];
    let permissions = json!({"defaultMode": "plan", "allow": allow, "ask": ["Edit(okf/policies/**)"], "deny": deny});
    assert_eq!(
        (&written["permissions"], &written["model"], &written["hooks"]["Stop"]),
        (&permissions, &json!("x"), &json!([1]))
    );
    workspace.put("okf/locked/a.md", "a").fails("from agents.notes.deny in .openstation/openstation.yaml");
}

#[test]
fn drift_stops_every_command_that_runs_an_agent_and_none_regenerates() {
    let workspace = Workspace::team();
    workspace.replace(ROLES, "- Read(.env.*)", "- Read(*.pem)");
    let before = workspace.read(SETTINGS);
    for command in ["dev", "dev --agent reviewer", "mcp", "tool list", "tool call Glob", "gates explain Read"] {
        workspace.sh(command).exits(2).says("settings.notes.json: it has drifted").says("gates write");
    }
    workspace.sh("doctor").exits(2).prints("it has drifted");
    workspace.sh("gates check").exits(1).prints("- deny Read(.env.*)\n+ deny Read(*.pem)");
    assert_eq!(workspace.read(SETTINGS), before);

    workspace.sh("gates write").succeeds().prints("- deny Read(.env.*)");
    workspace.sh("dev").succeeds();
    std::fs::remove_file(workspace.path(SETTINGS)).unwrap();
    workspace.sh("gates check").exits(1).prints("missing .claude/settings.notes.json");
    workspace.sh("dev").exits(2).says("hasn't been generated");
}

#[test]
fn reformatting_a_gate_is_not_drift_and_removing_its_hook_is() {
    let workspace = Workspace::team();
    let mut file = settings(&workspace);
    file["permissions"]["deny"].as_array_mut().unwrap().reverse();
    workspace.write(SETTINGS, format!("\u{feff}{file}\r\n")).sh("gates check").succeeds();
    file["hooks"] = json!({});
    workspace.write(SETTINGS, file.to_string()).sh("gates check").exits(1).prints("+ hook on");
}

#[test]
fn hand_written_rules_are_dropped_only_by_force() {
    let workspace = Workspace::new();
    workspace.sh("gates check").succeeds().says("Nothing is generated");
    workspace
        .write(ROLES, "roles: {reader: {scope: agent, allow: [Read]}}")
        .configure("agents.notes.roles", "[reader]");
    let before = workspace.read(SETTINGS);
    workspace.sh("gates write").fails("deny Read(**/secrets/**)").says("of a role in .openstation/roles.yaml");
    assert_eq!(workspace.read(SETTINGS), before);
    workspace.sh("gates write --force").succeeds().prints("- deny Read(**/secrets/**)");

    workspace.replace(SETTINGS, r#""Read""#, r#""Read", "Bash""#).sh("gates write").fails("allow Bash");
    workspace.sh("gates write --force").succeeds();
    workspace.configure("agents.notes.roles", "[]").sh("dev").exits(2).says("drifted");
    workspace.sh("gates write").succeeds().prints("- allow Read");
}

#[test]
fn a_required_role_is_held_or_exempted_with_a_reason() {
    let workspace = Workspace::team();
    workspace
        .configure("agents.reviewer.roles", "[reader]")
        .sh("gates write")
        .exits(2)
        .says("`private-state` is required");
    for blank in ["''", "'  '", "null"] {
        workspace
            .configure("agents.reviewer.exempt.private-state", blank)
            .sh("gates write")
            .exits(2)
            .says("needs a reason");
    }
    workspace.configure("agents.reviewer.exempt.private-state", "It audits them.").sh("gates write").succeeds();
    workspace.sh("gates explain Read a/secrets/b --agent reviewer").prints("allow\n");
    workspace.sh("gates explain Read .env --agent reviewer").prints("deny\n").prints("the floor");
}

#[test]
fn explain_gives_the_verdict_first_and_then_where_everything_came_from() {
    let workspace = Workspace::team();
    workspace.symlink("okf/link.md", "../.env");
    for (call, verdict, because) in [
        ("Read a/secrets/b", "deny", "from the role private-state in .openstation/roles.yaml"),
        ("Read(okf/a.md)", "allow", "allow rule"),
        ("Read okf/link.md", "deny", "symbolic link"),
        ("Read ../a", "deny", "outside the workspace"),
        (
            "Write okf/policies/a.md",
            "ask",
            "ask rule Edit(okf/policies/**) in .claude/settings.notes.json, from the role notes-writer",
        ),
        ("Edit src/a", "deny", "the floor"),
        ("Edit okf/a", "allow", "no_phone_numbers.py sees the call"),
        ("Edit okf/reviews/a --space review", "allow", "from agents.reviewer.allow in"),
        ("Bash ls", "deny", "no rule in"),
        ("Skill", "deny", "anything to do"),
        ("Grep --person an-admin --space slack:dm", "allow", "profile: admin, from agents.notes.channels[0]"),
        ("Read okf/a --person a-member --space slack:dm", "deny", "admits only admin"),
    ] {
        let explained = workspace.sh(&format!("gates explain {call}")).succeeds().prints(because);
        assert_eq!(explained.stdout.lines().next(), Some(verdict), "{call}");
    }
    workspace.sh("gates explain Raed").exits(2).says("did you mean `Read`?");
    assert!(workspace.events("turned_away").is_empty());
}

fn role() -> impl Strategy<Value = Value> {
    let rules = |most| prop::collection::vec("(Read|Edit)\\((okf/)?(a|b|\\*\\*)\\)", 0..=most);
    (rules(3), rules(1), rules(1))
        .prop_map(|(allow, ask, deny)| json!({"scope": "agent", "allow": allow, "ask": ask, "deny": deny}))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn role_order_never_matters_a_deny_never_grants_and_no_allow_beats_one(
        roles in prop::collection::vec(role(), 4),
        order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
        denied in "okf/(a|b)",
    ) {
        let workspace = Workspace::without_git();
        let generate = |roles: Vec<(String, Value)>| {
            let names: Vec<_> = roles.iter().map(|(name, _)| name).collect();
            workspace.write(MANIFEST, json!({"agents": {"notes": {"roles": names}}}).to_string());
            workspace.write(ROLES, json!({"roles": serde_json::Map::from_iter(roles)}).to_string());
            workspace.write(SETTINGS, "{}").sh("gates write").succeeds();
            let calls = ["Read okf/a", "Write okf/a", "Read okf/b", "Write okf/b"];
            (workspace.read(SETTINGS), calls.map(|call| (call, workspace.sh(&format!("gates explain {call}")).succeeds().stdout)))
        };
        let named = |order: &[usize]| Vec::from_iter(order.iter().map(|index| (format!("r{index}"), roles[*index].clone())));
        let before = generate(named(&[0, 1, 2, 3]));
        prop_assert_eq!(&generate(named(&order)), &before);

        let rule = format!("Read({denied})");
        let added = json!({"scope": "agent", "deny": [rule], "allow": [rule, format!("Edit({denied})")]});
        let (_, after) = generate([named(&order), vec![("added".into(), added)]].concat());
        for ((call, before), (_, after)) in before.1.iter().zip(after) {
            let expected = if call.ends_with(&denied) { Some("deny") } else { before.lines().next() };
            prop_assert_eq!(after.lines().next(), expected, "{}", call);
        }
    }
}
