use std::sync::mpsc::channel;

use serde_json::json;

use super::{ADMIN, MEMBER, STRANGER, Team, write};
use crate::support::anthropic::{self, parrot, prompt};
use crate::support::slack::GENERAL;
use crate::support::telegram::{self, GROUP};
use crate::support::{PEOPLE, eventually};

#[test]
fn someone_who_is_not_admitted_costs_no_model_call_and_learns_nothing() {
    let (Team { workspace, slack, telegram }, model) = Team::with_parrot();
    let mut serve = workspace.start_serving();
    telegram.dm(STRANGER.1, "let me in");
    serve.until(&format!("members add NAME --contact telegram:{}", STRANGER.1));
    slack.mention(STRANGER.0, GENERAL, None, "let me in");
    slack.dm(MEMBER.0, "only admins may write here");

    for text in [telegram.text(1), slack.text(1), slack.text(2)] {
        assert_eq!(text, "Sorry, I can't take requests from you here. Ask whoever runs me for access.");
    }
    assert_eq!((model.requests().len(), workspace.events("turned_away").len()), (0, 3));
    assert!(slack.calls("conversations.info").is_empty());
}

#[test]
fn each_message_in_a_chat_has_its_own_senders_authority() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    workspace.replace(PEOPLE, "role: member", "role: member\n    claudeSettings: reviewer");
    let _serve = workspace.start_serving();
    telegram.mention(ADMIN.1, GROUP, write("okf/issues/admin.md"));
    telegram.mention(MEMBER.1, GROUP, write("okf/issues/member.md"));
    telegram.mention(MEMBER.1, GROUP, json!([["history"]]));

    assert!(telegram.text(1).starts_with("ok:") && telegram.text(2).starts_with("err:forbidden"));
    assert_eq!(telegram.text(3), "ok:1");
    assert_eq!(workspace.git(&["ls-files"]), "okf/issues/admin.md");
    assert!(workspace.git(&["log"]).contains(&format!("an-admin (telegram:{})", ADMIN.1)));
}

#[test]
fn undo_and_new_reach_only_the_senders_own() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let _serve = workspace.start_serving();
    telegram.mention(MEMBER.1, GROUP, write("okf/issues/member.md"));
    telegram.mention(ADMIN.1, GROUP, write("okf/issues/admin.md"));
    for (person, text) in [
        (MEMBER, "Undo."),
        (MEMBER, "/undo"),
        (MEMBER, "new"),
        (MEMBER, r#"[["history"]]"#),
        (ADMIN, r#"[["history"]]"#),
    ] {
        telegram.mention(person.1, GROUP, text);
    }
    let expected = [
        "Undid the changes to okf/issues/member.md.",
        "You have nothing to undo here. Say it in the thread where the change was made.",
        "Started a new conversation.",
        "ok:0",
        "ok:1",
    ];
    assert_eq!([3, 4, 5, 6, 7].map(|number| telegram.text(number)), expected);
    assert_eq!(workspace.git(&["ls-files"]), "okf/issues/admin.md");
}

#[test]
fn turns_run_in_order_within_a_conversation_and_side_by_side_across_them() {
    let Team { mut workspace, telegram, .. } = Team::new();
    let log = telegram.log.clone();
    let _model = anthropic::serve_many(&mut workspace, move |request| {
        let is_overtaken = || log.made.lock().iter().any(|(_, body)| body["text"] == "other");
        eventually("the other conversation", || (prompt(request) != "slow" || is_overtaken()).then_some(()));
        parrot(request)
    });
    let _serve = workspace.start_serving();
    telegram.dm(ADMIN.1, "slow");
    telegram.dm(ADMIN.1, "after it");
    telegram.dm(MEMBER.1, "other");
    assert_eq!([1, 2, 3].map(|number| telegram.text(number)), ["other", "slow", "after it"]);
}

#[test]
fn a_failed_turn_gets_a_short_reply_with_no_internals() {
    let Team { mut workspace, telegram, .. } = Team::new();
    let _model = anthropic::serve(&mut workspace, |_| anthropic::error(400, "INTERNAL DETAIL"));
    let mut serve = workspace.start_serving();
    telegram.dm(ADMIN.1, "hello");
    assert_eq!(
        telegram.text(1),
        "Sorry, that didn't work, and nothing was changed. Whoever runs me can see why in the log."
    );
    serve.until("INTERNAL DETAIL");
}

#[test]
fn a_sender_over_the_rate_or_the_size_is_told_once_and_slows_nobody_else() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    workspace.configure("serve.ratePerSender", "2/hour");
    let _serve = workspace.start_serving();
    (1..=6).for_each(|number| telegram.dm(MEMBER.1, number));
    assert!(telegram.text(3).contains("faster than I may answer"));
    telegram.dm(ADMIN.1, "x".repeat(200 << 10 | 1));
    telegram.dm(ADMIN.1, "mine");
    assert!(telegram.text(4).contains("too long"));
    assert_eq!((telegram.text(5), model.requests().len()), ("mine".into(), 3));
}

#[test]
fn past_the_queues_limit_a_sender_is_told_and_past_twice_that_the_service_keeps_the_message() {
    let Team { mut workspace, telegram, .. } = Team::new();
    let (release, held) = channel::<()>();
    let _model = anthropic::serve(&mut workspace, move |request| (held.recv(), parrot(request)).1);
    workspace.configure("serve.queue", "1");
    (1..=3).for_each(|number| telegram.dm(ADMIN.1, number));
    let mut serve = workspace.start_serving();
    assert!(serve.until("a connector stopped").lines().last().unwrap().contains("the queue is full"));
    assert_eq!(telegram.state.lock().unconfirmed.len(), 3);
    drop(release);
    assert!(telegram.text(1) == "1" && telegram.text(2).contains("too much to do"));
    telegram.posts(3);
}

#[test]
fn a_backlog_is_no_flood_and_a_stuck_thread_fills_nobody_elses_queue() {
    let (Team { workspace, slack, telegram }, _model) = Team::with_parrot();
    workspace.configure("serve", "{ratePerSender: 2/hour, queue: 110}");
    telegram.fail("sendMessage", telegram::error(429, "Too Many Requests", json!({"retry_after": 3000})));
    for _ in 0..300 {
        let mut message = telegram.draft(MEMBER.1, MEMBER.1, "written long ago");
        message["date"] = 1.into();
        telegram.push("message", &message);
    }
    let _serve = workspace.start_serving();
    telegram.wait_for_confirmation();
    eventually("the first reply", || telegram.faults.lock().is_empty().then_some(()));
    telegram.dm(ADMIN.1, "another thread");
    slack.dm(ADMIN.0, "another service");
    assert_eq!([telegram.text(1), slack.text(1)], ["another thread", "another service"]);
    let reasons = Vec::from_iter(workspace.events("turned_away").iter().map(|event| event["reason"].clone()));
    assert_eq!(reasons, ["too many messages are waiting in that thread"]);
}
