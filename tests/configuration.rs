//! Mistakes in a workspace's set-up stop the start, naming the file and the fix.

use serde_json::json;

use crate::support::{MANIFEST, SETTINGS, Workspace, run};

#[test]
fn each_mistake_names_its_file_and_fix() {
    let deny = |rule: &str| json!({"permissions": {"deny": [rule]}}).to_string();
    for (file, content, message) in [
        (SETTINGS, "{\n\"permissions\": {},\n}".into(), "trailing comma at line 3"),
        (SETTINGS, deny("Read(.env"), "doesn't end with `)`"),
        (SETTINGS, deny("Raed(.env)"), "did you mean `Read`?"),
        (SETTINGS, deny("Read(!a)"), "exceptions aren't supported"),
        (SETTINGS, deny("Read(*.{a,b})"), "one rule for each"),
        (SETTINGS, deny(r"Read(okf\issues)"), "write `/`"),
        (SETTINGS, "// mine\n{}".into(), "no comments"),
        (".claude/agents/notes.md", "---\ndisallowedTools: Wirte\n---\nHelps.".into(), "did you mean `Write`?"),
        (".claude/agents/notes.md", "---\ndisallowed-tools: Write\n---\nHelps.".into(), "mean `disallowedTools`?"),
        (".claude/agents/notes.md", "---\ndisallowedTools: Edit(a)\n---\nHelps.".into(), "put rules in the gate"),
        (MANIFEST, "agents:\n\tnotes: {}".into(), "spaces, not tabs"),
        (MANIFEST, "agents: {notes: {}}\nlimits: {toolSeconds: 60s}".into(), "with no unit"),
        (MANIFEST, "agents: {notes: {}}\nplugins: {anthropic: {settings: {modle: x}}}".into(), "mean `model`?"),
        (SETTINGS, deny("Read([a)"), "unclosed character class"),
        (SETTINGS, r#"{"permissions": {"Deny": []}}"#.into(), "did you mean `deny`?"),
        (SETTINGS, r#"{"permissions": {"deny": ["Read"], "deny": []}}"#.into(), "duplicate field `deny`"),
        (SETTINGS, r#"{"hooks": {"PreToolUse": [{}]}}"#.into(), "missing field `hooks`"),
        (SETTINGS, r#"{"hooks": {"PreToolUse": [], "PreToolUse": []}}"#.into(), "duplicate field `PreToolUse`"),
        (MANIFEST, "agents: {notes: {}}\nautocommit: true".into(), "did you mean `autoCommit`?"),
        (MANIFEST, "agents:\n  notes: {}\n  notes: {}".into(), "duplicate entry"),
        (MANIFEST, "agents: {../x: {}}".into(), "is not a name"),
        (MANIFEST, "agents: {notes: {}}\nlimits: {steps: 0}".into(), "limits.steps"),
        (MANIFEST, "#".repeat(2 << 20), "larger than the limit"),
        (".claude/agents/notes.md", "---\nname: notes\n---\n".into(), "the charter is empty"),
        (".env", "A=1\nKEY=CANARY with spaces".into(), "entry 2"),
    ] {
        Workspace::without_git().write(file, content).dev(&["hello"]).exits(2).says(file).says(message).lacks("CANARY");
    }
}

#[test]
fn a_role_with_no_profile_is_refused() {
    let workspace = Workspace::new();
    workspace.run(&["dev", "--as", "guest"]).exits(2).says(".openstation/profiles/guest.md is missing");
    workspace.run(&["dev", "--as", "../agents/notes"]).exits(2).says("is not a name");
    workspace.run(&["dev", "--as", "admin"]).succeeds().says("as admin");
}

#[test]
fn a_charter_linked_from_outside_stops_the_start() {
    let workspace = Workspace::new();
    std::fs::rename(workspace.path(".claude/agents/notes.md"), workspace.home.join("charter")).unwrap();
    workspace
        .symlink(".claude/agents/notes.md", workspace.home.join("charter"))
        .dev(&[])
        .exits(2)
        .says("notes.md is a symbolic link");
}

#[test]
fn files_saved_on_windows_load_and_other_settings_are_left_alone() {
    let workspace = Workspace::new();
    workspace.write(
        SETTINGS,
        r#"{"model": 3, "permissions": {"defaultMode": "x", "allow": ["Read", "WebSearch", "Edit(src/**)", "Bash(git *)"]}}"#,
    );
    for file in [MANIFEST, SETTINGS, ".claude/agents/notes.md", "okf/issues/.notebook.yaml"] {
        workspace.write(file, format!("\u{feff}{}", workspace.read(file).replace('\n', "\r\n")));
    }
    let doctor = workspace.run(&["doctor"]).succeeds().prints("executor offline").prints("git: ready");
    doctor
        .prints("Bash(git *) in .claude/settings.notes.json has no effect")
        .prints("WebSearch in .claude/settings.notes.json has no effect")
        .prints("Edit(src/**) in .claude/settings.notes.json changes no write");
}

#[test]
fn a_charters_tools_list_narrows_and_grants_nothing() {
    let workspace = Workspace::new();
    workspace
        .gate(&["Read"], &[])
        .write(".claude/agents/notes.md", "---\ntools: Read, Grep, Write\ndisallowedTools: [Grep]\n---\nHelps.");
    assert_eq!(workspace.run(&["tool", "list"]).stdout.lines().map(|line| &line[..5]).collect::<Vec<_>>(), ["Read "]);
    workspace.call("Glob", json!({"pattern": "*"})).fails("no tool `Glob`");
}

#[test]
fn doctor_reports_every_problem_at_once() {
    let workspace = Workspace::new();
    workspace.gate(&[], &["Raed", "Read(a"]).write("okf/issues/.notebook.yaml", "nme: x");
    let findings = workspace.run(&["doctor", "--json", "--as", "guest"]).exits(2).json();
    assert_eq!(findings.as_array().unwrap().iter().filter(|finding| finding["level"] == "error").count(), 4);
}

#[test]
fn a_workspace_is_a_name_a_path_or_found_from_below() {
    let workspace = Workspace::new();
    let list = |command: &mut std::process::Command| run(command.args(["tool", "list"]), "");
    list(workspace.binary().arg("./openstation/notes")).succeeds();
    list(workspace.binary().current_dir(workspace.path("okf/issues"))).succeeds();
    list(workspace.binary().env("OPENSTATION_HOME", &workspace.home).arg("notes")).exits(2).says("not a workspace");
    workspace.run(&["tool", "list", "--agent", "note"]).exits(2).says("did you mean `notes`?");
}

#[test]
fn state_from_a_newer_version_is_refused() {
    let workspace = Workspace::new();
    workspace.run(&["log"]).succeeds();
    rusqlite::Connection::open(workspace.path("var/state.db"))
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    workspace.dev(&[]).fails("upgrade OpenStation");
}
