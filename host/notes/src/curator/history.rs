//! Shows a person the history of the files, and reverts a commit.

use anyhow::{Result, ensure};
use base::text::count;
use config::notebook::is_settings;
use errors::Failure;
use gate::WsPath;
use record::rules::MAX_TEXT_BYTES;
use record::state::FileChange;
use record::{ChangeSet, CommittedFile, Outcome, Past, PastCommit, Revision};

use super::Curator;
use crate::index::Index;
use crate::index::history::outcome_of;
use crate::index::revisions::Numbered;
use crate::operations::history::texts_of;
use crate::operations::links_broken_by;

pub struct PastChange {
    /// Pass this as `before` to get the next page.
    pub seq: i64,
    pub outcome: &'static str,
    pub revision: Revision,
    /// The file before and after, if that was asked for and neither is too large to show.
    pub texts: Option<FileChange>,
}

impl PastChange {
    fn new((seq, revision): Numbered) -> Self {
        Self { seq, outcome: outcome_of(&revision), revision, texts: None }
    }

    pub(super) fn with_texts(past: &Past, found: Numbered) -> Result<Self> {
        Ok(Self { texts: texts_of(past, &found.1)?, ..Self::new(found) })
    }
}

impl Curator<'_> {
    /// Lists every file's changes, newest first. `wanted` has a value for each of [`crate::HISTORY_FILTERS`], which is
    /// empty if any will do.
    pub fn changes(&self, wanted: [&str; 4], before: i64, limit: usize) -> Result<Vec<PastChange>> {
        let revisions = self.history(|index, _| index.revisions_before(before, wanted, limit))?;
        Ok(revisions.into_iter().map(PastChange::new).collect())
    }

    /// The values that the history has for each of [`crate::HISTORY_FILTERS`].
    pub fn history_choices(&self) -> Result<[Vec<String>; 4]> {
        self.history(|index, _| index.history_choices())
    }

    /// Lists one file's changes with their texts, newest first.
    pub fn changes_to(&self, path: &WsPath, before: i64, limit: usize) -> Result<Vec<PastChange>> {
        self.history(|index, past| {
            index.revisions_of(path, before).take(limit).map(|found| PastChange::with_texts(past, found?)).collect()
        })
    }

    /// Where the file that was last moved away from `path` is now, unless it has been removed.
    pub fn moved_to(&self, path: &WsPath) -> Result<Option<WsPath>> {
        self.history(|index, _| {
            let Some(seq) = index.last_move_from(path)? else { return Ok(None) };
            let mut later = index.later_changes(path, seq)?;
            Ok(later.names.pop().filter(|_| later.removed_blob.is_none()))
        })
    }

    pub fn was_removed(&self, path: &WsPath) -> Result<bool> {
        let latest = self.history(|index, _| index.revisions_of(path, i64::MAX).next().transpose())?;
        Ok(latest.is_some_and(|(_, revision)| revision.after.is_none()))
    }

    pub fn commit(&self, id: &str) -> Result<PastCommit> {
        Past::open(self.notebooks.workspace.root())?.commit(id)
    }

    /// Undoes one commit by making a new one. The outcome warns of the links that this breaks.
    pub fn revert(&self, id: &str) -> Result<Outcome> {
        let past = Past::open(self.notebooks.workspace.root())?;
        let (commit, mut broken) = (past.commit(id)?, Vec::new());
        let mut outcome = self.apply(&format!("Revert {:.7} in", commit.id), &WsPath::okf(), |files| {
            let set = past.reversal(&commit, files)?;
            self.check_notebooks_stay_whole(&set)?;
            broken = links_broken_by(&self.call(), &set)?;
            Ok(set)
        })?;
        if let Some(first) = broken.first() {
            outcome.warnings.push(format!("That broke {}. The first is in {first}.", count(broken.len(), "link")));
        }
        self.take_out_of_inbox(&commit.id).map(|()| outcome)
    }

    /// Refuses to take a notebook's settings back to its old name while newer files stay behind without them.
    fn check_notebooks_stay_whole(&self, set: &ChangeSet) -> Result<()> {
        for folder in set.moves.values().filter(|from| is_settings(from)).map(WsPath::parent) {
            for (path, _) in self.index(|index| index.stamps_in(&folder))? {
                ensure!(
                    set.changes.contains_key(&WsPath::parse(&path)?),
                    Failure::conflict(format!(
                        "{path} has been added since, so nothing was changed; use `notebook rename` instead"
                    ))
                );
            }
        }
        Ok(())
    }

    /// Each of a commit's files before and after, read as it is asked for. One that is too large for a diff gives
    /// `None`.
    pub fn contents(&self, files: &[CommittedFile]) -> Result<impl Iterator<Item = Result<Option<FileChange>>>> {
        let past = Past::open(self.notebooks.workspace.root())?;
        Ok(files.iter().map(move |file| past.change(&file.path, [&file.before, &file.after], MAX_TEXT_BYTES as u64)))
    }

    /// The content that git keeps under the id `blob`.
    pub fn past_content(&self, blob: &str, most_bytes: u64) -> Result<Vec<u8>> {
        let content = Past::open(self.notebooks.workspace.root())?.content_up_to(blob, most_bytes);
        let content = content.map_err(|_| Failure::not_found("there is no such version"))?;
        Ok(content
            .ok_or_else(|| Failure::invalid(format!("that version is over {most_bytes} bytes; use git for it")))?)
    }

    /// Runs `query` on the history. A workspace that isn't a git repository has none, and gives an empty answer.
    pub(super) fn history<T: Default>(&self, mut query: impl FnMut(&Index, &Past) -> Result<T>) -> Result<T> {
        let Ok(past) = Past::open(self.notebooks.workspace.root()) else { return Ok(T::default()) };
        self.notebooks.with_history(&self.view.files, Some(&past), |index| query(index, &past))
    }
}
