//! Tracks which attachments have been read. Reading one can take seconds, so it is no part of noticing a change.

use std::time::Instant;

use anyhow::Result;
use gate::WsPath;
use rusqlite::{Connection, OptionalExtension};

use super::Index;
use super::texts::{Stemmer, UnwrittenWords};
use crate::text::Text;
use crate::text::attachments::Content;

/// An attachment is here until all of its parts are stored, and stays here with its `problem` if it has one.
pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS unread (
        file INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE, parts_stored INTEGER NOT NULL, problem TEXT);";

/// Other writers wait while parts are stored, so a large file takes many transactions.
const PARTS_AT_ONCE: usize = 50;
/// How much of an attachment is embedded. A large log would otherwise keep the cores busy for many minutes.
const MAX_EMBEDDED_BYTES: usize = 1 << 20;

/// One version of an attachment.
pub struct Unread {
    pub path: WsPath,
    stamp: String,
}

pub(super) fn add_unread(database: &Connection, file: i64) -> Result<()> {
    database.prepare_cached("INSERT INTO unread VALUES (?, 0, NULL)")?.execute([file])?;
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

    /// The attachment's row and the number of its parts that are stored, unless it has changed or been read since it
    /// was listed.
    pub fn position_in(&self, Unread { path, stamp }: &Unread) -> Result<Option<(i64, u32)>> {
        let mut query = self.database.prepare_cached(
            "SELECT id, parts_stored FROM files JOIN unread ON id = file WHERE path = ? AND stamp = ? AND problem IS NULL",
        )?;
        Ok(query.query_row([path.as_str(), stamp], |row| row.try_into()).optional()?)
    }

    /// Stores the parts that aren't stored yet, and stops early once `deadline` has passed. Returns whether it finished.
    /// An attachment with no text is still found by its name.
    pub fn add_attachment(&self, unread: &Unread, content: &Content, deadline: Option<Instant>) -> Result<bool> {
        let no_text = [Text::of_note("")];
        let parts = if content.parts.is_empty() { &no_text[..] } else { &content.parts };
        let for_model = number_for_model(parts);
        while let Some(position @ (file, first)) = self.position_in(unread)? {
            let (end, mut stemmer) = (parts.len().min(first as usize + PARTS_AT_ONCE), Stemmer::default());
            let stem =
                |number: usize| stemmer.attachment(&unread.path, number == 0, &parts[number], number < for_model);
            let stemmed = Vec::from_iter((first as usize..end).map(stem));

            let transaction = self.begin_writing()?;
            // Another process may have stored these meanwhile.
            if self.position_in(unread)? == Some(position) {
                let mut words = UnwrittenWords::default();
                stemmed.into_iter().try_for_each(|part| part.store(&transaction, file, &mut words))?;
                words.write(&transaction)?;
                let problem = content.problem.as_ref().filter(|_| end == parts.len());
                let values = (end as u32, problem, file);
                transaction.execute("UPDATE unread SET parts_stored = ?, problem = ? WHERE file = ?", values)?;
                if end == parts.len() && problem.is_none() {
                    transaction.execute("DELETE FROM unread WHERE file = ?", [file])?;
                }
            }
            transaction.commit()?;
            if end < parts.len() && deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Has the attachments that couldn't be read tried again, since the cause may have been a limit or the disk.
    pub fn forget_attachment_problems(&self) -> Result<()> {
        let transaction = self.begin_writing()?;
        transaction.execute_batch(
            "DELETE FROM texts WHERE file IN (SELECT file FROM unread WHERE problem NOT NULL);
             UPDATE unread SET parts_stored = 0, problem = NULL WHERE problem NOT NULL",
        )?;
        Ok(transaction.commit()?)
    }

    /// Each attachment that couldn't be read, and why.
    pub fn attachment_problems(&self) -> Result<Vec<(String, String)>> {
        let query =
            "SELECT path, problem FROM unread CROSS JOIN files ON id = file WHERE problem IS NOT NULL ORDER BY path";
        Ok(self.database.prepare(query)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }
}

/// How many of the first parts are embedded. A file with no text has no meaning to embed.
fn number_for_model(parts: &[Text]) -> usize {
    let mut bytes = 0;
    let fitting = parts.iter().take_while(|part| {
        bytes += part.body.len();
        bytes <= MAX_EMBEDDED_BYTES
    });
    if parts.iter().all(|part| part.body.trim().is_empty()) { 0 } else { fitting.count() }
}
