//! The official Python MCP client, over stdio, in both eras of the protocol.

use std::process::Command;

use serde_json::json;

use crate::support::anthropic::example_note;
use crate::support::{Workspace, repository, run};

#[test]
#[ignore = "needs python3 on PATH, with the `mcp` package"]
fn it_lists_and_calls_every_tool() {
    let calls = json!([
        ["Write", {"file_path": "okf/a.txt", "content": "one"}],
        ["Edit", {"file_path": "okf/a.txt", "old_string": "one", "new_string": "two"}],
        ["Read", {"file_path": "okf/a.txt"}],
        ["Glob", {"pattern": "okf/*"}],
        ["Grep", {"pattern": "two"}],
        ["Skill", {"skill": "note"}],
        ["notebook_write", example_note()],
        ["notebook_search", {"query": "schedules"}],
        ["notebook_read", {"notebook": "issues", "id": "/use-interval-schedules"}],
        ["Bash", {"command": "python3 tools/stats.py"}],
    ]);
    for (mode, protocol) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
        let workspace = Workspace::new();
        let mut client = Command::new("python3");
        client.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &workspace.home);
        client.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).arg(repository().join("tests/peers/mcp_client.py"));
        client.args([mode, &calls.to_string(), env!("CARGO_BIN_EXE_openstation"), "notes", "mcp"]);
        let report = run(&mut client, "").succeeds().json();

        assert_eq!((&report["protocol"], report["tools"].as_array().unwrap().len()), (&json!(protocol), 10));
        for name in report["tools"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()) {
            let result = &report["results"][name];
            assert_eq!(result["isError"], false, "{name}: {result}");
            assert_eq!(result["structuredContent"].is_object(), name.starts_with("notebook_"), "{name}: {result}");
        }
        assert_eq!(
            (workspace.read("okf/a.txt"), workspace.git(&["rev-list", "--count", "HEAD"])),
            ("two".into(), "3".into())
        );
    }
}
