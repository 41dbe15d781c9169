//! Undo and revert are held to the same rules as any other change.

use super::{PLAN, append, read, replace, with_plan};
use crate::support::Workspace;

#[test]
fn undo_is_refused_in_an_archived_notebook() {
    let workspace = Workspace::new();
    workspace.dev(&["keep this"]).succeeds();
    workspace.sh("notebook archive issues").succeeds();
    workspace.dev(&["/undo"]).fails("the notebook issues is archived");
    assert!(workspace.has("okf/issues/keep-this.md"));
    workspace.sh("notebook restore issues").succeeds();
    workspace.dev(&["/undo"]).succeeds();
    assert!(!workspace.has("okf/issues/keep-this.md"));
}

#[test]
fn a_revert_merges_with_agents_later_edits_and_the_result_is_not_verified() {
    let workspace = with_plan();
    let edit = (replace(&workspace, "three", "THREE").succeeds(), workspace.head()).1;
    let addition = (append(&workspace, "four").succeeds(), workspace.head()).1;
    append(&workspace, "five").succeeds();
    workspace.sh("verify issues plan").succeeds();
    workspace.review().revert(&edit).revert(&addition);
    assert!(workspace.read(PLAN).ends_with("one\ntwo\nthree\n\nfive\n"));
    let note = read(&workspace, "/plan");
    assert_eq!([&note["status"], &note["verification"]], ["draft", "unverified"]);
}
