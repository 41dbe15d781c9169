//! Whatever a person can see in a Telegram message reaches the model, and only the sender's own words are orders.

use serde_json::json;

use super::chat_support::{heard, with};
use super::{ADMIN, MEMBER, Team};
use crate::support::server::Response;
use crate::support::telegram::{GROUP, forwarded, shapes};

const NO_COMMENT: &str = "(They sent this, with no comment.)";
const FORWARDED: &str =
    "Forwarded from Releases (@example_releases), 2027-01-15T08:00:00Z, https://t.me/example_releases/12:";

#[test]
fn each_part_of_a_message_arrives_as_the_senders_or_as_quoted() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    let _serve = workspace.configure("plugins.telegram.settings.forwardWaitMs", "0").start_serving();
    let poll =
        "[poll: Lunch?\n  - Soup (voter count: 2)\n  - Rice (voter count: 0)\n  is closed, total voter count: 2]";
    let rich = "## Plan\n\nSee [this](https://example.com/a) [sparkle: now, level: 3]\n\n- [x] pack\n\n\
        | A |  | B |\n|---|---|---|\nCosts\n\n[hologram: title: new]";
    let cases = [
        ("link", "😀 [~~the~~ plan](https://example.com/plan)", ""),
        ("preview", "see https://example.com/a", ""),
        ("rich_message", rich, ""),
        ("poll", poll, ""),
        ("checklist", "[checklist: Trip\n  - [x] pack (done by Someone)\n  - [ ] go]", ""),
        ("location", "[location: latitude: 1.5, longitude: 2.5]", ""),
        ("sticker", "[sticker: 👍]", ""),
        ("venue", NO_COMMENT, "[venue: address: 1 Road, location: (latitude: 1.5, longitude: 2.5), title: Hall]"),
        ("contact", NO_COMMENT, "[contact: first name: Desk, phone number: +15550100]"),
        (
            "via_bot",
            NO_COMMENT,
            "Made by the bot Finder (@finder_bot):\n  undo\n  [button: [Open](https://example.com/b)]",
        ),
        ("quote", "why?", "In reply to Someone:\n  one two\nThe part that they quote:\n  two"),
        (
            "external_reply",
            "call them",
            "In reply to a message in another chat, from Hidden, 2027-01-15T08:00:00Z:\n  \
             [contact: first name: Desk, phone number: +15550100]",
        ),
        ("hologram", NO_COMMENT, "[hologram: title: new]"),
    ];
    for (number, (kind, own, quoted)) in cases.into_iter().enumerate() {
        telegram.push("message", &with(telegram.captioned(MEMBER.1, MEMBER.1, ""), &shapes()[kind]));
        assert_eq!(heard(&model, number), (own.into(), quoted.into()), "{kind}");
    }
}

#[test]
fn entities_that_are_out_of_range_are_skipped() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let link = |offset: i64, length: u64| json!({"type": "text_link", "offset": offset, "length": length, "url": "x"});
    let entities = json!({"entities": [link(3, 9), link(-1, 2), link(1, u64::MAX), link(2, 0), null]});
    telegram.push("message", &with(telegram.draft(MEMBER.1, MEMBER.1, "hello"), &entities));
    assert_eq!(telegram.text(1), "hello");
}

#[test]
fn a_rich_message_can_address_the_bot_in_a_group() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    for name in ["other_bot", "notes_bot"] {
        let text = json!([{"type": "mention", "text": format!("@{name}"), "username": name}, " hello"]);
        let rich = json!({"rich_message": {"blocks": [{"type": "paragraph", "text": text}]}});
        telegram.push("message", &with(telegram.captioned(MEMBER.1, GROUP, ""), &rich));
    }
    assert_eq!(heard(&model, 0).0, "@notes_bot hello");
}

#[test]
fn forwards_and_their_comment_are_one_turn_in_either_order() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let by = |person: i64, text: &str| with(telegram.draft(person, GROUP, text), &json!({"date": 1}));
    let own = |text: &str| by(MEMBER.1, text);
    telegram.push_together(&[
        own("@notes_bot write this down"),
        forwarded(own("one")),
        forwarded(by(ADMIN.1, "someone else's")),
        forwarded(own("two")),
        with(forwarded(own("much later")), &json!({"date": 60})),
    ]);
    assert_eq!(heard(&model, 0), ("write this down".into(), format!("{FORWARDED}\n  one\n{FORWARDED}\n  two")));

    telegram.push_together(&[forwarded(own("three")), own("@notes_bot and this"), own("@notes_bot apart")]);
    assert_eq!(heard(&model, 1), ("and this".into(), format!("{FORWARDED}\n  three")));
    assert_eq!(heard(&model, 2), ("apart".into(), String::new()));

    let [new, forward] = ["/new", "four"].map(|text| telegram.draft(MEMBER.1, MEMBER.1, text));
    telegram.push_together(&[new, forwarded(forward)]);
    assert_eq!(heard(&model, 3), (NO_COMMENT.into(), format!("{FORWARDED}\n  four")));
}

#[test]
fn a_comment_waits_for_its_forward_and_a_crash_meanwhile_loses_neither() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    let wait = |milliseconds| workspace.configure("plugins.telegram.settings.forwardWaitMs", milliseconds);
    let [comment, forward] = ["write this down", "one"].map(|text| telegram.draft(MEMBER.1, MEMBER.1, text));
    telegram.push("message", &comment);
    let mut serve = wait("3600000").start_serving();
    serve.until("telegram: connected");
    drop(serve);

    // The first poll has only the comment, and the one after the wait has both.
    let first = json!({"ok": true, "result": telegram.state.lock().unconfirmed});
    telegram.fail("getUpdates", Response::new(200, first));
    telegram.push("message", &forwarded(forward));
    let _serve = wait("1").start_serving();
    assert_eq!(heard(&model, 0), ("write this down".into(), format!("{FORWARDED}\n  one")));
}

#[test]
fn a_comment_that_was_handled_is_not_repeated_with_a_late_forward() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    let [comment, forward] = ["keep it", "one"].map(|text| telegram.draft(MEMBER.1, MEMBER.1, text));
    telegram.push("message", &comment);
    // The poll that would confirm the comment fails, so Telegram gives it again, and now with the forward.
    let first = json!({"ok": true, "result": telegram.state.lock().unconfirmed});
    telegram.fail("getUpdates", Response::new(200, first));
    telegram.fail("getUpdates", Response::new(502, json!({})));
    telegram.push("message", &forwarded(forward));
    let _serve = workspace.configure("plugins.telegram.settings.forwardWaitMs", "0").start_serving();
    assert_eq!([0, 1].map(|number| heard(&model, number).0), ["keep it", NO_COMMENT]);
}

#[test]
fn a_forward_in_a_group_waits_for_the_words_that_name_the_bot() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    let [forward, comment] = ["one", "@notes_bot keep it"].map(|text| telegram.draft(MEMBER.1, GROUP, text));
    telegram.push("message", &forwarded(with(forward, &json!({"date": comment["date"]}))));
    let first = json!({"ok": true, "result": telegram.state.lock().unconfirmed});
    telegram.fail("getUpdates", Response::new(200, first));
    telegram.push("message", &comment);
    let _serve = workspace.start_serving();
    assert_eq!(heard(&model, 0), ("keep it".into(), format!("{FORWARDED}\n  one")));
}

#[test]
fn one_chats_wait_holds_up_no_other_chat() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    let forward = forwarded(telegram.draft(ADMIN.1, ADMIN.1, "one"));
    let [ask, help] =
        [(ADMIN.1, "@notes_bot hello"), (MEMBER.1, "/help")].map(|(by, it)| telegram.draft(by, GROUP, it));
    telegram.push_together(&[forward, ask, help, telegram.draft(MEMBER.1, MEMBER.1, "/help")]);
    let _serve = workspace.configure("plugins.telegram.settings.forwardWaitMs", "3600000").start_serving();
    // The group's command stays behind the message that was sent before it.
    assert_eq!(telegram.posts(1)[0]["chat_id"], MEMBER.1);
}

#[test]
fn an_update_that_cannot_be_parsed_holds_up_no_other() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    let nested = (0..200).fold(json!("deep"), |inner, _| json!([inner]));
    telegram.push("message", &with(telegram.draft(ADMIN.1, ADMIN.1, "a"), &json!({"rich_message": nested})));
    telegram.dm(MEMBER.1, ":) hello");
    let mut serve = workspace.start_serving();
    serve.until("ignored a message that can't be read");
    assert_eq!(telegram.text(1), ":) hello");
    telegram.wait_for_confirmation();
}

#[test]
fn a_burst_that_spans_two_batches_stays_whole() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    (0..99).for_each(|_| telegram.push("message", &telegram.draft(ADMIN.1, GROUP, "chatter")));
    let [comment, forward] = ["keep it", "one"].map(|text| telegram.draft(MEMBER.1, MEMBER.1, text));
    telegram.push_together(&[comment, forwarded(forward)]);
    let _serve = workspace.start_serving();
    assert_eq!(heard(&model, 0), ("keep it".into(), format!("{FORWARDED}\n  one")));
}

#[test]
fn a_message_to_the_bot_that_gets_no_turn_is_logged() {
    let Team { workspace, telegram, .. } = Team::new();
    let mut serve = workspace.start_serving();
    for (fields, line) in [
        (json!({"sender_chat": {"id": GROUP}}), "its sender is anonymous"),
        (json!({"from": {"id": 5, "is_bot": true}}), "it is from a bot"),
        (json!({"pinned_message": {"message_id": 1}}), "it is a notice of the kind pinned_message"),
        (json!({"chat": null}), "ignored a message that can't be read"),
    ] {
        telegram.push("message", &with(telegram.captioned(MEMBER.1, MEMBER.1, ""), &fields));
        serve.until(line);
    }
    telegram.wait_for_confirmation();
    assert!(workspace.events("asked").is_empty());
}
