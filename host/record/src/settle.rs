//! Brings git up to date with the journal: at the end of a batch, after a crash, and after a person's git commands.

use std::fs::TryLockError;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use errors::with_fix;

use crate::discarded::{overwritten_before, set_aside};
use crate::git::{Git, HeadMoved, Unfinished};
use crate::state::Seen;
use crate::write::BATCHES_LOCK;
use crate::{ATTEMPTS, Batch, Outcome, RECORD_LOCK, Record, StoredNotebook, history};

const PACK_LOCK: &str = "pack.lock";

impl Record {
    /// Ends a batch and commits it, along with any earlier batches that couldn't be committed.
    pub fn commit(&self, batch: &mut Batch) -> Outcome {
        self.commit_with(batch, None)
    }

    pub(super) fn commit_with(&self, batch: &mut Batch, stored: Option<&StoredNotebook>) -> Outcome {
        let Some((id, batches_lock)) = batch.started.take() else { return Outcome::default() };
        let mut outcome = with_warning(|outcome| {
            let _lock = self.lock()?;
            self.state.journal().close_batches(Some(id))?;
            batches_lock.unlock()?;
            self.settle(stored, outcome)
        });
        if !batch.has_changes {
            outcome.warnings.clear();
        }
        outcome
    }

    /// Finishes the work that a crash or a failed commit left, and checks what a person's git commands have done.
    pub fn recover(&self) -> Result<Outcome> {
        let timeout = if self.state.journal().has_unsettled_changes()? { Duration::MAX } else { Duration::ZERO };
        self.recover_within(timeout)
    }

    /// Like `recover`, but gives up if another writer holds the lock for longer than `timeout`. That writer will do
    /// the recovery instead.
    pub fn recover_within(&self, timeout: Duration) -> Result<Outcome> {
        let is_waiting = self.state.journal().has_unsettled_changes()?;
        let mut outcome = with_warning(|outcome| {
            let files = self.workspace.files()?;
            self.remember_proposals(&files)?;
            // This runs at every startup, so avoid opening the repository when there is nothing to do.
            let has_work = is_waiting
                || self.state.seen_commits().has_anything_to_follow()?
                || !files.remembered_proposals().is_empty();
            if !has_work {
                return Ok(());
            }
            let (lock, started) = (self.state.lock_file(RECORD_LOCK)?, Instant::now());
            while let Err(error) = lock.try_lock() {
                ensure!(matches!(error, TryLockError::WouldBlock), error);
                if started.elapsed() >= timeout {
                    return Ok(());
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            self.complete_promises()?;
            self.settle(None, outcome)
        });
        if !is_waiting {
            outcome.warnings.clear();
        }
        Ok(outcome)
    }

    /// Commits the changes of closed batches, after closing any batch whose process has died. Call this under the
    /// record's lock.
    pub(super) fn settle(&self, stored: Option<&StoredNotebook>, outcome: &mut Outcome) -> Result<()> {
        if self.state.journal().has_unsettled_changes()? && self.state.lock_file(BATCHES_LOCK)?.try_lock().is_ok() {
            self.state.journal().close_batches(None)?;
        }
        let mut attempts = 1;
        loop {
            match self.try_settle(stored, outcome) {
                Err(error) if error.is::<HeadMoved>() && attempts < ATTEMPTS => attempts += 1,
                Err(error) if error.is::<Unfinished>() => {
                    return self.state.journal().mark_waiting_at_risk().and(Err(error));
                }
                settled => return settled,
            }
        }
    }

    fn try_settle(&self, stored: Option<&StoredNotebook>, outcome: &mut Outcome) -> Result<()> {
        let git = Git::discover_when_idle(self.workspace.root());
        outcome.notices.extend(self.repair_after_git(git.as_ref().ok())?);
        if !self.state.journal().has_unsettled_changes()? {
            // With nothing to commit, problems with the repository aren't reported.
            if let Ok(git) = git
                && !git.is_busy()
                && let Ok(events) = self.follow_branches(&git)
            {
                outcome.notices.extend(events);
            }
            return Ok(());
        }
        let git = git?;
        git.ensure_no_operation()?;
        git.ensure_unlocked()?;
        self.commit_ready_changes(&git, stored, outcome).map_err(|error| git.explain_full_disk(error))
    }

    fn commit_ready_changes(&self, git: &Git, stored: Option<&StoredNotebook>, outcome: &mut Outcome) -> Result<()> {
        outcome.notices.extend(self.follow_branches(git)?);
        let entries = self.state.journal().ready_to_commit()?;
        if entries.is_empty() {
            return Ok(());
        }
        let files = self.workspace.files()?;
        let mut made = history::commit(git, &files, &entries, stored)?;
        if let Some(last) = made.commits.last() {
            self.state.seen_commits().set(Seen::Branch, &git.branch, Some(last.id.parse()?))?;
            let mut overwritten = Vec::new();
            for entry in &entries {
                overwritten.extend(overwritten_before(git, &self.state, entry)?);
            }
            if !overwritten.is_empty() {
                made.notices.extend(set_aside(&Git::discover(self.workspace.root())?, Some(&files), &overwritten)?);
            }
        }
        made.notices.iter().try_for_each(|notice| self.state.events().append_outside_turn(notice))?;
        self.state.journal().mark_settled(&Vec::from_iter(entries.iter().map(|entry| entry.id)))?;
        outcome.commits.extend(made.commits);
        outcome.warnings.extend(made.warnings);
        outcome.notices.extend(made.notices);
        if git.needs_packing() {
            // A failure to pack is harmless: the repository just stays larger.
            let _ = self.state.lock_file(PACK_LOCK).and_then(|lock| git.start_packing(lock));
        }
        Ok(())
    }
}

/// Runs `settle`, and turns its error into a warning, since a failure to commit loses nothing.
fn with_warning(settle: impl FnOnce(&mut Outcome) -> Result<()>) -> Outcome {
    let mut outcome = Outcome::default();
    if let Err(error) = settle(&mut outcome) {
        let cause = with_fix(&error);
        outcome.warnings.push(format!(
            "changes to okf/ are saved but not committed: {cause}. They will be committed once that is fixed."
        ));
    }
    outcome
}
