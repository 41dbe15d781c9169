//! Stores the values that plugins keep between calls.

use std::sync::Arc;

use anyhow::{Result, bail};
use errors::Failure;
use rusqlite::{OptionalExtension, params};

use super::State;
use super::exposures::Origins;

const QUOTA_BYTES: usize = 1 << 20;
const MAX_KEYS: usize = 1000;

/// One plugin's values under one gate. Each gate has separate values, so that data read under a permissive gate can't
/// leak to a stricter one.
pub struct PluginState {
    pub state: Arc<State>,
    pub plugin: String,
    pub gate: String,
}

pub struct PluginStates<'a> {
    pub(super) state: &'a State,
}

impl PluginStates<'_> {
    pub fn exists_for(&self, plugin: &str) -> Result<bool> {
        Ok(self.state.database().prepare("SELECT 1 FROM plugin_state WHERE plugin = ?")?.exists([plugin])?)
    }

    /// Deletes a plugin's values, so that another plugin installed under the same name can't read them.
    pub fn forget(&self, plugin: &str) -> Result<()> {
        self.state.database().execute("DELETE FROM plugin_state WHERE plugin = ?", [plugin])?;
        Ok(())
    }
}

impl PluginState {
    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let query = "SELECT value FROM plugin_state WHERE plugin = ? AND gate = ? AND key = ?";
        Ok(self.state.database().query_row(query, [&self.plugin, &self.gate, key], |row| row.get(0)).optional()?)
    }

    /// Where the text from outside came from that had been read when `key`, or with none any key, was set.
    pub fn outside(&self, key: Option<&str>) -> Result<Vec<String>> {
        let query = "SELECT outside FROM plugin_state
                     WHERE plugin = ?1 AND gate = ?2 AND key = coalesce(?3, key) AND outside IS NOT NULL";
        let found = self.state.database().query_row(query, params![self.plugin, self.gate, key], |row| row.get(0));
        Ok(found.optional()?.map(|Origins(origins)| origins).unwrap_or_default())
    }

    pub fn set(&self, key: &str, value: &[u8], outside: Vec<String>) -> Result<()> {
        let database = self.state.database();
        let (keys, bytes): (u32, u32) = database.query_row(
            "SELECT count(*), coalesce(sum(octet_length(key) + length(value)), 0)
             FROM plugin_state WHERE plugin = ? AND gate = ? AND key != ?",
            [&self.plugin, &self.gate, key],
            |row| row.try_into(),
        )?;
        if keys as usize >= MAX_KEYS || bytes as usize + key.len() + value.len() > QUOTA_BYTES {
            bail!(Failure::limit_exceeded(format!("a plugin may keep {MAX_KEYS} keys and {QUOTA_BYTES} bytes")));
        }
        let values = params![self.plugin, self.gate, key, value, Origins(outside)];
        database.execute("REPLACE INTO plugin_state VALUES (?, ?, ?, ?, ?)", values)?;
        Ok(())
    }

    pub fn delete(&self, key: &str) -> Result<()> {
        let delete = "DELETE FROM plugin_state WHERE plugin = ? AND gate = ? AND key = ?";
        self.state.database().execute(delete, [&self.plugin, &self.gate, key])?;
        Ok(())
    }

    pub fn keys(&self) -> Result<Vec<String>> {
        let database = self.state.database();
        let mut query =
            database.prepare_cached("SELECT key FROM plugin_state WHERE plugin = ? AND gate = ? ORDER BY key")?;
        Ok(query.query_map([&self.plugin, &self.gate], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}
