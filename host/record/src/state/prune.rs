//! Deletes old messages, scratch files, events and conversations.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::{State, scratch};

/// How long finished messages are remembered. This is longer than any service keeps redelivering a message.
const REPEATS_REMEMBERED: Duration = Duration::from_secs(7 * 24 * 3600);

/// Deletes old finished messages, idle scratch space and, if `keep` is given, the events and conversations that are older than that.
/// Spending is never deleted, since budgets are computed from it.
pub fn prune(state: &State, keep: Option<Duration>) -> Result<()> {
    let before = |age| Timestamp::now().checked_sub(age).map_or(0, |moment| moment.as_second());
    delete(state, "messages", "letter IS NULL AND at < ?", before(REPEATS_REMEMBERED))?;
    delete(state, "webhook_requests", "expires < ?", before(Duration::ZERO))?;
    scratch::empty_idle_spaces(&state.database())?;
    let Some(cutoff) = keep.map(before) else { return Ok(()) };
    // Keep the newest event, or the numbering would restart while `log --follow` is reading it.
    delete(state, "events", "at / 1000 < ? AND id < (SELECT max(id) FROM events)", cutoff)?;
    delete(state, "conversations", "used < ?", cutoff)
}

/// Deletes in batches, so that other work can use the database in between.
fn delete(state: &State, table: &str, condition: &str, cutoff: i64) -> Result<()> {
    let statement = format!("DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {condition} LIMIT 500)");
    while state.database().execute(&statement, [cutoff])? > 0 {}
    Ok(())
}
