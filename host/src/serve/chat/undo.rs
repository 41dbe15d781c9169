//! Answers `undo` in a chat.

use std::sync::Arc;

use agent::{Agent, Conversation, Observer};
use anyhow::Result;
use errors::Failure;

use super::words;

/// Takes back the changes of the sender's scheduled task if that spoke last in `thread`, or else their own last change.
/// The reply says which it was.
pub fn undo(agent: &Agent, thread: &str, observer: &Arc<dyn Observer>) -> Result<String> {
    let mut opening = "Undid the changes to";
    if let Some(run) = Conversation::latest_run(agent, thread, observer)? {
        if let Some(reply) = undo_in(&run, "Undid the scheduled task's changes to")? {
            return Ok(reply);
        }
        opening = "The scheduled task had nothing to undo, so I undid your own last changes, to";
    }
    Ok(undo_in(&Conversation::resume(agent, thread, observer)?, opening)?.unwrap_or(words::NOTHING_TO_UNDO.into()))
}

/// Returns the reply, or `None` if the conversation has nothing to undo.
fn undo_in(conversation: &Conversation, opening: &str) -> Result<Option<String>> {
    match conversation.undo().map_err(Failure::from) {
        Ok(paths) => Ok(Some(format!("{opening} `{}`.", paths.join("`, `")))),
        Err(failure) if failure.code == "not_found" => Ok(None),
        Err(failure) if ["conflict", "forbidden"].contains(&&*failure.code) => Ok(Some(format!("Sorry: {failure}."))),
        Err(failure) => Err(failure.into()),
    }
}
