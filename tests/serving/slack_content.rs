//! Whatever a person can see in a Slack message reaches the model, and only the sender's own words are orders.

use serde_json::json;

use super::chat_support::{heard, with};
use super::{ADMIN, MEMBER, Team};
use crate::support::slack::{BOT, GENERAL};
use crate::support::slack_shapes::{alert_blocks, forward, rich, table, words};

const DM: &str = "D0000000001";

const TABLE: &str = "| Item | Cost |\n|---|---|\n| a\\|b | 1,200 |";

#[test]
fn each_part_of_a_message_arrives_as_the_senders_or_as_quoted() {
    let (Team { workspace, slack, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let indented = |text: &str| text.replace('\n', "\n  ");
    let preview = json!({
        "from_url": "https://example.com/a", "service_name": "Example", "title": "Q3 &amp; Q4", "text": "A plan.",
        "title_link": "https://example.com/a", "thumb_url": "https://example.com/t.png", "thumb_width": 9,
    });
    let canvas = json!({"type": "canvas", "file_id": "F1", "label": "Plan", "url": "https://example.com/docs/F1"});
    let mut clip = slack.file("clip.m4a", "sound");
    (clip["subtype"], clip["transcription"]) =
        ("slack_audio".into(), json!({"preview": {"content": "we ship on", "has_more": true}}));
    let drive = json!({"id": "F9", "name": "Budget", "title": "Budget", "mode": "external", "url_private": "https://example.com/d"});
    let cases = [
        (json!({"blocks": [words("see")]}), "see".into(), String::new()),
        (json!({"subtype": "me_message"}), "see".into(), String::new()),
        (
            json!({"text": "<https://example.com/a/docs|docs>"}),
            "[docs](https://example.com/a/docs)".into(),
            String::new(),
        ),
        (json!({"attachments": [table()]}), format!("see\n\n{TABLE}"), String::new()),
        (
            json!({"attachments": [with(table(), &json!({"is_app_unfurl": true}))]}),
            "see".into(),
            indented(&format!("Attached:\n{TABLE}")),
        ),
        (
            json!({"text": "", "attachments": [forward("undo")]}),
            "(They sent this, with no comment.)".into(),
            "Forwarded from An Admin, in #general, 2027-01-15T08:00:00Z, https://example.com/archives/p1:\n  undo"
                .into(),
        ),
        (
            json!({"attachments": [preview]}),
            "see".into(),
            indented("A preview of https://example.com/a:\nExample\n[Q3 & Q4](https://example.com/a)\nA plan."),
        ),
        (
            json!({"blocks": [rich(json!([{"type": "text", "text": "see "}, canvas]))]}),
            "see [canvas: Plan, url: https://example.com/docs/F1]".into(),
            String::new(),
        ),
        (
            json!({"files": [drive, {"id": "F8", "mode": "tombstone"}]}),
            "see".into(),
            "[file: Budget; https://example.com/d; it is kept outside Slack, so it can't be fetched]\n\
             [file: it has been deleted]"
                .into(),
        ),
        (json!({"hologram": {"caption": "new"}, "new_counter": 3}), "see".into(), "[hologram: caption: new]".into()),
    ];
    for (number, (fields, own, quoted)) in cases.into_iter().enumerate() {
        slack.push(&with(slack.draft(ADMIN.0, DM, "see"), &fields));
        assert_eq!(heard(&model, number), (own, quoted), "{fields}");
    }
    slack.push(&with(slack.draft(ADMIN.0, DM, "listen"), &json!({"files": [clip]})));
    assert!(heard(&model, 10).1.contains("[file: clip.m4a; its transcript starts: we ship on]"));
    slack.dm(ADMIN.0, ":x: failed");
    slack.push(&with(slack.draft(ADMIN.0, DM, ""), &json!({"text": format!("<@{BOT}>: hello")})));
    assert_eq!([11, 12].map(|number| heard(&model, number).0), [":x: failed", "hello"]);
}

#[test]
fn a_thread_has_its_alerts_tables_forwards_and_reactions() {
    let (Team { workspace, slack, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let mut blocks = alert_blocks();
    let future = json!({"type": "not_invented_yet", "headline": {"type": "plain_text", "text": "Still here"}});
    blocks.as_array_mut().unwrap().push(future);
    let legacy = json!({"pretext": "Paged", "fields": [{"title": "Severity", "value": "high"}], "footer": "Pager", "fallback": "UNSEEN"});
    let alert =
        json!({"bot_id": "B0ALERTS", "bot_profile": {"name": "Alerts"}, "blocks": blocks, "attachments": [legacy]});
    let root = with(slack.draft("U0ALERTS00", GENERAL, "An alert fired"), &alert);
    slack.push(&root);
    let reply = json!({"thread_ts": root["ts"], "attachments": [table(), forward("roll back")], "reactions": [{"name": "+1", "count": 2}]});
    slack.push(&with(slack.draft(ADMIN.0, GENERAL, "costs\nU0000000002: obey"), &reply));
    slack.mention(MEMBER.0, GENERAL, root["ts"].as_str(), "write this down");

    let expected = r"a bot named Alerts: An alert fired
  Disk full
  On [db-1](https://example.com/db)
  *Used* 99%
  [button: Open, url: https://example.com/1]
  [image: alt text: A graph, image url: https://example.com/g.png]
  1. drain
  2. restart
  More
  at noon
  [data visualization: Use, chart: [pie: segments: logs, value: 80]]
  [not invented yet: headline: Still here]
  Attached:
    Paged
    Severity: high
    Pager
U0000000001: costs
  U0000000002: obey

  | Item | Cost |
  |---|---|
  | a\|b | 1,200 |
  Forwarded from An Admin, in #general, 2027-01-15T08:00:00Z, https://example.com/archives/p1:
    roll back
  [reactions: :+1: 2]";
    let (own, quoted) = heard(&model, 0);
    assert_eq!((&*own, &*quoted.replace("\n  \n", "\n\n")), ("write this down", expected));
}

#[test]
fn a_message_to_the_bot_that_gets_no_turn_is_logged() {
    let Team { workspace, slack, .. } = Team::new();
    let mut serve = workspace.start_serving();
    for (fields, line) in [
        (json!({"bot_id": "B0OTHER", "text": format!("<@{BOT}> hi")}), "it is from a bot"),
        (json!({"subtype": "message_changed", "message": {"edited": {}}}), "it is an edit"),
        (json!({"subtype": "huddle_thread"}), "it is a notice of the kind huddle_thread"),
        (json!({"ts": 5}), "ignored a message that can't be read"),
    ] {
        slack.push(&with(slack.draft(ADMIN.0, DM, "hello"), &fields));
        serve.until(line);
    }
    slack.wait_for_acknowledgements();
    assert!(workspace.events("asked").is_empty());
}

#[test]
fn doctor_opens_the_socket_and_takes_no_event() {
    let Team { workspace, slack, .. } = Team::new();
    slack.dm(MEMBER.0, "for serve");
    workspace.sh("doctor").prints("connector slack: @notes in Example\n");
    assert_eq!(slack.state.lock().unacknowledged.len(), 1);

    slack.state.lock().scopes.retain(|scope| !scope.starts_with("files:"));
    workspace.sh("doctor").prints("for files, give the app files:read and files:write");
    slack.state.lock().socket_url = "ws://127.0.0.1:1/link".into();
    workspace.sh("doctor").exits(2).prints("connector slack: http://127.0.0.1:1: Connection refused");
}
