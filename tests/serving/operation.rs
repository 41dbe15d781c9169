use std::sync::mpsc::channel;

use rustix::process::Signal;
use serde_json::Value;

use super::{ADMIN, STRANGER, Team};
use crate::support::anthropic::{self, parrot};
use crate::support::telegram::TOKEN;
use crate::support::{Chat, MANIFEST, Workspace, eventually};

#[test]
fn a_bad_or_missing_token_names_its_variable_and_stops_no_other_connector() {
    let (Team { mut workspace, telegram, .. }, _model) = Team::with_parrot();
    workspace
        .sh("doctor")
        .succeeds()
        .prints("connector slack: @notes in Example")
        .prints("connector telegram: @notes_bot");
    for variable in ["SLACK_APP_TOKEN", "SLACK_BOT_TOKEN"] {
        workspace.set_env(variable, "dummy-wrong-credential");
        let advice = format!("invalid_auth; check {variable}");
        workspace.sh("doctor").exits(2).prints(&advice).lacks("dummy-wrong");
        let mut serve = workspace.start_serving();
        serve.until(&advice);
        telegram.dm(ADMIN.1, variable);
        eventually("an answer", || telegram.calls("sendMessage").pop().filter(|post| post["text"] == variable));
    }
    workspace
        .set_env("SLACK_APP_TOKEN", "")
        .set_env("TELEGRAM_BOT_TOKEN", "1:dummy-wrong")
        .set_env("EMAIL_PASSWORD", "dummy");
    let report =
        workspace.sh("doctor").exits(2).prints("SLACK_APP_TOKEN is not set").prints("check TELEGRAM_BOT_TOKEN");
    report.prints("set EMAIL_ADDRESS");
    workspace.set_env("EMAIL_IMAP_URL", "imaps://me:hunter22@127.0.0.1:1");
    workspace.sh("doctor").prints("EMAIL_IMAP_URL: it is not a URL like").lacks("hunter22");
}

#[test]
fn a_second_serve_is_refused() {
    let workspace = Workspace::new();
    let _first = workspace.serve("");
    workspace.sh("serve --listen 127.0.0.1:0").fails("another `serve` is running");
}

#[test]
fn sigterm_finishes_the_turn_in_hand_and_keeps_the_rest_for_the_next_start() {
    let Team { mut workspace, telegram, .. } = Team::new();
    let (release, held) = channel::<()>();
    let model = anthropic::serve(&mut workspace, move |request| (held.recv(), parrot(request)).1);
    let mut serve = workspace.start_serving();
    telegram.dm(ADMIN.1, "in hand");
    telegram.dm(ADMIN.1, "waiting");
    telegram.wait_for_confirmation();
    eventually("the turn", || model.requests().pop());
    serve.signal(Signal::TERM).until("stopping");
    drop(release);
    assert_eq!((serve.close(), telegram.calls("sendMessage").len()), (Some(0), 1));

    let _serve = workspace.start_serving();
    assert_eq!([1, 2].map(|number| telegram.text(number)), ["in hand", "waiting"]);
}

#[test]
fn new_credentials_start_their_connector_and_a_mistake_restarts_none() {
    let (Team { mut workspace, slack, telegram }, _model) = Team::with_parrot();
    workspace.set_env("TELEGRAM_BOT_TOKEN", "");
    let mut serve = workspace.start_serving();
    serve.until("slack: connected");
    workspace.write(".env", format!("TELEGRAM_BOT_TOKEN={TOKEN}\n"));
    workspace.sh(&format!("members add newcomer --contact telegram:{}", STRANGER.1)).succeeds();
    telegram.dm(STRANGER.1, "hello");
    assert_eq!(telegram.text(1), "hello");

    for (number, (file, mistake)) in (2..).zip([(".env", "oops"), (MANIFEST, "agents: [")]) {
        let sound = workspace.read(file);
        workspace.write(file, format!("{sound}{mistake}"));
        serve.until("messages wait");
        telegram.dm(STRANGER.1, file);
        telegram.wait_for_confirmation();
        workspace.write(file, sound);
        assert_eq!(telegram.text(number), file);
    }
    serve.signal(Signal::HUP).until("reloaded");
    assert_eq!(slack.state.lock().connections, 1);
}

#[test]
fn the_log_is_one_record_a_line_and_leaves_out_what_was_said() {
    let Team { mut workspace, telegram, .. } = Team::new();
    let _model = anthropic::serve(&mut workspace, |_| anthropic::error(400, "one\nforged line \u{1b}[31m"));
    for (number, format) in [(1, "json"), (2, "text")] {
        let mut serve = Chat::start(workspace.command(&["serve", "--listen", "127.0.0.1:0", "--log-format", format]));
        telegram.dm(ADMIN.1, "PRIVATE");
        telegram.posts(number);
        serve.terminate();
        let log = serve.rest();
        assert!(
            log.contains("forged")
                && !log.contains("\nforged")
                && !log.contains(['\u{1b}'])
                && !log.contains("PRIVATE"),
            "{log}"
        );
        let records = log.lines().filter(|line| format == "json" && !line.starts_with("listening on"));
        records.for_each(|line| assert!(serde_json::from_str::<Value>(line).unwrap()["level"].is_string()));
    }
}

#[test]
fn old_events_and_conversations_are_pruned_only_by_the_setting() {
    let workspace = Workspace::new();
    workspace.dev(&["note: the first"]).succeeds();
    let database = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    database
        .execute_batch("UPDATE events SET at = at - 100 * 86400000; UPDATE conversations SET used = used - 100 * 86400")
        .unwrap();
    let count = |table: &str| {
        database.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, u32>(0)).unwrap()
    };
    workspace.serve("").process.terminate();
    crate::support::run(&mut workspace.command(&["dev", "--space", "slack:dm"]), "note: the second").succeeds();
    assert_eq!((workspace.events("asked").len(), count("turns")), (2, 2));

    let _serve = workspace.configure("serve.pruneAfter", "90d").start_serving();
    eventually("pruning", || (count("turns") == 1).then_some(()));
    assert_eq!(Vec::from_iter(workspace.events("asked").iter().map(|it| it["prompt"].clone())), ["note: the second"]);
}
