//! What each actor may do, with the notebook tools and with a gate's.

use serde_json::json;

use super::on;
use crate::support::{Workspace, shared};

/// How many tools there are for reading, writing, creating and comments.
const TOOLS: [(&str, usize); 4] =
    [("notebook_read", 9), ("notebook_write", 4), ("notebook_create", 2), ("comments_list", 3)];

#[track_caller]
fn assert_holds(workspace: &Workspace, settings: &str, actors: &[(&str, [bool; 4])]) {
    let served = workspace.serve(settings);
    for (actor, held) in actors {
        let mut client = workspace.connect(&served, actor);
        let listed = client.tools();
        assert_eq!(TOOLS.map(|(tool, _)| listed.contains(&tool.into())), *held, "{actor}");
        assert_eq!(
            listed.len(),
            TOOLS.iter().zip(held).map(|((_, count), held)| count * usize::from(*held)).sum::<usize>()
        );
        for ((tool, _), _) in TOOLS.iter().zip(held).filter(|(_, held)| !**held) {
            client.refused(tool, json!({}), "forbidden");
        }
        assert_eq!(client.request("tools/call", json!({"name": "Read"}))["error"]["code"], -32602);
    }
}

#[test]
fn the_defaults_hold_and_an_explicit_allow_replaces_them() {
    let (workspace, all, reader) = (Workspace::new(), [true; 4], [true, false, false, true]);
    assert_holds(
        &workspace,
        "",
        &[("claude-code", all), ("opencode", all), ("external-harness", reader), ("other", reader)],
    );
    let settings = "actors:\n  Claude-Code: {notebook_creation: off}\n  opencode: {notebook_creation: false}\n  \
        a: {allow: [write]}\n  b: {allow: [notebook_creation]}\n  c:\n    allow:";
    let no_creation = [true, true, false, true];
    let actors = [
        ("claude-code", no_creation),
        ("opencode", no_creation),
        ("a", [false, true, true, false]),
        ("b", [false, false, true, false]),
        ("c", [false; 4]),
    ];
    assert_holds(&workspace, settings, &actors);
}

#[test]
fn the_requirements_own_yaml_loads_as_written() {
    let Some(file) = shared("requirements/shared-notebooks.txt") else { return };
    let document = std::fs::read_to_string(file).unwrap();
    let actors = [
        ("claude-code", [true; 4]),
        ("opencode", [true, true, true, false]),
        ("external-harness", [true, false, false, false]),
    ];
    assert_holds(
        &Workspace::new(),
        document.split("\n\n").find(|block| block.starts_with("actors:")).unwrap(),
        &actors,
    );
}

#[test]
fn an_actor_that_cannot_read_learns_nothing_by_writing() {
    let workspace = Workspace::new();
    let served = workspace.note("okf/issues/a.md", "CANARY", "CANARY").serve("actors: {a: {allow: [write]}}");
    let mut client = workspace.connect(&served, "a");
    let conflict = client.refused("notebook_update", on("/a", json!({"body": "b", "base_etag": "0"})), "conflict");
    assert!(!conflict.to_string().contains("CANARY"));
    for (notebook, id) in [("issues", "/b"), ("isues", "/a")] {
        let missed =
            client.refused("notebook_update", json!({"notebook": notebook, "id": id, "append": "x"}), "not_found");
        assert!(!missed.to_string().contains("did you mean"), "{missed}");
    }
    client.refused(
        "notebook_update",
        on("/a", json!({"replace": {"old_string": "C", "new_string": "D"}})),
        "forbidden",
    );
    assert_eq!(
        client.request("resources/read", json!({"uri": "okf://issues/a"}))["error"]["data"]["code"],
        "forbidden"
    );
}

#[test]
fn the_required_roles_denies_bind_every_actor_and_every_tool() {
    let workspace = Workspace::team();
    workspace.note("okf/issues/secrets/a.md", "CANARY", "zebra [b](../b.md)").note(
        "okf/issues/b.md",
        "B",
        "zebra [a](secre%74s/a.md)",
    );
    workspace
        .write("okf/issues/secrets/bad.md", "---\ntags: [CANARY]\n---")
        .write(".claude/settings.lax.json", r#"{"permissions": {"allow": ["Read"]}}"#);
    workspace.commit_everything().sh("comment add issues /secrets/a CANARY").succeeds();
    let served = workspace.serve("actors: {opencode: {claudeSettings: lax}}");
    for actor in ["claude-code", "opencode"] {
        let mut client = workspace.connect(&served, actor);
        for tool in ["notebook_read", "notebook_history"] {
            let refusal = client.refused(tool, on("/secrets/a", json!({})), "forbidden");
            assert!(refusal.to_string().contains("from the role private-state"), "{refusal}");
        }
        let seen = json!([
            client.call("notebook_search", json!({"query": "zebra"})),
            client.call("notebook_describe", json!({"notebook": "issues"})),
            (["notebook_list", "notebook_recent", "comments_list"].map(|tool| client.call(tool, json!({})))),
            client.read("issues", "/b")["links"],
            client.call("notebook_validate", json!({}))["error_count"],
        ]);
        assert!(!seen.to_string().contains("CANARY") && !seen.to_string().contains("secrets"), "{seen}");
        assert_eq!((&seen[1]["note_count"], &seen[4]), (&json!(1), &json!(0)));
    }
}

#[test]
fn a_gate_adds_its_tools_and_authority_is_what_both_allow() {
    let workspace = Workspace::wide_open();
    workspace.gate(&["Read", "Edit(okf/issues/**)", "Bash", "mcp__probe"], &["notebook_history"]).note(
        "okf/other/a.md",
        "A",
        "",
    );
    workspace.write("tools/w.py", "open('okf/issues/by-script.txt', 'w')");
    let served =
        workspace.serve("actors: {writer: {allow: [read, write], gate: notes}, reader: {claudeSettings: notes}}");
    let (mut writer, mut reader) = (workspace.connect(&served, "writer"), workspace.connect(&served, "reader"));
    let script = json!({"command": "python3 tools/w.py"});

    assert!(!reader.tools().contains(&"Write".into()) && reader.tools().contains(&"Grep".into()));
    assert!(reader.attempt("Bash", script.clone()).unwrap_err().to_string().contains("doesn't have `write`"));
    reader.refused("Write", json!({"file_path": "okf/issues/a", "content": ""}), "forbidden");
    let borrow = |tool: &str| json!(["notebooks", tool, on("/a", json!({})).to_string()]);
    let borrowed =
        reader.call("mcp__probe__run", json!({"steps": [borrow("notebook_update"), borrow("notebook_history")]}));
    assert_eq!(borrowed["outcomes"], json!(["err:forbidden", "err:forbidden"]));

    writer.call("Bash", script);
    assert_eq!(workspace.git(&["log", "--format=%s"]), "Add okf/issues/by-script.txt (writer, laptop)");
    writer.refused("notebook_update", json!({"notebook": "other", "id": "/a", "append": "x"}), "forbidden");
    writer.refused("Write", json!({"file_path": "okf/issues/by-script.txt", "content": "blind"}), "conflict");
}

#[test]
fn an_edit_to_a_hook_applies_to_the_next_call() {
    let workspace = Workspace::team();
    let served = workspace.serve("actors: {opencode: {claudeSettings: notes}}");
    let mut client = workspace.connect(&served, "opencode");
    let note =
        json!({"notebook": "issues", "type": "Note", "title": "A", "description": "B", "body": "+44 20 7946 0000"});
    assert!(client.refused("notebook_write", note.clone(), "forbidden").to_string().contains("phone numbers"));
    workspace.write(".claude/hooks/no_phone_numbers.py", "");
    client.call("notebook_write", note);
}
