//! Brings back changes that a person's git command took off the disk in passing: those made during a rebase that was
//! then aborted, on a detached HEAD that was then left, or at the very moment of a checkout.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::git::Git;
use super::merge::{merge_files, shows_change};
use super::write::BATCHES_LOCK;
use super::{Batch, Change, ChangeSet, Record, Rights, current_content};
use crate::state::{Event, FileChange, JournalEntry};
use crate::workspace::Config;
use crate::workspace::notebook::{NotebookSettings, is_settings, notebook_of};

impl Record {
    /// Does nothing until git is back on a branch. What won't merge there is later set aside, as if discarded.
    pub(super) fn reapply(&self, git: &Git) -> Result<Option<Event>> {
        if !self.state.has_changes_at_risk()? || git.is_off_branch() || git.check_index().is_err() {
            return Ok(None);
        }
        let (mut entries, files) = (self.state.changes_at_risk()?, self.workspace.files()?);
        let ids: Vec<_> = entries.iter().map(|entry| entry.id).collect();
        let mut net = HashMap::new();
        for FileChange { path, before, after } in entries.iter().map(|entry| &entry.change) {
            net.entry(path).or_insert((before, after)).1 = after;
        }
        let is_lost = |path, before: &Option<Vec<u8>>, after: &Option<Vec<u8>>| {
            current_content(&files, path)
                .is_ok_and(|now| !shows_change(now.as_deref(), before.as_deref(), after.as_deref()))
        };
        let lost: BTreeSet<_> = net
            .into_iter()
            .filter(|(path, (before, after))| is_lost(path, before, after))
            .map(|it| it.0.clone())
            .collect();
        // Cleared first, so that the copies made below keep any mark of their own.
        self.state.mark_safe(&ids)?;
        if lost.is_empty() {
            return Ok(None);
        }

        // A proposal's settings go before its notes.
        entries.retain(|entry| lost.contains(&entry.change.path));
        entries.sort_by_key(|entry| !is_settings(&entry.change.path));
        let (config, mut paths) = (self.config(), BTreeSet::new());
        for entry in &entries {
            if self.reapply_one(git, entry, &config)? {
                paths.insert(entry.change.path.to_string());
            }
        }
        let event = (!paths.is_empty()).then(|| Event::Reapplied { paths: paths.into_iter().collect() });
        event.iter().try_for_each(|event| self.state.log_alone(event)).map(|()| event)
    }

    /// The new change takes the old one's place in its batch, so it keeps its author and can still be undone.
    fn reapply_one(&self, git: &Git, entry: &JournalEntry, config: &Config) -> Result<bool> {
        let (FileChange { path, before, after }, files) = (&entry.change, self.workspace.files()?);
        let would_open_a_proposal = !is_settings(path)
            && notebook_of(path).is_some_and(|slug| {
                files.remembered_proposal(slug).is_some()
                    && NotebookSettings::load(&files, slug).is_ok_and(|it| it.is_none())
            });
        let now = current_content(&files, path)?;
        let [before, now_bytes, after] = [before, &now, after].map(Option::as_deref);
        if would_open_a_proposal || shows_change(now_bytes, before, after) {
            return Ok(false);
        }
        let Some(merged) = merge_files(path, [before, now_bytes, after]) else { return Ok(false) };
        let mut batch = Batch::new(serde_json::from_str(&entry.author)?, None, config);
        (batch.is_for_git, batch.started) =
            (entry.is_for_git, Some((entry.batch, self.state.lock_file(BATCHES_LOCK)?)));
        let set = ChangeSet::new(Rights::Person, [(path.clone(), Change::replace(now_bytes, merged))]);
        let is_back = self.apply_locked(Some(git), &mut batch, &set).is_ok();
        if is_back {
            self.state.withdraw(&[entry.id])?;
        }
        Ok(is_back)
    }
}
