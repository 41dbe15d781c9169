//! A tool that misbehaves ends with a clear error, `okf/` unchanged, and the next turn working.

use serde_json::{Value, json};

use crate::support::Workspace;

/// `seconds` is short only where time is what should run out.
fn assert_contained(workspace: &Workspace, tool: &str, arguments: Value, message: &str) {
    let seconds = if message.contains("ran for") { 1 } else { 300 };
    let before = workspace.configure("limits", &format!("{{toolSeconds: {seconds}, memoryMb: 64}}")).snapshot();
    let next = json!([["call", "Glob", {"pattern": "okf/*"}]]);
    let chat = workspace.puppet(&[json!([["call", tool, arguments]]), next]).succeeds();
    chat.prints("err:").prints(message).prints("ok:okf/index.md\n").lacks("committed");
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn a_rust_tool_is_contained() {
    let workspace = Workspace::wide_open();
    for (step, message) in [
        (json!(["loop"]), "ran for more than 1 s (limits.toolSeconds)"),
        (json!(["sleep"]), "ran for more than 1 s"),
        (json!(["flood-stdout"]), "printed more than 1048576 bytes"),
        (json!(["flood-result"]), "returned more than 1048576 bytes"),
        (json!(["flood-memory"]), "more than 64 MB of memory (limits.memoryMb)"),
        (json!(["flood-file", "okf/big"]), "wrote more than 33554432 bytes"),
        (json!(["grow", "okf/big"]), "wrote more than 33554432 bytes"),
        (json!(["flood-handles", "tools/stats.py"]), "more than 256 handles"),
        (json!(["panic"]), "no such step"),
        (json!(["fail"]), "failing as asked"),
        (json!(["write", "okf/.hidden", "x"]), "starts with a dot"),
    ] {
        let steps = json!([["write", "okf/a.md", "half"], ["remove", "okf/index.md"], ["mkdir", "okf/new"], step]);
        assert_contained(&workspace, "mcp__probe__run", json!({"steps": steps}), message);
    }
}

#[test]
fn a_python_script_is_contained() {
    let workspace = Workspace::wide_open();
    for (ending, message) in [
        ("while True: pass", "ran for more than 1 s"),
        ("import time; time.sleep(3600)", "ran for more than 1 s"),
        ("while True: print('x' * 9999)", "printed more than"),
        ("x = bytearray(100_000_000)", "more than 64 MB"),
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(3)", "exited with status 3"),
        ("import os; os.abort()", "crashed"),
    ] {
        workspace.write("tools/test.py", format!("with open('okf/a.md', 'w') as note: note.write('half')\n{ending}"));
        assert_contained(&workspace, "Bash", json!({"command": "python3 tools/test.py"}), message);
    }
}

#[test]
fn a_plugin_cannot_keep_the_writes_of_a_command_that_failed() {
    let workspace = Workspace::wide_open();
    workspace.write("tools/test.py", "open('okf/a.md', 'w').write('half'); raise SystemExit(1)");
    assert_contained(
        &workspace,
        "mcp__probe__run",
        json!({"steps": [["command", "python3 tools/test.py"]]}),
        "a command failed",
    );
}
