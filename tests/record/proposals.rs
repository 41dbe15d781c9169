//! Nothing but a person's approval opens a proposed notebook.

use serde_json::json;

use super::{do_as_the_log_says, note_in, proposal, sync};
use crate::support::{Chat, Client, SHARING, Served, Workspace, clones_of};

const PROPOSALS: &str = "notebook_creation: {default: proposal}";

/// The agent has proposed `hr` in the chat, and that is HEAD.
fn with_proposal() -> (Workspace, Chat) {
    let workspace = Workspace::wide_open();
    workspace.write(SHARING, PROPOSALS).commit_everything();
    let mut chat = Chat::with_puppet(&workspace);
    assert!(chat.call("notebook_create", proposal("hr")).contains("committed"));
    (workspace, chat)
}

fn clones_that_take_proposals() -> [Workspace; 2] {
    let workspace = Workspace::wide_open();
    workspace.write(SHARING, PROPOSALS);
    clones_of(workspace)
}

/// With git alone, so the remote gets the note and no settings.
fn push_a_reverted_proposal(clone: &Workspace) {
    clone.call("notebook_create", proposal("hr")).succeeds();
    let commit = clone.head();
    clone.call("notebook_write", note_in("hr", "Pay", "CANARY")).succeeds();
    clone.git(&["revert", "--no-edit", &commit]);
    clone.git(&["push", "-q", "origin", "HEAD"]);
}

fn onlooker(workspace: &Workspace) -> (Client, Served) {
    let served = workspace.serve(PROPOSALS);
    (workspace.connect(&served, "opencode"), served)
}

#[track_caller]
fn assert_hidden(other: &mut Client) {
    other.refused("notebook_read", json!({"notebook": "hr", "id": "/pay"}), "not_found");
    assert_eq!(other.call("notebook_search", json!({"query": "canary"}))["count"], 0);
    assert_eq!(other.call("notebooks_list", json!({}))["count"], 1);
    assert_eq!(other.call("notebook_recent", json!({}))["count"], 0);
}

#[track_caller]
fn assert_withdrawn(workspace: &Workspace) {
    let settings = workspace.git(&["show", "HEAD:okf/hr/.notebook.yaml"]);
    assert!(settings.contains("status: rejected") && settings.contains("withdrawn"), "{settings}");
    assert!(workspace.read("okf/hr/pay.md").contains("CANARY"));
    assert_eq!(workspace.sh("notebook pending --json").json(), json!([]));
}

#[test]
fn taking_back_a_proposal_withdraws_it_and_its_notes_stay_hidden() {
    for way in ["undo", "review", "git"] {
        let (workspace, mut chat) = with_proposal();
        let (commit, (mut other, _served)) = (workspace.head(), onlooker(&workspace));
        workspace.call("notebook_write", note_in("hr", "Pay", "CANARY")).succeeds();
        match way {
            "undo" => _ = chat.send("/undo").until("committed"),
            "review" => _ = workspace.review().revert(&commit),
            _ => _ = workspace.git(&["revert", "--no-edit", &commit]),
        }
        assert_hidden(&mut other);
        workspace.sh("log").succeeds();
        assert_withdrawn(&workspace);
        // Only git's own revert leaves the record anything to put right afterwards.
        assert_eq!(workspace.git(&["log", "-1", "--format=%s"]).starts_with("Withdraw"), way == "git");

        workspace.sh("notebook approve hr").succeeds();
        other.read("hr", "/pay");
    }
}

#[test]
fn taking_back_an_empty_proposal_leaves_no_notebook() {
    let (workspace, mut chat) = with_proposal();
    chat.send("/undo").until("committed");
    assert!(!workspace.has("okf/hr"));
    assert!(chat.call("notebook_create", proposal("hr")).contains("proposed"));
}

#[test]
fn no_revert_approves_a_proposal_or_brings_back_a_deleted_ones_note() {
    let (workspace, mut chat) = with_proposal();
    workspace.call("notebook_write", note_in("hr", "Pay", "CANARY")).succeeds();
    workspace.sh("notebook approve hr").succeeds();
    let mut review = workspace.review();
    review.revert(&workspace.head());
    assert!(review.post("revert", &[("commit", &workspace.head())]).body.contains("notebook approve hr"));

    chat.call("mcp__probe__run", json!({"steps": [["remove", "okf/hr/pay.md"]]}));
    let removal = workspace.head();
    workspace.git(&["rm", "-rq", "okf/hr"]);
    workspace.commit_everything();
    assert!(review.post("revert", &[("commit", &removal)]).body.contains("a proposal that has been deleted"));
    chat.send("/undo").until("would make a new notebook");
    assert!(!workspace.has("okf/hr"));
}

#[test]
fn a_proposal_that_one_clone_deleted_hides_what_the_other_wrote_in_it() {
    let [a, b] = clones_that_take_proposals();
    let mut chat = Chat::with_puppet(&a);
    chat.call("notebook_create", proposal("hr"));
    sync([&a, &b]);
    b.call("notebook_write", note_in("hr", "Pay", "CANARY")).succeeds();
    b.sh("sync").succeeds();
    chat.send("/undo").until("committed");
    a.sh("log").succeeds();

    // Had the slug gone to another notebook, the note would have been opened with it.
    let deleted = a.head();
    a.sh("notebook create hr").succeeds();
    a.sh("sync").fails("conflict: okf/hr/.notebook.yaml");
    a.git(&["reset", "-q", "--hard", &deleted]);

    a.sh("sync").succeeds();
    assert_withdrawn(&a);
    assert_hidden(&mut onlooker(&a).0);
}

#[test]
fn a_proposals_notes_are_not_pushed_without_its_settings() {
    let workspace = Workspace::wide_open();
    workspace.write(SHARING, PROPOSALS).configure("autoCommit", "false");
    let [a, _] = clones_of(workspace);
    a.call("notebook_create", proposal("hr")).succeeds();
    a.call("notebook_write", note_in("hr", "Pay", "CANARY")).succeeds();
    a.git(&["add", "okf/hr/pay.md"]);
    a.git(&["commit", "-qm", "Pay"]);
    a.sh("sync").fails("commit okf/hr/.notebook.yaml");
    a.commit_everything().sh("sync").succeeds();
}

#[test]
fn a_clone_that_never_saw_the_proposal_keeps_its_notes_hidden() {
    for way in ["sync", "pull", "no var"] {
        let [a, b] = clones_that_take_proposals();
        b.note("okf/plain/a.md", "Plain", "No settings here.").sh("log").succeeds();
        std::fs::remove_dir_all(b.path("okf/plain")).unwrap();
        push_a_reverted_proposal(&a);

        match way {
            "sync" => sync([&b]),
            _ => _ = b.git(&["pull", "-q"]),
        }
        if way == "no var" {
            std::fs::remove_dir_all(b.path("var")).unwrap();
        }
        assert_hidden(&mut onlooker(&b).0);
        assert_withdrawn(&b);
    }
}

#[test]
fn a_server_that_is_running_hides_a_proposal_that_a_pull_brings_without_its_settings() {
    let [a, b] = clones_that_take_proposals();
    let (mut other, _served) = onlooker(&b);
    assert_hidden(&mut other);
    push_a_reverted_proposal(&a);
    b.git(&["pull", "-q"]);
    assert_hidden(&mut other);
}

#[test]
fn a_note_that_is_brought_back_without_its_proposal_stays_hidden_and_a_new_notebook_can_have_the_slug() {
    let (workspace, _chat) = with_proposal();
    workspace.call("notebook_write", note_in("hr", "Pay", "CANARY")).succeeds();
    workspace.git(&["reset", "-q", "--hard", "HEAD~2"]);
    do_as_the_log_says(&workspace);
    assert_eq!(workspace.sh("notebook pending --json").json()[0]["notebook"], "hr");

    workspace.git(&["reset", "-q", "--hard", "HEAD~"]);
    workspace.sh("log").succeeds();
    workspace.note("okf/hr/pay.md", "Pay", "CANARY").commit_everything();
    let (mut other, _served) = onlooker(&workspace);
    assert_hidden(&mut other);
    assert_withdrawn(&workspace);

    workspace.git(&["rm", "-rq", "okf/hr"]);
    workspace.commit_everything().note("../../hr/a.md", "A", "open").sh("notebook adopt hr").succeeds();
    other.read("hr", "/a");
}
