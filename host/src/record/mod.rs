//! The only writer of `okf/`. It judges a change set, journals it, applies it, and later commits it.

mod adopt;
mod change;
pub mod diff;
mod disk;
pub mod frontmatter;
mod git;
mod git_index;
mod growth;
mod history;
mod judge;
mod pack;
mod past;
mod revert;
pub mod rules;
pub mod secrets;
pub mod stamp;
mod sync;
mod undo;

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub use change::{Author, Change, ChangeSet, Generated, Version, version_of};
use disk::Okf;
use git::Git;
pub use git::{init_repository, outer_repository};
pub use history::Commit;
use judge::Plan;
pub use past::{Past, Revision};
pub use revert::PastCommit;
use rules::Violation;
pub use sync::Synced;

use crate::failure::Failure;
use crate::gate::WsPath;
use crate::state::{BatchId, Conversation, FileChange, Stage, State};
use crate::trouble::with_fix;
use crate::workspace::{FileError, Files, Workspace, if_present};

/// Held by whoever is changing `okf/`, the journal or git.
const RECORD_LOCK: &str = "record.lock";
/// Shared by everyone with an open batch. If it is free, any batch still open has lost its process.
const BATCHES_LOCK: &str = "batches.lock";
const PACK_LOCK: &str = "pack.lock";

pub struct Record {
    workspace: Arc<Workspace>,
    state: Arc<State>,
}

/// One author's changes, which become one commit. It costs nothing until it gets its first.
pub struct Batch {
    author: Author,
    conversation: Option<Conversation>,
    is_for_git: bool,
    started: Option<(BatchId, File)>,
    has_changes: bool,
}

impl Batch {
    /// A conversation given here can undo the batch.
    pub fn new(author: Author, conversation: Option<Conversation>, is_for_git: bool) -> Self {
        Self { author, conversation, is_for_git, started: None, has_changes: false }
    }

    pub fn is_started(&self) -> bool {
        self.started.is_some()
    }
}

pub struct Applied {
    /// Each file changed, with its version now.
    pub files: Vec<(WsPath, Option<Version>)>,
    pub warnings: Vec<Violation>,
}

#[derive(Default)]
pub struct Outcome {
    pub commits: Vec<Commit>,
    /// What was saved and not committed, and what to do about it.
    pub warnings: Vec<String>,
}

impl Record {
    pub fn new(workspace: Arc<Workspace>, state: Arc<State>) -> Self {
        Self { workspace, state }
    }

    pub fn apply(&self, batch: &mut Batch, set: ChangeSet) -> Result<Applied, Failure> {
        let (_lock, files) = self.begin()?;
        let proposal = set.type_proposal.clone();
        let plan = judge::judge(&files, &self.state, set)?;
        self.write(&files, batch, &plan)?;
        proposal.iter().try_for_each(|proposal| self.state.store_type_proposal(proposal))?;
        let files = plan.files.into_iter().map(|change| (change.path, change.after.as_deref().map(version_of)));
        Ok(Applied { files: files.collect(), warnings: plan.warnings })
    }

    /// For a person, whom the note rules don't bind. `compose` runs under the lock, and gives files' new content.
    pub fn apply_by_hand(
        &self,
        batch: &mut Batch,
        compose: impl FnOnce(&Files) -> Result<Vec<(WsPath, Option<Vec<u8>>)>>,
    ) -> Result<()> {
        let (_lock, files) = self.begin()?;
        let mut plan = Plan::default();
        for (path, after) in compose(&files)? {
            let before = current_content(&files, &path).with_context(|| format!("can't change {path}"))?;
            plan.files.extend((before != after).then_some(FileChange { path, before, after }));
        }
        self.write(&files, batch, &plan)
    }

    /// What `apply` would do now, as a unified diff. It fails where `apply` would.
    pub fn preview(&self, set: ChangeSet) -> Result<String, Failure> {
        judge::judge(&self.workspace.files().map_err(Failure::failed)?, &self.state, set)
            .map(|plan| diff::of_plan(&plan))
    }

    /// Ends a batch and commits it, along with whatever earlier ones couldn't be.
    pub fn commit(&self, batch: &mut Batch) -> Outcome {
        let mut outcome = batch.started.take().map_or_else(Outcome::default, |started| self.settle(Some(started)));
        outcome.warnings.retain(|_| batch.has_changes);
        outcome
    }

    /// Finishes what a crash or a failed commit left.
    pub fn recover(&self) -> Result<Outcome> {
        Ok(if self.state.has_unsettled_changes()? { self.settle(None) } else { Outcome::default() })
    }

    /// Fails, saying what to do, unless git could take a commit. Gives a warning if one would be easy to lose.
    pub fn check_git(&self) -> Result<Option<&'static str>> {
        let git = Git::open(self.workspace.root())?;
        git_index::usable(git.repository.index())?;
        // A made-up note, since a rule such as `*.md` doesn't match the folder.
        if git.ignores(&format!("{}notebook/note.md", git.okf)) {
            return Ok(Some("an ignore rule keeps new notes out of commits; `git check-ignore -v NOTE` names it"));
        }
        let detached = "HEAD is detached, so commits go on no branch; `git switch -c NAME` keeps them";
        Ok(git.repository.head_detached()?.then_some(detached))
    }

    /// Takes the lock, and completes any change set that was cut off halfway.
    fn begin(&self) -> Result<(File, Files)> {
        let lock = self.state.lock_file(RECORD_LOCK)?;
        lock.lock()?;
        let files = self.workspace.files()?;
        for entry in self.state.changes_at(Stage::Promised)? {
            if complete(&files, &entry.change)? {
                self.state.advance(&[entry.id], Stage::once_made(entry.is_for_git))
            } else {
                self.state.withdraw(&[entry.id])
            }?;
        }
        Ok((lock, files))
    }

    fn write(&self, files: &Files, batch: &mut Batch, plan: &Plan) -> Result<()> {
        let okf = Okf::open(files)?;
        let ids =
            if plan.files.is_empty() { Vec::new() } else { self.state.promise(self.start(batch)?, &plan.files)? };

        let mut made = 0;
        let written = plan.files.iter().try_for_each(|change| {
            okf.put(&change.path, change.after.as_deref()).with_context(|| format!("can't write {}", change.path))?;
            made += 1;
            anyhow::Ok(())
        });
        let written = written.and_then(|()| {
            let mut folders = (plan.old_folders.iter().map(|path| (path, okf.remove_folder(path))))
                .chain(plan.new_folders.iter().map(|path| (path, okf.make_folder(path).map(drop))));
            folders.try_for_each(|(path, changed)| changed.with_context(|| format!("can't change the folder {path}")))
        });
        if let Err(error) = written {
            // The one that failed may have got as far as its rename.
            let is_changed = |it: &&FileChange| current_content(files, &it.path).is_ok_and(|now| now == it.after);
            let mut changed = plan.files[..made].iter().chain(plan.files.get(made).filter(is_changed)).rev();
            let is_undone = changed.all(|change| okf.put(&change.path, change.before.as_deref()).is_ok())
                && self.state.withdraw(&ids).is_ok();
            ensure!(
                is_undone,
                "{}. The change will be completed once that is fixed, so don't repeat it",
                with_fix(&error)
            );
            return Err(error);
        }
        batch.has_changes |= !ids.is_empty();
        // The change is made, and saying otherwise would invite a repeat. The next writer notes it if this can't.
        let _ = self.state.advance(&ids, Stage::once_made(batch.is_for_git));
        Ok(())
    }

    fn start(&self, batch: &mut Batch) -> Result<BatchId> {
        if let Some((id, _)) = batch.started {
            return Ok(id);
        }
        let alive = self.state.lock_file(BATCHES_LOCK)?;
        alive.lock_shared()?;
        let id = self.state.open_batch(&serde_json::to_string(&batch.author)?, batch.conversation, batch.is_for_git)?;
        batch.started = Some((id, alive));
        Ok(id)
    }

    fn settle(&self, ending: Option<(BatchId, File)>) -> Outcome {
        self.try_settle(ending).unwrap_or_else(|error| {
            let cause = with_fix(&error);
            let warning = format!(
                "changes to okf/ are saved but not committed: {cause}. They will be committed once that is fixed."
            );
            Outcome { commits: Vec::new(), warnings: vec![warning] }
        })
    }

    fn try_settle(&self, ending: Option<(BatchId, File)>) -> Result<Outcome> {
        let (_lock, files) = self.begin()?;
        if let Some((id, alive)) = ending {
            self.state.close_batches(Some(id))?;
            alive.unlock()?;
        }
        if self.state.lock_file(BATCHES_LOCK)?.try_lock().is_ok() {
            self.state.close_batches(None)?;
        }
        if !self.state.has_unsettled_changes()? {
            return Ok(Outcome::default());
        }
        let git = Git::open(self.workspace.root())?;
        git.clear_own_stale_locks()?;
        let entries = history::due(self.state.changes_at(Stage::Written)?);
        let outcome = history::commit(&git, &files, &entries).map_err(|error| git.blame_full_disk(error))?;
        self.state.advance(&entries.iter().map(|entry| entry.id).collect::<Vec<_>>(), Stage::Settled)?;
        if git.needs_packing() {
            // Without it, the repository is only larger.
            let _ = self.state.lock_file(PACK_LOCK).and_then(|lock| git.start_packing(lock));
        }
        Ok(outcome)
    }
}

fn current_content(files: &Files, path: &WsPath) -> Result<Option<Vec<u8>>, FileError> {
    if_present(files.read(path, rules::MAX_FILE_BYTES as u64))
}

/// False if the change can never be made. After any other failure, the promise stands.
fn complete(files: &Files, change: &FileChange) -> Result<bool> {
    use std::io::ErrorKind::{InvalidFilename, IsADirectory, NotADirectory};
    let made = current_content(files, &change.path).and_then(|on_disk| {
        let is_untouched = on_disk == change.before;
        if is_untouched {
            Okf::open(files)?.put(&change.path, change.after.as_deref())?;
        }
        // Anything else there was put by a person since, and stays.
        Ok(is_untouched || on_disk == change.after)
    });
    match made {
        Err(FileError::Io(error)) if !matches!(error.kind(), InvalidFilename | IsADirectory | NotADirectory) => {
            Err(error).with_context(|| format!("can't complete an earlier change to {}", change.path))
        }
        made => Ok(made.unwrap_or(false)),
    }
}
