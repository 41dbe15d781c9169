//! The git repository that holds `okf/`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result, anyhow, bail, ensure};
use git2::{AttrCheckFlags, AttrValue, ErrorCode, FileMode, Oid, Repository, RepositoryState, Signature, Tree};

use super::git_index::{self, Draft, IndexLock};
use crate::gate::{OKF, WsPath};

/// Paths from the repository's root, each with its new blob or `None` to delete it.
pub type Edits = BTreeMap<String, Option<Oid>>;

pub struct NewCommit {
    /// `None` is the repository's own user.
    pub author: Option<(String, String)>,
    pub message: String,
    pub edits: Edits,
}

pub struct Git {
    pub(super) repository: Repository,
    pub(super) workdir: PathBuf,
    /// From the repository's root, ending in `/`; empty if `okf/` is that root.
    pub(super) okf: String,
    /// What HEAD was when this was opened. Commits go on top of it, or not at all.
    pub(super) head: Option<Oid>,
}

/// Makes `root` a repository, unless one already keeps its `okf/`. Returns whether it did.
pub fn init_repository(root: &Path) -> Result<bool> {
    if Git::discover(root).is_ok_and(|git| !git.ignores(&git.okf)) || root.join(".git").exists() {
        return Ok(false);
    }
    Repository::init(root).with_context(|| format!("can't make {} a git repository", root.display()))?;
    Ok(true)
}

/// The repository that takes the workspace's commits, if it is a larger one.
pub fn outer_repository(root: &Path) -> Option<PathBuf> {
    let root = root.canonicalize().ok()?;
    Git::discover(&root).ok().map(|git| git.workdir).filter(|workdir| !workdir.starts_with(&root))
}

impl Git {
    /// Fails, saying what to do, unless a commit could be made now.
    pub fn open(root: &Path) -> Result<Self> {
        let git = Self::discover(root)?;
        let state = git.repository.state();
        ensure!(
            state == RepositoryState::Clean,
            "git is in the middle of an operation ({state:?}); finish or abort it"
        );
        Ok(git)
    }

    pub(super) fn ignores(&self, path: &str) -> bool {
        self.repository.is_path_ignored(path).unwrap_or(false)
    }

    pub(super) fn discover(root: &Path) -> Result<Self> {
        static TUNED: Once = Once::new();
        TUNED.call_once(tune_libgit2);
        let okf = root.canonicalize()?.join(OKF);
        let repository = match Repository::discover(if okf.is_dir() { &okf } else { root }) {
            Err(error) if error.code() == ErrorCode::NotFound => {
                bail!("{0} is not a git repository; run `git init` in {0}", root.display())
            }
            found => found?,
        };
        let workdir = repository.workdir().context("the git repository is bare")?.canonicalize()?;
        let okf = okf.strip_prefix(&workdir)?.iter().map(|name| format!("{}/", name.display())).collect();
        let head = match repository.head() {
            Err(error) if error.code() == ErrorCode::UnbornBranch => None,
            head => head?.target(),
        };
        Ok(Self { repository, workdir, okf, head })
    }

    pub fn path_of(&self, path: &WsPath) -> String {
        format!("{}{}", self.okf, path.in_okf().unwrap_or_default())
    }

    /// An author for a person, unless git knows who they are.
    pub fn stand_in_for(&self, person: &str) -> Option<(String, String)> {
        self.repository
            .signature()
            .is_err()
            .then(|| (person.replace(['<', '>'], ""), "human@openstation.invalid".into()))
    }

    pub fn blob_at_head(&self, path: &str) -> Result<Option<Oid>> {
        let entry = self.head_tree()?.and_then(|tree| tree.get_path(Path::new(path)).ok());
        Ok(entry.filter(|entry| entry.filemode() != i32::from(FileMode::Tree)).map(|entry| entry.id()))
    }

    /// Stores content as `git add` would, with the repository's line-end conversion.
    pub fn store(&self, path: &str, content: Option<&[u8]>) -> Result<Option<Oid>> {
        let Some(content) = content else { return Ok(None) };
        let mut writer = self.repository.blob_writer(Some(Path::new(path)))?;
        writer.write_all(content)?;
        Ok(Some(writer.commit()?))
    }

    pub fn draft_index(&self) -> Result<Draft> {
        Draft::open(&self.repository, &self.okf)
    }

    /// Why this path can't be committed, if it can't.
    pub fn objection_to(&self, path: &str, is_tracked: bool) -> Option<&'static str> {
        let mut folders = Path::new(path).ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        let filter = self.repository.get_attr(Path::new(path), "filter", AttrCheckFlags::default()).ok().flatten();
        if matches!(AttrValue::from_string(filter), AttrValue::String(_)) {
            // Without it, what git-crypt should have encrypted would be committed in the clear.
            Some("it has a git filter, which isn't run here; commit it yourself")
        } else if is_tracked {
            None
        } else if self.ignores(path) {
            Some("git ignores it")
        } else if folders.any(|folder| self.workdir.join(folder).join(".git").exists()) {
            Some("it is inside another git repository")
        } else {
            (!git_index::accepts_name(path)).then_some("git doesn't accept its name")
        }
    }

    /// Adds commits to HEAD and their paths to the index, and touches nothing else.
    pub fn commit(&self, draft: Draft, commits: &[NewCommit]) -> Result<Vec<Oid>> {
        let user = self.repository.signature().or_else(|_| Signature::now("OpenStation", "openstation@localhost"))?;
        let mut tip = self.head.map(|id| self.repository.find_commit(id)).transpose()?;
        let mut ids = Vec::new();
        for commit in commits {
            let edits: Vec<_> = commit.edits.iter().map(|(path, blob)| (path.as_str(), *blob)).collect();
            let tree = self.edit_tree(tip.as_ref().map(git2::Commit::tree).transpose()?, &edits)?;
            let author = commit.author.as_ref().map(|(name, email)| Signature::now(name, email)).transpose()?;
            let parents: Vec<_> = tip.iter().collect();
            let id = self.repository.commit(
                None,
                author.as_ref().unwrap_or(&user),
                &user,
                &commit.message,
                &tree,
                &parents,
            )?;
            tip = Some(self.repository.find_commit(id)?);
            ids.push(id);
        }
        let Some(tip) = tip.filter(|_| !ids.is_empty()) else { return Ok(ids) };

        let head = self.repository.find_reference("HEAD")?;
        let branch = String::from_utf8_lossy(head.symbolic_target_bytes().unwrap_or(b"HEAD"));
        let lock = IndexLock::take(&self.repository, &self.okf, &branch, tip.id())?;
        // The index goes first: after a crash in between, the journal still asks for the commit.
        lock.update(draft, &tip.tree()?, commits.iter().flat_map(|commit| commit.edits.keys()))?;
        let reflog =
            format!("commit: {}", commits.last().and_then(|last| last.message.lines().next()).unwrap_or_default());
        match self.head {
            Some(old) => self.repository.reference_matching(&branch, tip.id(), true, old, &reflog),
            None => self.repository.reference(&branch, tip.id(), false, &reflog),
        }?;
        Ok(ids)
    }

    /// After a short write libgit2 gives no message, or that of an earlier error.
    pub fn blame_full_disk(&self, error: anyhow::Error) -> anyhow::Error {
        let free_bytes = rustix::fs::statvfs(self.repository.path()).map(|disk| disk.f_bavail * disk.f_frsize);
        match error.is::<git2::Error>() && free_bytes.is_ok_and(|free| free < 1 << 20) {
            true => anyhow!("can't write {}: {}", self.repository.path().display(), rustix::io::Errno::NOSPC),
            false => error,
        }
    }

    pub fn clear_own_stale_locks(&self) -> Result<()> {
        IndexLock::clear_stale(&self.repository, &self.okf)
    }

    fn head_tree(&self) -> Result<Option<Tree<'_>>> {
        Ok(self.head.map(|id| self.repository.find_commit(id)?.tree()).transpose()?)
    }

    /// libgit2's own tree updater fails when a file becomes a folder, and keeps emptied folders.
    fn edit_tree(&self, base: Option<Tree<'_>>, edits: &[(&str, Option<Oid>)]) -> Result<Tree<'_>> {
        let mut builder = self.repository.treebuilder(base.as_ref())?;
        let mode_of = |name: &str| base.as_ref().and_then(|tree| tree.get_name(name)).map(|entry| entry.filemode());
        let mut folders = BTreeMap::<&str, Vec<_>>::new();
        for &(path, blob) in edits {
            match (path.split_once('/'), blob) {
                (Some((folder, rest)), _) => folders.entry(folder).or_default().push((rest, blob)),
                (None, Some(blob)) => {
                    let executable = mode_of(path).filter(|mode| *mode == i32::from(FileMode::BlobExecutable));
                    builder.insert(path, blob, executable.unwrap_or(FileMode::Blob.into()))?;
                }
                (None, None) if mode_of(path).is_some() => builder.remove(path)?,
                (None, None) => {}
            }
        }
        for (name, edits) in folders {
            let old = builder.get(name)?.and_then(|entry| self.repository.find_tree(entry.id()).ok());
            let was_folder = old.is_some();
            match self.edit_tree(old, &edits)? {
                tree if !tree.is_empty() => _ = builder.insert(name, tree.id(), FileMode::Tree.into())?,
                _ if was_folder => builder.remove(name)?,
                _ => {}
            }
        }
        Ok(self.repository.find_tree(builder.write()?)?)
    }
}

fn tune_libgit2() {
    // Each would read back and hash again the objects that a commit has just written.
    git2::opts::strict_object_creation(false);
    git2::opts::strict_hash_verification(false);
    // SAFETY: the calls above have started libgit2, and this option takes one `int`.
    #[expect(
        unsafe_code,
        reason = "git2 doesn't offer it, and without it a power cut can leave HEAD on an empty object"
    )]
    unsafe {
        libgit2_sys::git_libgit2_opts(libgit2_sys::GIT_OPT_ENABLE_FSYNC_GITDIR as _, 1);
    }
}
