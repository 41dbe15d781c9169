//! Undoes a conversation's last changes. It reads them from the journal, so it works with or without git.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use errors::Failure;
use formats::okf::notebook_of;
use gate::WsPath;

use crate::state::{BatchId, ConversationId, FileChange};
use crate::{Batch, Change, ChangeSet, Record, Rights, current_content};

impl Record {
    /// Adds the reversal to `batch`, and returns the paths that it restored. The reversal is checked against `rights`,
    /// which are the agent's current rights.
    pub fn undo(&self, conversation: ConversationId, batch: &mut Batch, rights: Rights) -> Result<Vec<WsPath>> {
        let (_lock, git) = self.lock_and_repair()?;
        let Some(target) = self.state.journal().last_undoable(conversation)? else {
            bail!(Failure::not_found(
                "there is nothing to undo in this conversation; for an earlier change, use `git log` and `git revert`"
            ))
        };
        let mut set = ChangeSet { moves: self.moves_back(target)?, ..ChangeSet::new(rights, self.reversal(target)?) };
        for folder in set.moves.values().flat_map(folders_inside_notebook) {
            set.changes.entry(folder).or_insert(Change::RemoveFolder);
        }
        let restored = self.apply_locked(git.as_ref(), batch, &set)?.files;
        self.state.journal().mark_undone(target)?;
        ensure!(
            !restored.is_empty(),
            Failure::conflict("the last turn's changes were already taken back; undo again for the turn before")
        );
        Ok(restored.into_iter().map(|(path, _)| path).collect())
    }

    fn reversal(&self, target: BatchId) -> Result<Vec<(WsPath, Change)>> {
        let changed_since = |path: &WsPath| {
            Failure::conflict(format!(
                "someone else has changed {path} too, so nothing was undone; find the commit with `git log` and `git revert` it"
            ))
        };
        // For each file, find its content before the batch and after it.
        let mut versions = BTreeMap::new();
        for entry in self.state.journal().changes_in(target)? {
            let FileChange { path, before, after } = entry.change;
            let (_, last) = versions.entry(path.clone()).or_insert_with(|| (before.clone(), before.clone()));
            ensure!(*last == before, changed_since(&path));
            *last = after;
        }
        let (files, mut changes) = (self.workspace.files()?, Vec::new());
        // A mark is for a file's content, which may have been copied since, so it stays.
        for (path, (first, last)) in versions.into_iter().filter(|(path, _)| !crate::outside::is_mark_file(path)) {
            let on_disk = current_content(&files, &path)?;
            if on_disk != first {
                ensure!(on_disk == last, changed_since(&path));
                changes.push((path, Change::restore(on_disk.as_deref(), first)));
            }
        }
        Ok(changes)
    }

    /// Maps the original path of each file that the batch moved to its current path.
    fn moves_back(&self, target: BatchId) -> Result<BTreeMap<WsPath, WsPath>> {
        let mut first_names = BTreeMap::new();
        for set in self.state.journal().moves_in(target)? {
            // One set's moves are made at once, so they may swap two names.
            let moved: Vec<_> =
                set.into_iter().map(|(from, to)| (to, first_names.remove(&from).unwrap_or(from))).collect();
            first_names.extend(moved);
        }
        Ok(first_names.into_iter().map(|(now, first)| (first, now)).collect())
    }
}

/// The folders that a move may have made for `file`. Removing one has no effect unless it is empty.
fn folders_inside_notebook(file: &WsPath) -> impl Iterator<Item = WsPath> + use<> {
    std::iter::successors(Some(file.parent()), |folder| Some(folder.parent()))
        .take_while(|folder| notebook_of(folder).is_some())
}
