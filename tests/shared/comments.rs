use serde_json::json;

use super::{each, on};
use crate::support::{Workspace, unmarked};

#[test]
fn a_person_opens_a_thread_an_agent_resolves_it_and_a_reply_reopens_it() {
    let workspace = Workspace::new();
    let served = workspace.note("okf/issues/a.md", "A", "three\nretries").serve("");
    let mut client = workspace.connect(&served, "external-harness");
    workspace.sh("comment add issues a Why? --quote four").fails("the quote isn't in");
    workspace.run(&["comment", "add", "issues", "a", "Why?", "--quote", "three retries"]).prints("opened thread 1");

    let thread = client.call("comments_list", on("/a", json!({})))["threads"][0].take();
    assert_eq!((unmarked(&thread["quote"]), &thread["comments"][0]["author"]), ("three retries", &json!("human:sam")));
    let replied = client
        .call("comment_reply", json!({"thread_id": 1, "body": "Because.", "parent_id": thread["comments"][0]["id"]}));
    assert_eq!(each(&replied["comments"], "author"), json!(["human:sam", "external-harness"]));
    for (body, parent, code) in [
        ("x".repeat(4001), 1, "invalid"),
        ("token=a1b2c3d4e5f6g7h8i9".into(), 1, "invalid"),
        ("x".into(), 9, "not_found"),
    ] {
        client.refused("comment_reply", json!({"thread_id": 1, "body": body, "parent_id": parent}), code);
    }
    client.call("comment_state", json!({"thread_id": 1, "state": "resolved"}));
    let mut counts = || {
        ["open", "resolved", "all"].map(|state| client.call("comments_list", json!({"state": state}))["count"].take())
    };
    assert_eq!(counts(), [0, 1, 1]);
    workspace.sh("comment reply 1 No.").succeeds();
    assert_eq!(counts(), [1, 0, 1]);
    workspace.sh("comment list").prints("  external-harness: Because.\n  human:sam: No.");
    workspace.sh("comment delete 1").succeeds();
    assert_eq!(counts(), [0, 0, 0]);
    assert_eq!(workspace.sh("comment list").succeeds().says("No thread matches").stdout, "");
    assert_eq!(workspace.sh("comment list --json").succeeds().stdout, "[]\n");
}

#[test]
fn a_persons_mention_keeps_a_thread_to_those_mentioned() {
    let workspace = Workspace::new();
    let served = workspace.note("okf/issues/a.md", "A", "").serve("");
    workspace.token("opencode");
    workspace.sh("comment add issues a @opencod").fails("did you mean `opencode`?");
    for text in ["@OpenCode, and @notes: look", "ask ops@example.com about `@dataclass`"] {
        workspace.run(&["comment", "add", "issues", "a", text]).succeeds();
    }
    let (mut named, mut other) = (workspace.connect(&served, "opencode"), workspace.connect(&served, "claude-code"));
    named.call("comment_reply", json!({"thread_id": 1, "body": "@claude-code too"}));
    assert_eq!(each(&named.call("comments_list", json!({}))["threads"], "thread_id"), json!([2, 1]));
    assert_eq!(each(&other.call("comments_list", json!({}))["threads"], "thread_id"), json!([2]));
    other.refused("comment_state", json!({"thread_id": 1, "state": "resolved"}), "not_found");
    assert_eq!(workspace.call("comments_list", json!({})).json()["count"], 2);
}
