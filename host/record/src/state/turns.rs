//! Finds turns in the event log by agent, person, notebook and outcome. The index for that is filled when it is asked
//! for, so that logging an event costs nothing more.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use gate::{OKF, fold};
use rusqlite::{Connection, Transaction, TransactionBehavior, params};

use super::{Event, LoggedEvent, NO_AGENT, State};
use crate::person_in;
use crate::rules::MAX_NAME_BYTES;

/// The values that a turn's `outcome` can have. A turn may have several.
pub const TURN_OUTCOMES: [&str; 6] = [WROTE, REFUSED, "approved", "declined", "failed", "reviewed"];
const WROTE: &str = "wrote";
const REFUSED: &str = "refused";
/// Every turn has this facet, so that a list with no filter is read like any other.
const ANY: (&str, &str) = ("", "");

/// The number of writes and refusals for one agent.
#[derive(Default)]
pub struct Tally {
    pub writes: u32,
    pub refusals: u32,
}

/// The turns that had been logged when this was made.
pub struct Turns<'a> {
    state: &'a State,
}

impl State {
    pub fn turns(&self) -> Result<Turns<'_>> {
        // The events are taken a page at a time, so that other processes can write in between.
        loop {
            let last = last_indexed(&self.database())?;
            let events = self.events().select_readable("id > ? ORDER BY id LIMIT 500", [last])?;
            let Some(end) = events.last() else { return Ok(Turns { state: self }) };
            let database = self.database();
            let transaction = Transaction::new_unchecked(&database, TransactionBehavior::Immediate)?;
            if last_indexed(&transaction)? == last {
                events.iter().try_for_each(|event| index(&transaction, event))?;
                transaction.execute("UPDATE last_indexed_event SET id = ?", [end.seq])?;
            }
            transaction.commit()?;
        }
    }
}

impl Turns<'_> {
    /// Returns up to `count` turns that have all of `facets` and whose first event is in `range`, newest first. Each is
    /// a list of its first `most_events` events.
    pub fn find(
        &self,
        facets: &[(&str, &str)],
        range: Range<i64>,
        count: u32,
        most_events: u32,
    ) -> Result<Vec<Vec<LoggedEvent>>> {
        let facets = Vec::from_iter(facets.iter().map(|(key, value)| (*key, fold(value))));
        let (key, value) = self.rarest(&facets)?.unwrap_or(ANY);
        let matching = "id IN (SELECT first FROM turn_facets AS lead
             WHERE key = ?1 AND value = ?2 AND first >= ?3 AND first < ?4
             AND NOT EXISTS (SELECT 1 FROM json_each(?5) AS wanted WHERE NOT EXISTS (SELECT 1 FROM turn_facets AS own
                 WHERE own.key = wanted.value ->> 0 AND own.value = wanted.value ->> 1 AND own.first = lead.first))
             ORDER BY first DESC LIMIT ?6) ORDER BY id DESC";
        let events = self.state.events();
        let values = params![key, value, range.start, range.end, serde_json::to_string(&facets)?, count];
        let whole_turn = |first: LoggedEvent| {
            events.select_readable("turn = ? ORDER BY id LIMIT ?", params![first.turn, most_events])
        };
        events.select_readable(matching, values)?.into_iter().map(whole_turn).collect()
    }

    /// Each value that some turn has for `key`, in order.
    pub fn values_of(&self, key: &str) -> Result<Vec<String>> {
        let database = self.state.database();
        let mut next = database.prepare_cached("SELECT min(value) FROM turn_facets WHERE key = ? AND value > ?")?;
        let mut values = Vec::<String>::new();
        while let Some(value) = next.query_row([key, values.last().map_or("", |last| last)], |row| row.get(0))? {
            values.push(value);
        }
        Ok(values)
    }

    /// Counts by agent the writes in the last `count` turns that had any, and the refusals likewise.
    pub fn tallies(&self, count: u32) -> Result<BTreeMap<String, Tally>> {
        let database = self.state.database();
        let mut query = database.prepare_cached(
            "SELECT agent, sum(count) FROM (
                 SELECT first, count FROM turn_facets WHERE key = 'outcome' AND value = ? ORDER BY first DESC LIMIT ?)
             CROSS JOIN events ON id = first GROUP BY agent",
        )?;
        let mut tallies = BTreeMap::<_, Tally>::new();
        for outcome in [WROTE, REFUSED] {
            for row in query.query_map(params![outcome, count], |row| row.try_into())? {
                let (agent, sum): (String, u32) = row?;
                let tally = tallies.entry(fold(&agent)).or_default();
                *if outcome == WROTE { &mut tally.writes } else { &mut tally.refusals } += sum;
            }
        }
        Ok(tallies)
    }

    /// The facet that the fewest turns have, as far as a quick count can tell.
    fn rarest<'f>(&self, facets: &'f [(&str, String)]) -> Result<Option<(&'f str, &'f str)>> {
        let database = self.state.database();
        let mut query = database.prepare_cached(
            "SELECT count(*) FROM (SELECT 1 FROM turn_facets WHERE key = ? AND value = ? LIMIT 1000)",
        )?;
        let counted = facets.iter().map(|(key, value)| {
            Ok((query.query_row([*key, value], |row| row.get::<_, u32>(0))?, (*key, value.as_str())))
        });
        Ok(counted.collect::<Result<Vec<_>>>()?.into_iter().min().map(|(_, facet)| facet))
    }
}

fn last_indexed(database: &Connection) -> rusqlite::Result<i64> {
    database.prepare_cached("SELECT id FROM last_indexed_event")?.query_row([], |row| row.get(0))
}

fn index(database: &Connection, LoggedEvent { turn, agent, event, .. }: &LoggedEvent) -> Result<()> {
    let person = event.by().map(|by| {
        // The log names an actor as `NAME (LABEL)`, and the label says whose token it is.
        let label = by.strip_prefix(agent.as_str()).and_then(|rest| rest.strip_prefix(" (")?.strip_suffix(')'));
        label.unwrap_or(person_in(by))
    });
    let mut facets = vec![ANY, ("agent", agent)];
    facets.extend(person.filter(|name| *name != NO_AGENT).map(|name| ("person", name)));
    facets.extend(outcome_of(event).map(|outcome| ("outcome", outcome)));
    facets.extend(notebooks_in(event).into_iter().map(|name| ("notebook", name)));
    let mut insert = database.prepare_cached(
        "INSERT INTO turn_facets SELECT ?, ?, id, 1 FROM events WHERE turn = ? ORDER BY id LIMIT 1
         ON CONFLICT DO UPDATE SET count = count + 1",
    )?;
    Ok(facets.into_iter().try_for_each(|(key, value)| insert.execute([key, &fold(value), turn]).map(drop))?)
}

fn outcome_of(event: &Event) -> Option<&'static str> {
    match event {
        _ if event.is_refusal() => Some(REFUSED),
        Event::Changed { .. } => Some(WROTE),
        Event::Approval { approved, .. } => Some(if *approved { "approved" } else { "declined" }),
        Event::ToolFailed { .. }
        | Event::TurnFailed { .. }
        | Event::SyncFailed { .. }
        | Event::Undelivered { .. }
        | Event::NotCommitted { .. } => Some("failed"),
        Event::Curated { .. } => Some("reviewed"),
        _ => None,
    }
}

/// The notebooks that an event names, by themselves or in a path.
fn notebooks_in(event: &Event) -> Vec<&str> {
    fn in_path(text: &str) -> Option<&str> {
        let inside = text.split_once(&format!("{OKF}/"))?.1;
        inside.split_once('/').map(|(name, _)| name).or(Some(inside).filter(|name| !name.contains('.')))
    }
    let mut names: Vec<_> = match event {
        Event::Changed { paths } | Event::Undone { paths, .. } => paths.iter().filter_map(|it| in_path(it)).collect(),
        Event::Curated { notebooks: Some(names), .. } => names.iter().map(String::as_str).collect(),
        Event::Refusal { action, .. } | Event::Curated { action, .. } => Vec::from_iter(in_path(action)),
        Event::ToolCall { arguments, .. } => {
            let given = |keys: [&str; 2]| keys.map(|key| arguments[key].as_str()).into_iter().flatten();
            given(["notebook", "to_notebook"]).chain(given(["file_path", "path"]).filter_map(in_path)).collect()
        }
        _ => Vec::new(),
    };
    // A model can give any text as a notebook's name, and no folder has a longer one.
    names.retain(|name| name.len() <= MAX_NAME_BYTES);
    names.dedup();
    names
}
