//! Ties each name that the configuration gives a space to that space's id, since members can rename channels.

use anyhow::Result;
use rusqlite::OptionalExtension;

use super::State;

pub struct SpaceNames<'a> {
    pub(super) state: &'a State,
}

impl SpaceNames<'_> {
    pub fn space_named(&self, connector: &str, name: &str) -> Result<Option<String>> {
        let query = "SELECT space FROM space_names WHERE connector = ? AND name = ?";
        let database = self.state.database();
        Ok(database.prepare_cached(query)?.query_row([connector, &name.to_lowercase()], |row| row.get(0)).optional()?)
    }

    /// Returns the names that are tied to a space, oldest first.
    pub fn names_of(&self, connector: &str, space: &str) -> Result<Vec<String>> {
        let database = self.state.database();
        let mut query =
            database.prepare_cached("SELECT name FROM space_names WHERE connector = ? AND space = ? ORDER BY rowid")?;
        Ok(query.query_map([connector, space], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Ties `name` to `space`, unless it is already tied to another space. Returns the space that has the name.
    pub fn claim(&self, connector: &str, name: &str, space: &str) -> Result<String> {
        let insert = "INSERT OR IGNORE INTO space_names VALUES (?, ?, ?)";
        self.state.durably(|database| database.execute(insert, [connector, &name.to_lowercase(), space]))?;
        Ok(self.space_named(connector, name)?.unwrap_or_default())
    }
}
