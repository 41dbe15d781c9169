//! The event log: who asked, what was called and refused, what it cost, and what was committed.

use anyhow::Result;
use base::secrets;
use errors::Failure;
use jiff::Timestamp;
use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{State, Usage};

/// Longer text is truncated in the log. The full text of a write is in git.
const MAX_LOGGED_BYTES: usize = 64 << 10;

/// What the log has in place of an agent's name, for an event that concerns none.
pub const NO_AGENT: &str = "-";

/// This shape is both stored and printed by `log --json`, so it can only gain kinds and fields.
#[derive(Serialize, Deserialize, Debug, Clone)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    Asked { by: String, via: String, role: String, profile: String, gate: String, executor: String, prompt: String },
    TurnedAway { by: String, via: String, reason: String },
    ToolCall { by: String, tool: String, arguments: Value },
    Rewritten { tool: String, hook: String, arguments: Value },
    Approval { by: String, tool: String, actions: Vec<String>, approved: bool },
    Exposed { sources: Vec<String> },
    Refusal { tool: String, action: String, reasons: Vec<String> },
    ToolFailed { tool: String, code: String, message: String, rule: Option<String> },
    Changed { paths: Vec<String> },
    Usage(Usage),
    Replied { reply: String },
    TurnFailed { message: String, code: Option<String> },
    Undelivered { to: String, reason: String },
    Undone { by: String, paths: Vec<String> },
    ScheduleUndone { by: String, outcome: String },
    Curated { by: String, action: String, notebooks: Option<Vec<String>> },
    Synced { pulled: usize, pushed: usize },
    SyncFailed { message: String },
    Commit { id: String, subject: String },
    NotCommitted { message: String },
    Discarded { paths: Vec<String>, commit: String },
    Reapplied { paths: Vec<String> },
    Joined { by: String, id: String, role: String },
}

impl Event {
    /// Whether the host wouldn't do what was asked, as opposed to trying and failing.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::Refusal { .. } | Self::TurnedAway { .. } | Self::ToolFailed { rule: Some(_), .. } => true,
            Self::ToolFailed { code, .. } | Self::TurnFailed { code: Some(code), .. } => Failure::is_refusal_code(code),
            _ => false,
        }
    }

    /// Who asked for this or decided it, if the event says.
    pub fn by(&self) -> Option<&str> {
        match self {
            Self::Asked { by, .. }
            | Self::TurnedAway { by, .. }
            | Self::ToolCall { by, .. }
            | Self::Approval { by, .. }
            | Self::Undone { by, .. }
            | Self::ScheduleUndone { by, .. }
            | Self::Curated { by, .. }
            | Self::Joined { by, .. } => Some(by),
            _ => None,
        }
    }

    /// Returns the event with its secrets redacted and its long text truncated.
    pub fn redacted_and_truncated(self) -> Result<Self> {
        let json = serde_json::to_string(&self)?;
        if json.len() <= MAX_LOGGED_BYTES && !secrets::may_contain_secret(&json) {
            return Ok(self);
        }
        let mut fields = serde_json::to_value(self)?;
        secrets::redact_json(&mut fields);
        cut_long_text(&mut fields);
        Ok(serde_json::from_value(fields)?)
    }
}

fn cut_long_text(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_LOGGED_BYTES => {
            text.replace_range(text.floor_char_boundary(MAX_LOGGED_BYTES).., "…");
        }
        Value::Array(items) => items.iter_mut().for_each(cut_long_text),
        Value::Object(fields) => fields.values_mut().for_each(cut_long_text),
        _ => {}
    }
}

#[derive(Serialize)]
pub struct LoggedEvent {
    pub seq: i64,
    pub at: Timestamp,
    pub turn: String,
    pub agent: String,
    #[serde(flatten)]
    pub event: Event,
}

pub struct Events<'a> {
    pub(super) state: &'a State,
}

impl Events<'_> {
    pub fn append(&self, turn: &str, agent: &str, event: &Event) -> Result<()> {
        let values = params![Timestamp::now().as_millisecond(), turn, agent, serde_json::to_string(event)?];
        let database = self.state.database();
        database.prepare_cached("INSERT INTO events (at, turn, agent, event) VALUES (?, ?, ?, ?)")?.execute(values)?;
        Ok(())
    }

    /// Logs an event that belongs to no turn.
    pub fn append_outside_turn(&self, event: &Event) -> Result<()> {
        self.append_alone(NO_AGENT, event)
    }

    /// Logs an event of `agent` that no turn was started for.
    pub fn append_alone(&self, agent: &str, event: &Event) -> Result<()> {
        self.append(&base::random::hex(6), agent, &event.clone().redacted_and_truncated()?)
    }

    /// Returns the `seq` to pass to `after` in order to read the last `count` events.
    pub fn seq_before_last(&self, count: u32, agent: Option<&str>) -> Result<i64> {
        let query = "SELECT coalesce((SELECT id FROM events WHERE ?2 IS NULL OR agent = ?2 ORDER BY id DESC LIMIT 1 OFFSET ?1), 0)";
        Ok(self.state.database().query_row(query, params![count, agent], |row| row.get(0))?)
    }

    /// Returns the `seq` to pass to `after` in order to read the events from `moment` on.
    pub fn seq_before(&self, moment: Timestamp) -> Result<i64> {
        let query = "SELECT coalesce((SELECT id FROM events WHERE at < ? ORDER BY id DESC LIMIT 1), 0)";
        Ok(self.state.database().query_row(query, [moment.as_millisecond()], |row| row.get(0))?)
    }

    /// The next page of events, oldest first.
    pub fn after(&self, seq: i64, agent: Option<&str>) -> Result<Vec<LoggedEvent>> {
        self.select("id > ?1 AND (?2 IS NULL OR agent = ?2) ORDER BY id LIMIT 500", params![seq, agent])?
            .into_iter()
            .collect()
    }

    /// Like `select`, but leaves out any row that is damaged.
    pub(super) fn select_readable(&self, condition: &str, values: impl Params) -> Result<Vec<LoggedEvent>> {
        Ok(self.select(condition, values)?.into_iter().flatten().collect())
    }

    fn select(&self, condition: &str, values: impl Params) -> Result<Vec<Result<LoggedEvent>>> {
        let database = self.state.database();
        let mut query =
            database.prepare_cached(&format!("SELECT id, at, turn, agent, event FROM events WHERE {condition}"))?;
        let events = query.query_and_then(values, |row| {
            Ok(LoggedEvent {
                seq: row.get(0)?,
                at: Timestamp::from_millisecond(row.get(1)?)?,
                turn: row.get(2)?,
                agent: row.get(3)?,
                // Redact again, since the event may have been logged before a value in it was known to be a secret.
                event: serde_json::from_str::<Event>(row.get_ref(4)?.as_str()?)?.redacted_and_truncated()?,
            })
        })?;
        Ok(events.collect())
    }
}
