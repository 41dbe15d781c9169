//! A note that is moved is the same note.

use serde_json::{Value, json};

use super::{PLAN, read, with_plan};
use crate::support::{Chat, Workspace};

fn commented_ids(workspace: &Workspace) -> Vec<Value> {
    let threads = workspace.sh("comment list --json").succeeds().json();
    threads.as_array().unwrap().iter().rev().map(|thread| thread["id"].clone()).collect()
}

fn with_verified_plan() -> (Workspace, String) {
    let workspace = with_plan();
    workspace.sh("verify issues plan").succeeds();
    workspace.sh("comment add issues plan Why?").succeeds();
    let text = workspace.read(PLAN);
    (workspace, text)
}

#[test]
fn a_rename_keeps_every_byte_and_takes_the_comments_and_so_does_its_undo() {
    let (workspace, text) = with_verified_plan();
    let mut chat = Chat::with_puppet(&workspace);
    let rename = |from: &str, to: &str| json!(["call", "mcp__probe__run", {"steps": [["rename", from, to]]}]);
    chat.send(json!([rename(PLAN, "okf/issues/b.md"), rename("okf/issues/b.md", "okf/issues/c.md")]))
        .until("committed");
    assert_eq!((workspace.read("okf/issues/c.md"), commented_ids(&workspace)), (text.clone(), vec![json!("/c")]));
    assert_eq!(read(&workspace, "/c")["verification"], "verified");

    chat.send("/undo").until("committed");
    assert_eq!((workspace.read(PLAN), commented_ids(&workspace)), (text, vec![json!("/plan")]));
    workspace.review().revert(&workspace.head());
    assert_eq!(commented_ids(&workspace), ["/c"]);
}

#[test]
fn a_script_that_moves_a_folder_or_swaps_two_names_moves_the_notes() {
    let (workspace, text) = with_verified_plan();
    workspace.note("okf/issues/old/b.md", "B", "two").sh("mark issues old/b deprecated").succeeds();
    workspace.sh("comment add issues old/b Still?").succeeds();
    let other = workspace.read("okf/issues/old/b.md");
    workspace.python("import shutil; shutil.move('okf/issues/old', 'okf/issues/new')").succeeds();
    assert_eq!(commented_ids(&workspace), ["/plan", "/new/b"]);

    let (b, spare) = ("okf/issues/new/b.md", "okf/issues/spare.md");
    workspace.probe(json!([["rename", PLAN, spare], ["rename", b, PLAN], ["rename", spare, b]]));
    assert_eq!([workspace.read(b), workspace.read(PLAN)], [text, other]);
    assert_eq!(commented_ids(&workspace), ["/new/b", "/plan"]);
}

#[test]
fn a_note_that_is_moved_and_edited_keeps_its_status_and_comments_and_loses_its_mark() {
    let (workspace, _) = with_verified_plan();
    workspace.sh("mark issues plan deprecated").succeeds();
    let steps = json!([["rename", PLAN, "okf/issues/b.md"], ["append", "okf/issues/b.md", "four\n"]]);
    workspace.call("mcp__probe__run", json!({"steps": steps})).prints("no longer marked as verified");
    let note = read(&workspace, "/b");
    assert_eq!([&note["status"], &note["verification"]], ["deprecated", "unverified"]);
    assert_eq!(commented_ids(&workspace), ["/b"]);
}

#[test]
fn a_move_makes_no_mark_and_gets_round_no_rule() {
    let (workspace, text) = with_verified_plan();
    let run = |steps: Value| workspace.call("mcp__probe__run", json!({"steps": steps}));
    run(json!([["rename", PLAN, "okf/issues/copy.md"], ["write", PLAN, text]])).succeeds();
    workspace.put("okf/issues/a.txt", &text.replace("stable", "accepted")).succeeds();
    run(json!([["rename", "okf/issues/a.txt", "okf/issues/a.md"]])).succeeds();
    for note in ["/copy", "/a"].map(|id| read(&workspace, id)) {
        assert_eq!([&note["status"], &note["verification"]], ["draft", "unverified"]);
    }
    workspace.write("okf/tasks/.notebook.yaml", "types: [{name: Task}]");
    run(json!([["rename", PLAN, "okf/tasks/a.md"]])).fails("no type `Note`");
}

#[test]
fn comments_follow_a_move_that_a_person_commits() {
    let workspace = Workspace::new();
    workspace.note(PLAN, "Plan", "one\ntwo\nthree").commit_everything().sh("comment add issues plan Why?").succeeds();
    workspace.git(&["mv", PLAN, "okf/issues/b.md"]);
    workspace.replace("okf/issues/b.md", "three", "3").commit_everything();
    assert_eq!(commented_ids(&workspace), ["/b"]);
}
