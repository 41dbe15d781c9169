//! Keeps the journal within its size limit. Callers must hold the record's lock.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::BatchId;
use super::journal::Journal;

/// The database file is shrunk only if more than this is unused, since shrinking rewrites all of it.
const MAX_FREE_BYTES: u64 = 64 << 20;

/// The result of making room in the journal.
pub struct Room {
    /// False if batches that are still open fill it.
    pub is_enough: bool,
    /// How many batches were dropped before they could be committed.
    pub uncommitted: usize,
}

impl Journal<'_> {
    /// Drops the oldest closed batches until `wanted` more bytes fit. Committed batches are dropped first.
    pub fn make_room(&self, wanted: u64, limit: u64) -> Result<Room> {
        let (database, mut room) = (self.state.database(), Room { is_enough: true, uncommitted: 0 });
        // If the whole database fits within the limit, so does the journal. Most writes return here.
        if bytes_in(&database, "page_count")? + wanted <= limit {
            return Ok(room);
        }
        let mut query = database.prepare_cached(
            "SELECT batch, is_open, max(stage != 'settled') AS is_waiting, total(length(before)) + total(length(after))
             FROM changes JOIN batches ON batches.id = batch GROUP BY batch ORDER BY is_open, is_waiting, batch",
        )?;
        let batches: Vec<(i64, bool, bool, f64)> =
            query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
        let mut needed = wanted + batches.iter().map(|(.., bytes)| *bytes as u64).sum::<u64>();
        // Shrinking rewrites attachments too, so the more of them there are, the more must be gained.
        let used = bytes_in(&database, "page_count")? - bytes_in(&database, "freelist_count")?;
        let worth_shrinking = MAX_FREE_BYTES + wanted + (used + wanted).saturating_sub(needed);
        let can_fit = wanted + batches.iter().filter(|it| it.1).map(|(.., bytes)| *bytes as u64).sum::<u64>() <= limit;
        for (id, is_open, is_waiting, bytes) in batches {
            // Don't drop an uncommitted batch unless that can make enough room.
            if needed <= limit || is_open || (is_waiting && !can_fit) {
                break;
            }
            database.execute("DELETE FROM batches WHERE id = ?", [id])?;
            needed -= bytes as u64;
            room.uncommitted += usize::from(is_waiting);
        }
        room.is_enough = needed <= limit;
        if bytes_in(&database, "freelist_count")? > worth_shrinking {
            // A failure is harmless: the file just stays larger.
            let _ = database.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
        }
        Ok(room)
    }

    /// Joins each change from `first_id` on with the previous change to the same file, if the same batch made both and
    /// nobody edited the file in between. A batch is one commit, so the version in the middle is never needed.
    pub fn join_rewrites(&self, batch: BatchId, first_id: i64) -> Result<()> {
        let mut database = self.state.database();
        let query = "SELECT old.id, new.id FROM changes AS new JOIN changes AS old ON old.id =
                         (SELECT max(id) FROM changes WHERE path = new.path AND id < new.id)
                     WHERE new.id >= ?2 AND new.batch = ?1 AND old.batch = ?1 AND old.after = new.before
                     AND (old.stage, old.is_at_risk, old.head) IS (new.stage, new.is_at_risk, new.head)
                     AND old.moved_from IS NULL AND new.moved_from IS NULL AND new.after IS NOT NULL";
        let pairs: Vec<(i64, i64)> = database
            .prepare_cached(query)?
            .query_map(params![batch.0, first_id], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let transaction = database.transaction()?;
        for (old, new) in pairs {
            let join = "UPDATE changes SET before = old.before, is_relink = changes.is_relink AND old.is_relink
                        FROM changes AS old WHERE old.id = ? AND changes.id = ?";
            transaction.execute(join, [old, new])?;
            transaction.execute("DELETE FROM changes WHERE id = ?", [old])?;
        }
        Ok(transaction.commit()?)
    }
}

fn bytes_in(database: &Connection, pages: &str) -> Result<u64> {
    let read = |pragma| database.pragma_query_value(None, pragma, |row| row.get::<_, u32>(0)).map(u64::from);
    Ok(read(pages)? * read("page_size")?)
}
