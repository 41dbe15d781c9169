//! A person runs git while an agent writes.

use serde_json::json;

use super::{PLAN, append, do_as_the_log_says, during_a_turn, replace, with_plan};
use crate::support::{Chat, eventually};

#[test]
fn during_a_rebase_an_edit_is_refused_and_a_new_note_outlives_the_abort() {
    for commits in ["true", "false"] {
        let workspace = with_plan();
        workspace.configure("autoCommit", commits).stop_in_a_rebase("clash");
        append(&workspace, "four").fails("git is in the middle of a rebase");
        workspace.sh("verify issues plan").fails("git is in the middle of a rebase");
        workspace.file_note("New", "- first").succeeds();
        super::update(&workspace, "/new", "append", json!("- second")).succeeds();
        let note = workspace.read("okf/issues/new.md");
        workspace.git(&["add", "-A"]);
        workspace.git(&["rebase", "--abort"]);
        assert!(!workspace.has("okf/issues/new.md"));

        workspace.sh("log").prints("brought back changes to okf/issues/new.md").lacks("discarded");
        assert_eq!(workspace.read("okf/issues/new.md"), note);
        let author = workspace.git(&["log", "-1", "--format=%an", "--", "okf/issues/new.md"]);
        assert_eq!(author, if commits == "true" { "notes" } else { "" });
    }
}

#[test]
fn a_write_on_a_detached_head_comes_back_to_the_branch_with_no_command_run() {
    let workspace = with_plan();
    replace(&workspace, "one", "ONE").succeeds();
    let _served = workspace.serve("");
    workspace.git(&["switch", "-q", "--detach", "HEAD~"]);
    append(&workspace, "four").succeeds();
    workspace.git(&["switch", "-q", "-"]);
    eventually("the append", || workspace.git(&["show", "HEAD"]).contains("+four").then_some(()));
    assert!(workspace.read(PLAN).ends_with("ONE\ntwo\nthree\n\nfour\n"));
    assert_eq!(workspace.git(&["log", "-1", "--format=%an"]), "notes");
    assert_eq!(workspace.events("discarded").len(), 0);
}

#[test]
fn a_write_that_cannot_come_back_is_set_aside() {
    let workspace = with_plan();
    replace(&workspace, "one", "ONE").succeeds();
    workspace.git(&["switch", "-q", "--detach", "HEAD~"]);
    replace(&workspace, "one", "uno").succeeds();
    workspace.git(&["switch", "-q", "-"]);
    do_as_the_log_says(&workspace);
    assert!(workspace.read(PLAN).contains("uno"));
}

#[test]
fn a_turns_edit_outlives_a_merge_that_began_after_it_and_was_aborted() {
    let workspace = with_plan();
    workspace.stop_in_a_rebase("clash").git(&["rebase", "--abort"]);
    let mut chat = Chat::with_puppet(&workspace);
    let edit = json!({"notebook": "issues", "id": "/plan", "append": "four"});
    during_a_turn(&mut chat, "notebook_update", edit, || assert!(workspace.try_git("merge side").contains("CONFLICT")));
    chat.close();
    workspace.git(&["add", "-A"]);
    workspace.git(&["merge", "--abort"]);
    workspace.sh("log").prints("brought back");
    assert!(workspace.git(&["show", "HEAD"]).contains("+four"));
}

#[test]
fn an_uncommitted_write_that_is_discarded_stays_discarded_and_the_log_says_how_to_get_it() {
    for discard in ["checkout -- okf", "reset -q --hard", "stash -q"] {
        let workspace = with_plan();
        let mut chat = Chat::with_puppet(workspace.replace(PLAN, "one", "by hand"));
        let edit = json!({"notebook": "issues", "id": "/plan", "append": "four"});
        during_a_turn(&mut chat, "notebook_update", edit, || _ = workspace.try_git(discard));
        chat.close();
        assert!(workspace.read(PLAN).ends_with("one\ntwo\nthree\n"));
        assert_eq!(workspace.events("discarded").len(), 1);
        do_as_the_log_says(&workspace);
        assert!(workspace.read(PLAN).ends_with("by hand\ntwo\nthree\n\nfour\n"), "{discard}");
    }
}

#[test]
fn a_persons_text_that_an_agent_replaced_is_kept_though_they_commit_first() {
    let workspace = with_plan();
    let mut chat = Chat::with_puppet(workspace.replace(PLAN, "one", "by hand"));
    let edit =
        json!({"notebook": "issues", "id": "/plan", "replace": {"old_string": "by hand", "new_string": "agent"}});
    during_a_turn(&mut chat, "notebook_update", edit, || _ = workspace.commit_everything());
    chat.close();
    do_as_the_log_says(&workspace);
    assert!(workspace.read(PLAN).contains("by hand"));
}

#[test]
fn a_commit_that_is_dropped_is_set_aside_and_one_that_is_only_rewritten_is_not() {
    let workspace = with_plan();
    append(&workspace, "four").succeeds();
    workspace.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    workspace.git(&["switch", "-qc", "draft"]);
    workspace.file_note("Draft", "zebra").succeeds();
    workspace.git(&["switch", "-q", "-"]);
    workspace.sh("log").lacks("discarded");

    workspace.git(&["branch", "-qD", "draft"]);
    do_as_the_log_says(&workspace);
    assert!(workspace.read("okf/issues/draft.md").contains("zebra"));
    replace(&workspace, "two", "TWO").succeeds();
    workspace.git(&["reset", "-q", "--hard", "HEAD~"]);
    do_as_the_log_says(&workspace);
    assert!(workspace.read(PLAN).ends_with("one\nTWO\nthree\n\nfour\n"));
    assert!(workspace.review().page("/activity").contains("git cherry-pick"));
}

#[test]
fn a_commit_that_is_dropped_in_two_steps_is_set_aside_after_the_second() {
    let workspace = with_plan();
    append(&workspace, "four").succeeds();
    workspace.git(&["reset", "-q", "HEAD~"]);
    workspace.sh("log").lacks("discarded");
    workspace.git(&["checkout", "--", "okf"]);
    do_as_the_log_says(&workspace);
    assert!(workspace.read(PLAN).ends_with("three\n\nfour\n"));
}

#[test]
fn a_write_on_a_detached_head_that_a_branch_has_taken_stays_on_that_branch() {
    for keep in ["switch -qc experiment", "branch experiment"] {
        let workspace = with_plan();
        let main = workspace.git(&["branch", "--show-current"]);
        workspace.git(&["switch", "-q", "--detach"]);
        append(&workspace, "four").succeeds();
        assert_eq!(workspace.try_git(&format!("{keep} && git switch -q {main}")), "");
        workspace.sh("log").lacks("brought back").lacks("discarded");
        assert!(!workspace.read(PLAN).contains("four"));
    }
}

#[test]
fn a_move_on_a_detached_head_comes_back_whole_or_not_at_all() {
    for is_edited in [false, true] {
        let workspace = with_plan();
        replace(&workspace, "one", "ONE").succeeds();
        workspace.git(&["switch", "-q", "--detach", if is_edited { "HEAD~" } else { "HEAD" }]);
        workspace.probe(json!([["rename", PLAN, "okf/issues/b.md"]]));
        workspace.git(&["switch", "-q", "-"]);
        workspace.sh("log").prints(if is_edited { "were discarded" } else { "brought back" });
        assert_eq!([workspace.has(PLAN), workspace.has("okf/issues/b.md")], [is_edited, !is_edited]);
    }
}

#[test]
fn what_a_person_deletes_or_rewords_during_a_rebase_does_not_come_back() {
    let workspace = with_plan();
    workspace.stop_in_a_rebase("clash");
    workspace.file_note("Unwanted", "zebra").succeeds();
    workspace.file_note("Kept", "first wording").succeeds();
    std::fs::remove_file(workspace.path("okf/issues/unwanted.md")).unwrap();
    workspace.replace("okf/issues/kept.md", "first wording", "second").git(&["rebase", "--abort"]);
    workspace.sh("log").lacks("brought back");
    assert!(!workspace.has("okf/issues/unwanted.md") && !workspace.read("okf/issues/kept.md").contains("first"));
}

#[test]
fn a_write_that_an_old_copy_of_the_note_replaced_is_set_aside_and_one_that_was_reworded_is_not() {
    let workspace = with_plan();
    let old_copy = workspace.read(PLAN);
    append(&workspace, "four").succeeds();
    append(workspace.replace(PLAN, "four", "4"), "five").succeeds();
    workspace.sh("log").lacks("discarded");

    append(workspace.write(PLAN, old_copy), "six").succeeds();
    do_as_the_log_says(&workspace);
    assert!(["five", "six"].iter().all(|line| workspace.read(PLAN).contains(line)));
}

#[test]
#[cfg(target_os = "linux")]
fn an_edit_is_refused_while_git_is_changing_files() {
    let workspace = with_plan();
    let lock = std::fs::File::create(workspace.path(".git/index.lock")).unwrap();
    append(&workspace, "four").fails("a git command is changing");
    assert!(!workspace.read(PLAN).contains("four"));
    // A lock that nothing has open was left behind, or waits on an editor.
    drop(lock);
    append(&workspace, "four").succeeds().says("saved but not committed");
}

#[test]
fn a_commit_that_cannot_move_the_branch_leaves_nothing_staged() {
    let workspace = with_plan();
    workspace.write(&format!(".git/{}.lock", workspace.git(&["symbolic-ref", "HEAD"])), "");
    append(&workspace, "four").succeeds().says("saved but not committed");
    assert_eq!(workspace.git(&["diff", "--cached", "--name-only"]), "");
}

#[test]
fn a_command_that_only_reads_does_not_wait_for_a_writer() {
    let workspace = with_plan();
    let lock = std::fs::File::open(workspace.path("var/record.lock")).unwrap();
    lock.lock().unwrap();
    workspace.sh("search three").succeeds().prints("/plan");
    workspace.sh("notebook list").succeeds().prints("issues");
    workspace.sh("log").succeeds().prints(PLAN);
}
