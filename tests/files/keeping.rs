//! `files` in the notebook tools.

use serde_json::{Value, json};

use super::{assert_has, bash, call, note, stored_bytes};
use crate::support::{Run, Workspace};

const BODY: &str = "What the file is about, at some length.";

fn after(workspace: &Workspace, line: &str, steps: &[Value]) -> Run {
    workspace.puppet(&[json!([&[bash(line)], steps].concat())]).succeeds()
}

fn update(mut arguments: Value) -> Value {
    (arguments["notebook"], arguments["id"]) = (json!("issues"), json!("plan"));
    call("notebook_update", arguments)
}

#[test]
fn a_link_to_scratch_space_is_made_to_lead_to_a_kept_copy() {
    let workspace = Workspace::wide_open();
    let body =
        "See ![the chart](/tmp/a.png), [it again](/tmp/a.png#top), `[code](/tmp/a.png)` and [a log](/tmp/absent.log).";
    let write = call("notebook_write", note("Plan", body, &["/tmp/a.png"]));
    after(
        &workspace,
        "echo a > /tmp/a.png; echo b > /tmp/b.csv",
        &[write, update(json!({"append": "[More](/tmp/b.csv)"}))],
    )
    .prints(r#""files":["okf/issues/a.png"]"#);
    let wanted = "See ![the chart](a.png), [it again](a.png#top), `[code](/tmp/a.png)` and [a log](/tmp/absent.log).\n\n[More](b.csv)\n";
    assert!(workspace.read("okf/issues/plan.md").ends_with(wanted), "{}", workspace.read("okf/issues/plan.md"));
    assert_eq!([workspace.read("okf/issues/a.png"), workspace.read("okf/issues/b.csv")], ["a\n", "b\n"]);
}

#[test]
fn an_update_adds_a_file_once_and_replaces_no_other() {
    let workspace = Workspace::wide_open();
    workspace
        .note("okf/issues/plan.md", "Plan", BODY)
        .write("okf/issues/a.csv", "a person's")
        .write("okf/ops/b c.pdf", "b");
    let add = || update(json!({"files": ["/tmp/a.csv", workspace.path("okf/ops/b c.pdf")]}));
    let replace = update(json!({"replace": {"old_string": "some", "new_string": "great"}, "files": ["/tmp/d.txt"]}));
    after(&workspace, "echo new > /tmp/a.csv; echo d > /tmp/d.txt", &[add(), add(), replace]).lacks("err:");
    let wanted = "great length.\n\n[a-7aa7a535.csv](a-7aa7a535.csv)\n\n[b c.pdf](../ops/b%20c.pdf)\n\n[d.txt](d.txt)\n";
    assert!(workspace.read("okf/issues/plan.md").ends_with(wanted), "{}", workspace.read("okf/issues/plan.md"));
    assert_eq!(
        [workspace.read("okf/issues/a.csv"), workspace.read("okf/issues/a-7aa7a535.csv")],
        ["a person's", "new\n"]
    );
    assert_eq!(std::fs::read_dir(workspace.path("okf/issues")).unwrap().count(), 5);
}

#[test]
fn markdown_and_a_coding_agents_settings_are_kept_as_plain_text() {
    let workspace = Workspace::wide_open();
    let write = call("notebook_write", note("Plan", BODY, &["/tmp/CLAUDE.md", "/tmp/opencode.jsonc"]));
    after(&workspace, "echo '# Hi' > /tmp/CLAUDE.md; echo {} > /tmp/opencode.jsonc", &[write]).lacks("err:");
    assert_eq!(stored_bytes(&workspace, "okf/issues/CLAUDE.md.txt"), b"# Hi\n");
    assert!(workspace.has("okf/issues/opencode.jsonc.txt"));
}

#[test]
fn a_file_that_cannot_be_kept_leaves_no_note_and_undo_takes_back_both() {
    let workspace = Workspace::wide_open();
    workspace
        .gate(&["Read", "Edit(**)", "Bash"], &["Read(okf/private/**)", "Edit(**/*.exe)"])
        .write("okf/private/a.pdf", "a");
    let line =
        format!("cd /tmp; echo a > a.txt; echo a > a.exe; echo {} > key.txt", "ghp_".to_owned() + &"a1B2".repeat(9));
    for (path, problem) in [
        ("/tmp/absent.pdf", "there is no file /tmp/absent.pdf"),
        ("/tmp", "/tmp is a folder"),
        ("okf/private/a.pdf", "deny rule Read(okf/private/**)"),
        ("var/state.db", "err:forbidden"),
        ("/etc/hostname", "err:forbidden"),
        ("/tmp/a.exe", "deny rule Edit(**/*.exe)"),
        ("/tmp/key.txt", "holds what looks like"),
    ] {
        after(&workspace, &line, &[call("notebook_write", note("Plan", BODY, &["/tmp/a.txt", path]))]).prints(problem);
        assert!(!workspace.has("okf/issues/plan.md") && !workspace.has("okf/issues/a.txt"), "{path}");
    }
    after(&workspace, "true", &[call("notebook_write", note("Plan", BODY, &["/tmp/a.txt"]))]);
    assert!(workspace.has("okf/issues/a.txt"));
    workspace.puppet(&[json!("/undo")]).succeeds();
    assert!(!workspace.has("okf/issues/plan.md") && !workspace.has("okf/issues/a.txt"));
}

#[test]
fn a_plugin_keeps_only_the_scratch_files_that_it_was_handed() {
    let workspace = Workspace::wide_open();
    let notes_only = "{read: [okf/**], write: [okf/**], uses: [notebooks]}";
    workspace.install("probe", "tool", notes_only, notes_only);
    let keep = |handed: &str| {
        let steps =
            json!([["notebooks", "notebook_write", note("Plan", BODY, &["/tmp/a.txt"]).to_string()], ["read", handed]]);
        after(&workspace, "echo a > /tmp/a.txt", &[call("mcp__probe__run", json!({"steps": steps}))])
    };
    assert_has(&keep("/tmp/other").stdout, "err:forbidden");
    assert!(!workspace.has("okf/issues/a.txt"));
    let mention = json!([["notebooks", "notebook_write", note("Mention", "See [it](/tmp/a.txt).", &[]).to_string()]]);
    after(&workspace, "true", &[call("mcp__probe__run", json!({"steps": mention}))]).lacks("err:");
    assert!(workspace.has("okf/issues/mention.md") && !workspace.has("okf/issues/a.txt"));
    keep("/tmp/a.txt");
    assert!(workspace.has("okf/issues/a.txt"));
}

#[test]
fn a_source_in_scratch_space_is_kept_and_a_missing_attachment_is_refused() {
    let workspace = Workspace::wide_open();
    let mut sourced = note("Plan", BODY, &[]);
    sourced["sources"] = json!(["/tmp/a.pdf"]);
    after(&workspace, "echo a > /tmp/a.pdf", &[call("notebook_write", sourced)]).lacks("err:");
    assert_has(&workspace.read("okf/issues/plan.md"), "/issues/a.pdf");
    assert!(!workspace.read("okf/issues/plan.md").contains("/tmp") && workspace.has("okf/issues/a.pdf"));
    after(&workspace, "true", &[update(json!({"append": "![](/tmp/attachments/gone.png)"}))])
        .prints("err:not_found:there is no file /tmp/attachments/gone.png");
}

#[test]
fn the_model_is_told_of_a_kept_file_that_git_ignores() {
    let workspace = Workspace::wide_open();
    workspace.write(".gitignore", "*.log\n").commit_everything();
    after(&workspace, "echo a > /tmp/a.log", &[call("notebook_write", note("Plan", BODY, &["/tmp/a.log"]))])
        .prints("okf/issues/a.log is only on this machine, and won't be committed: git ignores it");
}
