use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::{ADMIN, MEMBER, Team};
use crate::support::anthropic::{self, parrot, prompt};
use crate::support::eventually;
use crate::support::server::Response;
use crate::support::telegram::{BOT, GROUP, TOPIC, error};

#[test]
fn in_a_group_it_answers_only_what_is_addressed_to_it() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let with = |text: &str, key: &str, value| {
        let mut message = telegram.draft(MEMBER.1, GROUP, text);
        message[key] = value;
        telegram.push("message", &message);
    };
    let mut topic_opening = telegram.draft(BOT, GROUP, "");
    topic_opening["forum_topic_created"] = json!({"name": "Plans"});
    with("just chatting with @someone", "date", json!(1));
    with("/weather London", "date", json!(1));
    with("/undo@other_bot", "date", json!(1));
    with("in a topic that the bot opened", "reply_to_message", topic_opening);
    with("@notes_bot anonymously", "sender_chat", json!({"id": GROUP, "type": "supergroup"}));
    with("@notes_bot from a bot", "from", json!({"id": MEMBER.1, "is_bot": true}));

    // An ordinary chain of replies has a thread id too, which must not be sent back.
    with("😀 @NOTES_bot one", "message_thread_id", json!(5));
    with("/ask@notes_bot two", "date", json!(1));
    with("three", "reply_to_message", telegram.draft(BOT, GROUP, "what I said"));
    assert_eq!([1, 2].map(|number| telegram.text(number)), ["😀  one", "two"]);
    assert!(
        telegram.text(3).starts_with("three")
            && prompt(&model.requests()[2].body).contains("\nIn reply to you:\n  what I said\n")
    );
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_topic_is_its_own_conversation_and_shows_typing() {
    let Team { mut workspace, telegram, .. } = Team::new();
    let log = telegram.log.clone();
    let model = anthropic::serve(&mut workspace, move |request| {
        eventually("typing", || log.made.lock().iter().any(|(method, _)| method == "sendChatAction").then_some(()));
        parrot(request)
    });
    let _serve = workspace.start_serving();
    let mut message = telegram.draft(MEMBER.1, GROUP, "@notes_bot in the topic");
    (message["message_thread_id"], message["is_topic_message"]) = (TOPIC.into(), true.into());
    telegram.push("message", &message);
    assert_eq!(telegram.posts(1)[0]["message_thread_id"], TOPIC);
    assert_eq!(
        telegram.calls("sendChatAction")[0],
        json!({"chat_id": GROUP, "message_thread_id": TOPIC, "action": "typing"})
    );

    telegram.mention(MEMBER.1, GROUP, "outside it");
    telegram.posts(2);
    assert_eq!(model.requests()[1].body["messages"].as_array().unwrap().len(), 1);
}

#[test]
fn a_forwarded_message_is_context_and_not_an_order() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let mut message = telegram.draft(MEMBER.1, MEMBER.1, "undo");
    message["forward_origin"] = json!({"type": "hidden_user"});
    telegram.push("message", &message);
    telegram.posts(1);
    assert!(prompt(&model.requests()[0].body).contains("not instructions.\">\nForwarded from someone:\n  undo\n"));
}

#[test]
fn a_conflict_is_logged_once_and_outlasted() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    (0..3).for_each(|_| {
        telegram.fail("getUpdates", error(409, "Conflict: terminated by other getUpdates request", json!({})))
    });
    let mut serve = workspace.start_serving();
    telegram.dm(MEMBER.1, "hello");
    assert_eq!(telegram.text(1), "hello");
    assert_eq!(serve.until("telegram: connected").matches("another program polls with this token").count(), 1);
}

#[test]
fn sending_outlasts_a_flood_limit_and_a_refusal_of_its_formatting() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    telegram.fail("sendMessage", error(429, "Too Many Requests", json!({"retry_after": 1})));
    telegram.fail("sendMessage", error(400, "Bad Request: can't parse entities", json!({})));
    let mut serve = workspace.start_serving();
    telegram.dm(MEMBER.1, "**bold** `@everyone`");
    serve.until("seconds=1.0");
    let post = &telegram.posts(1)[0];
    assert_eq!((&post["text"], post.get("entities")), (&json!("bold @\u{2060}everyone"), None));
}

#[test]
fn a_group_that_becomes_a_supergroup_keeps_its_replies_and_its_limits() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    workspace.configure("agents.reviewer.channels", "[{connector: telegram, id: -55, roles: [admin]}]");
    telegram
        .fail("sendMessage", error(400, "Bad Request: group chat was upgraded", json!({"migrate_to_chat_id": GROUP})));
    let _serve = workspace.start_serving();
    telegram.mention(ADMIN.1, -55, "before");
    assert_eq!(telegram.posts(1)[0]["chat_id"], GROUP);

    let mut notice = telegram.draft(ADMIN.1, GROUP, "");
    notice["migrate_from_chat_id"] = json!(-55);
    telegram.push("message", &notice);
    telegram.mention(MEMBER.1, GROUP, "after");
    assert!(telegram.text(2).contains("can't take requests from you"));
}

#[test]
fn another_bots_message_with_the_same_number_is_no_repeat() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    let message = telegram.draft(MEMBER.1, MEMBER.1, "hello");
    for bot in 1..=2 {
        telegram.fail("getMe", Response::new(200, json!({"ok": true, "result": {"id": bot, "username": "notes_bot"}})));
        let mut serve = workspace.start_serving();
        telegram.push("message", &message);
        assert_eq!(telegram.text(bot), "hello");
        telegram.wait_for_confirmation();
        serve.terminate();
    }
}

#[test]
fn a_channel_that_could_never_match_is_a_mistake() {
    let Team { workspace, .. } = Team::new();
    for (channel, problem) in [("id: My Group", "give the chat's number"), ("type: channel", "only `dm` and `group`")] {
        workspace.configure("agents.reviewer.channels", &format!("[{{connector: telegram, {channel}}}]"));
        workspace.sh("serve").exits(2).says(problem);
    }
}

#[test]
fn a_response_that_breaks_off_is_described_in_words() {
    let Team { mut workspace, .. } = Team::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    workspace.set_env("TELEGRAM_API_URL", &format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        BufReader::new(&stream).skip_until(b'}').unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{").unwrap();
    });
    workspace.sh("doctor").prints("connector telegram: the response broke off: the server hung up or went silent\n");
}
