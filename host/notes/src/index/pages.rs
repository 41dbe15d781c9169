//! Queries for the review pages. The cost of each depends on the page's length, not on the number of notes.

use anyhow::Result;
use gate::WsPath;
use rusqlite::{Params, params};

use super::{Hit, Index};

/// Counting stops at this number, so that it stays quick.
pub const MAX_COUNT: u32 = 1000;

const DUE: &str =
    "notes INDEXED BY notes_due WHERE due <= unixepoch() AND notebook NOT IN (SELECT value FROM json_each(?1))";

impl Index {
    /// The notes that are due for review, last changed first. Pass a note's position as `before` for the next page.
    pub fn due(&self, closed_notebooks: &str, before: (i64, i64), limit: u32) -> Result<Vec<(WsPath, (i64, i64))>> {
        let query = format!(
            "SELECT path, modified, id FROM {DUE} AND (modified, id) < (?2, ?3) ORDER BY modified DESC, id DESC LIMIT ?4"
        );
        let mut query = self.database.prepare_cached(&query)?;
        let rows = query.query_and_then(params![closed_notebooks, before.0, before.1, limit], |row| {
            Ok((WsPath::parse(row.get_ref(0)?.as_str()?)?, (row.get(1)?, row.get(2)?)))
        })?;
        rows.collect()
    }

    pub fn count_due(&self, closed_notebooks: &str) -> Result<u32> {
        self.count(&format!("SELECT 1 FROM {DUE}"), [closed_notebooks])
    }

    pub fn count_in(&self, folder: &WsPath) -> Result<u32> {
        self.count("SELECT 1 FROM notes WHERE path > ?1 || '/' AND path < ?1 || '0'", [folder.as_str()])
    }

    /// Lists the notes that have all of `facets`, in order of path, starting just after `after`.
    /// The query walks the rarest facet and checks the others.
    pub fn browse(&self, folder: &WsPath, facets: &[String], after: &str, limit: u32) -> Result<Vec<Hit>> {
        let counts =
            facets.iter().map(|facet| Ok((self.count("SELECT 1 FROM facets WHERE facet = ?", [facet])?, facet)));
        let Some((_, rarest)) = counts.collect::<Result<Vec<_>>>()?.into_iter().min() else {
            return self.list(folder, after, limit as usize, |_| true);
        };
        let mut query = self.database.prepare_cached(
            "SELECT id, notes.path, summary FROM facets AS lead CROSS JOIN notes ON notes.path = lead.path
             WHERE lead.facet = ?1 AND lead.path > max(?2 || '/', ?3) AND lead.path < ?2 || '0'
             AND NOT EXISTS (SELECT 1 FROM json_each(?4) AS wanted WHERE NOT EXISTS
                 (SELECT 1 FROM facets WHERE facet = wanted.value AND facets.path = lead.path))
             ORDER BY lead.path LIMIT ?5",
        )?;
        let values = params![rarest, folder.as_str(), after, serde_json::to_string(facets)?, limit];
        query.query_and_then(values, Hit::from_row)?.collect()
    }

    fn count(&self, rows: &str, values: impl Params) -> Result<u32> {
        Ok(self
            .database
            .prepare_cached(&format!("SELECT count(*) FROM ({rows} LIMIT {MAX_COUNT})"))?
            .query_row(values, |row| row.get(0))?)
    }
}
