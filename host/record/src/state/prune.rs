//! Deletes what has grown old.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::State;

/// Longer than any service goes on delivering a message again.
const REPEATS_REMEMBERED: Duration = Duration::from_secs(7 * 24 * 3600);

/// Without `keep`, events and conversations stay. The ledger of spending always does, since budgets count from it.
pub fn prune(state: &State, keep: Option<Duration>) -> Result<()> {
    let before = |age| Timestamp::now().checked_sub(age).map_or(0, |moment| moment.as_second());
    delete(state, "messages", "letter IS NULL AND at < ?", before(REPEATS_REMEMBERED))?;
    let Some(cutoff) = keep.map(before) else { return Ok(()) };
    // The newest stays, or numbering would start again under `log --follow`.
    delete(state, "events", "at / 1000 < ? AND id < (SELECT max(id) FROM events)", cutoff)?;
    delete(state, "conversations", "used < ?", cutoff)
}

/// In batches, so that other work gets its turn.
fn delete(state: &State, table: &str, condition: &str, cutoff: i64) -> Result<()> {
    let statement = format!("DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {condition} LIMIT 500)");
    while state.database().execute(&statement, [cutoff])? > 0 {}
    Ok(())
}
