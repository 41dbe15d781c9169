//! Takes back a conversation's last changes, from the journal, so it works with or without git.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use super::judge::Plan;
use super::{Batch, Record, current_content};
use crate::failure::Failure;
use crate::gate::WsPath;
use crate::state::{Conversation, FileChange};

impl Record {
    /// Adds the reversal to `batch`, and returns the paths that it restored.
    pub fn undo(&self, conversation: Conversation, batch: &mut Batch) -> Result<Vec<WsPath>> {
        let (_lock, files) = self.begin()?;
        let Some(target) = self.state.last_undoable(conversation)? else {
            bail!(Failure::not_found(
                "there is nothing to undo in this conversation; for an earlier change, use `git log` and `git revert`"
            ))
        };
        let changed_since = |path: &WsPath| {
            Failure::conflict(format!(
                "someone else has changed {path} too, so nothing was undone; find the commit with `git log` and `git revert` it"
            ))
        };

        let mut reversals = BTreeMap::<WsPath, FileChange>::new();
        for entry in self.state.changes_in(target)? {
            let FileChange { path, before, after } = entry.change;
            let unchanged = || FileChange { path: path.clone(), before: before.clone(), after: before.clone() };
            let reversal = reversals.entry(path.clone()).or_insert_with(unchanged);
            ensure!(reversal.before == before, changed_since(&path));
            reversal.before = after;
        }
        let mut plan = Plan::default();
        for (path, reversal) in reversals {
            let on_disk = current_content(&files, &path)?;
            if on_disk != reversal.after {
                ensure!(on_disk == reversal.before, changed_since(&path));
                plan.files.push(reversal);
            }
        }
        self.write(&files, batch, &plan)?;
        self.state.mark_undone(target)?;
        ensure!(
            !plan.files.is_empty(),
            Failure::conflict("the last turn's changes were already taken back; undo again for the turn before")
        );
        Ok(plan.files.into_iter().map(|change| change.path).collect())
    }
}
