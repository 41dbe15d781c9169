//! Reverting a commit after other changes.

use super::changes::with_shell;
use super::{NOTE, with_note};
use crate::support::{Review, Workspace};

#[test]
fn a_revert_keeps_later_edits_to_other_lines_and_a_conflict_changes_nothing() {
    let workspace = with_note("one\n\n\n\ntwo\n\n\n\nthree");
    let [first, second] = ["one", "two"].map(|word| {
        workspace.note(&format!("okf/issues/also-{word}.md"), word, "");
        workspace.replace(NOTE, word, &word.to_uppercase()).commit_everything().git(&["rev-parse", "HEAD"])
    });
    workspace.replace(NOTE, "TWO", "2").commit_everything();
    let mut review = workspace.review();
    let before = (workspace.snapshot(), workspace.git(&["log"]));
    let conflict = review.post("revert", &[("commit", &second)]);
    assert!(conflict.status == 409 && conflict.body.contains("okf/issues/plan.md has been changed since"));
    let start = workspace.git(&["rev-list", "--max-parents=0", "HEAD"]);
    assert!(review.post("revert", &[("commit", &start)]).body.contains("files outside okf/"));
    assert_eq!((workspace.snapshot(), workspace.git(&["log"])), before);

    review.revert(&first);
    assert!(workspace.read(NOTE).ends_with("one\n\n\n\n2\n\n\n\nthree\n"));
    assert!(review.post("revert", &[("commit", &first)]).body.contains("already gone"));

    workspace.file_note("Mistake", "Oops.").succeeds();
    for is_there in [false, true] {
        review.revert(&workspace.git(&["rev-parse", "HEAD"]));
        assert_eq!(
            (workspace.has("okf/issues/mistake.md"), &*workspace.git(&["status", "--porcelain"])),
            (is_there, "")
        );
    }
}

#[test]
fn reverting_a_move_neither_loses_the_file_nor_brings_back_a_deleted_one() {
    for extension in ["md", "txt"] {
        let [old, new] = ["old", "new"].map(|name| format!("okf/issues/{name}.{extension}"));
        let workspace = with_shell();
        workspace.note(&old, "Old", "Friday").commit_everything().bash(&format!("mv {old} {new}")).succeeds();
        let (commit, mut review) = (workspace.git(&["rev-parse", "HEAD"]), workspace.review());
        let refusal = |review: &mut Review| review.post("revert", &[("commit", &commit)]).body;

        workspace.bash(&format!("rm {new}")).succeeds();
        assert!(refusal(&mut review).contains("already gone") && !workspace.has(&old));
        review.revert(&workspace.git(&["rev-parse", "HEAD"]));
        workspace.write(&old, "Another").commit_everything();
        assert!(refusal(&mut review).contains(&format!("{old} has been changed since")));
        workspace.git(&["reset", "-q", "--hard", &commit]);

        workspace.replace(&new, "Friday", "Monday").commit_everything();
        review.revert(&commit);
        assert!(workspace.read(&old).contains("Monday") && !workspace.has(&new));
        assert!(refusal(&mut workspace.review()).contains("already gone") && workspace.has(&old));
    }
}

#[test]
fn a_commit_that_changes_a_link_is_left_to_git() {
    let workspace = with_note("Text.");
    std::os::unix::fs::symlink("plan.md", workspace.path("okf/issues/link.md")).unwrap();
    let commit = workspace.commit_everything().git(&["rev-parse", "HEAD"]);
    assert!(workspace.review().post("revert", &[("commit", &commit)]).body.contains("it changes a link"));
}

/// `links.md` links to the plan. Returns the workspace, and the commit that `command` makes.
fn after(command: &str) -> (Workspace, String) {
    let workspace = with_note("Friday");
    workspace.note("okf/issues/links.md", "Links", "[Plan](plan.md)").note("okf/ops/a.md", "A", "");
    workspace.write("okf/issues/.notebook.yaml", "name: Issues\n").commit_everything().sh(command).succeeds();
    let commit = workspace.git(&["rev-parse", "HEAD"]);
    (workspace, commit)
}

#[track_caller]
fn assert_refused(workspace: &Workspace, commit: &str, cause: &str) {
    let (before, answer) = (workspace.snapshot(), workspace.review().post("revert", &[("commit", commit)]));
    assert!(answer.status == 409 && answer.body.contains(cause), "{}", answer.body);
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn a_move_that_later_changes_depend_on_is_not_reverted() {
    let (workspace, commit) = after("move issues links moved");
    workspace.sh("move issues moved deep/down/again").succeeds();
    assert_refused(&workspace, &commit, "again.md has been changed since");

    let (workspace, commit) = after("move issues plan moved");
    workspace.replace("okf/issues/moved.md", "Friday", "Monday").commit_everything().git(&[
        "rm",
        "-q",
        "okf/issues/moved.md",
    ]);
    workspace.commit_everything().git(&["revert", "--no-edit", "HEAD"]);
    assert_refused(&workspace, &commit, "moved.md has been changed since");

    let (workspace, commit) = after("move issues links links --to-notebook ops");
    workspace.git(&["rm", "-qr", "okf/issues"]);
    assert_refused(workspace.commit_everything(), &commit, "okf/issues has been changed since");
}

#[test]
fn a_renamed_notebook_goes_back_whole_or_not_at_all() {
    let (workspace, commit) = after("notebook rename issues tickets");
    workspace.note("okf/tickets/later.md", "Later", "").commit_everything();
    assert_refused(&workspace, &commit, "later.md has been added since");
    workspace.review().revert(&workspace.git(&["rev-parse", "HEAD"])).revert(&commit);
    assert_eq!(workspace.git(&["diff", &format!("{commit}~")]), "");
}

#[test]
fn a_revert_says_which_links_it_breaks() {
    for (later, warns) in [("", false), ("[Plan](moved.md)", true)] {
        let (workspace, commit) = after("move issues plan moved");
        let mut review = workspace.note("okf/issues/later.md", "Later", later).commit_everything().review();
        let notice = review.post("revert", &[("commit", &commit)]).header("location").unwrap().to_string();
        let notice = review.page(&format!("/{}", notice.rsplit('/').next().unwrap()));
        assert_eq!(notice.contains("That broke 1 link. The first is in okf/issues/later.md"), warns, "{notice}");
        assert!(notice.contains("Reverted") && notice.contains("That broke") == warns);
    }
}

#[test]
fn a_revert_follows_a_large_file_that_was_moved_by_hand() {
    let workspace = with_note("Text.");
    let addition =
        workspace.write("okf/issues/a.jpg", "x".repeat(2 << 20)).commit_everything().git(&["rev-parse", "HEAD"]);
    workspace.git(&["mv", "okf/issues/a.jpg", "okf/issues/b.jpg"]);
    workspace.commit_everything().review().revert(&addition);
    assert!(!workspace.has("okf/issues/b.jpg"));
}
