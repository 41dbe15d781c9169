//! Adopts a folder of notes as a notebook, byte for byte. The files are copied and stored in git before the record's
//! lock is taken, so other writers wait only for one rename and one commit.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use config::notebook::is_settings;
use files::Files;
use gate::{OKF, WsPath};
use git2::Oid;

use crate::commit_message::one_line;
use crate::disk::OkfFolder;
use crate::git::{Edits, Git, NewCommit};
use crate::state::JournalEntry;
use crate::{Author, Batch, Change, ChangeSet, Outcome, Record, Rights};

/// This lock is held during an adoption, so any copy that already exists must have been left by a crash.
const ADOPTION_LOCK: &str = "adoption.lock";
/// The folder in `okf/` that holds the copy until it is complete.
const STAGING_FOLDER: &str = ".adopting";
/// The name of the copy inside that folder.
const COPY_NAME: &str = "notebook";

/// A notebook's files, as blobs in the repository.
pub struct StoredNotebook {
    notebook: WsPath,
    /// The commit at HEAD before the files were read.
    head: Option<Oid>,
    blobs: Vec<(WsPath, Option<Oid>)>,
    warnings: Vec<String>,
}

impl Record {
    /// Makes `files` into the notebook, which appears whole or not at all. `files` are relative to `source`, which may
    /// be the notebook itself. `progress` is called with the current phase and the number of files done so far.
    pub fn adopt(
        &self,
        batch: &mut Batch,
        source: &Path,
        files: &[PathBuf],
        notebook: &WsPath,
        progress: impl Fn(&'static str, usize),
    ) -> Result<Outcome> {
        let adoption_lock = self.state.lock_file(ADOPTION_LOCK)?;
        adoption_lock.lock()?;
        let root = self.workspace.root();
        let is_in_place = source == root.join(notebook.as_str());
        let copy =
            if is_in_place { None } else { Some(self.copy_in(source, files, |count| progress("copying", count))?) };
        let copy_path = if copy.is_some() { Some(WsPath::okf().join(STAGING_FOLDER)?.join(COPY_NAME)?) } else { None };

        let store_early = || {
            store(&Git::discover(root)?, &self.workspace.files()?, notebook, copy_path.as_ref(), |count| {
                progress("storing in git", count)
            })
        };
        // If storing fails here, the commit tries again and reports the error.
        let stored = if batch.is_for_git { store_early().ok() } else { None };
        self.apply(batch, &ChangeSet::new(Rights::Person, [(notebook.clone(), Change::Adopt { copy: copy_path })]))?;
        Ok(self.commit_with(batch, stored.as_ref()))
    }

    /// Copies `files` to a temporary folder in `okf/`. Dropping the result removes whatever is still in that folder.
    fn copy_in(&self, source: &Path, files: &[PathBuf], report_progress: impl Fn(usize)) -> Result<tempfile::TempDir> {
        OkfFolder::open(&self.workspace.files()?)?;
        let okf = self.workspace.root().join(OKF);
        let _ = fs::remove_dir_all(okf.join(STAGING_FOLDER));
        let scratch = tempfile::Builder::new().prefix(STAGING_FOLDER).rand_bytes(0).tempdir_in(okf)?;
        // This keeps the copy out of any `git add -A` that a person runs meanwhile.
        fs::write(scratch.path().join(".gitignore"), "*\n")?;
        let destination = scratch.path().join(COPY_NAME);
        for (count, file) in (1..).zip(files) {
            let (from, to) = (source.join(file), destination.join(file));
            fs::create_dir_all(to.parent().unwrap_or(&destination))?;
            // `fs::copy` is avoided because it would carry over a read-only mode.
            let copy = || {
                let mut copy = fs::File::create_new(&to)?;
                std::io::copy(&mut fs::File::open(&from)?, &mut copy).and_then(|_| copy.sync_data())
            };
            copy().with_context(|| format!("can't copy {}", from.display()))?;
            report_progress(count);
        }
        Ok(scratch)
    }
}

/// Builds the commit for the adoption that `entry` records. It leaves out files that are in the journal, or were
/// committed after they were stored, since those have commits of their own.
pub fn build_commit(
    git: &Git,
    files: &Files,
    entry: &JournalEntry,
    stored: Option<&StoredNotebook>,
    is_journaled: impl Fn(&WsPath) -> bool,
    outcome: &mut Outcome,
) -> Result<Option<NewCommit>> {
    let notebook = &entry.change.path;
    // Files that were in git already get an empty commit, which tells every clone that they are adopted. After a crash
    // that commit may exist, so it is made only at the first attempt.
    let may_be_empty = stored.is_some_and(|stored| stored.notebook == *notebook && !stored.blobs.is_empty());
    let stored = match stored.filter(|stored| stored.notebook == *notebook) {
        Some(stored) => stored,
        None => &store(git, files, notebook, None, |_| {})?,
    };
    outcome.warnings.extend(stored.warnings.iter().cloned());
    let (mut old_head, mut new_head) = (git.lookup(stored.head)?, git.lookup(git.head)?);
    let blobs =
        stored.blobs.iter().filter(|(path, _)| !is_journaled(path)).map(|(path, blob)| (git.path_of(path), *blob));
    let edits: Edits = blobs
        .filter(|(name, blob)| new_head.blob(name) != *blob && new_head.blob(name) == old_head.blob(name))
        .collect();
    let Author::Person { name, .. } = serde_json::from_str(&entry.author)? else { return Ok(None) };
    let message = format!("Adopt {notebook}\n\nBy: {}\n", one_line(&name));
    Ok((may_be_empty || !edits.is_empty()).then(|| NewCommit { author: git.fallback_author(&name), message, edits }))
}

/// Stores a notebook's blobs and trees in git. The files are read from `copy` if given, or else from `notebook`.
fn store(
    git: &Git,
    files: &Files,
    notebook: &WsPath,
    copy: Option<&WsPath>,
    report_progress: impl Fn(usize),
) -> Result<StoredNotebook> {
    let mut stored =
        StoredNotebook { notebook: notebook.clone(), head: git.head, blobs: Vec::new(), warnings: Vec::new() };
    let (top, mut head) = (copy.unwrap_or(notebook), git.lookup(git.head)?);
    let mut folders = vec![top.clone()];
    while let Some(folder) = folders.pop() {
        for (file, metadata) in files.list(&folder).unwrap_or_default() {
            let path = notebook.join(file.below(top).unwrap_or_default())?;
            let name = git.path_of(&path);
            if path.name().starts_with('.') && !is_settings(&path) {
                continue;
            } else if metadata.is_dir() {
                folders.push(file);
                continue;
            } else if let Some(why) = git.reason_not_to_commit(&name, head.has(&name)) {
                stored.warnings.push(format!("{path} was saved but not committed: {why}"));
            } else {
                let content = files.read(&file, u64::MAX).with_context(|| path.to_string())?;
                stored.blobs.push((path, git.store(&name, Some(&content))?));
            }
            report_progress(stored.blobs.len() + stored.warnings.len());
        }
    }
    let edits = stored.blobs.iter().map(|(path, blob)| (git.path_of(path), *blob)).collect();
    git.edit_tree(git.tree_of(git.head)?, &edits)?;
    Ok(stored)
}
