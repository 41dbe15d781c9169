//! Stores when each schedule in the manifest last ran.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::{MessageId, NewMessage, State, messages};

pub struct Schedules<'a> {
    pub(super) state: &'a State,
}

impl Schedules<'_> {
    /// Returns the time from which to count the schedule's next run. This is reset to now if the schedule is new, if
    /// its timing has changed, or if its last run is over a minute in the future because the clock was ahead. A smaller
    /// clock correction resets nothing, so that no run repeats.
    pub fn last_slot(&self, name: &str, timing: &str) -> Result<Timestamp> {
        let database = self.state.database();
        let upsert = "INSERT INTO schedules VALUES (?1, ?2, unixepoch())
                      ON CONFLICT DO UPDATE SET timing = ?2, last = unixepoch()
                      WHERE timing != ?2 OR last > unixepoch() + 60";
        database.execute(upsert, [name, timing])?;
        let last = database.query_row("SELECT last FROM schedules WHERE name = ?", [name], |row| row.get(0))?;
        Ok(Timestamp::from_second(last)?)
    }

    /// Like [`Self::last_slot`], but changes nothing. Returns `None` if `serve` hasn't seen the schedule with this timing.
    pub fn recorded_slot(&self, name: &str, timing: &str) -> Result<Option<Timestamp>> {
        let query = "SELECT last FROM schedules WHERE name = ? AND timing = ?";
        let last = self.state.database().query_row(query, [name, timing], |row| row.get(0)).optional()?;
        Ok(last.map(Timestamp::from_second).transpose()?)
    }

    /// Records `slot` as the schedule's last run time and queues `run`, if given, in one transaction.
    pub fn claim_slot(&self, name: &str, slot: Timestamp, run: Option<&NewMessage>) -> Result<Option<MessageId>> {
        self.state.durably(|database| {
            let transaction = database.transaction()?;
            transaction.execute("UPDATE schedules SET last = ? WHERE name = ?", params![slot.as_second(), name])?;
            let id = match run {
                Some(run) => messages::insert(&transaction, run)?,
                None => None,
            };
            transaction.commit().map(|()| id)
        })
    }

    /// Forgets every schedule that isn't in `names`, so that a schedule which is added back doesn't run at once to
    /// catch up.
    pub fn forget_all_but(&self, names: &[&str]) -> Result<()> {
        let delete = "DELETE FROM schedules WHERE name NOT IN (SELECT value FROM json_each(?))";
        self.state.database().execute(delete, [serde_json::to_string(names)?])?;
        Ok(())
    }
}
