//! Follows the branches between our commits. A person may have dropped some of those, or moved a note with comments.

use std::collections::BTreeMap;

use anyhow::Result;
use git2::{FileMode, Oid};

use super::Record;
use super::discarded::{Unreplayed, set_aside};
use super::git::{DETACHED, Git};
use super::history::{Step, is_our_message};
use super::past::{follow_moves, revisions_between};
use super::sync::REWRITTEN;
use crate::gate::WsPath;
use crate::state::Event;

impl Record {
    /// Call this under the lock, while git isn't busy. Gives what it found discarded, which it has logged.
    pub(super) fn follow_branches(&self, git: &Git) -> Result<Vec<Event>> {
        let (seen, mut events) = (self.state.branch_tips()?, Vec::new());
        for (branch, old) in &seen {
            let tip = match branch {
                _ if *branch == git.branch => git.head,
                _ if branch == DETACHED => None,
                _ => git.repository.refname_to_id(branch).ok(),
            };
            let old = old.parse()?;
            if tip == Some(old) {
                continue;
            }
            for event in set_aside(git, &self.workspace.files()?, dropped_changes(git, old)?)? {
                self.state.log_alone(&event)?;
                events.push(event);
            }
            if *branch == git.branch {
                self.move_comments(git, old)?;
            }
            self.state.set_branch_tip(branch, tip.map(|id| id.to_string()).as_deref())?;
        }
        if seen.iter().all(|(branch, _)| *branch != git.branch) && !self.state.commented_paths()?.is_empty() {
            self.state.set_branch_tip(&git.branch, git.head.map(|id| id.to_string()).as_deref())?;
        }
        Ok(events)
    }

    /// Sends the threads of each note that has gone after it, if a commit since `old` moved it.
    fn move_comments(&self, git: &Git, old: Oid) -> Result<()> {
        let (files, mut orphaned) = (self.workspace.files()?, self.state.commented_paths()?);
        orphaned.retain(|path| files.metadata(path).is_err());
        if orphaned.is_empty() {
            return Ok(());
        }
        let revisions = revisions_between(git, &[old], git.head.as_slice())?;
        for path in &orphaned {
            let name = follow_moves(path, &revisions);
            if files.metadata(name).is_ok() {
                self.state.move_threads(path, name)?;
            }
        }
        Ok(())
    }
}

/// What our commits did to each file, among those that `old` had and that no branch has now.
fn dropped_changes(git: &Git, old: Oid) -> Result<Vec<Unreplayed>> {
    let repository = &git.repository;
    let mut kept = Vec::from_iter(git.head);
    kept.extend(repository.references_glob("refs/heads/*")?.flatten().filter_map(|branch| branch.target()));
    if git.commits_between(&kept, &[old])?.is_empty() {
        return Ok(Vec::new());
    }
    // What was pushed is still on the remote, or was purged from there and shouldn't be kept here.
    let purged = repository.references_glob(&format!("{REWRITTEN}/*"))?;
    for branch in repository.references_glob("refs/remotes/*")?.chain(purged).flatten() {
        kept.extend(git.past_values(&String::from_utf8_lossy(branch.name_bytes())));
    }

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
    let Ok(mut last) = git.lookup(Some(old)) else { return Ok(Vec::new()) };
    let net = |(path, start)| Unreplayed {
        steps: vec![Step { from: start, to: last.blob(&git.path_of(&path)) }],
        path,
        start,
    };
    Ok(starts.into_iter().map(net).collect())
}
