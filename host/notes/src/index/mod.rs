//! An SQLite cache of every file's name, and every note's words, links and history. No gate applies here, so callers
//! filter the results.

pub mod history;
mod inbox;
pub mod links;
mod pages;
pub mod query;
pub mod revisions;
mod snippet;
pub mod watch;

use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::path::Path;

use anyhow::Result;
use base::file_stamp::{FileId, file_id};
use cap_std::fs::{Metadata, MetadataExt};
use config::MAX_READ_BYTES;
use config::notebook::is_settings;
use files::{FileError, Files};
use formats::okf::{is_note, notebook_of};
use gate::{WsPath, fold};
use record::rules::{MAX_TEXT_BYTES, Violation};
use record::state::configure_shared_database;
use rusqlite::{Connection, OptionalExtension, Params, Row, Rows, TransactionBehavior, params};

pub use self::history::HISTORY_FILTERS;
pub use self::pages::MAX_COUNT;
use self::query::Query;
use self::snippet::Snippets;
use crate::call::TimeLimit;
use crate::links::may_have_links;
use crate::note::{Note, Summary};

/// Raise the number when the schema or the rules for filling it change. The index is then rebuilt.
pub const FILE: &str = "index-7.db";

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS notes (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE,
        modified INTEGER NOT NULL, summary TEXT NOT NULL, problem TEXT, notebook TEXT NOT NULL,
        due INTEGER, -- from when it needs a person, if ever
        written INTEGER, -- when an agent last wrote it, or 0; NULL once a person has verified any version
        is_as_adopted INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE IF NOT EXISTS facets (
        facet TEXT, path TEXT REFERENCES notes (path) ON DELETE CASCADE, PRIMARY KEY (facet, path)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS facets_by_path ON facets (path);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
        title, tags, description, body, place, tokenize = 'porter unicode61 remove_diacritics 2');";

/// This matches the path `?1` and everything below it. `0` is the character after `/`.
const WITHIN: &str = "(path = ?1 OR (path > ?1 || '/' AND path < ?1 || '0'))";
/// How well a row of `words` matches, with a weight for each of its columns.
const SCORE: &str = "abs(bm25(words, 10, 6, 4, 1, 2))";

pub struct Index {
    database: Connection,
    /// The file that was opened, which may since have been deleted.
    pub(crate) file: Option<FileId>,
}

pub struct Hit {
    row: i64,
    pub path: WsPath,
    pub summary: Summary,
}

impl Hit {
    /// Reads the columns `id`, `path` and `summary`.
    fn from_row(row: &Row<'_>) -> Result<Self> {
        let (row, path, summary): (i64, String, String) = row.try_into()?;
        Ok(Self { row, path: WsPath::parse(&path)?, summary: serde_json::from_str(&summary)? })
    }
}

impl Index {
    pub fn open(folder: &Path) -> Result<Self> {
        // Indexes of other layouts are deleted, since they can be hundreds of megabytes.
        for entry in folder.read_dir()?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let layout = name.strip_prefix("index-").and_then(|rest| rest.split_once(".db")).map(|(number, _)| number);
            if layout.is_some_and(|number| number.parse::<u32>().is_ok()) && !name.starts_with(FILE) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        let database = configure_shared_database(Connection::open(folder.join(FILE))?)?;
        // Ranking looks up each match's length, and at 100,000 notes those outgrow the default of 2 MB.
        database.pragma_update(None, "cache_size", -8000)?;
        database.execute_batch(SCHEMA)?;
        database.execute_batch(links::SCHEMA)?;
        database.execute_batch(revisions::SCHEMA)?;
        database.execute_batch(history::SCHEMA)?;
        database.execute_batch(inbox::SCHEMA)?;
        Ok(Self { database, file: file_id(&folder.join(FILE)).ok() })
    }

    /// Brings these files and folders up to date, reading only notes that differ from when last read.
    /// Returns whether any did.
    pub fn refresh(&mut self, files: &Files, places: &BTreeSet<WsPath>) -> Result<bool> {
        let mut changed = BTreeSet::new();
        for place in places {
            let mut known = HashMap::<_, _>::from_iter(self.stamps_in(place)?);
            let mut pending = Vec::from_iter(files.metadata(place).ok().map(|metadata| (place.clone(), metadata)));
            while let Some((path, metadata)) = pending.pop() {
                // Its settings make a notebook exist before it has any notes.
                if path.parts().any(|name| name.starts_with('.')) && !is_settings(&path) {
                    continue;
                } else if metadata.is_dir() {
                    pending.extend(files.list(&path).unwrap_or_default());
                } else if known.remove(path.as_str()) != Some(stamp(&metadata)) {
                    changed.insert(path);
                }
            }
            changed.extend(known.keys().filter_map(|gone| WsPath::parse(gone).ok()));
        }
        if !changed.is_empty() {
            let transaction = self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            changed.iter().try_for_each(|path| reindex(&transaction, files, path))?;
            transaction.commit()?;
        }
        Ok(!changed.is_empty())
    }

    /// The best `limit` notes that `accept` lets through, best first. Each has a snippet, with `mark` around each match.
    pub fn search(
        &self,
        query: &Query,
        limit: usize,
        mark: &str,
        time: &TimeLimit,
        accept: impl FnMut(&Hit) -> bool,
    ) -> Result<Vec<(Hit, String)>> {
        // Another process may index a note again between these queries, and that gives it a new row.
        let _snapshot = self.database.unchecked_transaction()?;
        let snippets = Snippets::new(&query.terms);
        let with_snippet = |hit: Hit| {
            time.check()?;
            let snippet = snippets.of(&self.body_of(&hit)?, mark);
            Ok((hit, snippet))
        };
        let mut scores =
            self.database.prepare_cached(&format!("SELECT {SCORE}, rowid FROM words WHERE words MATCH ?"))?;
        let (_, hits) = self.rank(scores.query([&query.expression])?, limit, time, accept)?;
        hits.into_iter().map(with_snippet).collect()
    }

    fn body_of(&self, hit: &Hit) -> Result<String> {
        let mut query = self.database.prepare_cached("SELECT body FROM words WHERE rowid = ?")?;
        Ok(query.query_row([hit.row], |row| row.get(0))?)
    }

    /// Takes rows of a score and a note's id. Returns their number, and the best `limit` notes that are accepted.
    fn rank(
        &self,
        scores: Rows<'_>,
        limit: usize,
        time: &TimeLimit,
        mut accept: impl FnMut(&Hit) -> bool,
    ) -> Result<(usize, Vec<Hit>)> {
        // A heap sorts only as many matches as are taken. No score is negative, so comparing its bits is enough.
        let scored = scores.and_then(|row| {
            time.check()?;
            anyhow::Ok((row.get::<_, f64>(0)?.to_bits(), row.get::<_, i64>(1)?))
        });
        let mut ranked: BinaryHeap<_> = scored.collect::<Result<_>>()?;
        let count = ranked.len();
        let mut note = self.database.prepare_cached("SELECT path, summary FROM notes WHERE id = ?")?;
        let hits = std::iter::from_fn(|| ranked.pop()).map(|(_, row)| {
            time.check()?;
            let (path, summary): (String, String) = note.query_row([row], |row| row.try_into())?;
            anyhow::Ok(Hit { row, path: WsPath::parse(&path)?, summary: serde_json::from_str(&summary)? })
        });
        Ok((count, hits.filter(|hit| hit.as_ref().map_or(true, &mut accept)).take(limit).collect::<Result<_>>()?))
    }

    pub fn notes_in(&self, folder: &WsPath) -> Result<Vec<WsPath>> {
        self.paths(&format!("SELECT path FROM notes WHERE {WITHIN}"), [folder.as_str()])
    }

    pub fn title_of(&self, path: &WsPath) -> Result<Option<String>> {
        let mut query = self.database.prepare_cached("SELECT summary ->> 'title' FROM notes WHERE path = ?")?;
        Ok(query.query_row([path.as_str()], |row| row.get(0)).optional()?)
    }

    /// Each file in the folder, with a value that changes whenever the file does.
    pub fn stamps_in(&self, folder: &WsPath) -> Result<Vec<(String, String)>> {
        let mut query =
            self.database.prepare_cached(&format!("SELECT path, stamp FROM files WHERE {WITHIN} ORDER BY path"))?;
        Ok(query.query_map([folder.as_str()], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    /// Lists notes in order of path, starting just after `after`.
    pub fn list(
        &self,
        folder: &WsPath,
        after: &str,
        limit: usize,
        mut accept: impl FnMut(&Hit) -> bool,
    ) -> Result<Vec<Hit>> {
        let mut query = self.database.prepare_cached(
            "SELECT id, path, summary FROM notes WHERE path > max(?1 || '/', ?2) AND path < ?1 || '0' ORDER BY path",
        )?;
        let hits = query.query_and_then([folder.as_str(), after], Hit::from_row)?;
        hits.filter(|hit| hit.as_ref().map_or(true, &mut accept)).take(limit).collect()
    }

    /// Each note's path, and when its file last changed.
    pub fn modification_times(&self, folder: &WsPath) -> Result<Vec<(WsPath, i64)>> {
        let mut query = self.database.prepare_cached(&format!("SELECT path, modified FROM notes WHERE {WITHIN}"))?;
        query
            .query_and_then([folder.as_str()], |row| Ok((WsPath::parse(row.get_ref(0)?.as_str()?)?, row.get(1)?)))?
            .collect()
    }

    /// Each broken note's path, and what is wrong with it.
    pub fn problems(&self) -> Result<Vec<(String, String)>> {
        let mut query =
            self.database.prepare("SELECT path, problem FROM notes WHERE problem IS NOT NULL ORDER BY path")?;
        Ok(query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    fn paths(&self, query: &str, values: impl Params) -> Result<Vec<WsPath>> {
        let mut query = self.database.prepare_cached(query)?;
        query.query_and_then(values, |row| Ok(WsPath::parse(row.get_ref(0)?.as_str()?)?))?.collect()
    }
}

fn reindex(database: &Connection, files: &Files, path: &WsPath) -> Result<()> {
    database
        .prepare_cached("DELETE FROM words WHERE rowid = (SELECT id FROM notes WHERE path = ?)")?
        .execute([path.as_str()])?;
    for delete in ["DELETE FROM notes WHERE path = ?", "DELETE FROM files WHERE path = ?"] {
        database.prepare_cached(delete)?.execute([path.as_str()])?;
    }
    // The metadata is taken before the file is read, so that an edit in between is noticed next time.
    let Some(metadata) = files.metadata(path).ok().filter(Metadata::is_file) else { return Ok(()) };
    let content = may_have_links(path).then(|| files.read(path, MAX_TEXT_BYTES as u64));
    let file = links::add_file(database, path, &stamp(&metadata), content.as_ref().and_then(|it| it.as_deref().ok()))?;
    let Some(content) = content.filter(|_| is_note(path)) else { return Ok(()) };
    let is_too_large = metadata.len() > MAX_READ_BYTES;
    let note = match if is_too_large { Err(FileError::TooLarge(MAX_READ_BYTES)) } else { content } {
        Ok(bytes) => Note::parse(path, &bytes),
        Err(cause) => Note {
            problem: Some(Violation::error("size", format!("only its name is searched: {cause}"))),
            ..Note::parse(path, b"")
        },
    };

    let summary = &note.summary;
    let row = database
        .prepare_cached(
            "INSERT INTO notes (path, modified, summary, problem, notebook, due, written) VALUES (?, ?, ?, ?, ?, ?, ?)",
        )?
        .insert(params![
            path.as_str(),
            metadata.mtime(),
            serde_json::to_string(summary)?,
            note.problem.as_ref().map(|it| &it.message),
            fold(notebook_of(path).unwrap_or_default()),
            summary.due().map(|due| due.as_second()),
            inbox::written(summary),
        ])?;
    for facet in summary.facets() {
        database.prepare_cached("INSERT OR IGNORE INTO facets VALUES (?, ?)")?.execute([&facet, path.as_str()])?;
    }
    let place = format!("{} {}", path.in_okf().unwrap_or_default().trim_end_matches(".md"), summary.kind);
    let [title, tags, description, body, place] =
        [&summary.title, &summary.tags.join(" "), &summary.description, &note.body, &place]
            .map(|text| query::tokenisable(text));
    database
        .prepare_cached("INSERT INTO words (rowid, title, tags, description, body, place) VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![row, title, tags, description, body, place])?;
    links::add_aliases(database, file, &note.fields)
}

/// The change time can't be set back, so this notices an edit that keeps size and modification time.
fn stamp(metadata: &Metadata) -> String {
    format!("{} {} {}.{}", metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_is_whole_though_another_process_drops_its_rows_meanwhile() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, theirs] = [(); 2].map(|()| Index::open(folder.path()).unwrap());
        let summary = serde_json::to_string(&Note::parse(&WsPath::parse("okf/a.md").unwrap(), b"").summary).unwrap();
        theirs.database.execute("INSERT INTO words (rowid, body) VALUES (1, 'zebra'), (2, 'zebra')", []).unwrap();
        let notes = "INSERT INTO notes SELECT rowid, 'okf/' || rowid, 0, ?, NULL, '', NULL, NULL, 0 FROM words";
        theirs.database.execute(notes, [summary]).unwrap();

        let found = ours.search(&Query::parse("zebra").unwrap(), 10, "", &TimeLimit::none(), |_| {
            theirs.database.execute_batch("DELETE FROM notes; DELETE FROM words").unwrap();
            true
        });
        assert_eq!(Vec::from_iter(found.unwrap().into_iter().map(|(_, snippet)| snippet)), ["zebra", "zebra"]);
    }

    #[test]
    fn a_search_stops_once_its_time_is_up() {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open(folder.path()).unwrap();
        index.database.execute("INSERT INTO words (rowid, body) VALUES (1, 'zebra')", []).unwrap();
        let found = index.search(&Query::parse("zebra").unwrap(), 10, "", &TimeLimit::passed(), |_| true);
        assert!(found.err().unwrap().to_string().contains("limits.toolSeconds"));
    }
}
