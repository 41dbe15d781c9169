//! A turn's message, reply, history, calls and time.

use serde_json::{Value, json};

use super::{KIB, MIB, assert_limit, letters, outcome};
use crate::support::anthropic::{self, call, error, reply, text};
use crate::support::server::{Response, Server};
use crate::support::{SETTINGS, Workspace};

/// A script for the puppet, padded with spaces inside its brackets.
fn padded(step: &str, size: usize) -> Value {
    format!("[{step}{}]", " ".repeat(size - step.len() - 2)).into()
}

#[test]
fn a_message() {
    let workspace = Workspace::wide_open();
    let message = "the message is over 262144 bytes; send it in parts";
    assert_limit(&workspace, 256 * KIB, message, |size| outcome(workspace.puppet(&[padded("", size)])));
}

#[test]
fn a_piped_line() {
    let workspace = Workspace::new();
    workspace.dev(&[&letters(16 * MIB), ""]).fails("the message is over");
    workspace.dev(&[&letters(16 * MIB + 1), ""]).fails("a line of input is over 16777216 bytes");
}

#[test]
fn a_line_of_progress() {
    let mut workspace = Workspace::new();
    let busy = error(429, &letters(300)).with("retry-after", "0");
    let _model = anthropic::script(&mut workspace, vec![busy, reply(&[text("Done.")])]);
    let shown = workspace.dev(&["go"]).succeeds().stderr;
    let (_, line) = shown.lines().find(|line| line.contains("429")).unwrap().split_once(": ").unwrap();
    assert_eq!(line.len(), 300, "{shown}");
}

#[test]
fn a_hooks_reason() {
    let workspace = Workspace::new();
    let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "python3 tools/hook.py"}]}]});
    workspace.write(SETTINGS, json!({"permissions": {"allow": ["Read"]}, "hooks": hooks}).to_string());
    workspace.write("tools/hook.py", "import sys\nsys.stderr.write('x' * 2000)\nsys.exit(2)");
    workspace.get("okf/index.md").fails("blocked it: xxx");
    assert_eq!(workspace.events("refusal")[0]["reasons"][0].as_str().unwrap().len(), 2000);
}

#[test]
fn a_reply() {
    let server = Server::start(|request| Response::new(200, letters(request.url[1..].parse().unwrap())));
    let workspace = Workspace::new();
    let hosts = format!("{{hosts: ['{}']}}", server.url);
    workspace.install("puppet", "executor", &hosts, &hosts);
    assert_limit(&workspace, MIB, "said more than 1048576 bytes", |size| {
        outcome(workspace.puppet(&[json!([["http", format!("{}/{}", server.url, size - "ok:\n".len())]])]))
    });
}

#[test]
fn text_in_the_event_log() {
    let workspace = Workspace::wide_open();
    workspace.puppet(&[padded("", 64 * KIB), padded("", 64 * KIB + 1)]).succeeds();
    let logged = Vec::from_iter(workspace.events("asked").iter().map(|event| event["prompt"].clone()));
    assert!(logged == [padded("", 64 * KIB), format!("[{}…", " ".repeat(64 * KIB - 1)).into()]);
}

#[test]
fn history_by_turns() {
    let counts = Workspace::wide_open().puppet(&vec![json!([["history"]]); 52]).succeeds().stdout;
    assert!(Vec::from_iter(counts.split_whitespace()).ends_with(&["ok:49", "ok:50", "ok:50"]), "{counts}");
}

#[test]
fn history_by_size() {
    for (size, kept) in [(200_000, "ok:2"), (200_001, "ok:1")] {
        Workspace::wide_open().puppet(&[padded("", size), padded("", 200_000), json!([["history"]])]).prints(kept);
    }
}

#[test]
fn steps_by_default() {
    let mut workspace = Workspace::new();
    let model = anthropic::serve(&mut workspace, |_| reply(&[call("Read", json!({"file_path": "okf/index.md"}))]));
    workspace.dev(&["go"]).succeeds().prints("step limit (25)");
    assert_eq!((model.requests().len(), workspace.events("tool_call").len()), (25, 25));
}

#[test]
fn calls_for_each_step() {
    let workspace = Workspace::wide_open();
    let reads = |count: usize| json!([["time", "Read", {"file_path": "okf/index.md"}, count]]);
    let chat = workspace.configure("limits.steps", "1").puppet(&[reads(21), reads(20)]);
    chat.prints("its 20 tool calls (limits.steps)").prints("ok:[");
}

#[test]
fn time() {
    let workspace = Workspace::wide_open();
    workspace.configure("limits.turnSeconds", "1");
    workspace.puppet(&[json!([["loop"]]), json!([["say", "next"]])]).fails("limits.turnSeconds").prints("ok:next");
}

#[test]
fn a_wait_that_a_model_asks_for() {
    let mut workspace = Workspace::new();
    let model =
        anthropic::script(&mut workspace, vec![error(429, "later").with("retry-after", "61"), reply(&[text("next")])]);
    workspace.dev(&["one", "two"]).fails("429: later").prints("next").lacks("trying again");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_checkpoint() {
    let mut workspace = Workspace::new();
    // Thinking is saved, and isn't part of the reply.
    let thinking = json!({"type": "thinking", "thinking": "", "signature": letters(16 * MIB)});
    let _model = anthropic::script(&mut workspace, vec![reply(&[thinking, text("Done.")]), reply(&[text("next")])]);
    workspace.dev(&["one", "two"]).fails("a checkpoint of more than 16777216 bytes").prints("next");
}
