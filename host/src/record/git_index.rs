//! Updates git's index under a lock that says whose it is, so that a crash can be cleaned up after.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use git2::{FileMode, Index, IndexEntry, IndexTime, Oid, Repository, Tree};

/// `index.lock`, holding our mark, the branch, and the commit that it is about to move to.
pub struct IndexLock<'a>(&'a Repository);

impl<'a> IndexLock<'a> {
    /// `owner` tells this workspace from others in the same repository.
    pub fn take(repository: &'a Repository, owner: &str, branch: &str, commit: Oid) -> Result<Self> {
        let lock = lock_path(repository);
        let mut file = tempfile::NamedTempFile::with_prefix_in("openstation-", repository.path())?;
        write!(file, "{}{branch}\n{commit}\n", mark(owner))?;
        // It appears with its content, so there is no moment at which it can't be recognised.
        match file.persist_noclobber(&lock) {
            Ok(_) => Ok(Self(repository)),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {
                bail!("another git command holds {}; if none is running, delete that file", lock.display())
            }
            Err(failure) => Err(failure.error.into()),
        }
    }

    /// Call this only under the record's lock, when a lock with our mark can have no live owner.
    pub fn clear_stale(repository: &Repository, owner: &str) -> Result<()> {
        let text = fs::read_to_string(lock_path(repository)).unwrap_or_default();
        let Some((branch, commit)) = text.strip_prefix(&mark(owner)).and_then(|rest| rest.split_once('\n')) else {
            return Ok(());
        };
        let folder = if branch == "HEAD" { repository.path() } else { repository.commondir() };
        let branch_lock = folder.join(format!("{branch}.lock"));
        if fs::read_to_string(&branch_lock).is_ok_and(|written| commit.starts_with(&written)) {
            fs::remove_file(branch_lock)?;
        }
        Ok(fs::remove_file(lock_path(repository))?)
    }

    /// Makes the index agree with `tree` on these paths, and on these alone.
    pub fn update<'p>(&self, tree: &Tree<'_>, paths: impl Iterator<Item = &'p String>) -> Result<()> {
        let (real, copy) = (self.0.path().join("index"), self.0.path().join("openstation-index"));
        for leftover in [&copy, &copy.with_extension("lock")] {
            let _ = fs::remove_file(leftover);
        }
        if real.exists() {
            fs::copy(&real, &copy)?;
            // Git compares this time with each entry's, to notice edits made in the same instant.
            File::open(&copy)?.set_modified(real.metadata()?.modified()?)?;
        }
        let mut index = Index::open(&copy)?;
        self.0.set_index(&mut index)?;
        for path in paths {
            match tree.get_path(Path::new(path)).ok().filter(|found| found.filemode() != i32::from(FileMode::Tree)) {
                Some(found) => index.add(&entry(path, found.id(), found.filemode()))?,
                None => index.remove_path(Path::new(path))?,
            }
        }
        index.write()?;
        Ok(fs::rename(copy, real)?)
    }
}

impl Drop for IndexLock<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(lock_path(self.0));
    }
}

/// Git refuses some names, such as `git~1`, for the sake of other filesystems.
pub fn accepts_name(path: &str) -> bool {
    let is_short_git = |name: &str| name.to_ascii_lowercase().starts_with("git~1");
    !path.split('/').any(is_short_git)
}

fn lock_path(repository: &Repository) -> PathBuf {
    repository.path().join("index.lock")
}

fn mark(owner: &str) -> String {
    format!("openstation {owner:?}\n")
}

/// With no size or times, git compares the file's content the next time that it looks.
fn entry(path: &str, id: Oid, mode: i32) -> IndexEntry {
    let never = IndexTime::new(0, 0);
    IndexEntry {
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        mode: mode as u32,
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path: path.into(),
    }
}
