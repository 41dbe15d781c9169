//! Stores what signing in to each outside MCP server or mailbox gave. It is kept under the server's address as well as
//! its name, so a token is never sent to another server that takes the name.

use anyhow::Result;
use rusqlite::OptionalExtension;

use super::State;

pub struct SignIns<'a> {
    pub(super) state: &'a State,
}

impl SignIns<'_> {
    pub fn get(&self, plugin: &str, url: &str, part: &str) -> Result<Option<String>> {
        let query = "SELECT value FROM sign_ins WHERE plugin = ? AND url = ? AND part = ?";
        Ok(self.state.database().query_row(query, [plugin, url, part], |row| row.get(0)).optional()?)
    }

    /// The write is durable, since a refresh token can often be used only once.
    pub fn set(&self, plugin: &str, url: &str, part: &str, value: &str) -> Result<()> {
        let replace = "REPLACE INTO sign_ins VALUES (?, ?, ?, ?)";
        self.state.durably(|database| database.execute(replace, [plugin, url, part, value]).map(drop))
    }

    pub fn forget(&self, plugin: &str, except_url: Option<&str>) -> Result<()> {
        self.state
            .database()
            .execute("DELETE FROM sign_ins WHERE plugin = ? AND url IS NOT ?", (plugin, except_url))?;
        Ok(())
    }
}
