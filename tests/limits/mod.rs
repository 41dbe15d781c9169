//! The figures in `docs/reference/limits.md`, each tried at its limit and one past it.

pub mod canned_tools;
mod chat;
mod claude_code;
mod configuration;
mod connectors;
mod containment;
mod notebooks;
mod notes;
mod output;
mod plugins;
mod review;
mod search;
mod server;
mod slack;
mod sync;
mod tools;
mod turns;

use serde_json::Value;

use crate::support::{Run, StdioClient, Workspace};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// A limit, what its refusal says, a tool, and that tool's arguments for a given size.
type Case = (usize, &'static str, &'static str, fn(usize) -> Value);

/// One past `limit` is refused with `message` and changes no file, and `limit` itself is then taken.
#[track_caller]
fn assert_limit(workspace: &Workspace, limit: usize, message: &str, mut attempt: impl FnMut(usize) -> Outcome) {
    let notes = || Vec::from_iter(workspace.snapshot().into_iter().filter(|(path, _)| path.starts_with("okf/")));
    let before = notes();
    let Err(refusal) = attempt(limit + 1) else { panic!("{limit} + 1 was not refused with {message:?}") };
    assert!(refusal.contains(message), "{message:?} is not in {refusal:.2000}");
    assert!(notes() == before, "okf/ changed, though the call was refused with {message:?}");
    attempt(limit).unwrap_or_else(|refusal| panic!("{limit} ({message}) was refused: {refusal:.2000}"));
}

#[track_caller]
fn assert_cases(workspace: &Workspace, cases: &[Case]) {
    let mut client = StdioClient::connect(workspace);
    for &(limit, message, tool, arguments) in cases {
        assert_limit(workspace, limit, message, |size| call(&mut client, tool, arguments(size)));
    }
}

/// The error is all that a refusal said.
type Outcome = Result<(), String>;

fn call(client: &mut StdioClient, tool: &str, arguments: Value) -> Outcome {
    let text = client.call(tool, arguments);
    if text.starts_with("error: ") { Err(text) } else { Ok(()) }
}

#[track_caller]
fn result(client: &mut StdioClient, tool: &str, arguments: Value) -> Value {
    let text = client.call(tool, arguments);
    serde_json::from_str(&text).unwrap_or_else(|_| panic!("{text:.2000}"))
}

fn outcome(run: Run) -> Outcome {
    if run.code == Some(0) { Ok(()) } else { Err(run.stderr + &run.stdout) }
}

fn letters(count: usize) -> String {
    "x".repeat(count)
}

/// Two bytes each, for a limit that counts characters.
fn accents(count: usize) -> String {
    "é".repeat(count)
}

/// `w0`, `w1` and so on.
fn words(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("w{number}")).collect()
}
