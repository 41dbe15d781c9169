//! What waits for a person in the active notebooks: notes that are due, and agents' other changes.

use anyhow::Result;
use config::notebook::NotebookStatus;
use formats::okf::notebook_of;
use gate::{WsPath, fold};
use record::PastCommit;
use record::state::Seen;

use super::{Curator, PastChange};
use crate::MAX_COUNT;
use crate::index::Index;

/// An agent's commit that moves or removes notes, or changes other files, and that no person has accepted.
pub struct UnseenCommit {
    /// The first of those changes.
    pub changes: Vec<PastChange>,
    /// How many there are in all.
    pub count: usize,
    /// How many other files the commit changes, such as notes that are verified by themselves.
    pub others: usize,
}

impl Curator<'_> {
    /// The notes that are due for review. Pass a note's position as `before` for the next page.
    pub fn due(&self, before: (i64, i64), limit: u32) -> Result<Vec<(WsPath, (i64, i64))>> {
        let closed = self.closed_notebooks();
        self.read_new_commits()?;
        self.index(|index| index.due(&closed, before, limit))
    }

    /// Counts everything that waits for a person.
    pub fn count_waiting(&self) -> Result<u32> {
        let closed = self.closed_notebooks();
        let in_history = self.history(|index, _| {
            let deletions = self.open_deletions(index, MAX_COUNT as usize)?;
            Ok(deletions.len() + self.unseen_commit_ids(index, &closed, MAX_COUNT)?.len())
        })?;
        let (notes, threads) = (self.index(|index| index.count_due(&closed))?, self.notebooks.state.threads());
        Ok(notes + threads.count_waiting()? + (in_history + self.pending()?.len()) as u32)
    }

    /// The newest come first, each with its first `most_changes` changes.
    pub fn unseen_commits(&self, limit: u32, most_changes: usize) -> Result<Vec<UnseenCommit>> {
        let closed = self.closed_notebooks();
        self.history(|index, past| {
            let show = |id: String| {
                let found = index.unseen_in(&id)?;
                let count = found.len();
                let others = (index.count_files_in(&id)? as usize).saturating_sub(count);
                let changes = found.into_iter().take(most_changes).map(|found| PastChange::with_texts(past, found));
                Ok(UnseenCommit { changes: changes.collect::<Result<_>>()?, count, others })
            };
            self.unseen_commit_ids(index, &closed, limit)?.into_iter().map(show).collect()
        })
    }

    /// Whether the commit has a change that waits to be accepted.
    pub fn is_unseen(&self, commit: &str) -> Result<bool> {
        let is_accepted = self.notebooks.state.seen_commits().has(Seen::Accepted, commit)?;
        Ok(!is_accepted && !self.history(|index, _| index.unseen_in(commit))?.is_empty())
    }

    pub fn accept_commit(&self, id: &str) -> Result<()> {
        let PastCommit { id, files, .. } = self.commit(id)?;
        self.take_out_of_inbox(&id)?;
        self.log(format!("Accept {id:.7}"), files.iter().filter_map(|file| notebook_of(&file.path)))
    }

    /// Brings the index up to date. The first time, that reads every note and commit.
    pub fn read_new_commits(&self) -> Result<()> {
        self.history(|_, _| Ok(()))
    }

    pub(super) fn take_out_of_inbox(&self, commit: &str) -> Result<()> {
        self.notebooks.state.seen_commits().set(Seen::Accepted, commit, Some(commit.parse()?))
    }

    fn unseen_commit_ids(&self, index: &Index, closed: &str, limit: u32) -> Result<Vec<String>> {
        index.unseen_commits(closed, limit, |id| self.notebooks.state.seen_commits().has(Seen::Accepted, id))
    }

    /// The folded names of the notebooks that aren't active, as a JSON list for SQLite.
    fn closed_notebooks(&self) -> String {
        let folders = self.notebook_folders();
        let closed =
            folders.iter().map(WsPath::name).filter(|slug| self.status_of_notebook(slug) != NotebookStatus::Active);
        serde_json::Value::from_iter(closed.map(fold)).to_string()
    }
}
