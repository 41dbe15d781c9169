//! Brings git up to date with the journal: at the end of a batch, after a crash, and after a person's git commands.

use std::fs::TryLockError;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use errors::with_fix;

use crate::discarded::{overwritten_before, set_aside};
use crate::git::{Git, HeadMoved, Unfinished};
use crate::state::{Seen, Stage};
use crate::write::BATCHES_LOCK;
use crate::{ATTEMPTS, Batch, Outcome, RECORD_LOCK, Record, Stored, history};

const PACK_LOCK: &str = "pack.lock";

impl Record {
    /// Ends a batch and commits it, along with whatever earlier ones couldn't be.
    pub fn commit(&self, batch: &mut Batch) -> Outcome {
        self.commit_with(batch, None)
    }

    pub(super) fn commit_with(&self, batch: &mut Batch, stored: Option<&Stored>) -> Outcome {
        let Some((id, alive)) = batch.started.take() else { return Outcome::default() };
        let mut outcome = with_warning(|outcome| {
            let _lock = self.lock()?;
            self.state.journal().close_batches(Some(id))?;
            alive.unlock()?;
            self.settle(stored, outcome)
        });
        outcome.warnings.retain(|_| batch.has_changes);
        outcome
    }

    /// Finishes what a crash or a failed commit left, and looks at what a person's git commands have done.
    pub fn recover(&self) -> Result<Outcome> {
        self.recover_within(if self.state.journal().has_unsettled_changes()? { Duration::MAX } else { Duration::ZERO })
    }

    /// The same, unless a writer keeps the lock for longer than `patience`. That writer will do it instead.
    pub fn recover_within(&self, patience: Duration) -> Result<Outcome> {
        let is_waiting = self.state.journal().has_unsettled_changes()?;
        let mut outcome = with_warning(|outcome| {
            let files = self.workspace.files()?;
            self.remember_proposals(&files)?;
            // Every start comes here, and one with nothing to look after is spared opening the repository.
            let has_work = is_waiting
                || self.state.seen_commits().has_anything_to_follow()?
                || !files.remembered_proposals().is_empty();
            if !has_work {
                return Ok(());
            }
            let (lock, started) = (self.state.lock_file(RECORD_LOCK)?, Instant::now());
            while let Err(error) = lock.try_lock() {
                ensure!(matches!(error, TryLockError::WouldBlock), error);
                if started.elapsed() >= patience {
                    return Ok(());
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            self.complete_promises()?;
            self.settle(None, outcome)
        });
        outcome.warnings.retain(|_| is_waiting);
        Ok(outcome)
    }

    /// Call this under the lock.
    pub(super) fn settle(&self, stored: Option<&Stored>, outcome: &mut Outcome) -> Result<()> {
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

    fn try_settle(&self, stored: Option<&Stored>, outcome: &mut Outcome) -> Result<()> {
        let git = Git::discover_when_idle(self.workspace.root());
        outcome.notices.extend(self.mend(git.as_ref().ok())?);
        if !self.state.journal().has_unsettled_changes()? {
            // A workspace that commits nothing hears nothing about its repository.
            let looked = git.ok().filter(|git| !git.is_busy()).and_then(|git| self.follow_branches(&git).ok());
            outcome.notices.extend(looked.into_iter().flatten());
            return Ok(());
        }
        let git = git?;
        git.ensure_no_operation()?;
        git.ensure_unlocked()?;
        self.commit_due(&git, stored, outcome).map_err(|error| git.blame_full_disk(error))
    }

    fn commit_due(&self, git: &Git, stored: Option<&Stored>, outcome: &mut Outcome) -> Result<()> {
        outcome.notices.extend(self.follow_branches(git)?);
        let entries = history::due(self.state.journal().changes_at(Stage::Written)?);
        if entries.is_empty() {
            return Ok(());
        }
        let files = self.workspace.files()?;
        let mut made = history::commit(git, &files, &entries, stored)?;
        if let Some(last) = made.commits.last() {
            self.state.seen_commits().set(Seen::Branch, &git.branch, Some(last.id.parse()?))?;
            let overwritten =
                entries.iter().filter_map(|entry| overwritten_before(git, &self.state, entry).transpose());
            let overwritten = overwritten.collect::<Result<Vec<_>>>()?;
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
            // Without it, the repository is only larger.
            let _ = self.state.lock_file(PACK_LOCK).and_then(|lock| git.start_packing(lock));
        }
        Ok(())
    }
}

/// A failure to commit loses nothing, so it is only a warning.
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
