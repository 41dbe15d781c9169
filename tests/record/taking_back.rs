//! Undo and revert are held to the same rules as any other change.

use serde_json::json;

use super::{PLAN, append, note_in, proposal, read, replace, sync, with_plan};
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
            "review" => _ = workspace.review().act("revert", &[("commit", &commit)]),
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
    review.act("revert", &[("commit", &workspace.head())]);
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
    let workspace = Workspace::wide_open();
    workspace.write(SHARING, PROPOSALS);
    let [a, b] = clones_of(workspace);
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
    workspace.review().act("revert", &[("commit", &edit)]).act("revert", &[("commit", &addition)]);
    assert!(workspace.read(PLAN).ends_with("one\ntwo\nthree\n\nfive\n"));
    let note = read(&workspace, "/plan");
    assert_eq!([&note["status"], &note["verification"]], ["draft", "unverified"]);
}
