//! What goes into git, under whose name, and what happens when it can't.

use std::fs;

use serde_json::json;

use crate::support::{Chat, Workspace, copy_tree, run};

fn history(workspace: &Workspace) -> String {
    workspace.git(&["log", "--reverse", "--format=%an: %s"])
}

#[test]
fn a_commit_holds_only_the_agents_paths() {
    let workspace = Workspace::new();
    workspace
        .write("okf/draft.md", "one")
        .commit_everything()
        .write("okf/draft.md", "two")
        .write("src/x", "x")
        .git(&["add", "src/x"]);
    workspace.put("okf/a.md", "a").succeeds();
    assert_eq!(workspace.git(&["show", "--name-only", "--format="]), "okf/a.md");
    assert_eq!(workspace.git(&["status", "--porcelain"]), " M okf/draft.md\nA  src/x");
    workspace.git(&["fsck", "--strict"]);
}

#[test]
fn a_turn_is_one_commit_and_a_turn_that_changes_nothing_is_none() {
    let workspace = Workspace::wide_open();
    let write = |path, text| json!(["call", "Write", {"file_path": path, "content": text}]);
    let same = json!([["call", "Read", {"file_path": "okf/a"}], write("okf/a", "2")]);
    workspace
        .commit_everything()
        .puppet(&[json!([write("okf/a", "1"), write("okf/план.md", "b"), write("okf/a", "2")]), same])
        .lacks("err:");
    assert_eq!(history(&workspace), "Tester: Start\nnotes: Add okf/план.md with 1 file");
    assert!(workspace.git(&["log", "-1", "--format=%b"]).contains("Add okf/план.md"));
    assert_eq!(workspace.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_persons_uncommitted_text_is_committed_first_so_revert_keeps_it() {
    let workspace = Workspace::new();
    workspace.git(&["config", "user.name", "Owner"]);
    workspace.git(&["config", "user.email", "owner@example.com"]);
    workspace.write("okf/a.txt", "one").commit_everything().write("okf/a.txt", "one, by hand");
    workspace.call("Edit", json!({"file_path": "okf/a.txt", "old_string": "one", "new_string": "two"})).succeeds();
    assert_eq!(
        history(&workspace),
        "Tester: Start\nOwner: Keep edits made by hand to okf/a.txt\nnotes: Update okf/a.txt"
    );
    workspace.git(&["revert", "--no-edit", "HEAD"]);
    assert_eq!(workspace.read("okf/a.txt"), "one, by hand");
}

#[test]
fn another_writers_pending_change_is_committed_under_its_own_author() {
    let workspace = Workspace::wide_open();
    workspace.configure("agents.other", "{claudeSettings: notes}").write(".claude/agents/other.md", "Helps.");
    let mut chat = Chat::with_puppet(&workspace);
    let write = json!({"steps": [["write", "okf/shared", "first"], ["write", "okf/own", "own"]]});
    chat.send(json!([["call", "mcp__probe__run", write], ["say", "written"], ["loop"]])).until("ok:written");

    workspace
        .run(&["tool", "call", "--agent", "other", "Write", r#"{"file_path": "okf/shared", "content": "second"}"#])
        .succeeds();
    assert_eq!(history(&workspace), "notes: Add okf/shared\nother: Update okf/shared");
    chat.interrupt().until("Add okf/own");
}

#[test]
fn after_kill_9_the_next_start_completes_and_commits_the_change() {
    let workspace = Workspace::wide_open();
    let write = json!({"steps": [["write", "okf/a", "a"], ["write", "okf/b", "b"]]});
    Chat::with_puppet(&workspace)
        .send(json!([["call", "mcp__probe__run", write], ["say", "written"], ["loop"]]))
        .until("ok:written");
    // As if it had died between the two files, and earlier while holding git's lock.
    rusqlite::Connection::open(workspace.path("var/state.db"))
        .unwrap()
        .execute("UPDATE changes SET stage = 'promised'", [])
        .unwrap();
    fs::rename(workspace.path("okf/b"), workspace.path("okf/.openstation.tmp")).unwrap();
    workspace
        .write(".git/index.lock", "openstation \"okf/\"\nrefs/heads/master\nabc\n")
        .write(".git/refs/heads/master.lock", "abc\n");

    workspace.dev(&[]).succeeds().says("committed");
    assert_eq!(history(&workspace), "notes: Change 2 files in okf/");
    assert_eq!((workspace.read("okf/b"), workspace.has("okf/.openstation.tmp")), ("b".into(), false));
}

#[test]
fn outside_a_repository_the_note_is_kept_and_committed_after_git_init() {
    let workspace = Workspace::without_git();
    workspace.dev(&["keep this thought"]).succeeds().says("saved but not committed").says("run `git init`");
    workspace.run(&["doctor"]).succeeds().prints("run `git init`");
    workspace.git(&["init", "-q"]);
    workspace.dev(&[]).succeeds();
    assert_eq!(history(&workspace), "notes: Add okf/issues/keep-this-thought.md");
}

#[test]
fn when_a_commit_fails_the_note_is_kept_and_no_foreign_lock_is_removed() {
    for (obstacle, advice) in
        [(".git/index.lock", "if none is running, delete that file"), (".git/MERGE_HEAD", "finish or abort it")]
    {
        let workspace = Workspace::new();
        workspace.commit_everything().write(obstacle, workspace.git(&["rev-parse", "HEAD"]));
        workspace.put("okf/a", "a").succeeds().says("saved but not committed").says(advice);
        assert_eq!(history(&workspace), "Tester: Start");

        fs::remove_file(workspace.path(obstacle)).unwrap();
        workspace.put("okf/b", "b").succeeds();
        assert_eq!(history(&workspace), "Tester: Start\nnotes: Add okf/a\nnotes: Add okf/b");
    }
}

#[test]
fn a_change_that_a_person_committed_meanwhile_is_not_committed_again() {
    let workspace = Workspace::without_git();
    workspace.put("okf/a", "a").succeeds();
    workspace.put("okf/b", "b").succeeds();
    workspace.write("okf/b", "b, edited").git(&["init", "-q"]);
    workspace.commit_everything().dev(&[]).succeeds();
    assert_eq!(
        (history(&workspace), workspace.git(&["status", "--porcelain"])),
        ("Tester: Start".into(), String::new())
    );
}

#[test]
fn a_write_that_git_cannot_undo_says_so_and_blocks_nothing() {
    let workspace = Workspace::new();
    workspace.write(".gitignore", "*.tmp\n").put("okf/a.tmp", "a").succeeds().says("git can't undo it: git ignores it");
    workspace.put("okf/GIT~1/a", "a").succeeds().says("git can't undo it");
    workspace.put("okf/b", "b").succeeds();
    assert_eq!(workspace.git(&["ls-files"]), "okf/b");
}

#[test]
fn with_auto_commit_off_nothing_is_committed_and_undo_still_works() {
    let workspace = Workspace::new();
    workspace
        .configure("autoCommit", "false")
        .commit_everything()
        .dev(&["one", "two", "/undo"])
        .succeeds()
        .lacks("commit");
    assert_eq!(workspace.git(&["status", "--porcelain"]), "?? okf/issues/one.md");
}

#[test]
fn a_workspace_inside_a_larger_repository_commits_there() {
    let workspace = Workspace::without_git();
    copy_tree(&workspace.root, &workspace.path("teams/a"));
    workspace.git(&["init", "-q"]);
    run(workspace.binary().current_dir(workspace.path("teams/a/okf/issues")).arg("dev"), "one").succeeds();
    assert_eq!(workspace.git(&["ls-files"]), "teams/a/okf/issues/one.md");
}

#[test]
fn writers_at_once_lose_nothing() {
    let workspace = Workspace::wide_open();
    workspace.commit_everything();
    std::thread::scope(|scope| {
        for number in 0..6 {
            let workspace = &workspace;
            scope.spawn(move || workspace.file_note("Daily", &format!("entry {number}")).succeeds());
            scope.spawn(move || workspace.probe(json!([["append", "okf/log.txt", format!("{number}\n")]])));
        }
    });
    let notes: Vec<_> =
        workspace.snapshot().into_iter().filter(|(path, _)| path.starts_with("okf/issues/daily")).collect();
    for number in 0..6 {
        assert_eq!(
            notes.iter().filter(|(_, text)| text.as_ref().unwrap().contains(&format!("entry {number}"))).count(),
            1
        );
        assert_eq!(workspace.read("okf/log.txt").matches(&format!("{number}\n")).count(), 1);
    }
    assert_eq!(workspace.git(&["status", "--porcelain"]), "");
    assert!(!history(&workspace).contains("by hand"));
}

#[test]
fn a_delayed_commit_never_takes_back_a_persons_newer_one() {
    let workspace = Workspace::new();
    workspace.write("okf/a", "1").commit_everything().write(".git/index.lock", "").put("okf/a", "2").succeeds();
    fs::remove_file(workspace.path(".git/index.lock")).unwrap();
    workspace.write("okf/a", "3").commit_everything().write("okf/a", "4").dev(&[]).succeeds();
    assert_eq!((workspace.git(&["show", "HEAD:okf/a"]), workspace.read("okf/a")), ("3".into(), "4".into()));
}

#[test]
fn a_staged_version_of_the_same_file_reaches_history() {
    let workspace = Workspace::new();
    workspace.write("okf/a", "committed").commit_everything().write("okf/a", "staged").git(&["add", "okf/a"]);
    workspace.write("okf/a", "edited").put("okf/a", "agent").succeeds();
    let versions = [3, 2, 1, 0].map(|back| workspace.git(&["show", &format!("HEAD~{back}:okf/a")]));
    assert_eq!(versions, ["committed", "staged", "edited", "agent"]);
}

#[test]
fn a_filter_or_a_conflict_keeps_a_change_out_of_git() {
    let workspace = Workspace::new();
    workspace
        .write(".gitattributes", "*.txt filter=crypt\n")
        .write("okf/a.txt", "1")
        .write("okf/b", "1")
        .commit_everything();
    workspace.put("okf/a.txt", "2").succeeds().says("it has a git filter");
    assert_eq!(history(&workspace), "Tester: Start");

    workspace.write("okf/b", "stashed").git(&["stash", "-q"]);
    workspace.write("okf/b", "committed").commit_everything();
    workspace.git(&["-c", "alias.clash=!git stash pop || true", "clash"]);
    workspace.put("okf/c", "c").succeeds().says("unresolved conflicts");
}

#[test]
fn recovery_commits_nothing_that_was_written_with_auto_commit_off() {
    let workspace = Workspace::new();
    workspace.commit_everything().configure("autoCommit", "false").put("okf/a", "a").succeeds();
    let database = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    database.execute("UPDATE changes SET stage = 'promised'", []).unwrap();
    workspace.dev(&[]).succeeds();
    assert_eq!(history(&workspace), "Tester: Start");
}
