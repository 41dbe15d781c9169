//! Carries out a judged plan: first in the journal, then on disk. A plan that a crash cut off is completed from there.

use std::fs::File;

use anyhow::{Context, Result, ensure};
use config::notebook::is_settings;
use errors::{Failure, with_fix};
use files::{FileError, Files};

use crate::disk::{Okf, PutError};
use crate::git::{DETACHED, Git};
use crate::judge::Plan;
use crate::merge::shows_change;
use crate::state::{BatchId, Event, FileChange, JournalEntry, Promise, Stage};
use crate::{Batch, Record, current_content};

/// Shared by everyone with an open batch. If it is free, any batch still open has lost its process.
pub const BATCHES_LOCK: &str = "batches.lock";

impl Record {
    pub(super) fn write(&self, files: &Files, git: Option<&Git>, batch: &mut Batch, plan: &Plan) -> Result<()> {
        let (okf, activity) = (Okf::open(files)?, git.map(Git::activity));
        let ids = self.promise(git, batch, plan)?;
        plan.new_notebooks.iter().for_each(|slug| _ = std::fs::remove_file(files.proposal_copy(slug)));
        let mut made = 0;
        let written = make(&okf, plan, &mut made).and_then(|()| match git {
            Some(git) if git.is_busy() || Some(git.activity()) != activity => self.check_after_git(git, plan),
            _ => Ok(()),
        });
        if let Err(error) = written {
            // The one that failed may have got as far as its rename.
            let is_changed = |it: &&FileChange| current_content(files, &it.path).is_ok_and(|now| now == it.after);
            let broken_off = plan.files.get(made).filter(|_| matches!(error.downcast_ref(), Some(PutError::Io(_))));
            let mut changed = plan.files[..made].iter().chain(broken_off.filter(is_changed)).rev();
            let is_undone =
                changed.all(|change| take_back(&okf, change).is_ok()) && self.state.journal().withdraw(&ids).is_ok();
            ensure!(
                is_undone,
                "{}. The change will be completed once that is fixed, so don't repeat it",
                with_fix(&error)
            );
            return Err(error);
        }
        let Some(((id, _), first)) = batch.started.as_ref().zip(ids.first()) else { return Ok(()) };
        batch.has_changes = true;
        let record_it = || {
            self.state.journal().mark_made(&ids, Stage::once_made(batch.is_for_git))?;
            if plan.adopted.is_some() || plan.files.iter().any(|change| is_settings(&change.path)) {
                self.remember_proposals(files)?;
            }
            self.state.journal().join_rewrites(*id, *first)
        };
        // The change is made, and saying otherwise would invite a repeat. The next writer notes it if this can't.
        let _ = record_it();
        Ok(())
    }

    /// A checkout judges its files first and writes them later, so one that ran alongside may have overwritten ours.
    fn check_after_git(&self, git: &Git, plan: &Plan) -> Result<()> {
        let (is_at_work, files) = (git.is_changing_files(), self.workspace.files()?);
        for FileChange { path, before, after } in plan.files.iter().filter(|change| change.before.is_some()) {
            let now = current_content(&files, path)?;
            if is_at_work || !shows_change(now.as_deref(), before.as_deref(), after.as_deref()) {
                let cause = if is_at_work { PutError::GitAtWork } else { PutError::Overtaken };
                return Err(cause).with_context(|| format!("can't write {path}"));
            }
        }
        Ok(())
    }

    /// Finishes the plan that was cut off, if there is one.
    pub(super) fn complete_promises(&self) -> Result<()> {
        let entries = self.state.journal().changes_at(Stage::Promised)?;
        let Some(first) = entries.first() else { return Ok(()) };
        let files = self.workspace.files()?;
        let is_ours = |scratch: &[u8]| {
            let mut versions = entries.iter().flat_map(|it| [&it.change.before, &it.change.after]).flatten();
            versions.any(|version| version.starts_with(scratch))
        };
        let (mut made, mut never) = (Vec::new(), Vec::new());
        for entry in &entries {
            if complete(&files, entry, is_ours)? { &mut made } else { &mut never }.push(entry.id);
        }
        self.state.journal().withdraw(&never)?;
        self.state.journal().mark_made(&made, Stage::once_made(first.is_for_git))
    }

    fn promise(&self, git: Option<&Git>, batch: &mut Batch, plan: &Plan) -> Result<Vec<i64>> {
        if plan.files.is_empty() && plan.adopted.is_none() {
            return Ok(Vec::new());
        }
        let promise = Promise {
            files: &plan.files,
            moves: &plan.moves,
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
        // A batch's first set always goes in, or a small limit would stop every write.
        let too_much = "this turn has written as much as the journal holds (limits.journalMb); go on in another turn";
        ensure!(room.is_enough || !batch.has_changes, Failure::limit_exceeded(too_much));
        self.state.journal().promise(self.start(batch)?, &promise)
    }

    fn start(&self, batch: &mut Batch) -> Result<BatchId> {
        if let Some((id, _)) = batch.started {
            return Ok(id);
        }
        let alive = self.share_batches_lock()?;
        let id = self.state.journal().open_batch(
            &serde_json::to_string(&batch.author)?,
            batch.conversation,
            batch.is_for_git,
        )?;
        batch.started = Some((id, alive));
        Ok(id)
    }

    pub(super) fn share_batches_lock(&self) -> Result<File> {
        let lock = self.state.lock_file(BATCHES_LOCK)?;
        lock.lock_shared()?;
        Ok(lock)
    }
}

/// Counts the plan's files in `made` as it goes.
fn make(okf: &Okf, plan: &Plan, made: &mut usize) -> Result<()> {
    for FileChange { path, before, after } in &plan.files {
        okf.put(path, before.as_deref(), after.as_deref()).with_context(|| format!("can't write {path}"))?;
        *made += 1;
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

/// Fails only if the disk does. What a person has saved on top of the change stays.
fn take_back(okf: &Okf, FileChange { path, before, after }: &FileChange) -> std::io::Result<()> {
    match (okf.put(path, after.as_deref(), before.as_deref()), before, after) {
        (Err(PutError::Io(error)), ..) => Err(error),
        (Err(_), Some(before), Some(after)) => okf.merge_in(path, after, before).map(drop),
        _ => Ok(()),
    }
}

/// False if the change can never be made. After any other failure, the promise stands.
fn complete(files: &Files, entry: &JournalEntry, is_ours: impl Fn(&[u8]) -> bool) -> Result<bool> {
    use std::io::ErrorKind::{InvalidFilename, IsADirectory, NotADirectory};
    let FileChange { path, before, after } = &entry.change;
    if entry.is_folder {
        return Ok(files.folder(path).is_ok());
    }
    let attempt = || {
        let okf = Okf::open(files)?;
        okf.clear_scratch(files, path, is_ours)?;
        // Anything else there was put by a person since, and stays.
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
