//! Brings back changes that a person's git command removed from disk as a side effect. These are changes made during a
//! rebase or merge that was then aborted, and changes committed on a detached HEAD that the person then left.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use files::Files;
use gate::WsPath;
use git2::{ObjectType, Oid};

use crate::git::{DETACHED, Git};
use crate::merge::{merge_files, shows_change};
use crate::state::{Event, FileChange, JournalEntry, Seen};
use crate::{Batch, Change, ChangeSet, Record, Rights, current_content};

impl Record {
    /// Does nothing until git is back on a branch. Changes that don't merge there are later set aside, as if discarded.
    pub(super) fn reapply(&self, git: &Git) -> Result<Option<Event>> {
        if !self.state.journal().has_changes_at_risk()? || git.is_off_branch() || git.check_index().is_err() {
            return Ok(None);
        }
        let entries = self.state.journal().changes_at_risk()?;
        let dropped = self.dropped_paths(git, &entries)?;
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        for entry in entries.iter().filter(|entry| dropped.contains(&entry.change.path)) {
            sets.entry(entry.change_set.unwrap_or(entry.id)).or_default().push(entry);
        }
        let mut paths = BTreeSet::new();
        for set in sets.values() {
            paths.extend(self.reapply_set(git, set)?);
        }
        self.state.journal().mark_safe(&Vec::from_iter(entries.iter().map(|entry| entry.id)))?;
        if paths.is_empty() {
            return Ok(None);
        }
        let event = Event::Reapplied { paths: paths.into_iter().collect() };
        self.state.events().append_outside_turn(&event)?;
        Ok(Some(event))
    }

    /// Returns the files whose changes are gone because of git, and not because a person has edited or deleted them.
    fn dropped_paths<'a>(&self, git: &Git, entries: &'a [JournalEntry]) -> Result<BTreeSet<&'a WsPath>> {
        let detached = self.state.seen_commits().get(Seen::Branch)?.remove(DETACHED);
        let has_left_detached_commits = !git.commits_between(&git.branch_tips()?, detached.as_slice())?.is_empty();
        let mut by_path = HashMap::<_, Vec<_>>::new();
        for entry in entries {
            by_path.entry(&entry.change.path).or_default().push(entry);
        }

        let (files, mut dropped) = (self.workspace.files()?, BTreeSet::new());
        for (path, entries) in by_path {
            let (first, last) = (entries[0], entries[entries.len() - 1]);
            let Ok(now) = current_content(&files, path) else { continue };
            if shows_change(now.as_deref(), first.change.before.as_deref(), last.change.after.as_deref()) {
                continue;
            }
            let was_committed = first.is_settled && first.is_for_git;
            let was_dropped_by_git =
                if was_committed { has_left_detached_commits } else { was_reset(git, &entries, now.as_deref())? };
            if was_dropped_by_git {
                dropped.insert(path);
            }
        }
        Ok(dropped)
    }

    /// Reapplies one change set, unless any part of it conflicts, and returns the changed paths. The new changes
    /// replace the old ones in their batch, so they keep their author and can still be undone.
    fn reapply_set(&self, git: &Git, entries: &[&JournalEntry]) -> Result<Vec<String>> {
        let Some(changes) = merged_with_disk(&self.workspace.files()?, entries)? else { return Ok(Vec::new()) };
        let mut batch = Batch {
            is_for_git: entries[0].is_for_git,
            started: Some((entries[0].batch, self.share_batches_lock()?)),
            ..Batch::new(serde_json::from_str(&entries[0].author)?, None, &self.config())
        };
        let applied = self.apply_locked(Some(git), &mut batch, &ChangeSet::new(Rights::Person, changes))?;
        self.state.journal().forget(&Vec::from_iter(entries.iter().map(|entry| entry.id)))?;
        Ok(applied.files.into_iter().map(|(path, _)| path.to_string()).collect())
    }
}

/// Whether one file looks as if an abort had reset it, which restores the version that was committed when the changes
/// were made.
fn was_reset(git: &Git, entries: &[&JournalEntry], now: Option<&[u8]>) -> Result<bool> {
    let name = git.path_of(&entries[0].change.path);
    let committed = git.lookup(entries[0].head).ok().and_then(|mut tree| tree.blob(&name));
    if now.is_some() || committed.is_some() {
        return Ok(git.store(&name, now)? == committed);
    }
    // An abort removes a new file only after `git add`, which stores its blob. With no blob, the person deleted it.
    let database = git.repository.odb()?;
    let is_stored = |bytes: &[u8]| Oid::hash_object(ObjectType::Blob, bytes).is_ok_and(|id| database.exists(id));
    let mut versions = entries.iter().filter_map(|entry| entry.change.after.as_deref());
    Ok(versions
        .any(|bytes| is_stored(bytes) || is_stored(String::from_utf8_lossy(bytes).replace("\r\n", "\n").as_bytes())))
}

/// Merges each entry's change with the file on disk. Returns `None` if any of them conflicts.
fn merged_with_disk(files: &Files, entries: &[&JournalEntry]) -> Result<Option<Vec<(WsPath, Change)>>> {
    let mut changes = Vec::new();
    for FileChange { path, before, after } in entries.iter().map(|entry| &entry.change) {
        let now = current_content(files, path)?;
        let [before, now, after] = [before, &now, after].map(Option::as_deref);
        if !shows_change(now, before, after) {
            let Ok(merged) = merge_files(path, [before, now, after]) else { return Ok(None) };
            changes.push((path.clone(), Change::replace(now, merged)));
        }
    }
    Ok(Some(changes))
}
