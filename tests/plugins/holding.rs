//! Third-party plugins: what they hold, and how they fail to load.

use serde_json::json;

use crate::support::{ALL_FILES, MANIFEST, SETTINGS, Workspace};

#[test]
fn authority_is_request_and_grant_and_gate() {
    let workspace = Workspace::wide_open();
    workspace.note("okf/issues/a.md", "Zebra", "");
    let steps = json!([
        ["stat", "okf/index.md"],
        ["write", "okf/a", ""],
        ["search", "zebra"],
        ["skill", "note"],
        ["command", "python3 tools/stats.py"]
    ]);
    let allowed =
        || workspace.probe(steps.clone()).iter().map(|outcome| outcome.starts_with("ok:")).collect::<Vec<_>>();
    assert_eq!(allowed(), [true; 5]);

    for (requests, grant) in [(ALL_FILES, "null"), ("{}", ALL_FILES)] {
        workspace.install("probe", "tool", requests, grant);
        assert_eq!(allowed(), [false; 5], "{requests} and {grant}");
    }
    workspace.install("probe", "tool", ALL_FILES, "{read: [okf/index.md], uses: [notebooks]}");
    assert_eq!(workspace.probe(steps.clone())[1..3], ["err:PermissionDenied", "ok:0"]);

    workspace.install("probe", "tool", ALL_FILES, ALL_FILES).gate(&["mcp__probe"], &[]);
    assert_eq!(allowed(), [false; 5]);
    workspace.gate(&["Read"], &[]).call("mcp__probe__run", json!({"steps": []})).fails("no rule");
}

#[test]
fn a_built_in_can_be_narrowed_like_any_other() {
    let workspace = Workspace::new();
    workspace.configure("plugins.files.grant", "{read: [okf/**]}").get("okf/index.md").succeeds();
    workspace.get("tools/stats.py").fails("the plugin doesn't hold that path");
}

#[test]
fn a_read_only_tool_is_held_to_it() {
    let workspace = Workspace::wide_open();
    workspace
        .call("mcp__probe__look", json!({"steps": [["write", "okf/a", "x"]]}))
        .prints("PermissionDenied")
        .says("declares itself read-only");
    assert!(!workspace.has("okf/a"));
}

#[test]
fn state_is_private_to_a_plugin_under_a_gate_and_has_a_quota() {
    let workspace = Workspace::wide_open();
    workspace.probe(json!([["set", "k", "v"]]));
    assert_eq!(workspace.probe(json!([["get", "k"], ["flood-state"]])), ["ok:v", "err:limit_exceeded"]);

    workspace.configure("plugins.twin", "{path: plugins/probe}").gate(&["mcp__twin", "mcp__probe"], &[]);
    workspace.call("mcp__twin__run", json!({"steps": [["get", "k"]]})).prints(r#"["ok:"]"#);
    workspace
        .write(".claude/settings.other.json", workspace.read(SETTINGS))
        .configure("agents.notes.claudeSettings", "other");
    assert_eq!(workspace.probe(json!([["get", "k"]])), ["ok:"]);
}

#[test]
fn settings_overlay_the_defaults_and_a_typo_is_an_error() {
    let workspace = Workspace::wide_open();
    assert_eq!(workspace.probe(json!([["settings"]])), [r#"ok:{"colour":"red"}"#]);
    assert_eq!(
        workspace.configure("plugins.probe.settings", "{colour: blue}").probe(json!([["settings"]])),
        [r#"ok:{"colour":"blue"}"#]
    );
    workspace
        .configure("plugins.probe.settings", "{color: blue}")
        .run(&["tool", "list"])
        .exits(2)
        .says("did you mean `colour`?");
}

#[test]
fn a_plugin_or_tool_that_cannot_load_is_named_and_the_rest_work() {
    let workspace = Workspace::wide_open();
    let list = || workspace.run(&["tool", "list"]).succeeds().prints("notebook_write");
    list().prints("mcp__probe__run").says(r#"the tool "bad.name" of the plugin probe is left out"#);

    workspace.write("plugins/puppet/plugin.yaml", "kind: tool");
    list().says("it is not built for the `tool` world; in plugin.yaml, write `kind: executor`");
    workspace.write("plugins/probe/plugin.wasm", b"\0asm\x01\0\0\0");
    list().says("it is a core module");
    workspace.write("okf/p/plugin.yaml", "kind: tool").configure("plugins.probe.path", "okf/p");
    list().says("no plugin loads from there");
}

#[test]
fn compiled_code_is_never_cached_where_others_could_write_it() {
    use std::os::unix::fs::PermissionsExt;
    let workspace = Workspace::new();

    std::fs::create_dir_all(workspace.home.join("open/openstation")).unwrap();
    std::fs::set_permissions(workspace.home.join("open/openstation"), std::fs::Permissions::from_mode(0o777)).unwrap();
    // With no agent, `doctor` has nothing to compile.
    workspace.write(MANIFEST, "agents: {}");
    for (cache, problem) in
        [(workspace.path("okf/cache"), "inside the workspace"), (workspace.home.join("open"), "other users can write")]
    {
        crate::support::run(workspace.command(&["doctor"]).env("XDG_CACHE_HOME", cache), "").prints(problem);
    }
    assert!(!workspace.has("okf/cache"));
}

#[test]
fn a_wildcard_does_not_reach_other_plugins_settings() {
    let workspace = Workspace::wide_open();
    let steps = json!([["read", MANIFEST], ["stat", ".OpenStation"]]);
    assert_eq!(workspace.probe(steps.clone()), ["err:PermissionDenied"; 2]);
    workspace.get(MANIFEST).succeeds();
    workspace.install("probe", "tool", "{read: [.openstation]}", "{read: [.openstation]}");
    assert!(workspace.probe(steps)[0].contains("agents:"));
}

#[test]
fn arguments_are_checked_against_the_schema_before_the_plugin_runs() {
    let workspace = Workspace::wide_open();
    workspace
        .call("mcp__probe__run", json!({"steps": [["set", 5.5]]}))
        .fails("mcp__probe__run: steps/0/1: want string, but got number");
    workspace.call("mcp__probe__run", json!({})).fails("missing properties 'steps'");
}
