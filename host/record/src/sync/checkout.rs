//! Moves the branch and the files forward to a commit, or changes nothing.
//!
//! Git checks a file and then replaces it, which loses a save that happens in between. So existing notes are changed
//! through the record, and git writes only the other files.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use files::Files;
use gate::WsPath;
use git2::{Delta, DiffDelta, DiffOptions, FileMode, Oid, Tree};

use super::command::GitCommand;
use crate::git::{Edits, Git};
use crate::rules::MAX_FILE_BYTES;
use crate::state::FileChange;
use crate::{Author, Change, ChangeSet, Record, Rights, current_content};

/// Limits on how much the record writes itself, since each file costs two syncs to disk while other writers wait.
/// Beyond the limits, the files that were edited longest ago are left to git.
const MAX_FILES: usize = 300;
const MAX_BYTES: usize = 16 << 20;

impl Record {
    /// Checks out `target`, and returns the paths that changed outside `okf/`. Call this under the record's lock.
    pub(super) fn check_out(
        &self,
        command: &GitCommand<'_>,
        git: &Git,
        target: Oid,
        reflog: &str,
    ) -> Result<Vec<String>> {
        let (repository, files) = (&git.repository, self.workspace.files()?);
        let old = git.edit_tree(git.tree_of(git.head)?, &Edits::new())?;
        let new = repository.find_commit(target)?.tree()?;
        let mut options = DiffOptions::new();
        let diff = repository.diff_tree_to_tree(Some(&old), Some(&new), Some(options.include_typechange(true)))?;
        let deltas: Vec<_> = diff.deltas().collect();
        let name_of = |delta: &DiffDelta<'_>| {
            String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned()
        };
        let index = repository.index()?;
        for name in deltas.iter().filter(|delta| delta.status() == Delta::Added).map(name_of) {
            let is_in_the_way =
                git.workdir.join(&name).is_file() && git.ignores(&name) && index.get_path(name.as_ref(), 0).is_none();
            ensure!(!is_in_the_way, "nothing was changed: the ignored file {name} would be overwritten; move it away");
        }

        let record_changes = changes_for_the_record(git, &files, &deltas, target)?;
        let mut before = git.lookup(git.head)?;
        let held_back: Edits = record_changes
            .iter()
            .map(|it| git.path_of(&it.path))
            .map(|name| (name.clone(), before.blob(&name)))
            .collect();
        let for_git = git.edit_tree(Some(new), &held_back)?;
        switch_trees(command, &old, &for_git)
            .context("nothing was changed; commit or stash any work that would be overwritten")?;

        let finish = || {
            self.apply_in_own_batch(Some(git), Author::Remote, &change_set(git, &record_changes, target)?)?;
            let advanced = git.draft_index().and_then(|draft| git.advance(draft, target, held_back.keys(), reflog));
            advanced.inspect_err(|_| {
                let rollback = record_changes
                    .iter()
                    .map(|it| (it.path.clone(), Change::replace(it.after.as_deref(), it.before.clone())));
                let _ = self.apply_in_own_batch(Some(git), Author::Remote, &ChangeSet::new(Rights::Person, rollback));
            })
        };
        finish().inspect_err(|_| _ = switch_trees(command, &for_git, &old)).context("nothing was pulled")?;
        // Hooks use `ORIG_HEAD` to find out what was pulled.
        if let Some(id) = git.head {
            repository.reference("ORIG_HEAD", id, true, "")?;
        }
        Ok(deltas.iter().map(name_of).filter(|name| !name.starts_with(&git.okf)).collect())
    }
}

/// Runs git to change the files and the index from one tree to another. Git refuses, and changes nothing, if that would
/// overwrite uncommitted work.
fn switch_trees(command: &GitCommand<'_>, from: &Tree<'_>, to: &Tree<'_>) -> Result<()> {
    if from.id() == to.id() {
        return Ok(());
    }
    command.run_without_hooks(&["update-index", "-q", "--refresh"])?;
    let [from, to] = [from, to].map(|tree| tree.id().to_string());
    command.run_without_hooks(&["read-tree", "-m", "-u", "--no-recurse-submodules", &from, &to])
}

/// Selects the changes that the record makes itself: edits and deletions of ordinary files in `okf/` that have no
/// uncommitted changes.
fn changes_for_the_record(git: &Git, files: &Files, deltas: &[DiffDelta<'_>], target: Oid) -> Result<Vec<FileChange>> {
    let (index, mut new) = (git.repository.index()?, git.lookup(Some(target))?);
    let mut candidates = Vec::new();
    for delta in deltas {
        let (from, to) = (delta.old_file(), delta.new_file());
        let Some(path) = from.path().and_then(|path| git.workspace_path(path)) else { continue };
        let name = git.path_of(&path);
        // If a folder replaces a file or the reverse, git must do both the removal and the addition.
        let is_plain = from.mode() == FileMode::Blob
            && if to.exists() { to.mode() == FileMode::Blob } else { !new.is_taken(&name) };
        let is_staged = index.get_path(name.as_ref(), 0).is_none_or(|entry| ![from.id(), to.id()].contains(&entry.id));
        if is_plain && !is_staged && git.reason_not_to_commit(&name, true).is_none() {
            let modified = files.metadata(&path).ok().and_then(|it| it.modified().ok());
            candidates.push((Reverse(modified), path, from.id(), to.exists().then(|| to.id())));
        }
    }
    candidates.sort();

    let (mut changes, mut bytes) = (Vec::new(), 0);
    for (_, path, from, to) in candidates.into_iter().take(MAX_FILES) {
        let Ok(on_disk) = current_content(files, &path) else { continue };
        // Only git can fetch what a partial clone lacks.
        let (Ok(Some(old)), Ok(new)) = (git.content(Some(from)), git.content(to)) else { continue };
        let after = match &on_disk {
            Some(text) if *text == old => new,
            // An interrupted sync has already written the new content.
            _ if on_disk == new => new,
            Some(text) if *text == with_crlf(&old) && git.store(&git.path_of(&path), Some(text))? == Some(from) => {
                new.as_deref().map(with_crlf)
            }
            _ => continue,
        };
        let size = after.as_ref().map_or(0, Vec::len);
        if size <= MAX_FILE_BYTES && bytes <= MAX_BYTES {
            bytes += size + old.len();
            changes.push(FileChange { path, before: on_disk, after });
        }
    }
    Ok(changes)
}

/// Builds the change set for `changes`. Like git, it also removes each folder that `target` doesn't have.
fn change_set(git: &Git, changes: &[FileChange], target: Oid) -> Result<ChangeSet> {
    let (mut new, mut set) = (git.lookup(Some(target))?, BTreeMap::new());
    for FileChange { path, before, after } in changes {
        set.insert(path.clone(), Change::replace(before.as_deref(), after.clone()));
        let folders = std::iter::successors(Some(path.parent()), |folder| Some(folder.parent()));
        let emptied = folders.take_while(|folder: &WsPath| folder.in_okf().is_some() && !new.has(&git.path_of(folder)));
        set.extend(emptied.map(|folder| (folder, Change::RemoveFolder)));
    }
    Ok(ChangeSet::new(Rights::Person, set))
}

/// Converts line endings as git does when it checks out a text file under `core.autocrlf`.
fn with_crlf(bytes: &[u8]) -> Vec<u8> {
    str::from_utf8(bytes).map_or(bytes.into(), |text| text.replace("\r\n", "\n").replace('\n', "\r\n").into())
}
