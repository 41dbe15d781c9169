//! When each schedule last ran.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::params;

use super::{MessageId, NewMessage, State, messages};

pub struct Schedules<'a> {
    pub(super) state: &'a State,
}

impl Schedules<'_> {
    /// A schedule that is new, or whose timing has changed, counts from now. So does one whose last run seems to be
    /// in the future, because the clock was ahead then. A smaller correction is waited out, so that no run repeats.
    pub fn last_slot(&self, name: &str, timing: &str) -> Result<Timestamp> {
        let database = self.state.database();
        let upsert = "INSERT INTO schedules VALUES (?1, ?2, unixepoch())
                      ON CONFLICT DO UPDATE SET timing = ?2, last = unixepoch()
                      WHERE timing != ?2 OR last > unixepoch() + 60";
        database.execute(upsert, [name, timing])?;
        let last = database.query_row("SELECT last FROM schedules WHERE name = ?", [name], |row| row.get(0))?;
        Ok(Timestamp::from_second(last)?)
    }

    /// Uses up a slot and queues its run, if it has one, as one step.
    pub fn claim_slot(&self, name: &str, slot: Timestamp, run: Option<&NewMessage>) -> Result<Option<MessageId>> {
        self.state.durably(|database| {
            let transaction = database.transaction()?;
            transaction.execute("UPDATE schedules SET last = ? WHERE name = ?", params![slot.as_second(), name])?;
            let id = run.map(|run| messages::insert(&transaction, run)).transpose()?.flatten();
            transaction.commit().map(|()| id)
        })
    }

    /// So that one which is put back doesn't run at once for the time that it was away.
    pub fn forget_all_but(&self, names: &[&str]) -> Result<()> {
        let delete = "DELETE FROM schedules WHERE name NOT IN (SELECT value FROM json_each(?))";
        self.state.database().execute(delete, [serde_json::to_string(names)?])?;
        Ok(())
    }
}
