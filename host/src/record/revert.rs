//! One commit's changes to `okf/`, and what taking them back would leave.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use git2::{DiffFile, FileMode, MergeFileInput};

use super::{Past, current_content};
use crate::failure::Failure;
use crate::gate::WsPath;
use crate::state::FileChange;
use crate::workspace::Files;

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
            FileMode::Blob | FileMode::BlobExecutable => self.content(&file.id().to_string()).map(|it| it.map(Some)),
            _ => Ok(None),
        };
        for delta in diff.deltas().take(MAX_FILES) {
            let inside =
                delta.new_file().path().and_then(|path| path.strip_prefix(Path::new(&self.0.okf)).ok()?.to_str());
            let path = inside.and_then(|inside| WsPath::okf().join(inside).ok()).filter(|path| path.in_okf().is_some());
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
}

impl PastCommit {
    /// Each file without this commit's part, keeping later edits to other lines. One conflict fails it all.
    pub fn reversal(&self, files: &Files) -> Result<Vec<(WsPath, Option<Vec<u8>>)>> {
        let whole = |gap| {
            Failure::invalid(format!("this commit can't be reverted here, as {gap}; use `git revert {:.12}`", self.id))
        };
        self.gap.map_or(Ok(()), |gap| Err(whole(gap)))?;
        let mut reversal = Vec::new();
        for FileChange { path, before, after } in &self.changes {
            let conflict = || {
                let advice = "Nothing was changed. Revert its later commits first, or edit it by hand.";
                Failure::conflict(format!(
                    "{path} has been changed since, in a way that depends on this commit. {advice}"
                ))
            };
            match (before, after, current_content(files, path).with_context(|| format!("can't read {path}"))?) {
                (_, _, now) if now == *before => {}
                (_, _, now) if now == *after => reversal.push((path.clone(), before.clone())),
                (Some(before), Some(after), Some(now)) => {
                    let merged = merge(after, &now, before)?.ok_or_else(conflict)?;
                    reversal.extend((merged != now).then(|| (path.clone(), Some(merged))));
                }
                _ => Err(conflict())?,
            }
        }
        ensure!(
            !reversal.is_empty(),
            Failure::conflict(
                "this commit's changes are already gone from the paths that it touched, so nothing was changed"
            )
        );
        Ok(reversal)
    }
}

fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Option<Vec<u8>>> {
    let [base, ours, theirs] = [base, ours, theirs].map(|content| {
        let mut input = MergeFileInput::new();
        input.content(content);
        input
    });
    let merged = git2::merge_file(&base, &ours, &theirs, None)?;
    Ok(merged.is_automergeable().then(|| merged.content().into()))
}
