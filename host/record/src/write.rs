//! Carries out a checked plan, first in the journal and then on disk. If a crash interrupts the plan, it is completed
//! later from the journal.

use std::fs::File;

use anyhow::{Context, Result, ensure};
use config::notebook::is_settings;
use errors::{Failure, with_fix};
use files::{FileError, Files};

use crate::disk::{OkfFolder, PutError};
use crate::git::{DETACHED, Git};
use crate::judge::Plan;
use crate::merge::shows_change;
use crate::state::{BatchId, Event, FileChange, JournalEntry, Promise, Stage};
use crate::{Batch, Record, current_content};

/// Every process with an open batch holds this lock in shared mode. If nobody holds it, any batch that is still open
/// belongs to a process that has died.
pub const BATCHES_LOCK: &str = "batches.lock";

impl Record {
    pub(super) fn write(&self, files: &Files, git: Option<&Git>, batch: &mut Batch, plan: &Plan) -> Result<()> {
        let (okf, activity) = (OkfFolder::open(files)?, git.map(Git::activity));
        let ids = self.promise(git, batch, plan)?;
        for slug in &plan.new_notebooks {
            let _ = std::fs::remove_file(files.proposal_copy(slug));
        }
        let mut made = 0;
        let written = write_to_disk(&okf, plan, &mut made).and_then(|()| match git {
            Some(git) if git.is_busy() || Some(git.activity()) != activity => self.check_after_git(git, plan),
            _ => Ok(()),
        });
        if let Err(error) = written {
            // The write that failed may already have renamed its file into place.
            let is_changed = |it: &&FileChange| current_content(files, &it.path).is_ok_and(|now| now == it.after);
            let interrupted = plan.files.get(made).filter(|_| matches!(error.downcast_ref(), Some(PutError::Io(_))));
            let mut changed = plan.files[..made].iter().chain(interrupted.filter(is_changed)).rev();
            let is_undone =
                changed.all(|change| roll_back(&okf, change).is_ok()) && self.state.journal().forget(&ids).is_ok();
            ensure!(
                is_undone,
                "{}. The change will be completed once that is fixed, so don't repeat it",
                with_fix(&error)
            );
            return Err(error);
        }
        let Some(((id, _), first)) = batch.started.as_ref().zip(ids.first()) else { return Ok(()) };
        batch.has_changes = true;
        let record_success = || {
            self.state.journal().mark_on_disk(&ids, Stage::after_write(batch.is_for_git))?;
            if plan.adopted.is_some() || plan.files.iter().any(|change| is_settings(&change.path)) {
                self.remember_proposals(files)?;
            }
            self.state.journal().join_rewrites(*id, *first)
        };
        // The change is on disk, and an error would invite the caller to repeat it. If the journal can't be updated
        // now, the next writer updates it.
        let _ = record_success();
        Ok(())
    }

    /// Fails if a concurrent git command has overwritten our changes, or still could. A checkout checks its files first
    /// and writes them later, so it can miss a write in between.
    fn check_after_git(&self, git: &Git, plan: &Plan) -> Result<()> {
        let (is_git_writing, files) = (git.is_changing_files(), self.workspace.files()?);
        for FileChange { path, before, after } in plan.files.iter().filter(|change| change.before.is_some()) {
            let now = current_content(&files, path)?;
            if is_git_writing || !shows_change(now.as_deref(), before.as_deref(), after.as_deref()) {
                let cause = if is_git_writing { PutError::GitIsWriting } else { PutError::ChangedMeanwhile };
                return Err(cause).with_context(|| format!("can't write {path}"));
            }
        }
        Ok(())
    }

    /// Finishes the plan that was interrupted, if there is one.
    pub(super) fn complete_promises(&self) -> Result<()> {
        let entries = self.state.journal().changes_at(Stage::Promised)?;
        let Some(first) = entries.first() else { return Ok(()) };
        let files = self.workspace.files()?;
        let is_ours = |scratch: &[u8]| {
            let mut versions = entries.iter().flat_map(|it| [&it.change.before, &it.change.after]).flatten();
            versions.any(|version| version.starts_with(scratch))
        };
        if let Ok(okf) = OkfFolder::open(&files) {
            okf.clear_prepared();
        }
        let (mut made, mut impossible) = (Vec::new(), Vec::new());
        for entry in &entries {
            if complete(&files, entry, is_ours)? { made.push(entry.id) } else { impossible.push(entry.id) }
        }
        self.state.journal().forget(&impossible)?;
        self.state.journal().mark_on_disk(&made, Stage::after_write(first.is_for_git))
    }

    /// Stores the plan in the journal before any file is touched, and returns the ids of the new entries.
    fn promise(&self, git: Option<&Git>, batch: &mut Batch, plan: &Plan) -> Result<Vec<i64>> {
        if plan.files.is_empty() && plan.adopted.is_none() {
            return Ok(Vec::new());
        }
        let promise = Promise {
            files: &plan.files,
            moves: &plan.moves,
            relinked: &plan.relinked,
            adopted: plan.adopted.as_ref().map(|(notebook, _)| notebook),
            head: git.and_then(|git| git.head),
            is_at_risk: git
                .is_some_and(|git| git.operation().is_some() || (batch.is_for_git && git.branch == DETACHED)),
        };
        let room = self.state.journal().make_room(promise.bytes(), batch.journal_bytes)?;
        if room.uncommitted > 0 {
            let message = "the journal is full (limits.journalMb), so the oldest changes that are waiting for git now \
                           count as yours; commit them with git";
            self.state.events().append_outside_turn(&Event::NotCommitted { message: message.into() })?;
        }
        // A batch's first change set is always accepted, or a small limit would stop every write.
        let journal_full =
            "this turn has written as much as the journal holds (limits.journalMb); go on in another turn";
        ensure!(room.is_enough || !batch.has_changes, Failure::limit_exceeded(journal_full));
        self.state.journal().promise(self.start(batch)?, &promise)
    }

    fn start(&self, batch: &mut Batch) -> Result<BatchId> {
        if let Some((id, _)) = batch.started {
            return Ok(id);
        }
        let batches_lock = self.share_batches_lock()?;
        let id = self.state.journal().open_batch(
            &serde_json::to_string(&batch.author)?,
            batch.conversation,
            batch.is_for_git,
        )?;
        batch.started = Some((id, batches_lock));
        Ok(id)
    }

    pub(super) fn share_batches_lock(&self) -> Result<File> {
        let lock = self.state.lock_file(BATCHES_LOCK)?;
        lock.lock_shared()?;
        Ok(lock)
    }
}

/// Makes the plan's changes on disk. `made` counts the files written, so that the caller can roll them back after a
/// failure.
fn write_to_disk(okf: &OkfFolder, plan: &Plan, made: &mut usize) -> Result<()> {
    let modes = Vec::from_iter(plan.moves.iter().filter_map(|(to, from)| Some((to, okf.permissions_of(from).ok()?))));
    okf.put_each(&plan.files, made)?;
    for (path, mode) in modes {
        // Some filesystems have no modes, and the move has been made.
        let _ = okf.set_permissions(path, mode);
    }
    for path in plan.old_folders.iter().rev() {
        okf.remove_folder(path).with_context(|| format!("can't remove the folder {path}"))?;
    }
    for path in &plan.new_folders {
        okf.make_folder(path).with_context(|| format!("can't make the folder {path}"))?;
    }
    if let Some((notebook, Some(copy))) = &plan.adopted {
        okf.move_folder(copy, notebook).with_context(|| format!("can't make {notebook}"))?;
    }
    Ok(())
}

/// Reverses one change, keeping anything that a person has saved on top of it. Fails only on an I/O error.
fn roll_back(okf: &OkfFolder, FileChange { path, before, after }: &FileChange) -> std::io::Result<()> {
    match (okf.put(path, after.as_deref(), before.as_deref()), before, after) {
        (Err(PutError::Io(error)), ..) => Err(error),
        (Err(_), Some(before), Some(after)) => okf.merge_in(path, after, before).map(drop),
        _ => Ok(()),
    }
}

/// Makes a promised change, unless it is already on disk. Returns false if it can never be made. After an error, the
/// change stays promised and is tried again later.
fn complete(files: &Files, entry: &JournalEntry, is_ours: impl Fn(&[u8]) -> bool) -> Result<bool> {
    use std::io::ErrorKind::{InvalidFilename, IsADirectory, NotADirectory};
    let FileChange { path, before, after } = &entry.change;
    if entry.is_folder {
        return Ok(files.folder(path).is_ok());
    }
    let attempt = || {
        let okf = OkfFolder::open(files)?;
        okf.clear_scratch(files, path, is_ours)?;
        // Any other content was saved by a person since, and must stay.
        let on_disk = current_content(files, path)?;
        if on_disk != *before {
            return Ok(on_disk == *after);
        }
        match okf.put(path, before.as_deref(), after.as_deref()) {
            Err(PutError::Io(error)) => Err(FileError::Io(error)),
            put => Ok(put.is_ok()),
        }
    };
    match attempt() {
        Err(FileError::Io(error)) if !matches!(error.kind(), InvalidFilename | IsADirectory | NotADirectory) => {
            Err(error).with_context(|| format!("can't complete an earlier change to {path}"))
        }
        made => Ok(made.unwrap_or(false)),
    }
}
