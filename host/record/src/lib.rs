//! Makes every change to the notes in `okf/`, and stores the host's own state in `var/`.
//!
//! Every change comes in through [`Record::apply`], which checks it, stores it in the journal and writes it to disk.
//! [`Record::commit`] then commits it to git. A change in the journal is *promised* until it is on disk, *written*
//! while it waits for a commit, and *settled* once it is committed or needs no commit.
//!
//! - `change` describes a change and its author. `judge`, [`rules`], `growth` and [`stamp`] decide what is written.
//! - [`outside`] marks the files that hold text from outside, and finds those marks.
//! - `write` and `disk` write the change. People edit the same files without taking our lock, so `disk` takes care
//!   never to overwrite their saves.
//! - `settle`, `history`, `commit_message` and `git` turn the journal into commits.
//! - `reapply` brings back changes that a person's git command dropped by accident. `branches` and `discarded` find
//!   other lost changes and keep a copy of them.
//! - `adopt` imports a folder as a notebook, and `proposals` keeps unapproved notebooks hidden.
//! - `merge` merges notes, `sync` pulls and pushes, `past` reads git's history, and `undo` reverses a batch.
//! - [`state`] is `var/state.db`: the journal, the event log, conversations, messages, tokens and spending.

mod adopt;
mod asker;
mod branches;
mod change;
mod commit_message;
pub mod diff;
mod discarded;
mod disk;
mod git;
mod growth;
mod history;
mod judge;
mod merge;
mod open_writers;
pub mod outside;
mod past;
mod proposals;
mod reapply;
pub mod rules;
mod settle;
pub mod stamp;
pub mod state;
mod sync;
mod undo;
mod write;

use std::fs::File;
use std::sync::Arc;

use adopt::StoredNotebook;
use anyhow::Result;
pub use asker::person_in;
use base::file_stamp::FileStamp;
pub use change::{Author, Change, ChangeSet, Generated, Rights, Version, version_of};
use config::{Config, Workspace};
use disk::PutError;
use errors::Failure;
use files::{FileError, Files, if_present};
use gate::WsPath;
use git::Git;
pub use git::{check_repository_format, commit_first_files, init_repository, outer_repository};
pub use growth::CREATION_TOOL;
pub use history::Commit;
use parking_lot::Mutex;
pub use past::{CommittedFile, Past, PastCommit, Revision};
use rules::Violation;
pub use sync::{SyncMode, Synced};

use crate::state::{BatchId, ConversationId, Event, State};

/// The record's lock, which is held while changing `okf/`, the journal or git.
const RECORD_LOCK: &str = "record.lock";
/// How many times a write or a commit is tried, if each attempt races with a person's save or git command.
const ATTEMPTS: u32 = 5;

pub struct Record {
    workspace: Arc<Workspace>,
    state: Arc<State>,
    /// The stamp of the `okf/` folder at the last check for new notebooks.
    okf_checked: Mutex<Option<FileStamp>>,
}

/// One author's changes, which become one commit. Nothing is stored or locked until the first change.
pub struct Batch {
    author: Author,
    conversation: Option<ConversationId>,
    is_for_git: bool,
    journal_bytes: u64,
    /// The batch's id in the journal, and a lock that tells other processes that the batch is still open.
    started: Option<(BatchId, File)>,
    has_changes: bool,
}

impl Batch {
    /// If `conversation` is given, that conversation can undo the batch.
    pub fn new(author: Author, conversation: Option<ConversationId>, config: &Config) -> Self {
        let (is_for_git, journal_bytes) = (author.is_committed_under(config), config.manifest.limits.journal_bytes());
        Self { author, conversation, is_for_git, journal_bytes, started: None, has_changes: false }
    }

    pub fn is_started(&self) -> bool {
        self.started.is_some()
    }
}

pub struct Applied {
    /// Each changed file and its new version, which is `None` if the file was deleted.
    pub files: Vec<(WsPath, Option<Version>)>,
    pub warnings: Vec<Violation>,
}

#[derive(Default)]
/// The result of committing the changes that were waiting in the journal.
pub struct Outcome {
    pub commits: Vec<Commit>,
    /// Messages that say which changes were saved but not committed, and what to do about them.
    pub warnings: Vec<String>,
    /// Reports of changes that were found discarded or were reapplied. They are already in the event log.
    pub notices: Vec<Event>,
}

impl Record {
    pub fn new(workspace: Arc<Workspace>, state: Arc<State>) -> Self {
        Self { workspace, state, okf_checked: Mutex::default() }
    }

    /// Makes all of the changes or none, provided that their author is allowed to. On success, they are on disk and in
    /// the journal.
    pub fn apply(&self, batch: &mut Batch, set: &ChangeSet) -> Result<Applied, Failure> {
        let (_lock, git) = self.lock_and_repair()?;
        self.apply_locked(git.as_ref(), batch, set)
    }

    /// Returns what `apply` would do now, as a unified diff. Fails if `apply` would refuse the changes.
    pub fn preview(&self, set: &ChangeSet) -> Result<String, Failure> {
        let files = self.workspace.files().map_err(Failure::failed)?;
        let git = Git::discover(self.workspace.root()).ok();
        let plan = judge::judge(&files, &self.state, git.as_ref(), set)?;
        Ok(diff::of_plan(&plan))
    }

    /// Fails, with advice, if git can't accept a commit now. Returns a warning if new notes would be left out of
    /// commits, or if commits would be easy to lose.
    pub fn check_git(&self) -> Result<Option<&'static str>> {
        let git = Git::open(self.workspace.root())?;
        git.check_index()?;
        // Test a made-up note, since an ignore rule such as `*.md` doesn't match the folder itself.
        if git.ignores(&format!("{}notebook/note.md", git.okf)) {
            return Ok(Some("an ignore rule keeps new notes out of commits; `git check-ignore -v NOTE` names it"));
        }
        let detached = "HEAD is detached, so commits go on no branch; `git switch -c NAME` keeps them";
        Ok(git.is_off_branch().then_some(detached))
    }

    /// Those of `files` that git couldn't bring back if they were deleted.
    pub fn without_history<'a>(&self, files: impl Iterator<Item = &'a WsPath>) -> Result<Vec<&'a WsPath>> {
        let Ok(git) = Git::discover(self.workspace.root()) else { return Ok(files.collect()) };
        let mut head = git.lookup(git.head)?;
        let mut is_left_out = |name: String| !head.has(&name) && git.reason_not_to_commit(&name, false).is_some();
        Ok(files.filter(|path| is_left_out(git.path_of(path))).collect())
    }

    /// Returns a warning if git tracks `.env` or doesn't ignore it.
    pub fn check_env_file(&self) -> Option<&'static str> {
        let file = self.workspace.root().join(".env");
        let git = Git::discover(self.workspace.root()).ok().filter(|_| file.is_file())?;
        let status = git.repository.status_file(file.strip_prefix(&git.workdir).ok()?).ok()?;
        match status {
            git2::Status::IGNORED => None,
            git2::Status::WT_NEW => Some(".env: git doesn't ignore it; add it to .gitignore"),
            _ => Some(".env: git tracks it; run `git rm --cached .env`, and replace its credentials if it was pushed"),
        }
    }

    /// Takes the record's lock, and completes any change set that was interrupted halfway.
    fn lock(&self) -> Result<File> {
        let lock = self.state.lock_file(RECORD_LOCK)?;
        lock.lock()?;
        self.complete_promises()?;
        Ok(lock)
    }

    /// Takes the record's lock, and repairs what crashes and git commands have done since it was last held. Also
    /// returns the repository, if there is one.
    fn lock_and_repair(&self) -> Result<(File, Option<Git>)> {
        let lock = self.lock()?;
        let git = Git::discover_when_idle(self.workspace.root()).ok();
        // A repair that fails now is tried again at the commit, which reports the error.
        let _ = self.repair_after_git(git.as_ref());
        Ok((lock, git))
    }

    /// Like `apply`, for a caller that already holds the record's lock.
    fn apply_locked(&self, git: Option<&Git>, batch: &mut Batch, set: &ChangeSet) -> Result<Applied, Failure> {
        let mut attempts = 1;
        let plan = loop {
            let files = self.workspace.files().map_err(Failure::failed)?;
            let plan = judge::judge(&files, &self.state, git, set)?;
            let Err(error) = self.write(&files, git, batch, &plan) else { break plan };
            match error.downcast_ref() {
                Some(PutError::ChangedMeanwhile) if attempts < ATTEMPTS => attempts += 1,
                Some(PutError::ChangedMeanwhile | PutError::InUse | PutError::GitIsWriting) => {
                    return Err(Failure::conflict(error));
                }
                _ => return Err(error.into()),
            }
        };
        if let Some(proposal) = &set.type_proposal {
            self.state.type_proposals().store(proposal)?;
        }
        let own_files = plan.files.into_iter().filter(|change| !outside::is_mark_file(&change.path));
        let files = own_files.map(|change| (change.path, change.after.as_deref().map(version_of)));
        Ok(Applied { files: files.collect(), warnings: plan.warnings })
    }

    /// Like `apply_locked`, but opens and closes its own batch. This is for changes that the record starts itself.
    fn apply_in_own_batch(&self, git: Option<&Git>, author: Author, set: &ChangeSet) -> Result<()> {
        let mut batch = Batch::new(author, None, &self.config());
        let applied = self.apply_locked(git, &mut batch, set);
        if let Some((id, _)) = batch.started {
            self.state.journal().close_batches(Some(id))?;
        }
        applied?;
        Ok(())
    }

    /// Loads as much of the configuration as can be read. When the record starts a change itself, there is no caller to
    /// pass the configuration in.
    fn config(&self) -> Config {
        Config::load_leniently(&self.workspace)
    }

    /// Repairs the side effects of a person's git commands. Returns an event if any changes were reapplied.
    fn repair_after_git(&self, git: Option<&Git>) -> Result<Option<Event>> {
        if git.is_some_and(Git::is_busy) {
            return Ok(None);
        }
        let reapplied = match git {
            Some(git) => self.reapply(git)?,
            None => None,
        };
        self.withdraw_proposals_without_settings(git)?;
        Ok(reapplied)
    }
}

fn current_content(files: &Files, path: &WsPath) -> Result<Option<Vec<u8>>, FileError> {
    if_present(files.read(path, rules::MAX_MOVED_BYTES))
}
