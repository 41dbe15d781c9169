//! Takes a folder of notes in as a notebook, byte for byte. The files are copied and stored in git before the
//! record's lock is taken, so other writers wait only for one rename and one commit.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use config::notebook::is_settings;
use files::Files;
use gate::{OKF, WsPath};
use git2::Oid;

use crate::disk::Okf;
use crate::git::{Edits, Git, NewCommit};
use crate::history::one_line;
use crate::state::JournalEntry;
use crate::{Author, Batch, Change, ChangeSet, Outcome, Record, Rights};

/// Held while a copy is being made, so that any other copy is one that a crash left.
const ADOPTION_LOCK: &str = "adoption.lock";
/// The folder in `okf/` that holds the copy until it is whole, and the copy's name there.
const COPY: &str = ".adopting";
const COPY_INSIDE: &str = "notebook";

/// A notebook's files, as blobs in the repository.
pub struct Stored {
    notebook: WsPath,
    /// What HEAD was before they were read.
    head: Option<Oid>,
    blobs: Vec<(WsPath, Option<Oid>)>,
    warnings: Vec<String>,
}

impl Record {
    /// The notebook appears whole or not at all. `files` are below `source`, which may be the notebook itself.
    /// `progress` hears what is being done, and to how many files so far.
    pub fn adopt(
        &self,
        batch: &mut Batch,
        source: &Path,
        files: &[PathBuf],
        notebook: &WsPath,
        progress: impl Fn(&'static str, usize),
    ) -> Result<Outcome> {
        let only_one = self.state.lock_file(ADOPTION_LOCK)?;
        only_one.lock()?;
        let root = self.workspace.root();
        let copy = (source != root.join(notebook.as_str()))
            .then(|| self.copy_in(source, files, |count| progress("copying", count)))
            .transpose()?;
        let waiting = copy.as_ref().map(|_| WsPath::okf().join(COPY)?.join(COPY_INSIDE)).transpose()?;

        let store_early = || {
            store(&Git::discover(root)?, &self.workspace.files()?, notebook, waiting.as_ref(), |count| {
                progress("storing in git", count)
            })
        };
        // If this fails, the commit tries again and says why.
        let stored = batch.is_for_git.then(store_early).and_then(Result::ok);
        self.apply(batch, &ChangeSet::new(Rights::Person, [(notebook.clone(), Change::Adopt { copy: waiting })]))?;
        Ok(self.commit_with(batch, stored.as_ref()))
    }

    /// Dropping what this gives removes what is left of the copy.
    fn copy_in(&self, source: &Path, files: &[PathBuf], step: impl Fn(usize)) -> Result<tempfile::TempDir> {
        Okf::open(&self.workspace.files()?)?;
        let okf = self.workspace.root().join(OKF);
        let _ = fs::remove_dir_all(okf.join(COPY));
        let scratch = tempfile::Builder::new().prefix(COPY).rand_bytes(0).tempdir_in(okf)?;
        // So that a person's `git add -A` meanwhile leaves it out.
        fs::write(scratch.path().join(".gitignore"), "*\n")?;
        let draft = scratch.path().join(COPY_INSIDE);
        for (count, file) in (1..).zip(files) {
            let (from, to) = (source.join(file), draft.join(file));
            fs::create_dir_all(to.parent().unwrap_or(&draft))?;
            // Not `fs::copy`, which would carry over a read-only mode.
            let copy = || {
                let mut copy = fs::File::create_new(&to)?;
                std::io::copy(&mut fs::File::open(&from)?, &mut copy).and_then(|_| copy.sync_data())
            };
            copy().with_context(|| format!("can't copy {}", from.display()))?;
            step(count);
        }
        Ok(scratch)
    }
}

/// The commit for the adoption that `entry` records. It leaves out files that are in the journal, or were committed
/// after they were stored, since those have commits of their own.
pub fn describe(
    git: &Git,
    files: &Files,
    entry: &JournalEntry,
    stored: Option<&Stored>,
    is_journaled: impl Fn(&WsPath) -> bool,
    outcome: &mut Outcome,
) -> Result<Option<NewCommit>> {
    let notebook = &entry.change.path;
    let stored = match stored.filter(|stored| stored.notebook == *notebook) {
        Some(stored) => stored,
        None => &store(git, files, notebook, None, |_| {})?,
    };
    outcome.warnings.extend(stored.warnings.iter().cloned());
    let (mut then, mut now) = (git.lookup(stored.head)?, git.lookup(git.head)?);
    let blobs =
        stored.blobs.iter().filter(|(path, _)| !is_journaled(path)).map(|(path, blob)| (git.path_of(path), *blob));
    let edits: Edits =
        blobs.filter(|(name, blob)| now.blob(name) != *blob && now.blob(name) == then.blob(name)).collect();
    let Author::Person { name, .. } = serde_json::from_str(&entry.author)? else { return Ok(None) };
    let message = format!("Adopt {notebook}\n\nBy: {}\n", one_line(&name));
    Ok((!edits.is_empty()).then(|| NewCommit { author: git.stand_in_for(&name), message, edits }))
}

/// Stores the blobs and trees of a notebook whose files are in `copy`, or else in place.
fn store(git: &Git, files: &Files, notebook: &WsPath, copy: Option<&WsPath>, step: impl Fn(usize)) -> Result<Stored> {
    let mut stored = Stored { notebook: notebook.clone(), head: git.head, blobs: Vec::new(), warnings: Vec::new() };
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
            } else if let Some(why) = git.objection_to(&name, head.has(&name)) {
                stored.warnings.push(format!("{path} was saved but not committed: {why}"));
            } else {
                let content = files.read(&file, u64::MAX).with_context(|| path.to_string())?;
                stored.blobs.push((path, git.store(&name, Some(&content))?));
            }
            step(stored.blobs.len() + stored.warnings.len());
        }
    }
    let edits = stored.blobs.iter().map(|(path, blob)| (git.path_of(path), *blob)).collect();
    git.edit_tree(git.tree_of(git.head)?, &edits)?;
    Ok(stored)
}
