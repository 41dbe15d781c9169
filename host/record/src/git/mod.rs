//! Opens the git repository that holds `okf/`, and answers questions about its state.

mod changes;
mod commit;
mod index;
mod pack;
mod setup;
mod tree;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use base::file_stamp::FileStamp;
pub use changes::Blobs;
pub use commit::{HeadMoved, NewCommit};
use gate::{OKF, WsPath};
use git2::{AttrCheckFlags, AttrValue, ErrorCode, Oid, Repository, RepositoryState, Tree};
pub use index::DraftIndex;
use index::IndexLock;
pub use setup::{check_repository_format, commit_first_files, init_repository, outer_repository};
pub use tree::{Edits, Lookup};

/// The name used in place of a branch's when HEAD is detached.
pub const DETACHED: &str = "HEAD";

pub struct Git {
    pub repository: Repository,
    pub workdir: PathBuf,
    /// The path of `okf/` from the repository's root, ending in `/`. It is empty if `okf/` is the root.
    pub okf: String,
    /// The commit at HEAD when the repository was opened. Committing fails if HEAD has moved since.
    pub head: Option<Oid>,
    /// The full name of the branch that was checked out, or `DETACHED`.
    pub branch: String,
}

/// A person has an unfinished git operation, and aborting it may reset the files.
#[derive(Debug, thiserror::Error)]
pub enum Unfinished {
    #[error("git is in the middle of {0}; finish or abort it")]
    Operation(&'static str),
    #[error("git has unresolved conflicts; resolve them")]
    Conflicts,
}

impl Git {
    /// Opens the repository. Fails, with advice, if an operation such as a rebase is in progress.
    pub fn open(root: &Path) -> Result<Self> {
        let git = Self::discover(root)?;
        git.ensure_no_operation().map(|()| git)
    }

    pub fn discover(root: &Path) -> Result<Self> {
        let okf = root.canonicalize()?.join(OKF);
        let repository = setup::find_repository(root, if okf.is_dir() { &okf } else { root })?;
        let workdir = repository.workdir().context("the git repository is bare")?.canonicalize()?;
        let okf = okf.strip_prefix(&workdir)?.iter().map(|name| format!("{}/", name.display())).collect();
        let (branch, head) = checked_out(&repository)?;
        Ok(Self { repository, workdir, okf, head, branch })
    }

    /// Like `discover`, but clears our stale locks and waits briefly for a git command that has just started. Call this
    /// only under the record's lock.
    pub fn discover_when_idle(root: &Path) -> Result<Self> {
        let mut git = Self::discover(root)?;
        IndexLock::clear_stale(&git.repository, &git.okf)?;
        if index::wait_for_lock(&git.repository) {
            (git.branch, git.head) = checked_out(&git.repository)?;
        }
        Ok(git)
    }

    /// Names the operation that is in progress, as in "a rebase".
    pub fn operation(&self) -> Option<&'static str> {
        use RepositoryState as State;
        match self.repository.state() {
            State::Clean => None,
            State::Merge if self.has_committed_the_merge() => None,
            State::Merge => Some("a merge"),
            State::Revert | State::RevertSequence => Some("a revert"),
            State::CherryPick | State::CherryPickSequence => Some("a cherry-pick"),
            State::Bisect => Some("a bisection"),
            State::Rebase | State::RebaseInteractive | State::RebaseMerge => Some("a rebase"),
            State::ApplyMailbox | State::ApplyMailboxOrRebase => Some("applying patches"),
        }
    }

    /// Whether the merge in progress is already committed. Git runs the `post-merge` hook before it removes
    /// `MERGE_HEAD`.
    fn has_committed_the_merge(&self) -> bool {
        let merged = self.head.and_then(|head| self.repository.find_commit(head).ok()?.parent_id(1).ok());
        merged.is_some() && merged == self.repository.refname_to_id("MERGE_HEAD").ok()
    }

    /// Whether a git command is changing files, even after a short wait for it to end.
    pub fn is_changing_files(&self) -> bool {
        index::wait_for_lock(&self.repository);
        index::is_in_use(&self.repository)
    }

    pub fn ensure_no_operation(&self) -> Result<()> {
        self.operation().map_or(Ok(()), |operation| Err(Unfinished::Operation(operation).into()))
    }

    pub fn ensure_unlocked(&self) -> Result<()> {
        if index::is_locked(&self.repository) { Err(index::held_by_another(&self.repository)) } else { Ok(()) }
    }

    /// Fails, with advice, if the index can't be updated for a commit.
    pub fn check_index(&self) -> Result<()> {
        index::usable(self.repository.index()).map(drop)
    }

    /// Whether the files on disk may be halfway between two commits.
    pub fn is_busy(&self) -> bool {
        self.operation().is_some() || index::is_locked(&self.repository)
    }

    /// Whether an operation is in progress or HEAD is detached. The person is then likely to switch back to other
    /// files, and won't expect that to lose anything.
    pub fn is_off_branch(&self) -> bool {
        self.operation().is_some() || self.branch == DETACHED
    }

    /// Returns a snapshot that changes whenever a git command that can change files starts or ends.
    pub fn activity(&self) -> [Option<FileStamp>; 2] {
        ["index", "index.lock"].map(|name| FileStamp::of(&self.repository.path().join(name)))
    }

    /// Converts a workspace path in `okf/` to a path from the repository's root.
    pub fn path_of(&self, path: &WsPath) -> String {
        format!("{}{}", self.okf, path.in_okf().unwrap_or_default())
    }

    /// The reverse of `path_of`, for a path in `okf/`.
    pub fn workspace_path(&self, path: &Path) -> Option<WsPath> {
        let inside = path.strip_prefix(&self.okf).ok()?.to_str()?;
        WsPath::okf().join(inside).ok().filter(|path| path.in_okf() == Some(inside))
    }

    pub fn tree_of(&self, commit: Option<Oid>) -> Result<Option<Tree<'_>>> {
        Ok(commit.map(|id| self.repository.find_commit(id)?.tree()).transpose()?)
    }

    pub fn lookup(&self, commit: Option<Oid>) -> Result<Lookup<'_>> {
        Ok(Lookup::new(&self.repository, self.tree_of(commit)?))
    }

    pub fn content(&self, blob: Option<Oid>) -> Result<Option<Vec<u8>>> {
        Ok(blob.map(|id| self.repository.find_blob(id)).transpose()?.map(|blob| blob.content().into()))
    }

    /// Stores content as `git add` would, with the repository's line-end conversion.
    pub fn store(&self, path: &str, content: Option<&[u8]>) -> Result<Option<Oid>> {
        let Some(content) = content else { return Ok(None) };
        if is_stored_as_it_is(content) {
            return Ok(Some(self.repository.blob(content)?));
        }
        let mut writer = self.repository.blob_writer(Some(Path::new(path)))?;
        writer.write_all(content)?;
        Ok(Some(writer.commit()?))
    }

    pub fn draft_index(&self) -> Result<DraftIndex> {
        DraftIndex::open(&self.repository, &self.okf)
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.repository.is_path_ignored(path).unwrap_or(false)
    }

    /// Whether a person's rule keeps this file's plain content out of commits.
    pub fn keeps_out(&self, path: &str, is_tracked: bool) -> bool {
        self.has_filter(path) || (!is_tracked && self.ignores(path))
    }

    fn has_filter(&self, path: &str) -> bool {
        let filter = self.repository.get_attr(Path::new(path), "filter", AttrCheckFlags::default()).ok().flatten();
        matches!(AttrValue::from_string(filter), AttrValue::String(_))
    }

    /// Returns the reason why this path can't be committed, if there is one.
    pub fn reason_not_to_commit(&self, path: &str, is_tracked: bool) -> Option<&'static str> {
        let mut folders = Path::new(path).ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        if self.has_filter(path) {
            // Committing without the filter could publish in the clear what git-crypt should have encrypted.
            Some("it has a git filter, which isn't run here; commit it yourself")
        } else if is_tracked {
            None
        } else if self.ignores(path) {
            Some("git ignores it")
        } else if folders.any(|folder| self.workdir.join(folder).join(".git").exists()) {
            Some("it is inside another git repository")
        } else {
            (!index::accepts_name(path)).then_some("git doesn't accept its name")
        }
    }

    /// Returns the tip of every local branch, and HEAD.
    pub fn branch_tips(&self) -> Result<Vec<Oid>> {
        let branches = self.repository.references_glob("refs/heads/*")?.flatten();
        Ok(branches.filter_map(|branch| branch.target()).chain(self.head).collect())
    }

    /// Returns the commits reachable from `tips` but not from `others`, oldest first. Ids that git has pruned are
    /// skipped.
    pub fn commits_between(&self, others: &[Oid], tips: &[Oid]) -> Result<Vec<Oid>> {
        let mut walk = self.repository.revwalk()?;
        walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::TIME | git2::Sort::REVERSE)?;
        let exists = |id: &&Oid| self.repository.find_commit(**id).is_ok();
        tips.iter().filter(exists).try_for_each(|id| walk.push(*id))?;
        others.iter().filter(exists).try_for_each(|id| walk.hide(*id))?;
        Ok(walk.collect::<Result<_, _>>()?)
    }

    /// Replaces a libgit2 error with a clear one if the disk is full. After a short write, libgit2 gives no message, or
    /// the message of an earlier error.
    pub fn explain_full_disk(&self, error: anyhow::Error) -> anyhow::Error {
        let free_bytes = rustix::fs::statvfs(self.repository.path()).map(|disk| disk.f_bavail * disk.f_frsize);
        if error.is::<git2::Error>() && free_bytes.is_ok_and(|free| free < 1 << 20) {
            return anyhow!("can't write {}: {}", self.repository.path().display(), rustix::io::Errno::NOSPC);
        }
        error
    }
}

/// Git converts only line ends and `$Id$`, and finding out whether it would takes dozens of system calls for each file.
fn is_stored_as_it_is(content: &[u8]) -> bool {
    !content.contains(&b'\r') && memchr::memmem::find(content, b"$Id").is_none()
}

/// Returns the branch that is checked out and its commit, which is `None` before the first commit.
fn checked_out(repository: &Repository) -> Result<(String, Option<Oid>)> {
    let head = repository.find_reference("HEAD")?;
    let branch = head.symbolic_target_bytes().map_or(DETACHED.into(), |name| String::from_utf8_lossy(name).into());
    match head.resolve() {
        Err(error) if error.code() == ErrorCode::NotFound => Ok((branch, None)),
        resolved => Ok((branch, resolved?.target())),
    }
}
