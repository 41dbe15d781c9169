//! The official Python MCP client, over stdio and HTTP, in both eras of the protocol.

use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::anthropic::example_note;
use crate::support::server::{Response, Server};
use crate::support::{SETTINGS, Workspace, repository, run};

const ERAS: [(&str, &str); 2] = [("legacy", "2025-11-25"), ("auto", "2026-07-28")];

fn calls(site: &str) -> Value {
    let note = json!({"notebook": "issues", "id": "/use-interval-schedules"});
    let description = "Steps for whoever is on call, one page for each alert.";
    json!([
        ["notebook_write", example_note()],
        ["notebook_update", {"notebook": "issues", "id": note["id"], "append": "Since May."}],
        ["notebook_read", note],
        ["notebook_history", note],
        ["notebook_search", {"query": "schedules"}],
        ["notebook_describe", {"notebook": "issues"}],
        ["notebook_create", {"slug": "ops", "name": "Ops", "description": description, "scope": "Alerts", "rationale": "New", "preset": "core"}],
        ["notebook_type_define", {"notebook": "ops", "name": "Alert", "description": "One alert."}],
        ["comment_reply", {"thread_id": 1, "body": "Done."}],
        ["comment_state", {"thread_id": 1, "state": "resolved"}],
        ["notebooks_list", {}], ["presets_list", {}], ["notebook_list", {}], ["notebook_recent", {}],
        ["notebook_validate", {}], ["comments_list", {}],
        ["notebook_update_many", {"notebook": "issues", "ids": ["/old"], "add_tags": ["kept"]}],
        ["notebook_move", {"notebook": "issues", "id": "/old", "to_id": "/older"}],
        ["notebook_delete", {"notebook": "issues", "id": "/spare", "base_etag": hex::encode(Sha256::digest(""))}],
        ["Write", {"file_path": "okf/a.txt", "content": "one"}],
        ["Edit", {"file_path": "okf/a.txt", "old_string": "one", "new_string": "two"}],
        ["Read", {"file_path": "okf/a.txt"}],
        ["Glob", {"pattern": "okf/*"}],
        ["Grep", {"pattern": "two"}],
        ["Skill", {"skill": "note"}],
        ["Bash", {"command": "python3 tools/stats.py"}],
        ["schedule_create", {"at": "friday", "text": "Send the invoice"}], ["schedule_list", {}], ["schedule_cancel", {"id": 1}],
        // The client accepts each question. This call needs one, since the conversation has read a marked note.
        ["WebFetch", {"url": site}],
    ])
}

/// Calls the first `count` tools, which must be all that are listed. Gives their results.
fn call_all(workspace: &Workspace, (mode, protocol): (&str, &str), count: usize, target: &[&str]) -> Value {
    workspace
        .write("okf/issues/spare.md", "")
        .note("okf/issues/old.md", "Old", "")
        .sh("comment add issues old Why?")
        .succeeds();
    let site = Server::start(|_| Response::new(200, "A page."));
    workspace.write("okf/issues/marked.md", "---\ngenerated: {outside: [a]}\n---\n");
    workspace.replace(SETTINGS, "\"WebFetch\"", "\"WebFetch(domain:127.0.0.1)\"");
    let mut client = Command::new("python3");
    client.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &workspace.home);
    client.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).arg(repository().join("tests/peers/mcp_client.py"));
    client.args([mode, &json!(calls(&site.url).as_array().unwrap()[..count]).to_string()]).args(target);
    let mut report = run(&mut client, "").succeeds().json();

    assert_eq!((&report["protocol"], report["tools"].as_array().unwrap().len()), (&json!(protocol), count));
    for name in report["tools"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()) {
        let result = &report["results"][name];
        assert_eq!(result["isError"], false, "{name}: {result}");
        assert_eq!(result["structuredContent"].is_object(), name.contains('_'), "{name}: {result}");
    }
    report["results"].take()
}

#[test]
#[ignore = "needs python3 on PATH, with the `mcp` package"]
fn it_lists_and_calls_every_tool_over_stdio() {
    for era in ERAS {
        let workspace = Workspace::new();
        call_all(&workspace, era, 30, &[env!("CARGO_BIN_EXE_openstation"), "notes", "mcp"]);
        assert_eq!(workspace.git(&["show", "HEAD:okf/a.txt"]), "two");
        assert_eq!(workspace.events("approval")[0]["tool"], "WebFetch");
    }
}

#[test]
#[ignore = "needs python3 on PATH, with the `mcp` package"]
fn it_lists_and_calls_every_tool_over_http_with_a_token() {
    for era in ERAS {
        let workspace = Workspace::new();
        let (served, token) = (workspace.serve(""), workspace.token("opencode"));
        let results = call_all(&workspace, era, 18, &[&format!("http://{}/mcp", served.address), &token]);
        let read = &results["notebook_read"]["structuredContent"];
        assert!(read["body"].as_str().unwrap().contains("Since May."), "{read}");
        assert!(read["generated"]["by"].as_str().unwrap().starts_with("opencode/0."), "{read}");
    }
}
