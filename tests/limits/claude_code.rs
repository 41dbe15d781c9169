//! What passes between the host and Claude Code, with a script in its place.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{MIB, assert_limit, letters, outcome};
use crate::support::Workspace;

/// The script keeps its input, starts, and prints `~/result`.
fn with_script() -> Workspace {
    let mut workspace = Workspace::new();
    let init = json!({
        "type": "system", "subtype": "init", "claude_code_version": "2.1.358", "tools": ["mcp__host__Skill"],
        "mcp_servers": [{"name": "host", "status": "connected"}],
    });
    let script = format!("#!/bin/sh\nPATH=/usr/bin:/bin\ncat > \"$HOME/input\"\necho '{init}'\ncat \"$HOME/result\"\n");
    workspace.write("../../bin/claude", script).write("../../result", "");
    set_permissions(workspace.home.join("bin/claude"), Permissions::from_mode(0o755)).unwrap();
    let home = workspace.home.display().to_string();
    workspace
        .set_env("PATH", &format!("{home}/bin"))
        .set_env("TMPDIR", &home)
        .set_env("ANTHROPIC_API_KEY", "dummy-key");
    workspace.gate(&["Skill"], &[]).configure("agents.notes.executor", "claude-cli");
    workspace
}

#[test]
fn a_line() {
    let workspace = with_script();
    assert_limit(&workspace, 32 * MIB, "line length", |size| {
        let result = r#"{"type":"result"}"#;
        outcome(workspace.write("../../result", format!("{result}{}\n", " ".repeat(size - result.len()))).dev(&["hi"]))
    });
}

#[test]
fn what_a_new_session_is_told() {
    for (size, is_told) in [(100_000, true), (100_001, false)] {
        // With no result each turn fails, so the next can't resume its session.
        let workspace = with_script();
        workspace.dev(&[&letters(size), "again"]).fails("ended early");
        assert_eq!(workspace.read("../../input").contains(&letters(size)), is_told);
    }
}
