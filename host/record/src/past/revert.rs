//! One commit's changes to `okf/`, and what taking them back would leave.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use config::notebook::NotebookSettings;
use errors::Failure;
use files::Files;
use formats::okf::notebook_of;
use gate::WsPath;
use git2::{DiffFile, FileMode, Oid};

use super::moves::Proof;
use super::{Past, differences, moves, small_content};
use crate::merge::merge_files;
use crate::proposals::{private_settings, settings_file_for};
use crate::state::FileChange;
use crate::{Change, ChangeSet, Rights, current_content};

pub struct PastCommit {
    pub id: String,
    pub message: String,
    pub author: String,
    pub seconds: i64,
    pub changes: Vec<FileChange>,
    /// Why `changes` isn't the whole of it, if it isn't.
    pub gap: Option<&'static str>,
}

/// A commit can be any size, and this is all held in memory.
const MAX_FILES: usize = 200;

impl Past {
    pub fn commit(&self, id: &str) -> Result<PastCommit> {
        let repository = &self.0.repository;
        let found = id.parse().ok().and_then(|id| repository.find_commit(id).ok());
        let commit = found.ok_or_else(|| Failure::not_found("there is no such commit"))?;
        let before = commit.parent(0).ok().map(|parent| parent.tree()).transpose()?;
        let diff = repository.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;

        let (mut changes, mut gap) = (Vec::new(), (commit.parent_count() > 1).then_some("it is a merge"));
        let side = |file: DiffFile<'_>| match file.mode() {
            _ if !file.exists() => Ok(Some(None)),
            FileMode::Blob | FileMode::BlobExecutable => small_content(&self.0, file.id()).map(|it| it.map(Some)),
            _ => Ok(None),
        };
        for delta in diff.deltas().take(MAX_FILES) {
            let path = delta.new_file().path().and_then(|path| self.0.workspace_path(path));
            match (path, side(delta.old_file())?.zip(side(delta.new_file())?)) {
                (Some(path), Some((before, after))) => changes.push(FileChange { path, before, after }),
                (None, _) => gap = Some("it also changes files outside okf/"),
                (_, None) => gap = Some("it changes a link, or a very large file"),
            }
        }
        Ok(PastCommit {
            id: commit.id().to_string(),
            message: String::from_utf8_lossy(commit.message_bytes()).into(),
            author: String::from_utf8_lossy(commit.author().name_bytes()).into(),
            seconds: commit.time().seconds(),
            gap: gap.or((diff.deltas().len() > MAX_FILES).then_some("it changes over 200 files")),
            changes,
        })
    }

    /// Each file without the commit's part, keeping later edits to other lines. One conflict fails it all.
    pub fn reversal(&self, commit: &PastCommit, files: &Files) -> Result<ChangeSet> {
        if let Some(gap) = commit.gap {
            let advice = format!("use `git revert {:.12}`", commit.id);
            Err(Failure::invalid(format!("this commit can't be reverted here, as {gap}; {advice}")))?;
        }
        let mut changes = BTreeMap::new();
        for FileChange { path, before, after } in &commit.changes {
            let now = current_content(files, path).with_context(|| format!("can't read {path}"))?;
            let merged = merge_files(path, [after, &now, before].map(Option::as_deref)).map_err(|_| {
                let advice = "Nothing was changed. Revert its later commits first, or edit it by hand.";
                Failure::conflict(format!(
                    "{path} has been changed since, in a way that depends on this commit. {advice}"
                ))
            })?;
            changes.extend((merged != now).then(|| (path.clone(), Change::restore(now.as_deref(), merged))));
        }
        ensure!(
            !changes.is_empty(),
            Failure::conflict(
                "this commit's changes are already gone from the paths that it touched, so nothing was changed"
            )
        );
        let id = commit.id.parse()?;
        let parent = self.0.repository.find_commit(id)?.parent_id(0).ok();
        self.refuse_to_open_a_proposal(parent, &changes, files)?;
        let moves = moves::find(&self.0, &differences(&self.0, [Some(id), parent])?, Proof::Text);
        Ok(ChangeSet { moves, ..ChangeSet::new(Rights::Person, changes) })
    }

    /// A note that comes back into a proposal that has since been deleted would come back without its settings.
    fn refuse_to_open_a_proposal(
        &self,
        parent: Option<Oid>,
        changes: &BTreeMap<WsPath, Change>,
        files: &Files,
    ) -> Result<()> {
        let mut earlier = self.0.lookup(parent)?;
        let restored = changes.iter().filter(|(_, change)| matches!(change, Change::Restore { content: Some(_), .. }));
        for (path, settings) in restored.filter_map(|(path, _)| Some((path, settings_file_for(path)?))) {
            let was = self.0.content(earlier.blob(&self.0.path_of(&settings)))?;
            let Some(proposal) = was.as_deref().and_then(private_settings) else { continue };
            let now = NotebookSettings::load(files, notebook_of(path).unwrap_or_default()).ok().flatten();
            ensure!(
                changes.contains_key(&settings) || now.is_some_and(|now| now.is_same_notebook(&proposal)),
                Failure::conflict(format!(
                    "{path} was in a proposal that has been deleted since, so nothing was changed"
                ))
            );
        }
        Ok(())
    }
}
