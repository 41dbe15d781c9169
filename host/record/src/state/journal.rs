//! The journal stores every change to `okf/`, with its author, before the change is made. Callers must hold the
//! record's lock.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use gate::WsPath;
use git2::Oid;
use rusqlite::{OptionalExtension, Params, TransactionBehavior, params};

use super::{ConversationId, State};

/// How many batches are kept after they are committed, so that they can be undone.
const BATCHES_KEPT: u32 = 200;
const SET_STAGE: &str = "UPDATE changes SET stage = ? WHERE id IN (SELECT value FROM json_each(?))";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BatchId(pub(super) i64);

#[derive(Clone)]
pub struct FileChange {
    pub path: WsPath,
    /// `None` where there is no file.
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub enum Stage {
    /// The change is in the journal, and may or may not be on disk yet.
    Promised,
    /// The change is on disk and is waiting for a commit.
    Written,
    /// The change is committed, or won't ever be.
    Settled,
}

impl Stage {
    pub fn after_write(is_for_git: bool) -> Self {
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
    /// Whether the author may still add to the batch.
    pub is_open: bool,
    pub is_for_git: bool,
    pub change: FileChange,
    /// Whether the path is an adopted notebook. Its files are on disk, and not in the journal.
    pub is_folder: bool,
    /// The commit that was checked out when the change was made.
    pub head: Option<Oid>,
    pub is_settled: bool,
    /// An id shared by the changes that were made together.
    pub change_set: Option<i64>,
    pub moved_from: Option<WsPath>,
    /// Whether the host only rewrote the file's links.
    pub is_relink: bool,
}

/// What one change set is about to do.
pub struct Promise<'a> {
    pub files: &'a [FileChange],
    /// Maps the new path of each moved file to its old path.
    pub moves: &'a BTreeMap<WsPath, WsPath>,
    pub relinked: &'a BTreeSet<WsPath>,
    pub adopted: Option<&'a WsPath>,
    pub head: Option<Oid>,
    /// Whether git could remove the changes from disk, because an operation is in progress or they will be committed on
    /// a detached HEAD.
    pub is_at_risk: bool,
}

impl Promise<'_> {
    pub fn bytes(&self) -> u64 {
        self.files.iter().flat_map(|change| [&change.before, &change.after]).flatten().map(|it| it.len() as u64).sum()
    }
}

pub struct Journal<'a> {
    pub(super) state: &'a State,
}

impl Journal<'_> {
    pub fn open_batch(&self, author: &str, conversation: Option<ConversationId>, is_for_git: bool) -> Result<BatchId> {
        let database = self.state.database();
        let insert = "INSERT INTO batches (author, conversation, is_for_git) VALUES (?, ?, ?)";
        let id = database.prepare_cached(insert)?.insert(params![author, conversation.map(|it| it.0), is_for_git])?;
        database.execute(
            "DELETE FROM batches WHERE id <= ? - ? AND NOT is_open
             AND NOT EXISTS (SELECT 1 FROM changes WHERE batch = batches.id AND stage != 'settled')",
            params![id, BATCHES_KEPT],
        )?;
        Ok(BatchId(id))
    }

    /// Closes `batch`, or every batch if it is `None`.
    pub fn close_batches(&self, batch: Option<BatchId>) -> Result<()> {
        let update = "UPDATE batches SET is_open = 0 WHERE is_open AND (?1 IS NULL OR id = ?1)";
        self.state.database().execute(update, [batch.map(|it| it.0)])?;
        Ok(())
    }

    /// Stores changes so that they survive a power cut, and returns their ids.
    pub fn promise(&self, batch: BatchId, promise: &Promise<'_>) -> Result<Vec<i64>> {
        let insert = "INSERT INTO changes
                      (batch, stage, path, before, after, moved_from, is_folder, head, is_at_risk, change_set, is_relink)
                      VALUES (?, 'promised', ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let files = promise.files.iter().map(|it| (&it.path, it.before.as_ref(), it.after.as_ref(), false));
        let rows = files.chain(promise.adopted.map(|notebook| (notebook, None, None, true)));
        let head = promise.head.map(|id| id.to_string());
        self.state.durably(|database| {
            let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let set: Option<i64> = transaction.query_row("SELECT max(id) FROM changes", [], |row| row.get(0))?;
            let ids = rows.map(|(path, before, after, is_folder)| {
                let (from, is_at_risk) =
                    (promise.moves.get(path).map(WsPath::as_str), promise.is_at_risk && !is_folder);
                let (set, is_relink) = (set.unwrap_or(0), promise.relinked.contains(path));
                let values =
                    params![batch.0, path.as_str(), before, after, from, is_folder, head, is_at_risk, set, is_relink];
                transaction.prepare_cached(insert)?.insert(values)
            });
            let ids = ids.collect::<Result<Vec<_>, _>>()?;
            transaction.commit().map(|()| ids)
        })
    }

    /// Records that promised changes are on disk. In the same step, the comments on a moved note follow it.
    pub fn mark_on_disk(&self, ids: &[i64], stage: Stage) -> Result<()> {
        let (mut database, ids) = (self.state.database(), serde_json::to_string(ids)?);
        let transaction = database.transaction()?;
        let follow = "UPDATE threads SET path = moved.path FROM changes AS moved
                      WHERE moved.id IN (SELECT value FROM json_each(?)) AND moved.moved_from = threads.path";
        transaction.prepare_cached(follow)?.execute([&ids])?;
        transaction.prepare_cached(SET_STAGE)?.execute([stage.name(), &ids])?;
        Ok(transaction.commit()?)
    }

    pub fn mark_settled(&self, ids: &[i64]) -> Result<()> {
        self.state
            .database()
            .prepare_cached(SET_STAGE)?
            .execute([Stage::Settled.name(), &serde_json::to_string(ids)?])?;
        Ok(())
    }

    /// Marks the changes that are waiting for a commit as at risk. Call this when a person has begun a git operation
    /// that may remove them from disk.
    pub fn mark_waiting_at_risk(&self) -> Result<()> {
        let update = "UPDATE changes SET is_at_risk = 1 WHERE stage = 'written' AND NOT is_at_risk AND NOT is_folder";
        self.state.database().execute(update, [])?;
        Ok(())
    }

    pub fn has_changes_at_risk(&self) -> Result<bool> {
        Ok(self.state.database().prepare_cached("SELECT 1 FROM changes WHERE is_at_risk")?.exists([])?)
    }

    pub fn changes_at_risk(&self) -> Result<Vec<JournalEntry>> {
        self.entries("is_at_risk", [])
    }

    pub fn mark_safe(&self, ids: &[i64]) -> Result<()> {
        let update = "UPDATE changes SET is_at_risk = 0 WHERE id IN (SELECT value FROM json_each(?))";
        self.state.database().execute(update, [serde_json::to_string(ids)?])?;
        Ok(())
    }

    /// Returns the moves in each of a batch's change sets, in order, as pairs of old and new paths.
    pub fn moves_in(&self, batch: BatchId) -> Result<Vec<Vec<(WsPath, WsPath)>>> {
        let database = self.state.database();
        let mut query = database
            .prepare("SELECT change_set, moved_from, path FROM changes WHERE batch = ? AND moved_from IS NOT NULL")?;
        let mut sets = BTreeMap::<i64, Vec<_>>::new();
        for row in query.query_map([batch.0], |row| <(i64, String, String)>::try_from(row))? {
            let (set, from, to) = row?;
            sets.entry(set).or_default().push((WsPath::parse(&from)?, WsPath::parse(&to)?));
        }
        Ok(sets.into_values().collect())
    }

    /// Deletes entries whose changes were never made, or have been replaced by reapplied ones.
    pub fn forget(&self, ids: &[i64]) -> Result<()> {
        let delete = "DELETE FROM changes WHERE id IN (SELECT value FROM json_each(?))";
        self.state.database().execute(delete, [serde_json::to_string(ids)?])?;
        Ok(())
    }

    pub fn has_unsettled_changes(&self) -> Result<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM changes WHERE stage IN ('promised', 'written'))";
        Ok(self.state.database().prepare_cached(query)?.query_row([], |row| row.get(0))?)
    }

    pub fn changes_at(&self, stage: Stage) -> Result<Vec<JournalEntry>> {
        self.entries("stage = ?", [stage.name()])
    }

    /// Returns the changes of closed batches that are waiting for a commit, and the earlier changes to the same files
    /// that they build on. The rest may be large, so they aren't loaded.
    pub fn ready_to_commit(&self) -> Result<Vec<JournalEntry>> {
        let condition = "stage = 'written' AND EXISTS (
            SELECT 1 FROM changes AS later JOIN batches AS its ON its.id = later.batch
            WHERE later.path = changes.path AND later.id >= changes.id AND later.stage = 'written' AND NOT its.is_open)";
        self.entries(condition, [])
    }

    pub fn changes_in(&self, batch: BatchId) -> Result<Vec<JournalEntry>> {
        self.entries("batch = ?", [batch.0])
    }

    /// The last change to the same file before this one.
    pub fn change_before(&self, entry: &JournalEntry) -> Result<Option<JournalEntry>> {
        let condition = "changes.id = (SELECT max(id) FROM changes WHERE path = ? AND id < ?)";
        Ok(self.entries(condition, params![entry.change.path.as_str(), entry.id])?.pop())
    }

    pub fn last_undoable(&self, conversation: ConversationId) -> Result<Option<BatchId>> {
        let query = "SELECT id FROM batches WHERE conversation = ?
                     AND EXISTS (SELECT 1 FROM changes WHERE batch = batches.id) ORDER BY id DESC LIMIT 1";
        Ok(self.state.database().query_row(query, [conversation.0], |row| row.get(0)).optional()?.map(BatchId))
    }

    pub fn mark_undone(&self, batch: BatchId) -> Result<()> {
        self.state.database().execute("UPDATE batches SET conversation = NULL WHERE id = ?", [batch.0])?;
        Ok(())
    }

    fn entries(&self, condition: &str, values: impl Params) -> Result<Vec<JournalEntry>> {
        let database = self.state.database();
        let mut query = database.prepare_cached(&format!(
            "SELECT changes.id, batch, author, is_open, path, before, after, is_for_git, is_folder, head,
             stage = 'settled', change_set, moved_from, is_relink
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
                is_folder: row.get(8)?,
                head: row.get_ref(9)?.as_str_or_null()?.and_then(|id| id.parse().ok()),
                is_settled: row.get(10)?,
                change_set: row.get(11)?,
                moved_from: row.get_ref(12)?.as_str_or_null()?.map(WsPath::parse).transpose()?,
                is_relink: row.get(13)?,
            })
        })?;
        entries.collect()
    }
}
