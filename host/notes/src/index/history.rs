//! Lists the history for a person, narrowed by agent, person, notebook and outcome.

use anyhow::Result;
use formats::okf::notebook_at;
use gate::{Kind, fold};
use record::{Revision, person_in};
use rusqlite::ToSql;

use super::Index;
use super::revisions::Numbered;
use crate::operations::history::change_of;

/// What the history can be narrowed by. Each is a column of `revisions`.
pub const HISTORY_FILTERS: [&str; 4] = ["agent", "person", "notebook", "outcome"];

pub const SCHEMA: &str = "
    CREATE INDEX IF NOT EXISTS revisions_by_agent ON revisions (agent);
    CREATE INDEX IF NOT EXISTS revisions_by_person ON revisions (person);
    CREATE INDEX IF NOT EXISTS revisions_by_notebook ON revisions (notebook);
    CREATE INDEX IF NOT EXISTS revisions_by_outcome ON revisions (outcome);";

impl Index {
    /// Every file's revisions in git's order, newest first. `wanted` has a value for each of [`HISTORY_FILTERS`], which
    /// is empty if any will do.
    pub fn revisions_before(&self, seq: i64, wanted: [&str; 4], limit: usize) -> Result<Vec<Numbered>> {
        let mut chosen = Vec::new();
        for (column, value) in HISTORY_FILTERS.into_iter().zip(wanted.map(fold)).filter(|(_, it)| !it.is_empty()) {
            chosen.push((self.count(&format!("SELECT 1 FROM revisions WHERE {column} = ?"), [&value])?, column, value));
        }
        chosen.sort();
        // A `+` keeps SQLite from using a column's index, so that it walks the rarest value's.
        let tests = chosen
            .iter()
            .enumerate()
            .map(|(place, (_, column, _))| format!("{}{column} = ? AND ", if place == 0 { "" } else { "+" }));
        let values = Vec::from_iter(chosen.iter().map(|(.., value)| value as &dyn ToSql).chain([&seq as &dyn ToSql]));
        self.revisions(&format!("{}seq < ? ORDER BY seq DESC", String::from_iter(tests)), &*values, limit, |_| true)
    }

    /// The values that the history has for each of [`HISTORY_FILTERS`], in order.
    pub fn history_choices(&self) -> Result<[Vec<String>; 4]> {
        let mut choices = <[Vec<String>; 4]>::default();
        for (column, values) in HISTORY_FILTERS.into_iter().zip(&mut choices) {
            let mut next =
                self.database.prepare_cached(&format!("SELECT min({column}) FROM revisions WHERE {column} > ?"))?;
            while let Some(value) = next.query_row([values.last().map_or("", |last| last)], |row| row.get(0))? {
                values.push(value);
            }
        }
        Ok(choices)
    }
}

/// The revision's value for each of [`HISTORY_FILTERS`].
pub fn filter_values(revision: &Revision) -> [Option<String>; 4] {
    let author = Some(&*revision.author);
    let agent = author.filter(|_| revision.is_by_agent);
    let person = revision.asked_by.as_deref().map(person_in).or(author.filter(|_| agent.is_none()));
    let kind = if revision.adopts_notebook() { Kind::Folder } else { Kind::File };
    let notebook = notebook_at(&revision.path, kind).unwrap_or_default();
    [agent, person, Some(notebook), Some(outcome_of(revision))].map(|value| value.map(fold))
}

/// What became of the file. Unlike `change_of`, it tells a person's decisions from edits.
pub fn outcome_of(revision: &Revision) -> &'static str {
    match (revision.action.as_deref(), change_of(revision)) {
        (Some("Adopt"), _) => "adopted",
        (Some("Revert" | "Undo"), _) => "reverted",
        (Some("Verify"), _) => "verified",
        (Some("Mark"), _) => "marked",
        (Some("Approve"), _) => "approved",
        (Some("Reject"), _) => "rejected",
        (Some("Archive"), _) => "archived",
        (Some("Restore"), _) => "restored",
        (_, "updated") => "edited",
        (_, change) => change,
    }
}
