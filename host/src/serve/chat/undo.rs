//! Answers `undo` in a chat.

use std::sync::Arc;

use agent::{Agent, Conversation, Observer, Undone};
use anyhow::Result;
use errors::Failure;

use super::words;

/// Takes back the changes of the sender's scheduled task if that spoke last in `thread`, or else their own last change.
/// The reply says which it was.
pub fn undo(agent: &Agent, thread: &str, observer: &Arc<dyn Observer>) -> Result<String> {
    let (mut preface, mut opening) = ("", "Undid the changes to");
    if let Some(run) = Conversation::latest_run(agent, thread, observer)? {
        if let Some(reply) = undo_in(&run, "Undid the scheduled task's changes to", "")? {
            return Ok(reply);
        }
        opening = "The scheduled task had nothing to undo, so I undid your own last changes, to";
        preface = "The scheduled task had nothing to undo, so I went back to your own last change. ";
    }
    let own = Conversation::resume(agent, thread, observer)?;
    Ok(undo_in(&own, opening, preface)?.unwrap_or(words::NOTHING_TO_UNDO.into()))
}

/// Returns the reply, or `None` if the conversation has nothing to undo. The reply starts with `opening` if files were
/// restored, and otherwise with `preface`.
fn undo_in(conversation: &Conversation, opening: &str, preface: &str) -> Result<Option<String>> {
    match conversation.undo().map_err(Failure::from) {
        Ok(Undone { paths, schedules }) if paths.is_empty() => Ok(Some(format!("{preface}{}", schedules.join(" ")))),
        Ok(Undone { paths, schedules }) => {
            Ok(Some([vec![format!("{opening} `{}`.", paths.join("`, `"))], schedules].concat().join(" ")))
        }
        Err(failure) if failure.code == "not_found" => Ok(None),
        Err(failure) if ["conflict", "forbidden"].contains(&&*failure.code) => Ok(Some(format!("Sorry: {failure}."))),
        Err(failure) => Err(failure.into()),
    }
}
