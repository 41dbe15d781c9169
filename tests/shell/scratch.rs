use serde_json::json;

use super::{NOTHING, Shell};
use crate::support::{SETTINGS, Workspace, fixture, run};

#[test]
fn every_tool_sees_scratch_space_and_the_record_doesnt() {
    let workspace = Workspace::new();
    let before = workspace.write("tmp/own.txt", "own /tmp").commit_everything().snapshot();
    let mut shell = Shell::open(&workspace);
    let script = json!({"file_path": "/tmp/work/s.py", "content": "print('one')\n"});
    assert!(shell.0.call("Write", script).starts_with("Wrote"));
    shell.prints("python3 /tmp/work/s.py | tee /tmp/out.txt", "one");
    shell.0.call("Edit", json!({"file_path": "/tmp/work/s.py", "old_string": "one", "new_string": "two"}));
    shell.prints("cd /tmp/work && python3 s.py", "two");
    assert!(shell.0.call("Read", json!({"file_path": "/tmp/out.txt"})).contains("one"));
    assert!(shell.0.call("Read", json!({"file_path": "tmp/own.txt"})).contains("own"));
    assert_eq!(shell.0.call("Grep", json!({"pattern": "/tmp", "glob": "own.txt"})).trim(), "tmp/own.txt");
    assert_eq!(shell.0.call("Grep", json!({"pattern": "two", "path": "/tmp"})).trim(), "/tmp/work/s.py");
    assert_eq!(shell.0.call("Glob", json!({"pattern": "*.txt", "path": "/tmp"})).trim(), "/tmp/out.txt");
    assert_eq!(shell.0.call("Glob", json!({"pattern": "/tmp/*.txt"})).trim(), "/tmp/out.txt");
    assert_eq!(workspace.snapshot(), before);
    assert_eq!(workspace.git(&["rev-list", "--count", "HEAD"]), "1");
}

#[test]
fn a_line_that_fails_keeps_its_scratch_files_and_loses_none_that_it_moved() {
    Shell::open(&Workspace::new())
        .fails("echo a > /tmp/a; grep b /tmp/a", "status 1")
        .fails("mv /tmp/a okf/a.txt; false", "dropped")
        .fails("mv /tmp/a okf/a.txt; echo b > /tmp/a; false", "Nothing in /tmp was changed")
        .fails("echo c | tee /tmp/c > okf/c.txt; false", "dropped")
        .prints("cat /tmp/a /tmp/c; rm /tmp/?", "a\nc")
        .prints("ls /tmp", NOTHING);
}

#[test]
fn scratch_space_is_not_shared_between_conversations_people_or_gates() {
    let workspace = Workspace::new();
    let mut first = Shell::open(&workspace);
    first.prints("echo a > /tmp/a; ls /tmp", "a");
    Shell::open(&workspace).prints("ls /tmp", NOTHING);

    let as_user = |user: &str, line: &str| {
        let mut call = workspace.command(&["tool", "call", "Bash", &json!({"command": line}).to_string()]);
        run(call.env("USER", user), "").succeeds()
    };
    as_user("sam", "echo b > /tmp/b");
    as_user("sam", "ls /tmp").prints("b");
    as_user("kim", "ls /tmp").prints(NOTHING);
    workspace.gate(&["Read(okf/**)", "Bash"], &[]);
    as_user("sam", "ls /tmp").prints(NOTHING);
}

#[test]
fn scratch_space_ends_with_its_conversation_or_after_a_week_unused() {
    let workspace = Workspace::new();
    let (write, list) = (r#"run Bash {"command": "touch /tmp/kept"}"#, r#"run Bash {"command": "ls /tmp | tr k K"}"#);
    workspace.dev(&[write, list]).succeeds().prints("Kept");
    workspace.dev(&[write, "/new", list]).succeeds().lacks("Kept");

    workspace.bash("touch /tmp/old").succeeds();
    Shell::open(workspace.sql("UPDATE scratch SET modified = modified - 8 * 86400")).prints("touch /tmp/new", NOTHING);
    workspace.bash("ls /tmp").prints(NOTHING);
}

#[test]
fn a_hook_can_read_scratch_space_but_not_change_it() {
    let workspace = Workspace::new();
    let hook = "import os, sys\nif os.path.exists('/tmp/a'): open('/tmp/a', 'w')";
    let hooks = json!([{"matcher": "Bash", "hooks": [{"type": "command", "command": "python3 tools/hook.py"}]}]);
    let settings = json!({"permissions": {"allow": ["Read", "Bash"]}, "hooks": {"PreToolUse": hooks}});
    workspace.write("tools/hook.py", hook).write(SETTINGS, settings.to_string());
    Shell::open(&workspace).prints("touch /tmp/a", NOTHING).fails("true", "PermissionError");
}

#[test]
fn a_plugin_with_a_narrow_grant_gets_only_the_scratch_paths_that_it_is_handed() {
    let workspace = Workspace::new();
    let narrow = "{read: ['okf/issues/**']}";
    workspace.install("probe", "tool", narrow, narrow).gate(&["Read", "Bash", "mcp__probe"], &[]);
    workspace.write("../../scribe.wasm", fixture("scribe")).sh("plugin add scribe.wasm --yes --read okf/**").succeeds();
    let mut shell = Shell::open(&workspace);
    shell.prints("echo a > /tmp/a; echo CANARY > /tmp/b; scribe /tmp/a /tmp/c; cat /tmp/c", "a\na");
    let steps = json!([["read", "/tmp/a"], ["read", "tmp/b"], ["write", "tmp/s.py", "x"]]);
    let outcomes = shell.0.call("mcp__probe__run", json!({"steps": steps}));
    assert!(outcomes.contains("ok:a") && !outcomes.contains("CANARY"), "{outcomes}");
    shell.prints("ls /tmp", "a\nb\nc");
}
