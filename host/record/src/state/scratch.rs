//! Stores the files in scratch space between calls.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use tokio::task::block_in_place;

use super::exposures::Origins;
use super::{ConversationId, State, blobs};

/// A conversation in a chat never ends, so its scratch space is emptied once it has gone unchanged for this long.
const KEPT_WHILE_IDLE: Duration = Duration::from_secs(7 * 24 * 3600);

/// One person's scratch space, in one conversation, under one gate.
#[derive(Clone)]
pub struct StoredScratch {
    pub state: Arc<State>,
    /// Tells this space from every other.
    pub owner: String,
    pub conversation: Option<ConversationId>,
}

pub struct ScratchEntry {
    pub path: String,
    /// `None` for a folder.
    pub size: Option<u64>,
    /// Where the text from outside that its writer had read came from.
    pub outside: Vec<String>,
    pub modified: SystemTime,
    pub is_attachment: bool,
}

pub enum ScratchChange {
    Write(Vec<u8>),
    MakeFolder,
    Remove,
}

impl StoredScratch {
    pub fn entries(&self) -> Result<Vec<ScratchEntry>> {
        let database = self.state.database();
        let mut query = database.prepare_cached(
            "SELECT path, length(content), modified, outside, attachment IS NOT NULL FROM scratch WHERE owner = ?",
        )?;
        let entries = query.query_map([&self.owner], |row| {
            let (path, size, seconds, Origins(outside), is_attachment): (_, Option<u32>, i64, _, _) = row.try_into()?;
            let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.unsigned_abs());
            Ok(ScratchEntry { path, size: size.map(u64::from), outside, modified, is_attachment })
        })?;
        Ok(entries.collect::<Result<_, _>>()?)
    }

    /// The paths of the files that are over `bytes`.
    pub fn larger_than(&self, bytes: u32) -> Result<Vec<String>> {
        let database = self.state.database();
        let mut query = database.prepare_cached("SELECT path FROM scratch WHERE owner = ? AND length(content) > ?")?;
        Ok(query.query_map(params![self.owner, bytes], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let database = self.state.database();
        let mut query = database
            .prepare_cached("SELECT rowid FROM scratch WHERE owner = ? AND path = ? AND length(content) >= 0")?;
        let row = query.query_row([&self.owner, path], |row| row.get(0)).optional()?;
        row.map(|row| blobs::read(&database, "scratch", row)).transpose()
    }

    /// Makes all of the changes, or none.
    pub fn apply(&self, changes: Vec<(String, ScratchChange)>, outside: Vec<String>) -> Result<()> {
        block_in_place(|| {
            let mut database = self.state.database();
            let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let conversation = self.conversation.map(ConversationId::id);
            let outside = Origins(outside);
            let put = |path: &str, content: Option<Vec<u8>>| {
                let mut replace =
                    transaction.prepare_cached("REPLACE INTO scratch VALUES (?, ?, ?, unixepoch(), ?, NULL, ?)")?;
                replace.execute(params![self.owner, conversation, path, outside, content])
            };
            for (path, change) in changes {
                match change {
                    ScratchChange::Write(content) => put(&path, Some(content))?,
                    ScratchChange::MakeFolder => put(&path, None)?,
                    ScratchChange::Remove => {
                        transaction.execute("DELETE FROM scratch WHERE owner = ? AND path = ?", [&self.owner, &path])?
                    }
                };
            }
            empty_idle_spaces(&transaction)?;
            Ok(transaction.commit()?)
        })
    }
}

pub(super) fn empty_idle_spaces(database: &Connection) -> Result<()> {
    let idle = "SELECT owner FROM scratch GROUP BY owner HAVING max(modified) < unixepoch() - ?";
    database.execute(&format!("DELETE FROM scratch WHERE owner IN ({idle})"), [KEPT_WHILE_IDLE.as_secs() as i64])?;
    Ok(())
}
