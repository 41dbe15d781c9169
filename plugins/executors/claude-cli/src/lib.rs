//! Claude Code as an executor. The host starts and sandboxes the CLI. This plugin chooses the session and relays its
//! events.

mod relay;

use std::hash::{BuildHasher, RandomState};

use openstation_sdk::executor::claude_code::{self, Session};
use openstation_sdk::executor::{self, PastTurn, Request};
use openstation_sdk::{Result, export_executor, progress};
use serde::{Deserialize, Serialize};
use serde_json::json;

use relay::{Relay, TOO_LONG};

/// The most of the earlier conversation that is repeated to a new session.
const MAX_RECAP_BYTES: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    model: Option<String>,
}

/// The session to resume. Only a successful turn stores this, so a resumed session holds exactly the recorded
/// conversation.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    session: String,
    /// How many of the conversation's turns the session holds.
    turns: usize,
}

fn run(request: Request) -> Result<()> {
    let Settings { model } = openstation_sdk::settings()?;
    let system = format!("{}\n\nEach tool's full name is its name after `mcp__host__`.", request.system);
    let mut relay = Relay::new(&request);
    relay.save_as_unfinished()?;

    // A session that holds more turns than the host still keeps has outgrown the history limit, and isn't resumed.
    let saved = request.history.last().and_then(|turn| Checkpoint::deserialize(turn.checkpoint.as_ref()?).ok());
    let mut recalled = &request.history[..];
    if let Some(Checkpoint { session, turns }) = saved {
        if turns <= request.history.len() {
            let prompt = request.with_header(&request.prompt);
            let events = claude_code::start(Session::Resumed(&session), model.as_deref(), &system, &prompt);
            match events.and_then(|events| relay.follow(events)) {
                Ok(()) => return executor::checkpoint(&Checkpoint { session, turns: turns + 1 }),
                Err(error) if ["not_found", TOO_LONG].contains(&&*error.code) && relay.calls.is_empty() => {
                    progress("the session can't be resumed, so a new one starts from what was said");
                }
                Err(error) => return Err(error),
            }
        } else {
            // Start the new session with half the history, so that it can be resumed many times before it reaches the
            // limit.
            recalled = &recalled[recalled.len() / 2..];
        }
    }

    let recalled = latest_that_fit(recalled);
    let session = RandomState::new().hash_one(0).to_string();
    let prompt = request.with_header(&(recap(recalled) + &request.prompt));
    relay.follow(claude_code::start(Session::New(&session), model.as_deref(), &system, &prompt)?)?;
    executor::checkpoint(&Checkpoint { session, turns: recalled.len() + 1 })
}

fn latest_that_fit(turns: &[PastTurn]) -> &[PastTurn] {
    let mut size = 0;
    let overflows = |turn: &PastTurn| {
        size += turn.prompt.len() + turn.reply.len();
        size > MAX_RECAP_BYTES
    };
    &turns[turns.iter().rposition(overflows).map_or(0, |oldest| oldest + 1)..]
}

fn recap(turns: &[PastTurn]) -> String {
    let line = |turn: &PastTurn| {
        let mut line = json!({"user": turn.prompt, "you": turn.reply});
        if let Some(calls) = turn.checkpoint.as_ref().and_then(|saved| saved.get("unfinished")) {
            line["calls"] = calls.clone();
            line["note"] =
                "Cut short after these calls, the last perhaps unfinished. Go on with it only if asked.".into();
        }
        format!("{line}\n")
    };
    let lines: String = turns.iter().map(line).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("Our conversation so far, one turn a line:\n{lines}\nMy new message:\n")
    }
}

export_executor!(run);
