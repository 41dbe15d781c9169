//! The only writer of `okf/`, and the keeper of `var/`.
//!
//! Every change comes in through [`Record::apply`], which judges it, journals it and writes it. [`Record::commit`] then
//! puts it in git.
//!
//! - `change` describes a change and its author. `judge`, [`rules`] and [`stamp`] decide what is written.
//! - `write` and `disk` write it. People edit the same files without taking our lock, so `disk` sees that none of their
//!   saves is written over.
//! - `settle`, `history` and `git` turn the journal into commits.
//! - `reapply` brings back changes that a person's git command dropped by accident, and `discarded` keeps the rest.
//! - `merge`, `sync`, `past` and `undo` merge notes, exchange commits, read history and take changes back.
//! - [`state`] is `var/state.db`: the journal, the event log, conversations, messages, tokens and spending.

mod adopt;
mod branches;
mod change;
pub mod diff;
mod discarded;
mod disk;
mod git;
mod growth;
mod history;
mod judge;
mod merge;
mod open_writers;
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

use adopt::Stored;
use anyhow::Result;
use base::file_stamp::FileStamp;
pub use change::{Author, Change, ChangeSet, Generated, Rights, Version, version_of};
use config::{Config, Workspace};
use disk::PutError;
use errors::Failure;
use files::{FileError, Files, if_present};
use gate::WsPath;
use git::Git;
pub use git::{check_repository_format, commit_first_files, init_repository, outer_repository};
pub use history::Commit;
use parking_lot::Mutex;
pub use past::{Past, PastCommit, Revision};
use rules::Violation;
pub use sync::{SyncMode, Synced};

use crate::state::{BatchId, ConversationId, Event, State};

/// Held by whoever is changing `okf/`, the journal or git.
const RECORD_LOCK: &str = "record.lock";
/// How often a set is judged, if each time a person saves one of its files at the same moment.
const ATTEMPTS: u32 = 5;

pub struct Record {
    workspace: Arc<Workspace>,
    state: Arc<State>,
    /// Of `okf/` itself, at the last look for new notebooks.
    okf_checked: Mutex<Option<FileStamp>>,
}

/// One author's changes, which become one commit. It costs nothing until it gets its first.
pub struct Batch {
    author: Author,
    conversation: Option<ConversationId>,
    is_for_git: bool,
    journal_bytes: u64,
    /// With a lock that tells other processes that it is still open.
    started: Option<(BatchId, File)>,
    has_changes: bool,
}

impl Batch {
    /// A conversation given here can undo the batch.
    pub fn new(author: Author, conversation: Option<ConversationId>, config: &Config) -> Self {
        let (is_for_git, journal_bytes) = (author.is_committed_under(config), config.manifest.limits.journal_bytes());
        Self { author, conversation, is_for_git, journal_bytes, started: None, has_changes: false }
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
    /// What was found discarded, or was brought back. These are in the event log already.
    pub notices: Vec<Event>,
}

impl Record {
    pub fn new(workspace: Arc<Workspace>, state: Arc<State>) -> Self {
        Self { workspace, state, okf_checked: Mutex::default() }
    }

    /// Makes all of the changes or none, if their author may. They are on disk and in the journal when this returns.
    pub fn apply(&self, batch: &mut Batch, set: &ChangeSet) -> Result<Applied, Failure> {
        let (_lock, git) = self.begin()?;
        self.apply_locked(git.as_ref(), batch, set)
    }

    /// What `apply` would do now, as a unified diff. It fails where `apply` would.
    pub fn preview(&self, set: &ChangeSet) -> Result<String, Failure> {
        let (files, git) =
            (self.workspace.files().map_err(Failure::failed)?, Git::discover(self.workspace.root()).ok());
        judge::judge(&files, &self.state, git.as_ref(), set).map(|plan| diff::of_plan(&plan))
    }

    /// Fails, saying what to do, unless git could take a commit. Gives a warning if one would be easy to lose.
    pub fn check_git(&self) -> Result<Option<&'static str>> {
        let git = Git::open(self.workspace.root())?;
        git.check_index()?;
        // A made-up note, since a rule such as `*.md` doesn't match the folder.
        if git.ignores(&format!("{}notebook/note.md", git.okf)) {
            return Ok(Some("an ignore rule keeps new notes out of commits; `git check-ignore -v NOTE` names it"));
        }
        let detached = "HEAD is detached, so commits go on no branch; `git switch -c NAME` keeps them";
        Ok(git.is_off_branch().then_some(detached))
    }

    /// Says if git would publish `.env`.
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

    /// Takes the lock, and completes any change set that was cut off halfway.
    fn lock(&self) -> Result<File> {
        let lock = self.state.lock_file(RECORD_LOCK)?;
        lock.lock()?;
        self.complete_promises().map(|()| lock)
    }

    /// Takes the lock, and puts right what has happened since it was last held. Gives the repository, if there is one.
    fn begin(&self) -> Result<(File, Option<Git>)> {
        let lock = self.lock()?;
        let git = Git::discover_when_idle(self.workspace.root()).ok();
        // What can't be mended now is tried again, and reported, at the commit.
        let _ = self.mend(git.as_ref());
        Ok((lock, git))
    }

    /// `apply`, for a caller that holds the lock.
    fn apply_locked(&self, git: Option<&Git>, batch: &mut Batch, set: &ChangeSet) -> Result<Applied, Failure> {
        let mut attempts = 1;
        let plan = loop {
            let files = self.workspace.files().map_err(Failure::failed)?;
            let plan = judge::judge(&files, &self.state, git, set)?;
            let Err(error) = self.write(&files, git, batch, &plan) else { break plan };
            match error.downcast_ref() {
                Some(PutError::Overtaken) if attempts < ATTEMPTS => attempts += 1,
                Some(PutError::Overtaken | PutError::InUse | PutError::GitAtWork) => {
                    return Err(Failure::conflict(error));
                }
                _ => return Err(error.into()),
            }
        };
        set.type_proposal.iter().try_for_each(|proposal| self.state.type_proposals().store(proposal))?;
        let files = plan.files.into_iter().map(|change| (change.path, change.after.as_deref().map(version_of)));
        Ok(Applied { files: files.collect(), warnings: plan.warnings })
    }

    /// The same, as a batch of its own, for a change that the record makes unasked.
    fn apply_alone(&self, git: Option<&Git>, author: Author, set: &ChangeSet) -> Result<()> {
        let mut batch = Batch::new(author, None, &self.config());
        let applied = self.apply_locked(git, &mut batch, set);
        batch.started.map(|(id, _)| self.state.journal().close_batches(Some(id))).transpose()?;
        Ok(applied.map(drop)?)
    }

    /// As much of the configuration as can be read. No caller has one to hand when the record acts unasked.
    fn config(&self) -> Config {
        Config::load_leniently(&self.workspace)
    }

    /// Repairs what a person's git commands have done in passing, and gives what there is to tell of that.
    fn mend(&self, git: Option<&Git>) -> Result<Option<Event>> {
        if git.is_some_and(Git::is_busy) {
            return Ok(None);
        }
        let reapplied = git.map(|git| self.reapply(git)).transpose()?.flatten();
        self.withdraw_bare_proposals(git).map(|()| reapplied)
    }
}

fn current_content(files: &Files, path: &WsPath) -> Result<Option<Vec<u8>>, FileError> {
    if_present(files.read(path, rules::MAX_FILE_BYTES as u64))
}
