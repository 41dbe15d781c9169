//! Lists and searches notes for the review pages. A list's cost depends on the page's length, not on the number of notes.

use std::ops::Range;

use anyhow::Result;
use gate::WsPath;
use rusqlite::{Params, params};

use super::query::{Query, as_typed, tokenisable};
use super::snippet::Snippets;
use super::{Hit, Index, SCORE};
use crate::call::TimeLimit;
use crate::markdown::plain_text;
use crate::note::{MARKED, facet};

/// Counting stops at this number, so that it stays quick.
pub const MAX_COUNT: u32 = 1000;

/// Whether the note `lead` is in the folder `?2`, and has each of the facets in the JSON list `?3`.
const IS_WANTED: &str = "lead.path > ?2 || '/' AND lead.path < ?2 || '0'
    AND NOT EXISTS (SELECT 1 FROM json_each(?3) AS wanted WHERE NOT EXISTS
        (SELECT 1 FROM facets WHERE facet = wanted.value AND facets.path = lead.path))";

impl Index {
    fn count_in(&self, folder: &WsPath) -> Result<u32> {
        self.count("SELECT 1 FROM notes WHERE path > ?1 || '/' AND path < ?1 || '0'", [folder.as_str()])
    }

    /// Lists the notes that have all of `facets`, in order of path, starting just after `after`.
    /// The query walks the rarest facet and checks the others.
    pub fn browse(&self, folder: &WsPath, facets: &[String], after: &str, limit: u32) -> Result<Vec<Hit>> {
        let Some(rarest) = self.rarest(facets)? else { return self.list(folder, after, limit as usize, |_| true) };
        let mut query = self.database.prepare_cached(&format!(
            "SELECT id, notes.path, summary FROM facets AS lead CROSS JOIN notes ON notes.path = lead.path
             WHERE lead.facet = ?1 AND lead.path > max(?2 || '/', ?4) AND {IS_WANTED} ORDER BY lead.path LIMIT ?5"
        ))?;
        let values = params![rarest, folder.as_str(), serde_json::to_string(facets)?, after, limit];
        query.query_and_then(values, Hit::from_row)?.collect()
    }

    /// The number of notes in `folder` that have all of `facets`.
    pub fn count_with(&self, folder: &WsPath, facets: &[String]) -> Result<u32> {
        let Some(rarest) = self.rarest(facets)? else { return self.count_in(folder) };
        let rows = format!("SELECT 1 FROM facets AS lead WHERE lead.facet = ?1 AND {IS_WANTED}");
        self.count(&rows, params![rarest, folder.as_str(), serde_json::to_string(facets)?])
    }

    /// The number of notes in `folder` that match and have all of `facets`, and the best of them at the places `page`.
    /// Each has a snippet of its plain text, with `mark` around each match.
    pub fn search_page(
        &self,
        query: &Query,
        (folder, facets): (&WsPath, &[String]),
        page: Range<usize>,
        mark: &str,
    ) -> Result<(usize, Vec<(Hit, String)>)> {
        // Another process may index a note again between these queries, and that gives it a new row.
        let _snapshot = self.database.unchecked_transaction()?;
        let mut scores = self.database.prepare_cached(&format!(
            "SELECT {SCORE}, id FROM words CROSS JOIN notes AS lead ON id = words.rowid WHERE words MATCH ?1 AND {IS_WANTED}"
        ))?;
        let values = params![query.expression, folder.as_str(), serde_json::to_string(facets)?];
        let (count, hits) = self.rank(scores.query(values)?, page.end, &TimeLimit::none(), |_| true)?;

        let snippets = Snippets::new(&query.terms);
        let with_snippet = |hit: Hit| {
            let text = tokenisable(&plain_text(&as_typed(&self.body_of(&hit)?)));
            Ok((hit, snippets.of(&text, mark)))
        };
        Ok((count, hits.into_iter().skip(page.start).map(with_snippet).collect::<Result<_>>()?))
    }

    /// The first note below `folder` that has text from outside and that `accept` takes.
    pub fn first_marked(&self, folder: &WsPath, accept: impl Fn(&WsPath) -> bool) -> Result<Option<WsPath>> {
        let mut query = self
            .database
            .prepare_cached("SELECT path FROM facets WHERE facet = ?1 AND path > ?2 || '/' AND path < ?2 || '0'")?;
        let mut paths = query.query_and_then([&facet(MARKED.0, MARKED.1), folder.as_str()], |row| {
            anyhow::Ok(WsPath::parse(row.get_ref(0)?.as_str()?)?)
        })?;
        paths.find(|path| path.as_ref().map_or(true, &accept)).transpose()
    }

    fn rarest<'a>(&self, facets: &'a [String]) -> Result<Option<&'a String>> {
        let counts =
            facets.iter().map(|facet| Ok((self.count("SELECT 1 FROM facets WHERE facet = ?", [facet])?, facet)));
        Ok(counts.collect::<Result<Vec<_>>>()?.into_iter().min().map(|(_, facet)| facet))
    }

    pub(super) fn count(&self, rows: &str, values: impl Params) -> Result<u32> {
        Ok(self
            .database
            .prepare_cached(&format!("SELECT count(*) FROM ({rows} LIMIT {MAX_COUNT})"))?
            .query_row(values, |row| row.get(0))?)
    }
}
