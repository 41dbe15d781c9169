//! The index's list of every file, with its aliases and its links. With it, resolving a link reads no file.

use anyhow::{Context, Result};
use formats::Fields;
use gate::{WsPath, fold};
use rusqlite::{Connection, params};

use super::Index;
use crate::links::{self, Reference, Style, key_of};
use crate::tags;

pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS files (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, folded TEXT NOT NULL, key TEXT NOT NULL, stamp TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS files_by_folded ON files (folded);
    CREATE INDEX IF NOT EXISTS files_by_key ON files (key);
    CREATE TABLE IF NOT EXISTS aliases (
        file INTEGER REFERENCES files ON DELETE CASCADE, key TEXT, PRIMARY KEY (file, key)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS aliases_by_key ON aliases (key);
    CREATE TABLE IF NOT EXISTS links (
        file INTEGER REFERENCES files ON DELETE CASCADE, style INTEGER, target TEXT, key TEXT NOT NULL,
        PRIMARY KEY (file, style, target)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS links_by_key ON links (key);";

/// What a file can be looked up by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lookup {
    /// Its whole path, folded.
    Path,
    /// The key of its name.
    Name,
    /// The key of one of its aliases.
    Alias,
}

impl Index {
    pub fn files_by(&self, lookup: Lookup, key: &str) -> Result<Vec<WsPath>> {
        let query = match lookup {
            Lookup::Path => "SELECT path FROM files WHERE folded = ? ORDER BY path",
            Lookup::Name => "SELECT path FROM files WHERE key = ?",
            Lookup::Alias => "SELECT path FROM aliases JOIN files ON id = file WHERE aliases.key = ?",
        };
        self.paths(query, [key])
    }

    pub fn first_file_below(&self, folded_folder: &str, accept: impl Fn(&WsPath) -> bool) -> Result<Option<WsPath>> {
        let query = "SELECT path FROM files WHERE folded > ?1 || '/' AND folded < ?1 || '0'";
        let mut query = self.database.prepare_cached(query)?;
        let mut paths = query.query_and_then([folded_folder], |row| Ok(WsPath::parse(row.get_ref(0)?.as_str()?)?))?;
        paths.find(|path| path.as_ref().map_or(true, &accept)).transpose()
    }

    /// The keys of the links that may reach a note by an alias. A link's key is its last part, as `CD` is of `CI/CD`.
    pub fn aliases_of(&self, path: &WsPath) -> Result<Vec<String>> {
        let query = "SELECT aliases.key FROM aliases JOIN files ON id = file WHERE path = ?";
        let mut query = self.database.prepare_cached(query)?;
        let last_part = |alias: &str| alias.rsplit('/').next().unwrap_or_default().trim().to_owned();
        query.query_and_then([path.as_str()], |row| Ok(last_part(row.get_ref(0)?.as_str()?)))?.collect()
    }

    /// Each link that has this key, with the file that holds it.
    pub fn links_with(&self, key: &str) -> Result<Vec<(WsPath, Reference)>> {
        let query = "SELECT path, style, target FROM links JOIN files ON id = file WHERE links.key = ?";
        let mut query = self.database.prepare_cached(query)?;
        let links = query.query_and_then([key], |row| {
            let (path, style, target): (String, u8, String) = row.try_into()?;
            let style = *Style::ALL.get(usize::from(style)).context("a link has an unknown style")?;
            Ok((WsPath::parse(&path)?, Reference { style, target }))
        })?;
        links.collect()
    }
}

/// Stores a file, with the links in `content` if that is given, and returns its row.
pub(super) fn add_file(database: &Connection, path: &WsPath, stamp: &str, content: Option<&[u8]>) -> Result<i64> {
    let values = [path.as_str(), &fold(path.as_str()), &key_of(path.name()), stamp];
    let file = database.prepare_cached("INSERT INTO files VALUES (NULL, ?, ?, ?, ?)")?.insert(values)?;
    for links::Link { reference, .. } in links::find(path, &links::as_text(content.unwrap_or_default())) {
        let values = params![file, reference.style as u8, reference.target, reference.key(path)];
        database.prepare_cached("INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?)")?.execute(values)?;
    }
    Ok(file)
}

pub(super) fn add_aliases(database: &Connection, file: i64, fields: &Fields) -> Result<()> {
    for alias in tags::aliases(fields) {
        database
            .prepare_cached("INSERT OR IGNORE INTO aliases VALUES (?, ?)")?
            .execute(params![file, key_of(&alias)])?;
    }
    Ok(())
}
