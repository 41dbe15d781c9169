//! Stores the reminders and routines that people have asked for.

use anyhow::Result;
use config::{CLI, Repeat, Space};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior, params};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{AskingTurn, MessageId, NewMessage, State, messages};

/// A schedule, and its next run. It is stored, so it and its parts can only gain fields.
#[derive(Serialize, Deserialize, Clone)]
pub struct PersonalSchedule {
    pub id: i64,
    pub due: Timestamp,
    pub entry: ScheduleEntry,
}

#[derive(Serialize, Deserialize, Clone)]
pub struct ScheduleEntry {
    /// Who asked, as `CONNECTOR:HANDLE` or a roster id.
    pub sender: String,
    /// Their id in the roster when they asked, if they were listed.
    pub person: Option<String>,
    /// Where they asked. In a chat, these two are as the connector delivered them, before any look-up.
    pub space: Space,
    pub space_name: Option<String>,
    pub via: Via,
    /// Whether `text` is a task for the agent. If not, it is sent as it is.
    pub is_task: bool,
    pub text: String,
    /// Where the text from outside came from that the model had read when it wrote `text`.
    pub outside: Vec<String>,
    /// The label of the gate that `text` was written under.
    pub gate: String,
    /// An IANA name, or `None` for a system zone that has none.
    pub zone: Option<String>,
    pub repeat: Option<Repeat>,
    /// When its first run is, or was.
    #[serde(default)]
    pub first: Timestamp,
}

/// How a schedule was asked for.
#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    /// `address` is what the connector needs to reply in the same thread.
    Chat {
        #[serde(default)]
        thread: String,
        address: String,
    },
    /// By `dev`, `mcp` or `tool`, with these values of `--agent` and `--as`. Without `--person`, the sender is the
    /// operator.
    Command { is_operator: bool, agent: Option<String>, role: String },
}

impl ScheduleEntry {
    /// The source that `serve` queues its runs under. A reminder from a command has none, since `dev` shows it.
    fn source(&self) -> Option<&str> {
        match self.via {
            Via::Chat { .. } => self.space.connector.as_deref(),
            Via::Command { .. } => self.is_task.then_some(CLI),
        }
    }
}

/// How many schedules of each kind `senders` may have between them.
pub struct Quota<'a> {
    pub senders: &'a [String],
    pub reminders: u32,
    pub tasks: u32,
}

pub struct PersonalSchedules<'a> {
    pub(super) state: &'a State,
}

impl PersonalSchedules<'_> {
    /// Stores a schedule, and returns its id. Returns `None` if the quota is used up.
    pub fn add(&self, entry: &ScheduleEntry, quota: &Quota, turn: &AskingTurn) -> Result<Option<i64>> {
        self.state.durably(|database| {
            let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let Some(id) = insert(&transaction, None, entry, entry.first, quota)? else { return Ok(None) };
            turn.record(&transaction, id, None)?;
            transaction.commit().map(|()| Some(id))
        })
    }

    pub fn count(&self) -> Result<u32> {
        Ok(self.state.database().query_row("SELECT count(*) FROM personal_schedules", [], |row| row.get(0))?)
    }

    pub fn get(&self, id: i64) -> Result<Option<PersonalSchedule>> {
        self.select("id = ?", [id])?.pop().map(|(_, schedule)| schedule).transpose()
    }

    /// Returns every id, with its schedule or the reason that it can't be read. The soonest is first.
    pub fn all(&self) -> Result<Vec<(i64, Result<PersonalSchedule>)>> {
        self.select("true", [])
    }

    /// Leaves out any that can't be read, since those never run.
    pub fn asked_by(&self, senders: &[String]) -> Result<Vec<PersonalSchedule>> {
        let rows = self.select("sender IN (SELECT value FROM json_each(?))", [json!(senders).to_string()])?;
        Ok(rows.into_iter().filter_map(|(_, schedule)| schedule.ok()).collect())
    }

    /// Returns the id and the source of each schedule whose run `serve` should have queued by now, oldest first.
    pub fn due(&self) -> Result<Vec<(i64, String)>> {
        let query = "SELECT id, source FROM personal_schedules WHERE source IS NOT NULL AND due <= unixepoch()
                     ORDER BY due, id";
        let database = self.state.database();
        Ok(database.prepare_cached(query)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    /// Returns the id of each schedule whose last run is over a minute in the future, because the clock was ahead.
    pub fn run_by_a_fast_clock(&self) -> Result<Vec<i64>> {
        let (database, query) =
            (self.state.database(), "SELECT id FROM personal_schedules WHERE ran > unixepoch() + 60");
        Ok(database.prepare_cached(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Moves the schedule on to `next`, or deletes it if there is none. Returns whether this call did so: it fails if
    /// the schedule was cancelled, or another process got there first.
    pub fn advance(&self, schedule: &PersonalSchedule, next: Option<Timestamp>) -> Result<bool> {
        self.state.durably(|database| advance(database, schedule, next))
    }

    /// Like [`Self::advance`], and queues `run` in the same transaction, so that a crash can't lose or repeat it.
    pub fn advance_and_queue(
        &self,
        schedule: &PersonalSchedule,
        next: Option<Timestamp>,
        run: &NewMessage,
    ) -> Result<Option<MessageId>> {
        self.state.durably(|database| {
            let transaction = database.transaction()?;
            let id = if advance(&transaction, schedule, next)? { messages::insert(&transaction, run)? } else { None };
            transaction.commit().map(|()| id)
        })
    }

    /// Returns whether there was such a schedule.
    pub fn cancel(&self, id: i64) -> Result<bool> {
        Ok(self.state.durably(|database| database.execute("DELETE FROM personal_schedules WHERE id = ?", [id]))? > 0)
    }

    /// Like [`Self::cancel`], but the turn's conversation can undo it.
    pub fn cancel_in(&self, id: i64, turn: &AskingTurn) -> Result<bool> {
        self.state.durably(|database| {
            let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let Some(schedule) = delete(&transaction, id)? else { return Ok(false) };
            turn.record(&transaction, id, Some(&schedule))?;
            transaction.commit().map(|()| true)
        })
    }

    fn select(&self, condition: &str, values: impl Params) -> Result<Vec<(i64, Result<PersonalSchedule>)>> {
        let database = self.state.database();
        let query = format!("SELECT id, due, entry FROM personal_schedules WHERE {condition} ORDER BY due, id");
        let mut query = database.prepare_cached(&query)?;
        Ok(query.query_map(values, |row| Ok((row.get(0)?, read(row))))?.collect::<Result<_, _>>()?)
    }
}

fn read(row: &Row) -> Result<PersonalSchedule> {
    let (due, entry) = (Timestamp::from_second(row.get(1)?)?, serde_json::from_str(row.get_ref(2)?.as_str()?)?);
    Ok(PersonalSchedule { id: row.get(0)?, due, entry })
}

/// Returns the schedule's id, which is a new one unless `id` is given, or `None` if the quota is used up.
pub(super) fn insert(
    database: &Connection,
    id: Option<i64>,
    entry: &ScheduleEntry,
    due: Timestamp,
    quota: &Quota,
) -> rusqlite::Result<Option<i64>> {
    let insert = "INSERT INTO personal_schedules (id, sender, source, due, entry) SELECT ?1, ?2, ?3, ?4, ?5
                  WHERE (SELECT count(*) FROM personal_schedules WHERE sender IN (SELECT value FROM json_each(?6))
                         AND iif(json_valid(entry), entry ->> 'is_task', NULL) = ?7) < ?8";
    let (json, senders) = (json!(entry).to_string(), json!(quota.senders).to_string());
    let most = if entry.is_task { quota.tasks } else { quota.reminders };
    let values = params![id, entry.sender, entry.source(), due.as_second(), json, senders, entry.is_task, most];
    Ok((database.execute(insert, values)? > 0).then(|| database.last_insert_rowid()))
}

/// Returns the schedule that was deleted, if there was one and it could be read.
pub(super) fn delete(database: &Connection, id: i64) -> rusqlite::Result<Option<PersonalSchedule>> {
    let delete = "DELETE FROM personal_schedules WHERE id = ? RETURNING id, due, entry";
    Ok(database.query_row(delete, [id], |row| Ok(read(row).ok())).optional()?.flatten())
}

fn advance(database: &Connection, schedule: &PersonalSchedule, next: Option<Timestamp>) -> rusqlite::Result<bool> {
    let (id, due) = (schedule.id, schedule.due.as_second());
    let count = match next.map(Timestamp::as_second) {
        Some(next) => database.execute(
            "UPDATE personal_schedules SET due = ?, ran = unixepoch() WHERE id = ? AND due = ?",
            [next, id, due],
        ),
        None => database.execute("DELETE FROM personal_schedules WHERE id = ? AND due = ?", [id, due]),
    };
    Ok(count? > 0)
}
