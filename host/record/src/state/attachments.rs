//! Stores the files that come with messages, in scratch space. They don't count towards its limit, and instead the
//! oldest make room for new ones.

use std::fs::File;
use std::io::Seek;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use tokio::task::block_in_place;

use super::exposures::Origins;
use super::{ConversationId, StoredScratch, blobs};

/// The most that one scratch space holds of attachments.
pub const MAX_ATTACHED_BYTES: u64 = 100 << 20;
/// Every thread has a scratch space of its own, so together they could otherwise fill the disk.
const MAX_ATTACHED_BYTES_IN_ALL: u64 = 2 << 30;

pub struct StoredAttachment {
    /// Its path in scratch space.
    pub path: String,
    pub size: u64,
}

impl StoredScratch {
    /// Finds an attachment that hasn't been changed or removed.
    pub fn find_attachment(&self, id: &str) -> Result<Option<StoredAttachment>> {
        let database = self.state.database();
        let query = "SELECT path, length(content) FROM scratch WHERE owner = ? AND attachment = ?";
        let found = database.query_row(query, [&self.owner, id], |row| <(String, u32)>::try_from(row)).optional()?;
        Ok(found.map(|(path, size)| StoredAttachment { path, size: size.into() }))
    }

    /// Stores `file` in `folder`, under the first of `names` that is free. The attachments whose paths are in `spared`
    /// aren't removed to make room.
    pub fn add_attachment(
        &self,
        id: &str,
        (folder, names): (&str, impl Iterator<Item = String>),
        mut file: File,
        origin: &str,
        spared: &[&str],
    ) -> Result<StoredAttachment> {
        block_in_place(|| {
            let size = file.metadata()?.len();
            let mut database = self.state.database();
            let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let path = self.free_path(&transaction, folder, names)?;
            self.make_room(&transaction, size, spared)?;

            let conversation = self.conversation.map(ConversationId::id);
            // A file that has the folder's name is replaced.
            let make_folder = "REPLACE INTO scratch VALUES (?, ?, ?, unixepoch(), NULL, NULL, NULL)";
            transaction.execute(make_folder, params![self.owner, conversation, folder])?;
            let insert = "INSERT INTO scratch VALUES (?, ?, ?, unixepoch(), ?, ?, zeroblob(?))";
            let outside = Origins(vec![origin.into()]);
            transaction.execute(insert, params![self.owner, conversation, path, outside, id, size as i64])?;
            file.rewind()?;
            blobs::fill_new_row(&transaction, "scratch", file)?;
            transaction.commit()?;
            Ok(StoredAttachment { path, size })
        })
    }

    fn free_path(&self, database: &Connection, folder: &str, names: impl Iterator<Item = String>) -> Result<String> {
        let mut is_taken = database.prepare_cached("SELECT 1 FROM scratch WHERE owner = ? AND path = ?")?;
        for path in names.map(|name| format!("{folder}/{name}")) {
            if !is_taken.exists([&self.owner, &path])? {
                return Ok(path);
            }
        }
        anyhow::bail!("scratch space has no free name for it")
    }

    fn make_room(&self, database: &Connection, size: u64, spared: &[&str]) -> Result<()> {
        let delete = "DELETE FROM scratch WHERE rowid IN (SELECT row FROM (
                SELECT rowid AS row, sum(length(content)) OVER (
                    ORDER BY owner = ?1 AND path IN (SELECT value FROM json_each(?2)) DESC, rowid DESC) AS total
                FROM scratch WHERE attachment IS NOT NULL AND (owner = ?1 OR ?3)
            ) WHERE total > ?4)";
        let spared = serde_json::to_string(spared)?;
        for (is_for_all, limit) in [(false, MAX_ATTACHED_BYTES), (true, MAX_ATTACHED_BYTES_IN_ALL)] {
            database.execute(delete, params![self.owner, spared, is_for_all, limit.saturating_sub(size) as i64])?;
        }
        Ok(())
    }
}
