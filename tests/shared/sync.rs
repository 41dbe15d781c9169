//! Two clones and a bare repository.

use serde_json::json;

use super::on;
use crate::support::{SHARING, Workspace, clones};

#[test]
fn work_on_both_sides_merges_and_a_mark_holds_only_for_its_text() {
    let [a, b] = clones();
    let verification =
        |workspace: &Workspace| workspace.call("notebook_read", on("/plan", json!({}))).json()["verification"].take();
    a.file_note("Plan", "one\n\n\n\ntwo").succeeds();
    a.sh("verify issues plan").succeeds();
    b.file_note("Other", "zebra").succeeds();
    b.write("scratch.txt", "uncommitted");
    a.sh("sync").succeeds().prints("pulled 0, pushed 2");
    b.sh("sync").succeeds().prints("pulled 2, pushed 2");
    a.sh("sync").succeeds().prints("pulled 2, pushed 0");
    assert_eq!((a.head(), verification(&b), a.search("zebra").len()), (b.head(), json!("verified"), 1));
    assert_eq!(b.git(&["status", "--porcelain"]), "?? scratch.txt");

    b.replace("okf/issues/plan.md", "two", "by hand").commit_everything().sh("sync").succeeds();
    a.sh("sync").succeeds().prints("that changed scratch.txt");
    assert_eq!(verification(&a), "changed_since");
}

#[test]
fn a_conflict_or_an_edit_in_the_way_changes_nothing_and_nothing_is_forced() {
    let [a, b] = clones();
    a.write("okf/index.md", "from a").commit_everything().sh("sync").succeeds();
    b.write("okf/index.md", "from b");
    for message in ["would be overwritten", "conflict: okf/index.md changed both here and in origin/"] {
        let before = (b.snapshot(), b.head(), b.git(&["status", "--porcelain"]));
        b.sh("sync").fails(message);
        assert_eq!((b.snapshot(), b.head(), b.git(&["status", "--porcelain"])), before);
        b.git(&["commit", "-qam", "Mine", "--allow-empty"]);
    }
    assert_eq!(a.git(&["ls-remote", "origin", "HEAD"]), format!("{}\tHEAD", a.head()));
    b.file_note("Still works", "text").succeeds().says("committed");
    assert_eq!(b.events("sync_failed").len(), 2);
}

#[test]
fn serve_syncs_on_time_and_a_right_that_is_pulled_away_is_gone_at_once() {
    let [a, b] = clones();
    a.write(SHARING, "git: {sync: 1s}\nserver: {port: 1}\n\n").commit_everything();
    let mut served = a.serve("git: {sync: 1s}\nserver: {port: 1}");
    let mut client = a.connect(&served, "opencode");
    served.process.until("pushed 1");
    client.write("issues", "From the server", "text");
    served.process.until("pushed 1");

    b.sh("sync").succeeds();
    assert!(b.has("okf/issues/from-the-server.md"));
    b.replace(SHARING, "git:", "actors: {opencode: {allow: [read]}}\ngit:").note("okf/issues/b.md", "B", "zebra");
    b.commit_everything().sh("sync").succeeds();
    served.process.until("until you run `sync accept`");
    assert_eq!(client.call("notebook_search", json!({"query": "zebra"}))["count"], 1);
    assert_eq!(client.tools().len(), 9);
    a.sh("sync accept --yes").succeeds();
    b.replace(SHARING, "[read]", "[read, write, comments]").commit_everything().sh("sync").succeeds();
    served.process.until("pulled 1");
    assert_eq!(client.tools().len(), 9);
}
