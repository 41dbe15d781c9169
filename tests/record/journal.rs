//! The journal's size, and adoption's place in it.

use serde_json::json;

use crate::support::{Chat, Workspace};

const LIMIT_MB: u64 = 2;

/// Each rewrite holds 0.6 MB of the journal, for the file before and after.
fn rewrite(number: usize) -> serde_json::Value {
    json!({"steps": [["write", "okf/large.txt", format!("{number:02}\n").repeat(100_000)]]})
}

fn with_small_journal(workspace: Workspace) -> Workspace {
    workspace.configure("limits.journalMb", &LIMIT_MB.to_string());
    workspace
}

fn journal_bytes(workspace: &Workspace) -> u64 {
    let state = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    let query = "SELECT total(length(before)) + total(length(after)) FROM changes";
    state.query_row(query, [], |row| row.get::<_, f64>(0)).unwrap() as u64
}

#[test]
fn the_oldest_changes_make_room_and_the_newest_can_still_be_undone() {
    let workspace = with_small_journal(Workspace::wide_open());
    workspace.commit_everything();
    (0..6).for_each(|number| _ = workspace.call("mcp__probe__run", rewrite(number)).succeeds());
    let mut chat = Chat::with_puppet(&workspace);
    chat.call("mcp__probe__run", json!({"steps": [["append", "okf/large.txt", "more"]]}));
    chat.send("/undo").until("committed");
    assert!(workspace.read("okf/large.txt").ends_with("05\n"));
    assert!((1_000_000..=LIMIT_MB * 1_000_000).contains(&journal_bytes(&workspace)));
}

#[test]
fn one_turn_can_rewrite_a_file_for_ever_and_cannot_overfill_the_journal() {
    let workspace = with_small_journal(Workspace::wide_open());
    workspace.write("okf/large.txt", "x".repeat(300_000)).commit_everything();
    let append = |path: &str| json!(["call", "mcp__probe__run", {"steps": [["append", path, "more"]]}]);
    workspace.puppet(&[json!(vec![append("okf/large.txt"); 10])]).lacks("err:");

    let paths = ["okf/a", "okf/b", "okf/c", "okf/d"];
    paths.iter().for_each(|path| _ = workspace.write(path, "x".repeat(300_000)));
    workspace
        .puppet(&[json!(paths.map(append))])
        .prints("err:limit_exceeded:this turn has written as much as the journal holds");
    assert_eq!(paths.map(|path| workspace.read(path).ends_with("more")), [true, true, true, false]);
}

#[test]
fn changes_that_git_never_takes_are_bounded_too_and_the_log_says_so() {
    let workspace = with_small_journal(Workspace::wide_open());
    std::fs::remove_dir_all(workspace.path(".git")).unwrap();
    (0..6).for_each(|number| _ = workspace.call("mcp__probe__run", rewrite(number)).succeeds());
    assert!(journal_bytes(&workspace) <= LIMIT_MB * 1_000_000);
    workspace.sh("log").prints("the journal is full");
}

#[test]
fn an_adoption_that_git_cannot_take_yet_is_committed_later_under_its_own_name() {
    let workspace = Workspace::new();
    workspace.note("../../vault/a.md", "A", "one").note("../../vault/deep/b.md", "B", "two").commit_everything();
    workspace.write("okf/.adopting/notebook/left.md", "From a crash.").write(".git/index.lock", "");
    workspace.sh("notebook adopt vault").succeeds().says("will be committed");
    workspace.call("notebook_update", json!({"notebook": "vault", "id": "/a", "append": "more"})).succeeds();
    std::fs::remove_file(workspace.path(".git/index.lock")).unwrap();
    workspace.dev(&[]).succeeds();
    assert_eq!(
        workspace.git(&["log", "-3", "--format=%an: %s"]),
        "notes: Update okf/vault/a.md\nOpenStation: Keep edits made by hand to okf/vault/a.md\nhuman:sam: Adopt okf/vault"
    );
    assert_eq!(workspace.git(&["status", "--porcelain", "--ignored", "okf"]), "");
}
