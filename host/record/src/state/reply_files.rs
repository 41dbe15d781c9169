//! Keeps the files that go with a reply until it is sent, so that a crash loses them no more than it does the text.

use anyhow::{Result, ensure};
use errors::Failure;
use rusqlite::params;
use tokio::task::block_in_place;

use super::messages::Messages;
use super::{MessageId, blobs};
use crate::rules::MAX_FILE_BYTES;

/// Slack and Telegram take this many in one message.
pub const MAX_REPLY_FILES: u32 = 10;

impl Messages<'_> {
    /// Adds a file to the reply, or replaces the one from the same path.
    pub fn add_reply_file(&self, id: MessageId, path: &str, content: &[u8]) -> Result<()> {
        block_in_place(|| {
            let mut database = self.state.database();
            let transaction = database.transaction()?;
            let others = "SELECT count(*), total(length(content)) FROM reply_files WHERE message = ? AND path != ?";
            let (count, bytes): (u32, f64) =
                transaction.query_row(others, params![id.0, path], |row| row.try_into())?;
            ensure!(
                count < MAX_REPLY_FILES && bytes as usize + content.len() <= MAX_FILE_BYTES,
                Failure::limit_exceeded(format!(
                    "a reply can carry {MAX_REPLY_FILES} files, and {} MB in all; send the rest with the next one",
                    MAX_FILE_BYTES >> 20
                ))
            );
            let insert = "REPLACE INTO reply_files VALUES (?, ?, zeroblob(?))";
            transaction.execute(insert, params![id.0, path, content.len() as i64])?;
            blobs::fill_new_row(&transaction, "reply_files", content)?;
            Ok(transaction.commit()?)
        })
    }

    /// The paths that the reply's files were taken from, in the order that they were added.
    pub fn reply_file_paths(&self, id: MessageId) -> Result<Vec<String>> {
        let database = self.state.database();
        let mut query = database.prepare_cached("SELECT path FROM reply_files WHERE message = ? ORDER BY rowid")?;
        Ok(query.query_map([id.0], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn reply_file(&self, id: MessageId, path: &str) -> Result<Vec<u8>> {
        block_in_place(|| {
            let database = self.state.database();
            let query = "SELECT rowid FROM reply_files WHERE message = ? AND path = ?";
            blobs::read(&database, "reply_files", database.query_row(query, params![id.0, path], |row| row.get(0))?)
        })
    }
}
