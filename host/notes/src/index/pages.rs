//! Lists and narrows notes for the review pages. A list's cost depends on the page's length, not on the number of notes.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use gate::WsPath;
use rusqlite::{Params, params};

use super::ranking::Scored;
use super::{Hit, Index};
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
            "SELECT notes.path, summary FROM facets AS lead CROSS JOIN notes ON notes.path = lead.path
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

    /// The scores of the texts in `folder` whose files have all of `facets`, and the number of those files.
    pub fn narrow(&self, scores: &[Scored], folder: &WsPath, facets: &[String]) -> Result<(Vec<Scored>, usize)> {
        let mut query = self.database.prepare_cached(&format!(
            "SELECT texts.id, file FROM json_each(?1) AS found CROSS JOIN texts INDEXED BY files_of_texts
             ON texts.id = found.value CROSS JOIN files AS lead ON lead.id = file WHERE {IS_WANTED}"
        ))?;
        let texts = serde_json::to_string(&Vec::from_iter(scores.iter().map(|it| it.text)))?;
        let values = params![texts, folder.as_str(), serde_json::to_string(facets)?];
        let files: HashMap<i64, i64> = query.query_map(values, |row| row.try_into())?.collect::<Result<_, _>>()?;
        let wanted = scores.iter().filter(|it| files.contains_key(&it.text)).copied().collect();
        Ok((wanted, HashSet::<_>::from_iter(files.values()).len()))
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
