//! What `sync` publishes, and what a remote or a hook can hold up.

use std::io::Read;
use std::net::TcpListener;

use rustix::process::Signal;

use super::{PLAN, add_hook, advised_command, replace, sync};
use crate::support::{Workspace, clones};

fn published(first_clone: &Workspace) -> String {
    first_clone.git(&["-C", "../../bare.git", "log", "--all", "--format=%D %s"])
}

/// Both clones have a note that the first has since purged from the remote.
fn after_a_purge() -> [Workspace; 2] {
    let [a, b] = clones();
    a.file_note("Leak", "CANARY").succeeds();
    sync([&a, &b]);
    a.git(&["reset", "-q", "--hard", "HEAD~"]);
    a.git(&["push", "-qf", "origin", "HEAD"]);
    [a, b]
}

#[test]
fn a_purged_commit_is_not_published_again_and_the_advice_keeps_later_work() {
    let [a, b] = after_a_purge();
    b.sh("sync").fails("the remote was rewritten");
    b.file_note("Later", "zebra").succeeds();
    b.git(&["reflog", "expire", "--expire=now", "--all"]);
    let advice = b.sh("sync").fails("the remote was rewritten").stderr;
    b.try_git(advised_command(&advice));
    sync([&b, &a]);
    assert!(a.has("okf/issues/later.md") && !published(&a).contains("leak"));
    assert!(![&a, &b].iter().any(|clone| clone.git(&["log", "--all", "-p"]).contains("CANARY")));
}

#[test]
fn a_purge_is_noticed_though_the_person_fetched_first_or_git_keeps_no_log() {
    for line in ["fetch -q", "config core.logAllRefUpdates false"] {
        let [a, b] = after_a_purge();
        std::fs::remove_dir_all(b.path(".git/logs")).unwrap();
        b.try_git(line);
        b.sh("sync").fails("the remote was rewritten");
        assert!(!published(&a).contains("leak"));
    }
}

#[test]
fn a_purge_during_the_sync_or_a_deleted_branch_stops_the_push() {
    let [a, b] = clones();
    a.file_note("Leak", "CANARY").succeeds();
    a.sh("sync").succeeds();
    let bare = a.home.join("bare.git");
    add_hook(&b, "post-merge", &format!("git --git-dir {} update-ref HEAD HEAD~", bare.display()));
    b.file_note("Later", "zebra").succeeds();
    b.sh("sync").fails("the remote was rewritten");
    assert!(!published(&a).contains("leak"));

    a.git(&["-C", "../../bare.git", "update-ref", "-d", "HEAD"]);
    a.file_note("More", "zebra").succeeds();
    a.sh("sync").fails("no longer has the branch");
    assert_eq!(published(&a), "");
}

#[test]
fn the_timer_leaves_a_new_branch_alone_until_it_is_published() {
    let [a, _] = clones();
    let mut served = a.serve("git: {sync: 1s}");
    let upstream = format!("origin/{}", a.git(&["branch", "--show-current"]));
    for (branch, start) in [("draft", "HEAD"), ("tracking", &upstream)] {
        a.git(&["switch", "-qc", branch, start]);
        a.file_note(branch, "zebra").succeeds();
        served.process.until(&format!("the branch {branch} hasn't been published"));
        assert!(!published(&a).contains(branch));
    }
    a.git(&["push", "-qu", "origin", "tracking"]);
    a.file_note("Shared", "zebra").succeeds();
    served.process.until("pushed 1");
}

#[test]
fn a_remote_that_never_answers_holds_up_no_reload_or_stop() {
    let ([a, _], remote) = (clones(), TcpListener::bind("127.0.0.1:0").unwrap());
    a.git(&["remote", "set-url", "origin", &format!("http://{}/notes.git", remote.local_addr().unwrap())]);
    let mut served = a.serve("git: {sync: 1s}");
    let (mut fetch, _) = remote.accept().unwrap();
    assert!(!served.process.signal(Signal::HUP).until("reloaded").contains("took over"));
    a.file_note("Meanwhile", "zebra").succeeds().says("committed");
    assert_eq!(served.process.terminate(), Some(0));
    // This returns once git's helper has gone too.
    fetch.set_read_timeout(Some(std::time::Duration::from_secs(200))).unwrap();
    fetch.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn a_hook_can_write_a_note_and_sees_what_was_pulled() {
    let [a, b] = clones();
    let write =
        r#"tool call Write "{\"file_path\": \"okf/$(git diff --name-only ORIG_HEAD)\", \"content\": \"seen\"}""#;
    for hook in ["post-merge", "post-index-change"] {
        add_hook(
            &b,
            hook,
            &format!("[ {hook} = post-merge ] || touch ../ran; {} . {write}", env!("CARGO_BIN_EXE_openstation")),
        );
    }
    a.write("news.txt", "").commit_everything().sh("sync").succeeds();
    b.sh("sync").succeeds().prints("pulled 1, pushed 1");
    assert_eq!((&*b.read("okf/news.txt"), b.has("../ran")), ("seen", false));
}

#[test]
fn an_unsigned_commit_is_refused_where_git_would_refuse_it() {
    let [a, b] = clones();
    a.file_note("Unsigned", "zebra").succeeds();
    a.sh("sync").succeeds();
    b.git(&["config", "merge.verifySignatures", "true"]);
    b.sh("sync").fails("isn't validly signed");
    assert!(!b.has("okf/issues/unsigned.md"));
}

#[test]
fn a_purged_commit_is_not_published_on_a_new_branch_or_after_its_branch_was_pruned() {
    let [a, b] = after_a_purge();
    b.git(&["switch", "-qc", "draft"]);
    b.sh("sync").fails("the remote was rewritten");
    assert!(!published(&a).contains("leak"));

    let [a, b] = after_a_purge();
    a.git(&["-C", "../../bare.git", "update-ref", "-d", "HEAD"]);
    b.git(&["fetch", "-q", "--prune"]);
    b.sh("sync").fails("no longer has the branch");
    assert_eq!(published(&a), "");
}

#[test]
fn what_a_mistaken_force_push_dropped_can_be_published_again_as_advised() {
    let [a, b] = after_a_purge();
    let advice = b.sh("sync").fails("If it was a mistake").stderr;
    b.try_git(&format!("{} && git push -q", advised_command(advice.split_once("mistake").unwrap().1)));
    sync([&b, &a]);
    assert!(a.has("okf/issues/leak.md"));
}

#[test]
fn nothing_is_pushed_if_the_branch_is_changed_or_left_during_the_sync() {
    for (line, cause) in
        [("reset -q --hard ORIG_HEAD", "the branch was changed"), ("switch -qc other", "another branch")]
    {
        let [a, b] = clones();
        a.file_note("Theirs", "zebra").succeeds();
        sync([&a]);
        b.file_note("Ours", "zebra").succeeds();
        add_hook(&b, "post-merge", &format!("git {line}"));
        b.sh("sync").fails(cause);
        assert!(published(&a).contains("theirs") && !published(&a).contains("ours"));
    }
}

#[test]
fn a_hook_that_fails_is_reported_and_one_that_git_runs_can_edit_a_note() {
    let [a, b] = clones();
    a.file_note("Plan", "one").succeeds();
    sync([&a]);
    add_hook(&b, "post-merge", "exit 3");
    b.sh("sync").succeeds().prints("The post-merge hook failed: exit status: 3");

    let append = r#"tool call notebook_update '{"notebook": "issues", "id": "/plan", "append": "pulled"}'"#;
    add_hook(&b, "post-merge", &format!("{} . {append}", env!("CARGO_BIN_EXE_openstation")));
    a.file_note("Theirs", "zebra").succeeds();
    sync([&a]);
    b.file_note("Ours", "zebra").succeeds();
    b.git(&["pull", "-q", "--no-rebase", "--no-edit"]);
    assert!(b.git(&["show", "HEAD"]).contains("+pulled"));
}

#[test]
fn a_partial_clone_merges() {
    let [a, _] = clones();
    a.file_note("Plan", "one\ntwo").succeeds();
    sync([&a]);
    a.git(&["-C", "../../bare.git", "config", "uploadpack.allowFilter", "true"]);
    let mut b = Workspace::absent();
    std::fs::create_dir_all(&b.root).unwrap();
    let remote = format!("file://{}", a.home.join("bare.git").display());
    b.set_env("PATH", &std::env::var("PATH").unwrap()).git(&["clone", "-q", "--filter=blob:none", &remote, "."]);
    replace(&a, "one", "ONE").succeeds();
    replace(&b, "two", "TWO").succeeds();
    sync([&a, &b]);
    assert!(b.read(PLAN).ends_with("ONE\nTWO\n"));
}
