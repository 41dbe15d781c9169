//! Takes back a conversation's last turn that changed notes or schedules.

use anyhow::Result;
use record::state::{ConversationId, Event, PersonalSchedule, ScheduleReversal, ScheduleTurn};
use record::{Author, Batch};
use tokio::task::block_in_place;

use super::Turn;
use crate::principal::PrincipalKind;
use crate::schedules::{Owner, due_in_words};

/// What an undo did.
#[derive(Default)]
pub struct Undone {
    /// The files that were restored.
    pub paths: Vec<String>,
    /// What became of each schedule, in sentences.
    pub schedules: Vec<String>,
}

impl Turn {
    pub(crate) fn undo(&self, conversation: ConversationId) -> Result<Undone> {
        self.observer.before_acting()?;
        let (state, mut undone) = (&self.backend.state, Undone::default());
        let schedule_turn = state.personal_schedules().last_undoable(conversation)?;
        // The notes go first, because a conflict there must leave the whole turn as it was.
        if schedule_turn.as_ref().is_none_or(|turn| turn.changed_notes) {
            undone.paths = self.undo_notes(conversation)?;
        }
        if let Some(turn) = schedule_turn {
            undone.schedules = self.undo_schedules(&turn)?;
        }
        // The undo is added to the history, or the model would assume that its changes still exist.
        let notes =
            (!undone.paths.is_empty()).then(|| format!("My last changes were undone: {}.", undone.paths.join(", ")));
        let reply = Vec::from_iter(notes.into_iter().chain(undone.schedules.clone())).join(" ");
        state.conversations().add_turn(conversation, "", "/undo", &reply).map(|_| undone)
    }

    fn undo_notes(&self, conversation: ConversationId) -> Result<Vec<String>> {
        let (principal, record) = (&self.principal, &self.backend.record);
        *self.batch.lock() = Batch::new(Author::Undo { asked_by: principal.by.clone() }, None, &principal.setup.config);
        let restored = block_in_place(|| record.undo(conversation, &mut self.batch.lock(), principal.rights()))?;
        let paths: Vec<_> = restored.iter().map(ToString::to_string).collect();
        self.log_or_warn(Event::Undone { by: principal.by.clone(), paths: paths.clone() });
        Ok(paths)
    }

    fn undo_schedules(&self, turn: &ScheduleTurn) -> Result<Vec<String>> {
        let PrincipalKind::Agent { caller, .. } = &self.principal.kind else { return Ok(Vec::new()) };
        let owner = Owner::of(&self.principal.setup.config, &caller.sender);
        let reversals = block_in_place(|| self.backend.state.personal_schedules().undo(turn, &owner.quota()))?;
        let outcomes = Vec::from_iter(reversals.iter().map(describe));
        for outcome in &outcomes {
            self.log_or_warn(Event::ScheduleUndone { by: self.principal.by.clone(), outcome: outcome.clone() });
        }
        Ok(outcomes)
    }
}

/// Leaves out the schedule's text, which may have been written in private or have come from outside.
fn describe(reversal: &ScheduleReversal) -> String {
    let name = |it: &PersonalSchedule| format!("{} {}", if it.entry.is_task { "task" } else { "reminder" }, it.id);
    match reversal {
        ScheduleReversal::Cancelled(it) => format!("Cancelled {}, which was due on {}.", name(it), due_in_words(it)),
        ScheduleReversal::Restored(it) => format!("Brought back {}, which is due on {}.", name(it), due_in_words(it)),
        ScheduleReversal::AlreadyGone(id) => {
            format!("Schedule {id} has already run or been cancelled. Undo again for the turn before.")
        }
        ScheduleReversal::OverQuota(id) => {
            format!(
                "Schedule {id} stays cancelled, as you have as many as you may. Cancel another, and ask for it again."
            )
        }
    }
}
