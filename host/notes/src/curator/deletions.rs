//! The verified notes that agents have deleted. Each waits for a person to restore it, or to accept that it is gone.

use anyhow::{Context, Result, ensure};
use errors::Failure;
use formats::okf::notebook_of;
use gate::WsPath;
use record::state::Seen;
use record::{Change, Outcome, Past, Revision};

use super::{Curator, StoredNote};
use crate::index::Index;

pub struct Deletion {
    pub revision: Revision,
    /// The note as it last was, unless it is too large to show.
    pub note: Option<StoredNote>,
}

impl Curator<'_> {
    /// The newest come first.
    pub fn deletions(&self, limit: usize) -> Result<Vec<Deletion>> {
        self.history(|index, past| {
            let show = |revision: Revision| {
                let note = last_content(past, &revision)?.map(|bytes| StoredNote::new(&revision.path, &bytes));
                Ok(Deletion { revision, note })
            };
            self.open_deletions(index, limit)?.into_iter().map(show).collect()
        })
    }

    pub fn restore_deleted(&self, commit: &str, path: &WsPath) -> Result<Outcome> {
        let past = Past::open(self.notebooks.workspace.root())?;
        let revision = self.deletion(commit, path)?;
        let content = last_content(&past, &revision)?.context("it is too large to restore here; use `git revert`")?;
        self.change("Restore", path, |files| {
            let taken = format!("another note is at {path} now; move that first");
            ensure!(files.metadata(path).is_err(), Failure::conflict(taken));
            Ok(vec![(path.clone(), Change::restore(None, Some(content.clone())))])
        })
    }

    pub fn accept_deletion(&self, commit: &str, path: &WsPath) -> Result<()> {
        let revision = self.deletion(commit, path)?;
        self.notebooks.state.seen_commits().set(Seen::Deletion, &name_of(&revision), Some(commit.parse()?))?;
        self.log(format!("Accept the deletion of {path}"), notebook_of(path))
    }

    pub(super) fn open_deletions(&self, index: &Index, limit: usize) -> Result<Vec<Revision>> {
        let accepted = self.notebooks.state.seen_commits().get(Seen::Deletion)?;
        let found = index.verified_removals(limit, |(_, revision)| !accepted.contains_key(&name_of(revision)))?;
        Ok(found.into_iter().map(|(_, revision)| at_old_path(revision)).collect())
    }

    fn deletion(&self, commit: &str, path: &WsPath) -> Result<Revision> {
        let open = self.history(|index, _| self.open_deletions(index, usize::MAX))?;
        let found = open.into_iter().find(|it| it.commit == commit && it.path == *path);
        Ok(found.ok_or_else(|| Failure::conflict(format!("the deletion of {path} has been answered already")))?)
    }
}

/// A note that was moved out of sight counts as deleted from where it was.
fn at_old_path(revision: Revision) -> Revision {
    Revision { path: revision.moved_from.clone().unwrap_or(revision.path), ..revision }
}

fn name_of(revision: &Revision) -> String {
    format!("{} {}", revision.commit, revision.moved_from.as_ref().unwrap_or(&revision.path))
}

fn last_content(past: &Past, revision: &Revision) -> Result<Option<Vec<u8>>> {
    revision.before.as_deref().map_or(Ok(None), |blob| past.content(blob))
}
