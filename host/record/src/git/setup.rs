//! Finds or creates the workspace's repository, and explains how to fix one that libgit2 can't use.

use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result, bail};
use git2::{ErrorCode, Repository};

use super::Git;

#[derive(Debug, thiserror::Error)]
enum UnusableFormat {
    #[error(
        "the git repository stores its branches as a reftable, which OpenStation can't use; \
         run `git refs migrate --ref-format=files` or, before git 2.48, `{}`",
        recreate_command("--ref-format=files")
    )]
    Reftable,
    #[error(
        "the git repository uses SHA-256, which OpenStation can't use; run `{}`",
        recreate_command("--object-format=sha1")
    )]
    Sha256,
    #[error("the git repository has an extension that OpenStation can't use ({0}); clone it anew without that")]
    Extension(String),
}

/// A command line that copies the repository's history into a new one in the same place.
fn recreate_command(format: &str) -> String {
    format!(
        "mv .git ../old.git && git init {format} -b \"$(git -C ../old.git branch --show-current)\" && \
         git -C ../old.git fast-export --all | git fast-import && git reset"
    )
}

/// Makes `root` a repository, unless its `okf/` is already in a repository that doesn't ignore it. Returns whether it
/// created one. A new workspace also gets its own repository if the enclosing one has an unusable format.
pub fn init_repository(root: &Path, is_new_workspace: bool) -> Result<bool> {
    let is_in_repository = match Git::discover(root) {
        Ok(git) => !git.ignores(&git.okf),
        Err(error) => error.is::<UnusableFormat>() && !is_new_workspace,
    };
    if is_in_repository || root.join(".git").exists() {
        return Ok(false);
    }
    Repository::init(root).with_context(|| format!("can't make {} a git repository", root.display()))?;
    Ok(true)
}

/// Makes the first commit of a repository that `init_repository` has just made. Files that git ignores are left out.
pub fn commit_first_files(root: &Path, files: &[&str]) -> Result<()> {
    let git = Git::discover(root)?;
    let (mut index, user) = (git.repository.index()?, git.user()?);
    files.iter().filter(|file| !git.ignores(file)).try_for_each(|file| index.add_path(Path::new(file)))?;
    let tree = git.repository.find_tree(index.write_tree()?)?;
    index.write()?;
    git.repository.commit(Some("HEAD"), &user, &user, "Set up the workspace\n", &tree, &[])?;
    Ok(())
}

/// Fails, with advice, if the workspace's repository has a format that OpenStation can't use.
pub fn check_repository_format(root: &Path) -> Result<()> {
    match Git::discover(root) {
        Err(error) if error.is::<UnusableFormat>() => Err(error),
        _ => Ok(()),
    }
}

/// Returns the root of the workspace's repository, if that is a folder above the workspace.
pub fn outer_repository(root: &Path) -> Option<PathBuf> {
    let root = root.canonicalize().ok()?;
    Git::discover(&root).ok().map(|git| git.workdir).filter(|workdir| !workdir.starts_with(&root))
}

/// Looks for a repository in `start` and the folders above it.
pub fn find_repository(root: &Path, start: &Path) -> Result<Repository> {
    static TUNED: Once = Once::new();
    TUNED.call_once(tune_libgit2);
    let error = match Repository::discover(start) {
        Ok(repository) => return Ok(repository),
        Err(error) => error,
    };
    // libgit2 has no error codes for unsupported formats, so match on its messages.
    match error.message().strip_prefix("unsupported extension name ") {
        Some("extensions.refstorage") => bail!(UnusableFormat::Reftable),
        Some(name) => bail!(UnusableFormat::Extension(name.into())),
        None if error.message().starts_with("unknown object format") => bail!(UnusableFormat::Sha256),
        None if error.code() == ErrorCode::NotFound => {
            bail!("{0} is not a git repository; run `git init` in {0}", root.display())
        }
        None => bail!(error),
    }
}

fn tune_libgit2() {
    // Both checks would read back and rehash the objects that a commit has just written.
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
