//! Remembers which schedules a conversation has made and cancelled, so that `undo` can go back in order.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde_json::json;

use super::personal_schedules::{PersonalSchedules, delete, insert};
use super::{ConversationId, PersonalSchedule, Quota};

/// How many of a conversation's changes to schedules can be undone.
const CHANGES_KEPT: u32 = 500;

/// The turn that makes or cancels a schedule.
pub struct AskingTurn<'a> {
    pub conversation: Option<ConversationId>,
    pub id: &'a str,
}

/// A turn that made or cancelled schedules.
pub struct ScheduleTurn {
    conversation: ConversationId,
    id: String,
    /// Whether the conversation's last change to the notes was made in this turn too.
    pub changed_notes: bool,
}

/// What became of a schedule when its turn was undone.
pub enum ScheduleReversal {
    Cancelled(PersonalSchedule),
    Restored(PersonalSchedule),
    /// It has had its only run, or was cancelled elsewhere.
    AlreadyGone(i64),
    /// It stays cancelled, because its owner has as many as they may.
    OverQuota(i64),
}

impl AskingTurn<'_> {
    /// `cancelled` is the schedule as it was, or `None` if this turn has made it.
    pub(super) fn record(
        &self,
        database: &Connection,
        schedule: i64,
        cancelled: Option<&PersonalSchedule>,
    ) -> rusqlite::Result<()> {
        let conversation = self.conversation.map(ConversationId::id);
        database.execute(
            "INSERT INTO schedule_changes (conversation, turn, last_batch, schedule, cancelled)
             SELECT id, ?, (SELECT coalesce(max(id), 0) FROM batches), ?, ? FROM conversations WHERE id = ?",
            params![self.id, schedule, cancelled.map(|it| json!(it).to_string()), conversation],
        )?;
        let trim = "DELETE FROM schedule_changes WHERE id IN
                    (SELECT id FROM schedule_changes WHERE conversation = ? ORDER BY id DESC LIMIT -1 OFFSET ?)";
        database.execute(trim, params![conversation, CHANGES_KEPT]).map(drop)
    }
}

impl PersonalSchedules<'_> {
    /// Returns the conversation's last turn that changed schedules, unless a later one changed the notes.
    pub fn last_undoable(&self, conversation: ConversationId) -> Result<Option<ScheduleTurn>> {
        let batch = self.state.journal().last_undoable(conversation)?.map_or(0, |batch| batch.0);
        let query = "SELECT turn, last_batch, turn IS (SELECT author ->> 'turn' FROM batches WHERE id = ?)
                     FROM schedule_changes WHERE conversation = ? ORDER BY id DESC LIMIT 1";
        let last: Option<(String, i64, bool)> =
            self.state.database().query_row(query, [batch, conversation.0], |row| row.try_into()).optional()?;
        let last = last.filter(|(_, last_batch, changed_notes)| *changed_notes || batch <= *last_batch);
        Ok(last.map(|(id, _, changed_notes)| ScheduleTurn { conversation, id, changed_notes }))
    }

    /// Cancels the schedules that `turn` made, and restores those that it cancelled.
    pub fn undo(&self, turn: &ScheduleTurn, quota: &Quota) -> Result<Vec<ScheduleReversal>> {
        self.state.durably(|database| {
            let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let take =
                "DELETE FROM schedule_changes WHERE conversation = ? AND turn = ? RETURNING id, schedule, cancelled";
            let mut changes: Vec<(i64, i64, Option<String>)> = transaction
                .prepare(take)?
                .query_map(params![turn.conversation.0, turn.id], |row| row.try_into())?
                .collect::<Result<_, _>>()?;
            // Cancelling comes first, which makes room for what is restored.
            changes.sort_by_key(|(order, _, cancelled)| (cancelled.is_some(), *order));
            let (mut reversals, mut made) = (Vec::new(), Vec::new());
            for (_, id, cancelled) in changes {
                reversals.push(match cancelled.map(|json| serde_json::from_str::<PersonalSchedule>(&json)) {
                    None => {
                        made.push(id);
                        delete(&transaction, id)?.map_or(ScheduleReversal::AlreadyGone(id), ScheduleReversal::Cancelled)
                    }
                    Some(_) if made.contains(&id) => continue,
                    Some(Ok(old)) => match insert(&transaction, Some(id), &old.entry, old.due, quota)? {
                        Some(_) => ScheduleReversal::Restored(old),
                        None => ScheduleReversal::OverQuota(id),
                    },
                    Some(Err(_)) => ScheduleReversal::AlreadyGone(id),
                });
            }
            transaction.commit().map(|()| reversals)
        })
    }
}
