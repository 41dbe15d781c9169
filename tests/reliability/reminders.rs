//! `kill -9` while people's reminders and tasks fall due.

use std::thread::sleep;
use std::time::Duration;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;

use crate::support::telegram::Telegram;
use crate::support::{Workspace, eventually};

const MEMBER: i64 = 1_000_000_002;
/// Each round has this many reminders, and one task.
const REMINDERS: usize = 4;

#[test]
fn a_few_kills_lose_no_reminder_and_run_none_twice() {
    kill_while_due(10);
}

#[test]
#[ignore = "takes a few minutes"]
fn a_hundred_kills_lose_no_reminder_and_run_none_twice() {
    (0..5).for_each(|_| kill_while_due(20));
}

fn kill_while_due(kills: usize) {
    let mut workspace = Workspace::team();
    let telegram = Telegram::join(&mut workspace);
    workspace.install("puppet", "executor", "{}", "{}").configure("agents.notes.executor", "puppet");
    let mut serve = workspace.start_serving();
    let (per_round, mark) = (REMINDERS + 1, |id: usize| format!("n{id}x"));
    let ids = 1..=kills * per_round;
    let create = |id: usize| {
        // A second run would file the note again, under another name.
        let note = json!({"title": mark(id), "notebook": "issues", "type": "Note", "description": "A test.", "body": mark(id)});
        let task = json!([["say", mark(id)], ["call", "notebook_write", note]]).to_string();
        let (kind, text) = if id.is_multiple_of(per_round) { ("task", task) } else { ("text", mark(id)) };
        let every = if id.is_multiple_of(2) { "1w" } else { "" };
        json!(["call", "schedule_create", {"at": "in 2 days", "every": every, kind: text}])
    };
    assert!(!telegram.ask(MEMBER, json!(Vec::from_iter(ids.clone().map(create)))).contains("err:"));

    let state = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    let holds = |query: &str| state.prepare(query).unwrap().exists([]).unwrap();
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for round in 0..kills {
        let (first, last) = (round * per_round + 1, (round + 1) * per_round);
        workspace.sql(&format!("UPDATE personal_schedules SET due = unixepoch() WHERE id BETWEEN {first} AND {last}"));
        // Most kills wait until the first run of the round is queued, and so fall among the others.
        if random.random_ratio(4, 5) {
            let query = format!("SELECT 1 FROM messages WHERE key LIKE 'schedule {first} %'");
            eventually("a run", || holds(&query).then_some(()));
        }
        sleep(Duration::from_millis(400).mul_f64(random.random_range(0.0..1.0_f64).powi(3)));
        drop(serve);
        serve = workspace.start_serving();
        serve.until("listening on");
    }
    let is_busy = || {
        holds(
            "SELECT 1 FROM messages WHERE letter IS NOT NULL UNION SELECT 1 FROM personal_schedules WHERE due <= unixepoch()",
        )
    };
    eventually("the backlog to clear", || (!is_busy()).then_some(()));
    assert_eq!(serve.terminate(), Some(0));

    let (posts, files) = (telegram.posts(0), workspace.git(&["ls-files"]));
    let (mut told, mut sent_again) = (0, 0);
    for id in ids.clone() {
        let runs = format!("SELECT count(*) FROM messages WHERE key LIKE 'schedule {id} %'");
        assert_eq!(state.query_row(&runs, [], |row| row.get(0)), Ok(1), "{id}");
        let texts =
            Vec::from_iter(posts.iter().filter_map(|post| post["text"].as_str()).filter(|it| it.contains(&mark(id))));
        // The one repeat that can't be ruled out is of a post that Telegram took just before the kill.
        assert!(!texts.is_empty() && texts.iter().all(|text| *text == texts[0]), "{id}: {texts:?}");
        let (notes, was_told) = (files.matches(&format!("/{}", mark(id))).count(), texts[0].contains("interrupted"));
        assert!(notes == usize::from(id.is_multiple_of(per_round)) || (notes == 0 && was_told), "{id}: {notes} notes");
        (told, sent_again) = (told + usize::from(was_told), sent_again + texts.len() - 1);
    }
    let left = workspace.sh("schedules list --json").succeeds().json();
    assert_eq!(left.as_array().unwrap().len(), ids.end() / 2);
    println!("{kills} kills, {} runs: {told} told of an interruption, {sent_again} posts sent again", ids.end());
}
