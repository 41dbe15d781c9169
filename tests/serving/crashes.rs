use std::sync::mpsc::channel;
use std::time::Duration;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::{ADMIN, MEMBER, Team};
use crate::support::anthropic::{self, call, example_note, parrot, reply};
use crate::support::eventually;
use crate::support::server::{Response, Server};
use crate::support::slack::GENERAL;
use crate::support::telegram::{GROUP, error};

#[test]
fn a_turn_cut_before_it_acted_is_run_again_and_an_answered_one_is_not() {
    let Team { mut workspace, telegram, .. } = Team::new();
    let (release, held) = channel::<()>();
    let model = anthropic::serve(&mut workspace, move |request| (held.recv(), parrot(request)).1);
    let serve = workspace.start_serving();
    let message = telegram.draft(ADMIN.1, ADMIN.1, "hello");
    telegram.push("message", &message);
    telegram.wait_for_confirmation();
    eventually("the turn", || model.requests().pop());
    drop((serve, release));

    let mut serve = workspace.start_serving();
    assert!(telegram.text(1).ends_with("hello"));
    serve.terminate();
    let _serve = workspace.start_serving();
    telegram.push("message", &message);
    telegram.dm(ADMIN.1, "next");
    assert_eq!((telegram.text(2), model.requests().len()), ("next".into(), 3));
}

#[test]
fn a_turn_cut_after_a_write_is_committed_and_reported_but_not_repeated() {
    let Team { mut workspace, telegram, .. } = Team::new();
    let (_release, held) = channel::<()>();
    let model = anthropic::serve(&mut workspace, move |request| match request["messages"].as_array().unwrap().len() {
        1 => reply(&[call("notebook_write", example_note())]),
        _ => (held.recv(), parrot(request)).1,
    });
    let serve = workspace.start_serving();
    telegram.dm(ADMIN.1, "file it");
    eventually("the write", || model.requests().get(1).cloned());
    drop(serve);

    let _serve = workspace.start_serving();
    assert!(telegram.text(1).contains("won't start over"));
    assert_eq!((model.requests().len(), &*workspace.git(&["ls-files"])), (2, "okf/issues/use-interval-schedules.md"));
}

#[test]
fn a_reply_goes_on_from_the_part_that_it_had_reached() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    telegram.fail("sendMessage", Response::new(200, r#"{"ok": true}"#));
    telegram.fail("sendMessage", error(429, "Too Many Requests", json!({"retry_after": 3000})));
    let mut serve = workspace.start_serving();
    telegram.dm(ADMIN.1, format!("{} second", "x".repeat(4095)));
    serve.until("trying again");
    drop(serve);
    let _serve = workspace.start_serving();
    assert_eq!((telegram.text(1), model.requests().len()), ("second".into(), 1));
}

#[test]
fn a_few_kills_lose_and_repeat_nothing() {
    kill_repeatedly(10);
}

#[test]
#[ignore = "takes a minute or more"]
fn a_hundred_kills_lose_and_repeat_nothing() {
    kill_repeatedly(100);
}

/// Each message files a note, which a second run would file again under another name, and calls a server.
fn kill_repeatedly(kills: usize) {
    let Team { workspace, slack, telegram } = Team::with_puppet();
    let outside = Server::start(|_| Response::new(200, "done"));
    let hosts = format!("{{hosts: ['{}']}}", outside.url);
    workspace.install("probe", "tool", &hosts, &hosts).configure("agents.notes.roles", "[private-state, reader]");
    workspace.configure("plugins.probe.safe", "[run]");
    workspace.configure("agents.notes.allow", "['Edit(okf/**)', mcp__probe]").sh("gates write").succeeds();

    let mut sent = Vec::new();
    let send = |number: usize| {
        let note = json!({"notebook": "issues", "type": "Note", "title": format!("N{number}x"), "description": "A test.", "body": format!("Message {number}.")});
        let request = json!({"steps": [["http", format!("{}/{number}", outside.url)]]});
        let script = json!([["call", "notebook_write", note], ["call", "mcp__probe__run", request]]);
        match number % 2 {
            0 => json!(slack.mention(MEMBER.0, GENERAL, None, script)),
            _ => telegram.mention(MEMBER.1, GROUP - number as i64 % 3, script),
        }
    };
    let replies_to = |id: &Value| {
        let posts = slack.calls("chat.postMessage").into_iter().chain(telegram.calls("sendMessage"));
        Vec::from_iter(posts.filter(|post| post["thread_ts"] == *id || post["reply_parameters"]["message_id"] == *id))
    };
    let wait_for = |id: &Value| eventually("a reply", || Some(replies_to(id)).filter(|replies| !replies.is_empty()));
    // A first whole run, so that the kills don't all fall in compiling.
    let mut serve = workspace.start_serving();
    sent.extend([send(0), send(1)]);
    sent.iter().for_each(|id| _ = wait_for(id));

    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for _ in 0..kills {
        for _ in 0..random.random_range(1..5) {
            sent.push(send(sent.len()));
            std::thread::sleep(Duration::from_millis(random.random_range(0..250)));
        }
        drop(serve);
        serve = workspace.start_serving();
        serve.until("listening on");
    }
    sent.iter().for_each(|id| _ = wait_for(id));
    // A kill can leave a reply sent but not recorded, and an early stop would pass its repeat on to the next start.
    let state = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    let mut unfinished = state.prepare("SELECT 1 FROM messages WHERE letter IS NOT NULL").unwrap();
    eventually("the backlog to clear", || (!unfinished.exists([]).unwrap()).then_some(()));
    assert_eq!(serve.terminate(), Some(0));

    // How many a kill catches in hand depends on the machine's speed. After a clean stop, none is.
    let counts = |ids: &[Value]| Vec::from_iter(ids.iter().map(|id| replies_to(id).len()));
    let (settled, mut serve) = (counts(&sent), workspace.start_serving());
    sent.extend([send(sent.len()), send(sent.len() + 1)]);
    sent[settled.len()..].iter().for_each(|id| assert!(!wait_for(id)[0].to_string().contains("interrupted")));
    assert_eq!((serve.terminate(), counts(&sent)), (Some(0), [settled, vec![1, 1]].concat()));

    let (files, requests) = (workspace.git(&["ls-files"]), outside.requests());
    let (mut told, mut twice) = (0, 0);
    for (number, id) in sent.iter().enumerate() {
        let replies = replies_to(id);
        let effects = [
            files.matches(&format!("/n{number}x")).count(),
            requests.iter().filter(|request| request.url == format!("/{number}")).count(),
        ];
        let was_told = replies[0]["text"].as_str().unwrap().contains("interrupted");
        assert!(
            effects == [1, 1] || (was_told && effects.iter().all(|count| *count <= 1)),
            "{number}: {effects:?} {replies:?}"
        );
        (told, twice) = (told + usize::from(was_told), twice + usize::from(replies.len() > 1));
    }
    assert_eq!(workspace.git(&["status", "--porcelain", "okf/issues/*.md"]), "");
    workspace.wait_for_packing().git(&["fsck", "--strict"]);
    println!("{kills} kills, {} messages: {told} told of an interruption, {twice} answered twice", sent.len());
}
