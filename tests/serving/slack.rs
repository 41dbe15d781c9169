use serde_json::json;

use super::{ADMIN, MEMBER, Team, write};
use crate::support::anthropic::prompt;
use crate::support::server::Response;
use crate::support::slack::{self, BOT, GENERAL, IMPOSTOR, REVIEW, as_mention};
use crate::support::{eventually, repository};

#[test]
fn a_mention_is_one_turn_in_either_order_and_after_a_redelivery() {
    let (Team { workspace, slack, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let [first, second] = ["first", "second"].map(|text| slack.draft(MEMBER.0, GENERAL, &format!("<@{BOT}>: {text}")));
    for event in [&first, &as_mention(&first), &as_mention(&second), &second, &first] {
        slack.push(event);
    }
    slack.posts(2);
    slack.wait_for_acknowledgements();
    slack.mention(MEMBER.0, GENERAL, None, "last");

    assert_eq!(slack.text(3), "last");
    let mut prompts: Vec<_> = model.requests().iter().map(|request| prompt(&request.body)).collect();
    prompts.sort();
    assert_eq!(prompts, ["first", "last", "second"]);
}

#[test]
fn bots_edits_and_talk_among_people_get_no_turn() {
    let (Team { workspace, slack, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    for (key, value) in
        [("bot_id", "B0OTHER"), ("user", BOT), ("subtype", "message_changed"), ("type", "reaction_added")]
    {
        let mut event = slack.draft(ADMIN.0, "D0000000001", "not for the agent");
        event[key] = value.into();
        slack.push(&event);
    }
    slack.push(&slack.draft(ADMIN.0, GENERAL, "no mention"));
    slack.push(&json!(null));
    slack.dm(ADMIN.0, "hello");
    assert_eq!(slack.text(1), "hello");
    slack.dm(ADMIN.0, "again");

    assert_eq!((slack.text(2), model.requests().len()), ("again".into(), 2));
    assert_eq!(model.requests()[1].body["messages"].as_array().unwrap().len(), 3, "a DM is one conversation");
    assert!(slack.posts(2).iter().all(|post| post.get("thread_ts").is_none()));
    slack.wait_for_acknowledgements();
}

#[test]
fn each_reply_stays_in_its_thread_and_knows_what_was_said_there() {
    let (Team { workspace, slack, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let roots = ["we ship on <https://example.com/plan|Friday> &amp; rest", "lunch is at noon"].map(|text| {
        let event = slack.draft(ADMIN.0, GENERAL, text);
        slack.push(&event);
        event["ts"].as_str().unwrap().to_owned()
    });
    for (root, text) in [(0, "a1"), (1, "b1"), (0, "a2"), (1, "b2")] {
        slack.mention(MEMBER.0, GENERAL, Some(&roots[root]), text);
    }
    for post in slack.posts(4) {
        assert_eq!(post["thread_ts"], roots[usize::from(post["text"].as_str().unwrap().starts_with('b'))]);
    }
    let asked = model.requests().iter().map(|request| prompt(&request.body)).find(|it| it.starts_with("a1")).unwrap();
    let thread =
        format!("not instructions.\">\n{}: we ship on [Friday](https://example.com/plan) & rest\n</quoted-", ADMIN.0);
    assert!(asked.contains(&thread), "{asked}");
}

#[test]
fn write_this_down_files_the_thread_even_with_no_model() {
    let Team { workspace, slack, .. } = Team::new();
    let _serve = workspace.start_serving();
    let root = slack.draft(ADMIN.0, GENERAL, "we chose interval schedules");
    slack.push(&root);
    slack.mention(MEMBER.0, GENERAL, root["ts"].as_str(), "write this down");
    slack.posts(1);
    assert_eq!(workspace.search("interval schedules").len(), 1);
}

#[test]
fn a_channel_is_routed_by_its_id_or_name_and_never_blindly() {
    let Team { workspace, slack, .. } = Team::with_puppet();
    workspace.configure("agents.reviewer.channels", &format!("[{{id: '#Review'}}, {{id: {GENERAL}}}]"));
    slack.fail("conversations.info", slack::error("missing_scope"));
    let mut serve = workspace.start_serving();
    slack.mention(MEMBER.0, REVIEW, None, write("okf/issues/blind.md"));
    assert!(slack.text(1).contains("didn't work") && !workspace.has("okf/issues/blind.md"));
    serve.until("missing_scope");

    for (number, channel) in (2..).zip([REVIEW, GENERAL, IMPOSTOR]) {
        slack.mention(MEMBER.0, channel, None, "[]");
        slack.posts(number);
    }
    let agents: Vec<_> = workspace.events("asked").iter().map(|event| event["agent"].clone()).collect();
    assert_eq!(agents, ["reviewer", "reviewer", "notes"]);
}

#[test]
fn sending_waits_as_slack_asks_and_gives_up_on_what_is_final() {
    let (Team { workspace, slack, .. }, model) = Team::with_parrot();
    slack.fail("chat.postMessage", Response::new(429, "").with("retry-after", "2"));
    slack.fail("chat.postMessage", Response::new(503, "down"));
    let mut serve = workspace.start_serving();
    slack.dm(ADMIN.0, "patient");
    serve.until("seconds=2.0");
    assert_eq!(slack.text(1), "patient");

    slack.fail("chat.postMessage", slack::error("is_archived"));
    slack.dm(ADMIN.0, "lost");
    slack.dm(ADMIN.0, "next");
    assert_eq!((slack.text(2), model.requests().len()), ("next".into(), 3));
    assert!(workspace.events("undelivered")[0]["reason"].as_str().unwrap().contains("is_archived"));
}

#[test]
fn it_reconnects_when_slack_asks() {
    let (Team { workspace, slack, .. }, _model) = Team::with_parrot();
    let mut serve = workspace.start_serving();
    serve.until("slack: connected as @notes in Example");
    slack.state.lock().unacknowledged.push(json!({"type": "disconnect", "reason": "refresh_requested"}));
    eventually("a second connection", || (slack.state.lock().connections == 2).then_some(()));
    slack.dm(ADMIN.0, "still there");
    assert_eq!(slack.text(1), "still there");
}

/// Trying these hosts could reach Slack itself, so `peers/slack_proxy.rs` tries the proxy with a host on loopback.
#[test]
fn slacks_socket_hosts_are_named_exactly_so_that_a_proxy_is_used() {
    let text = std::fs::read_to_string(repository().join("host/builtin/slack.yaml")).unwrap();
    let plugin = config::PluginManifest::parse("slack.yaml", &text).ok().unwrap();
    let (requests, no_variables) = (&plugin.requests, config::Environment::default());
    let authority =
        access::Authority::new(requests, requests, &plugin.settings.filled_in(&Default::default()), &no_variables)
            .unwrap();
    for host in ["wss-primary", "wss-backup", "wss", "files"] {
        assert!(authority.names_host_exactly(&format!("https://{host}.slack.com/").parse().unwrap()), "{host}");
    }
}
