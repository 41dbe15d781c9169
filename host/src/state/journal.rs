//! Every change to `okf/`, with its author, stored before it is made. Callers hold the record's lock.

use anyhow::Result;
use rusqlite::{OptionalExtension, Params, params};

use super::{Conversation, State};
use crate::gate::WsPath;

/// How many batches stay after they are committed, so that they can be undone.
const BATCHES_KEPT: u32 = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BatchId(i64);

#[derive(Clone)]
pub struct FileChange {
    pub path: WsPath,
    /// `None` where there is no file.
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub enum Stage {
    /// It may or may not be on disk yet.
    Promised,
    /// On disk, and waiting for a commit.
    Written,
    /// Committed, or never to be.
    Settled,
}

impl Stage {
    pub fn once_made(is_for_git: bool) -> Self {
        if is_for_git { Self::Written } else { Self::Settled }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Promised => "promised",
            Self::Written => "written",
            Self::Settled => "settled",
        }
    }
}

pub struct JournalEntry {
    pub id: i64,
    pub batch: BatchId,
    pub author: String,
    /// Whether its author may still add to the batch.
    pub is_open: bool,
    pub is_for_git: bool,
    pub change: FileChange,
}

impl State {
    pub fn open_batch(&self, author: &str, conversation: Option<Conversation>, is_for_git: bool) -> Result<BatchId> {
        let database = self.database.lock();
        let insert = "INSERT INTO batches (author, conversation, is_for_git) VALUES (?, ?, ?)";
        let id = database.prepare_cached(insert)?.insert(params![author, conversation.map(|it| it.0), is_for_git])?;
        database.execute(
            "DELETE FROM batches WHERE id <= ? - ? AND NOT is_open
             AND NOT EXISTS (SELECT 1 FROM changes WHERE batch = batches.id AND stage != 'settled')",
            params![id, BATCHES_KEPT],
        )?;
        Ok(BatchId(id))
    }

    /// Closes one batch, or every one.
    pub fn close_batches(&self, batch: Option<BatchId>) -> Result<()> {
        let update = "UPDATE batches SET is_open = 0 WHERE is_open AND (?1 IS NULL OR id = ?1)";
        self.database.lock().execute(update, [batch.map(|it| it.0)])?;
        Ok(())
    }

    /// Stores changes so that they survive a power cut, and returns their ids.
    pub fn promise(&self, batch: BatchId, changes: &[FileChange]) -> Result<Vec<i64>> {
        self.durably(|database| {
            let transaction = database.transaction()?;
            let insert = "INSERT INTO changes (batch, stage, path, before, after) VALUES (?, 'promised', ?, ?, ?)";
            let store = |FileChange { path, before, after }: &FileChange| {
                transaction.prepare_cached(insert)?.insert(params![batch.0, path.as_str(), before, after])
            };
            let ids = changes.iter().map(store).collect::<Result<Vec<_>, _>>()?;
            transaction.commit().map(|()| ids)
        })
    }

    pub fn advance(&self, ids: &[i64], stage: Stage) -> Result<()> {
        let update = "UPDATE changes SET stage = ? WHERE id IN (SELECT value FROM json_each(?))";
        self.database.lock().execute(update, [stage.name(), &serde_json::to_string(ids)?])?;
        Ok(())
    }

    /// Forgets changes that were promised and then not made.
    pub fn withdraw(&self, ids: &[i64]) -> Result<()> {
        let delete = "DELETE FROM changes WHERE id IN (SELECT value FROM json_each(?))";
        self.database.lock().execute(delete, [serde_json::to_string(ids)?])?;
        Ok(())
    }

    pub fn has_unsettled_changes(&self) -> Result<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM changes WHERE stage IN ('promised', 'written'))";
        Ok(self.database.lock().query_row(query, [], |row| row.get(0))?)
    }

    pub fn changes_at(&self, stage: Stage) -> Result<Vec<JournalEntry>> {
        self.entries("stage = ?", [stage.name()])
    }

    pub fn changes_in(&self, batch: BatchId) -> Result<Vec<JournalEntry>> {
        self.entries("batch = ?", [batch.0])
    }

    pub fn last_undoable(&self, conversation: Conversation) -> Result<Option<BatchId>> {
        let query = "SELECT id FROM batches WHERE conversation = ?
                     AND EXISTS (SELECT 1 FROM changes WHERE batch = batches.id) ORDER BY id DESC LIMIT 1";
        Ok(self.database.lock().query_row(query, [conversation.0], |row| row.get(0)).optional()?.map(BatchId))
    }

    pub fn mark_undone(&self, batch: BatchId) -> Result<()> {
        self.database.lock().execute("UPDATE batches SET conversation = NULL WHERE id = ?", [batch.0])?;
        Ok(())
    }

    fn entries(&self, condition: &str, values: impl Params) -> Result<Vec<JournalEntry>> {
        let database = self.database.lock();
        let mut query = database.prepare_cached(&format!(
            "SELECT changes.id, batch, author, is_open, path, before, after, is_for_git
             FROM changes JOIN batches ON batches.id = batch WHERE {condition} ORDER BY changes.id"
        ))?;
        let entries = query.query_and_then(values, |row| {
            let path = WsPath::parse(row.get_ref(4)?.as_str()?)?;
            Ok(JournalEntry {
                id: row.get(0)?,
                batch: BatchId(row.get(1)?),
                author: row.get(2)?,
                is_open: row.get(3)?,
                is_for_git: row.get(7)?,
                change: FileChange { path, before: row.get(5)?, after: row.get(6)? },
            })
        })?;
        entries.collect()
    }
}
