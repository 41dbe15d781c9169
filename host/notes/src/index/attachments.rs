//! Tracks which attachments have been read. Reading one can take seconds, so it is no part of noticing a change.

use anyhow::Result;
use gate::WsPath;
use rusqlite::{Connection, OptionalExtension};

use super::Index;
use super::texts::TextWriter;
use crate::text::Text;

/// An attachment is here until it has been read, and stays here with its `problem` if it can't be.
pub const SCHEMA: &str =
    "CREATE TABLE IF NOT EXISTS unread (file INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, problem TEXT);";

/// One version of an attachment.
pub struct Unread {
    pub path: WsPath,
    stamp: String,
}

pub(super) fn add_unread(database: &Connection, file: i64) -> Result<()> {
    database.prepare_cached("INSERT INTO unread VALUES (?, NULL)")?.execute([file])?;
    Ok(())
}

impl Index {
    pub fn unread_attachments(&self) -> Result<Vec<Unread>> {
        let query = "SELECT path, stamp FROM unread CROSS JOIN files ON id = file WHERE problem IS NULL";
        let mut query = self.database.prepare_cached(query)?;
        let unread = |row: &rusqlite::Row<'_>| {
            Ok(Unread { path: WsPath::parse(row.get_ref(0)?.as_str()?)?, stamp: row.get(1)? })
        };
        query.query_and_then([], unread)?.collect()
    }

    /// The attachment's row, unless it has changed or been read since it was listed.
    pub fn row_if_unread(&self, Unread { path, stamp }: &Unread) -> Result<Option<i64>> {
        let query = "SELECT id FROM files JOIN unread ON id = file WHERE path = ? AND stamp = ? AND problem IS NULL";
        Ok(self.database.prepare_cached(query)?.query_row([path.as_str(), stamp], |row| row.get(0)).optional()?)
    }

    /// Stores an attachment's texts. One that can't be read is still found by its name.
    pub fn add_attachment(&self, unread: &Unread, texts: Result<Vec<Text>, String>) -> Result<()> {
        let transaction = self.begin_writing()?;
        let Some(file) = self.row_if_unread(unread)? else { return Ok(()) };
        TextWriter::new(&transaction).add_attachment(file, &unread.path, texts.as_deref().unwrap_or_default())?;
        match texts {
            Ok(_) => transaction.execute("DELETE FROM unread WHERE file = ?", [file])?,
            Err(problem) => transaction.execute("UPDATE unread SET problem = ? WHERE file = ?", (problem, file))?,
        };
        Ok(transaction.commit()?)
    }

    /// Each attachment that couldn't be read, and why.
    pub fn attachment_problems(&self) -> Result<Vec<(String, String)>> {
        let query =
            "SELECT path, problem FROM unread CROSS JOIN files ON id = file WHERE problem IS NOT NULL ORDER BY path";
        Ok(self.database.prepare(query)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }
}
