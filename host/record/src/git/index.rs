//! Updates git's index. Our lock file names its owner, so that a lock left by a crash can be recognised and removed.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use git2::{ErrorClass, Index, IndexEntry, IndexTime, Oid, Repository, Tree};

use super::Unfinished;
use super::tree::Lookup;
use crate::open_writers::has_writer;
use crate::version_of;

/// How long to wait for another git command's lock. Most commands hold the index only for a moment, and one that holds
/// it for longer may be waiting on an editor.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

/// Our hold on `index.lock`. The file contains our marker, the branch, and the commit that the branch is about to move
/// to.
pub struct IndexLock<'a>(&'a Repository);

impl<'a> IndexLock<'a> {
    /// Takes the lock. `owner` distinguishes this workspace from others in the same repository.
    pub fn take(repository: &'a Repository, owner: &str, branch: &str, commit: Oid) -> Result<Self> {
        let lock = lock_path(repository);
        let mut file = tempfile::NamedTempFile::with_prefix_in("openstation-", repository.path())?;
        write!(file, "{}{branch}\n{commit}\n", marker(owner))?;
        wait_for_lock(repository);
        // The lock file appears with its content already written, so it can always be recognised as ours.
        match file.persist_noclobber(&lock) {
            Ok(_) => Ok(Self(repository)),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Err(held_by_another(repository)),
            Err(failure) => Err(failure.error.into()),
        }
    }

    /// Removes the locks that we left in a crash. Call this only under the record's lock, which ensures that no running
    /// process owns an index lock with our marker.
    pub fn clear_stale(repository: &Repository, owner: &str) -> Result<()> {
        let text = fs::read_to_string(lock_path(repository)).unwrap_or_default();
        let Some((branch, commit)) = text.strip_prefix(&marker(owner)).and_then(|rest| rest.split_once('\n')) else {
            return Ok(());
        };
        let folder = if branch == "HEAD" { repository.path() } else { repository.commondir() };
        let branch_lock = folder.join(format!("{branch}.lock"));
        if fs::read_to_string(&branch_lock).is_ok_and(|written| commit.starts_with(&written)) {
            fs::remove_file(branch_lock)?;
        }
        Ok(fs::remove_file(lock_path(repository))?)
    }

    /// Updates these paths in the index to match `tree`, and leaves the others alone. Returns the draft that `restore`
    /// needs.
    pub fn update<'p>(
        &self,
        mut draft: DraftIndex,
        tree: &Tree<'_>,
        paths: impl Iterator<Item = &'p String>,
    ) -> Result<DraftIndex> {
        if read_index(self.0)? != draft.original {
            let file = draft.file.clone();
            drop(draft);
            draft = DraftIndex::at(self.0, file)?;
        }
        let mut lookup = Lookup::new(self.0, Some(tree.clone()));
        for path in paths {
            match lookup.file(path) {
                Some((id, mode)) => draft.index.add(&entry(path, id, mode))?,
                None => draft.index.remove_path(Path::new(path))?,
            }
        }
        draft.index.write()?;
        self.install(&draft).map(|()| draft)
    }

    /// Puts back the index that `update` replaced.
    pub fn restore(&self, draft: &DraftIndex) -> Result<()> {
        match draft.original {
            Some(_) => draft.write_original().map_err(Into::into).and_then(|()| self.install(draft)),
            None => Ok(fs::remove_file(self.0.path().join("index"))?),
        }
    }

    fn install(&self, draft: &DraftIndex) -> Result<()> {
        // libgit2 never syncs an index, and after a power cut an empty one stops every git command.
        File::open(&draft.file)?.sync_all()?;
        Ok(fs::rename(&draft.file, self.0.path().join("index"))?)
    }
}

impl Drop for IndexLock<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(lock_path(self.0));
    }
}

/// A copy of the index, which the repository handle uses in place of the real one. Reading an index is most of a
/// commit's cost, so it is read only once.
pub struct DraftIndex {
    pub index: Index,
    file: PathBuf,
    original: Option<Vec<u8>>,
    /// The original's modification time. Git compares it with each entry's time, to notice edits made in the same
    /// instant.
    modified: Option<SystemTime>,
}

impl DraftIndex {
    /// Call this only under the record's lock, since each `owner` has one file.
    pub fn open(repository: &Repository, owner: &str) -> Result<Self> {
        Self::at(repository, repository.path().join(format!("openstation-index-{:.8}", version_of(owner.as_bytes()))))
    }

    fn at(repository: &Repository, file: PathBuf) -> Result<Self> {
        for leftover in [&file, &file.with_extension("lock")] {
            let _ = fs::remove_file(leftover);
        }
        let modified = repository.path().join("index").metadata().and_then(|it| it.modified()).ok();
        // Create the value first, so that its `Drop` removes the copy if a step below fails.
        let mut draft = Self { index: Index::new()?, original: read_index(repository)?, file, modified };
        draft.write_original().with_context(|| format!("can't write in {}", repository.path().display()))?;
        draft.index = usable(Index::open(&draft.file))?;
        repository.set_index(&mut draft.index)?;
        Ok(draft)
    }

    fn write_original(&self) -> std::io::Result<()> {
        let Some(bytes) = &self.original else { return Ok(()) };
        fs::write(&self.file, bytes)?;
        self.modified.map_or(Ok(()), |time| File::open(&self.file)?.set_modified(time))
    }
}

impl Drop for DraftIndex {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.file);
    }
}

/// Returns the index if it can be updated, and otherwise fails with advice.
pub fn usable(opened: Result<Index, git2::Error>) -> Result<Index> {
    let index = opened.map_err(|error| match error.class() {
        _ if error.message().contains("mandatory extension") => {
            anyhow!("git's index is split or sparse; turn off core.splitIndex and index.sparse")
        }
        ErrorClass::Index => anyhow!(".git/index is damaged ({}); delete it and run `git reset`", error.message()),
        _ => error.into(),
    })?;
    ensure!(!index.has_conflicts(), Unfinished::Conflicts);
    Ok(index)
}

fn read_index(repository: &Repository) -> std::io::Result<Option<Vec<u8>>> {
    match fs::read(repository.path().join("index")) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// Git refuses some names, such as `git~1`, for the sake of other filesystems.
pub fn accepts_name(path: &str) -> bool {
    let is_short_git = |name: &str| name.to_ascii_lowercase().starts_with("git~1");
    !path.split('/').any(is_short_git)
}

/// Waits for a git command that has only just taken the index. Returns whether there was one.
pub fn wait_for_lock(repository: &Repository) -> bool {
    let age = || lock_path(repository).metadata().ok()?.modified().ok().map(|time| time.elapsed().unwrap_or_default());
    let (started, mut has_waited) = (Instant::now(), false);
    while age().is_some_and(|age| age.max(started.elapsed()) < LOCK_TIMEOUT) {
        std::thread::sleep(Duration::from_millis(2));
        has_waited = true;
    }
    has_waited
}

/// Whether a git command is changing files now. Git keeps its lock file open while it does so. A lock file that is
/// closed was abandoned, or belongs to a command that is waiting on an editor.
pub fn is_in_use(repository: &Repository) -> bool {
    File::open(lock_path(repository)).is_ok_and(has_writer)
}

pub fn is_locked(repository: &Repository) -> bool {
    lock_path(repository).exists()
}

pub fn held_by_another(repository: &Repository) -> anyhow::Error {
    anyhow!("another git command holds {}; if none is running, delete that file", lock_path(repository).display())
}

fn lock_path(repository: &Repository) -> PathBuf {
    repository.path().join("index.lock")
}

fn marker(owner: &str) -> String {
    format!("openstation {owner:?}\n")
}

/// Builds an index entry with no size or times, which makes git compare the file's content the next time it checks.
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

#[cfg(test)]
mod tests {
    use git2::FileMode;

    use super::*;

    #[test]
    fn what_is_staged_after_the_draft_was_taken_stays_staged() {
        let folder = tempfile::tempdir().unwrap();
        let ours = Repository::init(&folder).unwrap();
        let (blob, draft) = (ours.blob(b"text").unwrap(), DraftIndex::open(&ours, "okf/").unwrap());
        let open = || Index::open(&ours.path().join("index")).unwrap();
        let mut theirs = open();
        theirs.add(&entry("theirs", blob, FileMode::Blob.into())).and_then(|()| theirs.write()).unwrap();

        let mut tree = ours.treebuilder(None).unwrap();
        tree.insert("ours", blob, FileMode::Blob.into()).unwrap();
        let tree = ours.find_tree(tree.write().unwrap()).unwrap();
        IndexLock::take(&ours, "okf/", "HEAD", blob).unwrap().update(draft, &tree, ["ours".into()].iter()).unwrap();
        assert_eq!(Vec::from_iter(open().iter().map(|entry| entry.path)), [&b"ours"[..], b"theirs"]);
    }
}
