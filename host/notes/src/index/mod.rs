//! An SQLite cache of every file's name, and every note's words, vectors, links and history. No gate applies here, so
//! callers filter the results.

mod attachments;
pub mod history;
mod inbox;
pub mod links;
mod pages;
pub mod ranking;
pub mod revisions;
mod spelling;
mod texts;
pub mod vectors;
pub mod watch;
mod word_scores;

use std::collections::{BTreeSet, HashMap};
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
use rusqlite::{Connection, OptionalExtension, Params, Row, Transaction, TransactionBehavior, params};

pub use self::history::HISTORY_FILTERS;
pub use self::pages::MAX_COUNT;
use self::texts::{Stemmer, UnwrittenWords};
use crate::links::may_have_links;
use crate::note::{Note, Summary};
use crate::text::Text;
use crate::text::attachments::Format;

/// Raise the number when the schema or the rules for filling it change. The index is then rebuilt.
pub const FILE: &str = "index-8.db";

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS notes (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE,
        modified INTEGER NOT NULL, summary TEXT NOT NULL, problem TEXT, notebook TEXT NOT NULL,
        due INTEGER, -- from when it needs a person, if ever
        written INTEGER, -- when an agent last wrote it, or 0; NULL once a person has verified any version
        is_as_adopted INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE IF NOT EXISTS facets (
        facet TEXT, path TEXT REFERENCES notes (path) ON DELETE CASCADE, PRIMARY KEY (facet, path)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS facets_by_path ON facets (path);";

/// This matches the path `?1` and everything below it. `0` is the character after `/`.
const WITHIN: &str = "(path = ?1 OR (path > ?1 || '/' AND path < ?1 || '0'))";

pub struct Index {
    database: Connection,
    /// The file that was opened, which may since have been deleted.
    pub(crate) file: Option<FileId>,
}

/// A note, or an attachment that a search found.
pub struct Hit {
    pub path: WsPath,
    pub summary: Summary,
}

impl Hit {
    pub(crate) fn of_attachment(path: &WsPath) -> Self {
        Self { path: path.clone(), summary: Summary::of_attachment(path) }
    }

    /// Only a note has a summary in the index.
    fn new(path: &str, summary: Option<&str>) -> Result<Self> {
        let path = WsPath::parse(path)?;
        Ok(Self { summary: summary.map_or_else(|| Ok(Summary::of_attachment(&path)), serde_json::from_str)?, path })
    }

    /// Reads the columns `path` and `summary`.
    fn from_row(row: &Row<'_>) -> Result<Self> {
        Self::new(row.get_ref(0)?.as_str()?, Some(row.get_ref(1)?.as_str()?))
    }

    pub fn is_attachment(&self) -> bool {
        !is_note(&self.path)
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
        let of_search = [texts::SCHEMA, spelling::SCHEMA, attachments::SCHEMA, vectors::SCHEMA];
        for schema in
            [SCHEMA, links::SCHEMA, revisions::SCHEMA, history::SCHEMA, inbox::SCHEMA].iter().chain(&of_search)
        {
            database.execute_batch(schema)?;
        }
        Ok(Self { database, file: file_id(&folder.join(FILE)).ok() })
    }

    /// Brings these files and folders up to date, reading only notes that differ from when last read.
    /// Returns whether any did.
    pub fn refresh(&self, files: &Files, places: &BTreeSet<WsPath>) -> Result<bool> {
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
            let transaction = self.begin_writing()?;
            let (mut stemmer, mut words) = (Stemmer::default(), UnwrittenWords::default());
            changed.iter().try_for_each(|path| reindex(&transaction, &mut stemmer, &mut words, files, path))?;
            words.write(&transaction)?;
            transaction.commit()?;
        }
        Ok(!changed.is_empty())
    }

    /// Until this is dropped, every query sees one state. Another process may index a note again meanwhile, and that
    /// gives it new rows.
    pub fn snapshot(&self) -> Result<Transaction<'_>> {
        Ok(self.database.unchecked_transaction()?)
    }

    fn begin_writing(&self) -> Result<Transaction<'_>> {
        Ok(Transaction::new_unchecked(&self.database, TransactionBehavior::Immediate)?)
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
            "SELECT path, summary FROM notes WHERE path > max(?1 || '/', ?2) AND path < ?1 || '0' ORDER BY path",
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

fn reindex(
    database: &Connection,
    stemmer: &mut Stemmer,
    words: &mut UnwrittenWords,
    files: &Files,
    path: &WsPath,
) -> Result<()> {
    for delete in ["DELETE FROM notes WHERE path = ?", "DELETE FROM files WHERE path = ?"] {
        database.prepare_cached(delete)?.execute([path.as_str()])?;
    }
    // The metadata is taken before the file is read, so that an edit in between is noticed next time.
    let Some(metadata) = files.metadata(path).ok().filter(Metadata::is_file) else { return Ok(()) };
    let content = may_have_links(path).then(|| files.read(path, MAX_TEXT_BYTES as u64));
    let file = links::add_file(database, path, &stamp(&metadata), content.as_ref().and_then(|it| it.as_deref().ok()))?;
    if Format::of(path).is_some() {
        return attachments::add_unread(database, file);
    }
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
    database
        .prepare_cached(
            "INSERT INTO notes (path, modified, summary, problem, notebook, due, written) VALUES (?, ?, ?, ?, ?, ?, ?)",
        )?
        .execute(params![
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
    stemmer.note(path, &note, &Text::of_note(&note.body)).store(database, file, words)?;
    links::add_aliases(database, file, &note.fields)
}

/// The change time can't be set back, so this notices an edit that keeps size and modification time.
fn stamp(metadata: &Metadata) -> String {
    format!("{} {} {}.{}", metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}
