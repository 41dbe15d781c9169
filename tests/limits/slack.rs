//! The Slack connector's own limits.

use serde_json::json;

use super::letters;
use crate::support::Workspace;
use crate::support::anthropic::{self, parrot, prompt, reply, text};
use crate::support::server::Response;
use crate::support::slack::{GENERAL, Slack};

const ADMIN: &str = "U0000000001";

#[test]
fn one_part_of_a_reply() {
    let mut workspace = Workspace::team();
    let slack = Slack::join(&mut workspace);
    let (_model, _serve) = (anthropic::serve(&mut workspace, parrot), workspace.start_serving());
    slack.dm(ADMIN, letters(3000));
    assert_eq!(slack.text(1).len(), 3000);
    slack.dm(ADMIN, letters(3001));
    assert_eq!([2, 3].map(|post| slack.text(post).len()), [3000, 1]);
}

#[test]
fn pages_of_a_thread() {
    let mut workspace = Workspace::team();
    let slack = Slack::join(&mut workspace);
    // The thread is read once for its files, and once for its text.
    for page in (1..=10).chain(1..=11) {
        let messages = json!([{"ts": "1.0", "user": ADMIN, "text": format!("page {page}.")}]);
        let answer = json!({"ok": true, "messages": messages, "response_metadata": {"next_cursor": "more"}});
        slack.fail("conversations.replies", Response::new(200, answer));
    }
    let model = anthropic::serve(&mut workspace, |_| reply(&[text("Noted.")]));
    let _serve = workspace.start_serving();
    slack.mention(ADMIN, GENERAL, Some("1.0"), "Sum this up.");
    assert_eq!(slack.text(1), "Noted.");
    let told = prompt(&model.requests()[0].body);
    assert!(told.contains("page 10.") && told.contains("left out") && !told.contains("page 11."), "{told}");
}
