//! An independent OKF validator checks what we write.

use std::process::Command;

use serde_json::json;

use crate::support::anthropic::{notes_model, serve};
use crate::support::{PROMPTS, Workspace, run};

fn assert_valid(workspace: &Workspace, concepts: u64) {
    let mut validator = Command::new("vault2okf");
    validator
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", &workspace.home)
        .current_dir(&workspace.root);
    let report = run(validator.args(["validate", "okf", "-f", "json"]), "").succeeds().json();
    assert_eq!(report["summary"]["concepts"], concepts, "{report}");
}

#[test]
#[ignore = "needs vault2okf on PATH"]
fn what_each_executor_and_tool_writes_is_valid_okf() {
    let mut workspace = Workspace::new();
    workspace.dev(&PROMPTS[..1]).succeeds();
    assert_valid(&workspace, 1);

    let _server = serve(&mut workspace, notes_model);
    workspace.dev(&PROMPTS[..1]).succeeds();
    workspace.put("okf/issues/bare.md", "No frontmatter.").succeeds();
    let note = json!({
        "notebook": "issues", "type": "Issue", "title": "no: #1 周", "description": "2026-01-01", "body": "Text.", "tags": ["on"],
        "links": ["/bare"], "sources": ["https://example.com"], "fields": {"stale_after": "30d"},
    });
    workspace.call("notebook_write", note).succeeds();
    assert_valid(&workspace, 4);

    workspace.sh("notebook create ops --preset core").succeeds();
    let served = workspace.serve("");
    let mut client = workspace.connect(&served, "opencode");
    let written = client.write("ops", "Page: the [on-call]", "Text.");
    let fields = json!({"tags": ["no"], "sources": ["a"], "stale_after": "2030-01-01"});
    client.call(
        "notebook_update",
        json!({"notebook": "ops", "id": written["id"], "base_etag": written["etag"], "fields": fields}),
    );
    for command in [
        "verify issues bare",
        "verify ops decisions/page-the-on-call",
        "mark issues bare deprecated",
        "notebook index --force",
    ] {
        workspace.sh(command).succeeds();
    }
    assert_valid(&workspace, 5);
}
