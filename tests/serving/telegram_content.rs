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
