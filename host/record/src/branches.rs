//! Notices how branches have moved since our last commit. A person may have dropped some of our commits, or moved a
//! note that has comments.

use std::collections::BTreeMap;

use anyhow::Result;
use gate::WsPath;
use git2::{FileMode, Oid};

use crate::Record;
use crate::commit_message::is_our_message;
use crate::discarded::{Unreplayed, is_any_lost, set_aside};
use crate::git::{DETACHED, Git};
use crate::history::Step;
use crate::past::{follow_moves, revisions_between};
use crate::state::{Event, Seen, State};
use crate::sync::published_tips;

impl Record {
    /// Logs and returns an event for the changes that it finds discarded. Call this under the record's lock, while git
    /// isn't busy.
    pub(super) fn follow_branches(&self, git: &Git) -> Result<Vec<Event>> {
        let (seen, mut events) = (self.state.seen_commits().get(Seen::Branch)?, Vec::new());
        let mut old_tips = Vec::from_iter(self.state.seen_commits().get(Seen::Uncommitted)?.into_values());
        let mut moved = Vec::new();
        for (branch, old) in &seen {
            let tip = match branch {
                _ if *branch == git.branch => git.head,
                _ if branch == DETACHED => None,
                _ => git.repository.refname_to_id(branch).ok(),
            };
            if tip != Some(*old) {
                old_tips.push(*old);
                moved.push((branch, tip));
            }
        }
        for old in old_tips {
            events.extend(self.keep_dropped(git, old)?);
        }
        match seen.get(&git.branch) {
            Some(old) if Some(*old) != git.head => self.move_comments(git, *old)?,
            None if !self.state.threads().commented_paths()?.is_empty() => moved.push((&git.branch, git.head)),
            _ => {}
        }
        for (branch, tip) in moved {
            self.state.seen_commits().set(Seen::Branch, branch, tip)?;
        }
        Ok(events)
    }

    /// Sets aside the changes that were dropped along with the commit `old`. After `git reset` without `--hard` they
    /// are still on disk, so `old` is watched until they are committed again or thrown away.
    fn keep_dropped(&self, git: &Git, old: Oid) -> Result<Vec<Event>> {
        let dropped = dropped_changes(git, &self.state, old)?;
        let is_uncommitted = is_any_lost(git, None, &dropped)?;
        let is_lost = is_uncommitted && is_any_lost(git, Some(&self.workspace.files()?), &dropped)?;
        let events = if is_lost { set_aside(git, None, &dropped)? } else { Vec::new() };
        events.iter().try_for_each(|event| self.state.events().append_outside_turn(event))?;
        let watched = if is_uncommitted && !is_lost { Some(old) } else { None };
        self.state.seen_commits().set(Seen::Uncommitted, &old.to_string(), watched)?;
        Ok(events)
    }

    /// Moves the comment threads of each missing note to the note's new path, if a commit since `old` moved it.
    fn move_comments(&self, git: &Git, old: Oid) -> Result<()> {
        let (files, mut orphaned) = (self.workspace.files()?, self.state.threads().commented_paths()?);
        orphaned.retain(|path| files.metadata(path).is_err());
        if orphaned.is_empty() {
            return Ok(());
        }
        let revisions = revisions_between(git, &[old], git.head.as_slice())?;
        for path in &orphaned {
            let name = follow_moves(path, &revisions);
            if files.metadata(name).is_ok() {
                self.state.threads().follow_moves(path, name)?;
            }
        }
        Ok(())
    }
}

/// Returns the net change to each file by our commits that are reachable from `old` but are no longer on any branch.
fn dropped_changes(git: &Git, state: &State, old: Oid) -> Result<Vec<Unreplayed>> {
    let (repository, mut kept) = (&git.repository, git.branch_tips()?);
    if git.commits_between(&kept, &[old])?.is_empty() {
        return Ok(Vec::new());
    }
    // A commit that was pushed is either still on the remote, or was purged from there and shouldn't be kept here.
    kept.extend(published_tips(git, state, "refs/remotes/*")?);

    let mut starts = BTreeMap::<WsPath, Option<Oid>>::new();
    for id in git.commits_between(&kept, &[old])? {
        let commit = repository.find_commit(id)?;
        if !is_our_message(&String::from_utf8_lossy(commit.message_bytes())) {
            continue;
        }
        let before = git.tree_of(commit.parent_id(0).ok())?;
        let changes = repository.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
        for file in changes.deltas().map(|delta| delta.old_file()).filter(|file| file.mode() != FileMode::Commit) {
            if let Some(path) = file.path().and_then(|path| git.workspace_path(path)) {
                starts.entry(path).or_insert(file.exists().then(|| file.id()));
            }
        }
    }
    let Ok(mut old_tree) = git.lookup(Some(old)) else { return Ok(Vec::new()) };
    let net_change = |(path, start)| Unreplayed {
        steps: vec![Step { from: start, to: old_tree.blob(&git.path_of(&path)) }],
        path,
        start,
    };
    Ok(starts.into_iter().map(net_change).collect())
}
