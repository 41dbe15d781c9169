//! Repositories in the states that real git leaves them in.

use std::fs::{self, File};

use git2::{ObjectType, Oid};

use super::assert_settled;
use crate::support::Workspace;

/// `main` and `side` have each changed `okf/a`, and `operation` has stopped at that.
fn stopped_in(operation: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.git(&["switch", "-qc", "main"]);
    workspace.write("okf/a", "base\n").commit_everything().git(&["switch", "-qc", "side"]);
    workspace.write("okf/a", "side\n").commit_everything().git(&["switch", "-q", "main"]);
    workspace.write("okf/a", "main\n").commit_everything();
    workspace.git(&["-c", &format!("alias.clash=!git {operation} side || true"), "clash"]);
    assert!(workspace.read("okf/a").contains("<<<<<<<"));
    workspace
}

fn last_commit(workspace: &Workspace) -> String {
    workspace.git(&["log", "-1", "--format=%an: %s"])
}

#[test]
fn a_note_written_during_a_merge_or_rebase_is_committed_after_it_however_it_ends() {
    for operation in ["merge", "rebase", "cherry-pick"] {
        for (ending, outcome) in [("--continue", "resolved\n"), ("--abort", "main\n")] {
            let workspace = stopped_in(operation);
            let git_state =
                || (fs::read(workspace.path(".git/index")).unwrap(), workspace.git(&["show-ref", "--head"]));
            let before = git_state();
            workspace.put("okf/b", "b").succeeds().says("saved but not committed").says("finish or abort it");
            assert!(git_state() == before && workspace.read("okf/a").contains("<<<<<<<"));

            workspace.write("okf/a", "resolved\n").git(&["add", "okf/a"]);
            workspace.git(&["-c", "core.editor=true", operation, ending]);
            workspace.dev(&[]).succeeds();
            assert_eq!([last_commit(&workspace), workspace.read("okf/a")], ["notes: Add okf/b", outcome]);
            assert_settled(&workspace);
        }
    }
}

#[test]
fn an_edit_that_an_abort_would_lose_is_refused_with_the_reason() {
    for (operation, name) in [("merge", "a merge"), ("rebase", "a rebase"), ("cherry-pick", "a cherry-pick")] {
        let workspace = stopped_in(operation);
        workspace.put("okf/a", "resolved\n").fails(&format!("okf/a: git is in the middle of {name}"));
        workspace.git(&[operation, "--abort"]);
        workspace.put("okf/a", "changed\n").succeeds().says("committed");
        assert_settled(&workspace);
    }
}

#[test]
fn a_detached_head_takes_the_commit_and_doctor_says_how_to_keep_it() {
    let workspace = Workspace::new();
    let branches = workspace.commit_everything().git(&["show-ref"]);
    workspace.git(&["switch", "-q", "--detach"]);
    workspace.put("okf/a", "a").succeeds().lacks("not committed");
    assert_eq!([last_commit(&workspace), workspace.git(&["show-ref"])], ["notes: Add okf/a", &branches]);
    workspace.sh("doctor").succeeds().prints("HEAD is detached").prints("git switch -c");
    workspace.git(&["switch", "-qc", "kept"]);
    workspace.sh("doctor").succeeds().lacks("detached");
    assert_settled(&workspace);
}

#[test]
fn a_linked_worktree_commits_to_its_own_branch_and_clears_its_own_locks() {
    let workspace = Workspace::new();
    workspace.commit_everything();
    fs::rename(&workspace.root, workspace.home.join("first")).unwrap();
    fs::create_dir(&workspace.root).unwrap();
    let in_first = |arguments: &[&str]| workspace.git(&[&["-C", "../../first"], arguments].concat());
    in_first(&["worktree", "add", "-qb", "linked", workspace.root.to_str().unwrap()]);
    // As a kill leaves them: one in the worktree's folder, and one in the shared one.
    workspace.write("../../first/.git/worktrees/notes/index.lock", "openstation \"okf/\"\nrefs/heads/linked\nabc\n");
    workspace.write("../../first/.git/refs/heads/linked.lock", "abc\n");

    workspace.put("okf/a", "a").succeeds().lacks("not committed");
    assert_eq!(in_first(&["log", "--format=%an: %s", "HEAD..linked"]), "notes: Add okf/a");
    assert_eq!(in_first(&["status", "--porcelain"]), "");
    assert_settled(&workspace);
}

#[test]
fn a_parent_repository_keeps_its_staged_work_and_its_merge_is_waited_for() {
    let workspace = Workspace::without_git();
    workspace.git(&["init", "-q", ".."]);
    workspace.write("../code", "one").commit_everything().git(&["switch", "-qc", "side"]);
    workspace.write("../code", "two").commit_everything().git(&["switch", "-q", "-"]);
    workspace.git(&["merge", "-q", "--no-ff", "--no-commit", "side"]);
    workspace.put("okf/a", "a").succeeds().says("finish or abort it");
    workspace.git(&["commit", "-qm", "Merge"]);

    workspace.write("../code", "three").git(&["add", "../code"]);
    workspace.dev(&[]).succeeds();
    assert_eq!(last_commit(&workspace), "notes: Add okf/a");
    assert_eq!(workspace.git(&["show", "--name-only", "--format="]), "notes/okf/a");
    assert_eq!(workspace.git(&["status", "--porcelain"]), "M  code");
}

#[test]
fn init_and_doctor_name_a_parent_repository_until_the_notes_have_their_own() {
    let workspace = Workspace::absent();
    fs::create_dir_all(&workspace.root).unwrap();
    workspace.git(&["init", "-q", ".."]);
    let parent = format!("the repository at {}", workspace.git(&["rev-parse", "--show-toplevel"]));
    workspace.sh("init").succeeds().says(&format!("{parent};")).says("run `git init` in");
    workspace.sh("init").succeeds().lacks(&parent);
    workspace.sh("doctor").succeeds().prints(&format!("{parent}\n"));
    for rule in ["/notes/", "/notes/okf/*", "*.md"] {
        fs::write(workspace.path("../.gitignore"), rule).unwrap();
        workspace.sh("doctor").succeeds().prints("keeps new notes out of commits").lacks("ready to take commits");
    }
    workspace.git(&["init", "-q"]);
    workspace.sh("doctor").succeeds().prints("ready to take commits").lacks(&parent);
}

#[test]
fn many_loose_objects_are_packed_unless_gits_upkeep_is_off() {
    let mut workspace = Workspace::new();
    workspace.set_env("PATH", &std::env::var("PATH").unwrap()).git(&["config", "gc.auto", "0"]);
    // Only one of git's 256 folders is counted.
    let is_counted = |text: &String| Oid::hash_object(ObjectType::Blob, text.as_bytes()).unwrap().as_bytes()[0] == 0x17;
    for text in (0..).map(|number| number.to_string()).filter(is_counted).take(13) {
        workspace.write(&format!("okf/{text}"), &text);
    }
    let loose_after_writing = |path| {
        workspace.put(path, "text").succeeds().lacks("not committed");
        // Git holds this for as long as it packs.
        File::create(workspace.path("var/pack.lock")).unwrap().lock().unwrap();
        workspace.git(&["count-objects"]).split(' ').next().unwrap().parse::<u32>().unwrap()
    };
    workspace.commit_everything();
    assert!(loose_after_writing("okf/a") > 13);
    workspace.git(&["config", "--unset", "gc.auto"]);
    assert_eq!(loose_after_writing("okf/b"), 0);
    workspace.put("okf/a", "changed").succeeds().lacks("not committed");
    assert_settled(&workspace);
}
