//! `fixtures/v1/workspace.tar.zst` is what 0.1.0 left when it was killed, and is never written again.
//! If one of these fails, the change would lose what people have stored.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use crate::support::anthropic::{self, parrot};
use crate::support::telegram::Telegram;
use crate::support::{Client, Workspace, repository, run};

fn released() -> Workspace {
    let workspace = Workspace::absent();
    let archive = File::open(repository().join("tests/fixtures/v1/workspace.tar.zst")).unwrap();
    fs::create_dir_all(&workspace.root).unwrap();
    workspace.write("../workspace.tar", zstd::decode_all(archive).unwrap());
    run(Command::new("tar").args(["-xof", "../workspace.tar"]).current_dir(&workspace.root), "").succeeds();
    workspace
}

#[test]
fn its_notes_requests_and_log_read_as_they_did() {
    let workspace = released();
    let before = workspace.snapshot();
    workspace.sh("doctor").succeeds().prints("plugin probe").prints("schedule digest").prints("agent reviewer");
    workspace.sh("validate").succeeds();
    workspace.sh("search retry --json").prints(r#""verification":"verified""#);
    workspace.sh("comment list").prints("Is three still right?");
    workspace.sh("notebook pending").prints("Operations").prints("Risk");
    workspace.sh("members list").prints("1000000001");
    workspace.sh("log").succeeds().prints("interval schedules").prints("call notebook_type_define");
    assert_eq!(workspace.snapshot(), before);
    assert_eq!(workspace.probe(json!([["get", "colour"]])), ["ok:green"]);
}

#[test]
fn its_waiting_change_is_committed_and_its_conversation_can_still_undo() {
    let workspace = released();
    workspace.dev(&["/undo"]).succeeds().says("Add okf/issues/waiting.md").says("undid the changes to okf/issues/");
    assert_eq!(workspace.git(&["log", "--format=%an", "--", "okf/issues/waiting.md"]), "notes");
}

#[test]
fn its_tokens_hold_and_its_waiting_message_is_answered() {
    let mut workspace = released();
    let (telegram, _model) = (Telegram::join(&mut workspace), anthropic::serve(&mut workspace, parrot));
    let (served, tokens) = (workspace.serve(""), workspace.read("tokens.txt"));
    let (live, revoked) = tokens.trim().split_once('\n').unwrap();
    let note = Client::new(&served.address, live).initialize("1").read("issues", "/retry-policy");
    assert_eq!(note["generated"]["by"], "claude-code/1.0");
    assert_eq!(Client::new(&served.address, revoked).post("tools/list", json!({})).status, 401);
    // Its schedule may post too, one day.
    assert!((1..=2).any(|post| telegram.text(post) == "Are you there?"));
}

#[test]
fn the_usage_in_its_log_counts_from_the_first_start() {
    let workspace = released();
    let event = |turn: &str, event: &str| {
        format!("INSERT INTO events VALUES (NULL, unixepoch() * 1000, '{turn}', 'notes', '{event}');")
    };
    let asked =
        r#"{"kind":"asked","by":"kim (slack:U1)","via":"","role":"","profile":"","gate":"","executor":"","prompt":""}"#;
    let used = r#"{"kind":"usage","model":"m","input_tokens":1,"output_tokens":2,"cache_read_tokens":4,"cache_write_tokens":8}"#;
    let absurd = used.replace(":8}", &format!(":{}}}", u64::MAX));
    workspace.sql(&[event("a", asked), event("a", used), event("a", used), event("pruned", &absurd)].concat());
    let rows = workspace.sh("usage --by person --json").succeeds().json();
    assert_eq!([&rows[0]["person"], &rows[1]["person"], &rows[1]["tokens"]], [&json!("-"), &json!("kim"), &json!(30)]);
    workspace.sh("log").succeeds().prints("used 1 input and 2 output tokens of m");
}

#[test]
fn its_threads_and_turns_are_on_the_review_pages() {
    let workspace = released();
    let mut review = workspace.review();
    assert!(review.page("/activity?outcome=wrote&notebook=issues").contains("interval schedules"));
    assert!(review.page("/").contains("Is three still right?"));
    assert!(!review.act("/", "resolve", &[]).page("/").contains("Is three still right?"));
}
