//! Reads one commit's changes to `okf/`, and works out the change set that reverts them.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use config::notebook::NotebookSettings;
use errors::Failure;
use files::Files;
use formats::okf::notebook_of;
use gate::WsPath;
use git2::{DiffFile, ErrorCode, FileMode, Oid};

use super::moves::MoveEvidence;
use super::{Past, Revision, blob_size, differences, moves};
use crate::merge::merge_files;
use crate::proposals::{private_settings, settings_file_for};
use crate::rules::MAX_MOVED_BYTES;
use crate::{Change, ChangeSet, Rights, commit_message, current_content};

pub struct PastCommit {
    pub id: String,
    pub message: String,
    pub author: String,
    pub seconds: i64,
    pub files: Vec<CommittedFile>,
    /// The reason why `files` doesn't cover the whole commit, if it doesn't.
    pub incomplete_reason: Option<&'static str>,
}

/// A file that a commit changes, with the ids of its content. A commit can be any size, so the content is read later.
pub struct CommittedFile {
    pub path: WsPath,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A revert holds both versions of each file in memory. This is enough to take back the largest move.
const MAX_REVERTED_BYTES: u64 = 2 * MAX_MOVED_BYTES;

impl Past {
    /// `id` may be shortened, as git allows.
    pub fn commit(&self, id: &str) -> Result<PastCommit> {
        let repository = &self.0.repository;
        let commit = repository.find_commit_by_prefix(id).map_err(|error| match error.code() {
            ErrorCode::Ambiguous => Failure::not_found(format!("{id} could be several commits; give more of the id")),
            _ => Failure::not_found("there is no such commit"),
        })?;
        let before = commit.parent(0).ok().map(|parent| parent.tree()).transpose()?;
        let diff = repository.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;

        let (mut files, mut reason) = (Vec::new(), (commit.parent_count() > 1).then_some("it is a merge"));
        let is_plain =
            |file: &DiffFile<'_>| !file.exists() || matches!(file.mode(), FileMode::Blob | FileMode::BlobExecutable);
        for delta in diff.deltas() {
            let sides = [delta.old_file(), delta.new_file()];
            match delta.new_file().path().and_then(|path| self.0.workspace_path(path)) {
                None => reason = Some("it also changes files outside okf/"),
                Some(_) if !sides.iter().all(is_plain) => reason = Some("it changes a link"),
                Some(path) => {
                    let [before, after] = sides.map(|file| file.exists().then(|| file.id().to_string()));
                    files.push(CommittedFile { path, before, after });
                }
            }
        }
        Ok(PastCommit {
            id: commit.id().to_string(),
            message: String::from_utf8_lossy(commit.message_bytes()).into(),
            author: String::from_utf8_lossy(commit.author().name_bytes()).into(),
            seconds: commit.time().seconds(),
            incomplete_reason: reason,
            files,
        })
    }

    /// Returns the change set that reverts `commit` while keeping later edits to other lines, and follows
    /// files that have been moved since. Fails if any file conflicts.
    pub fn reversal(&self, commit: &PastCommit, files: &Files) -> Result<ChangeSet> {
        let refusal = |reason: &str| {
            let advice = format!("use `git revert {:.12}`", commit.id);
            Failure::invalid(format!("this commit can't be reverted here, as {reason}; {advice}"))
        };
        if let Some(reason) = commit.incomplete_reason {
            bail!(refusal(reason));
        }
        let blobs = commit.files.iter().flat_map(|file| file.before.iter().chain(&file.after));
        let bytes: u64 = blobs.map(|blob| blob_size(&self.0, blob.parse()?)).sum::<Result<_>>()?;
        let too_large = format!("its files come to over {} MiB, before and after", MAX_REVERTED_BYTES >> 20);
        ensure!(bytes <= MAX_REVERTED_BYTES, refusal(&too_large));

        let (mut changes, names) = (BTreeMap::new(), self.names_now(commit)?);
        let mut head = self.0.lookup(self.0.head)?;
        for CommittedFile { path, before, after } in &commit.files {
            let content = |blob: &Option<String>| self.0.content(blob.as_deref().map(str::parse).transpose()?);
            let (before, after) = (&content(before)?, &content(after)?);
            let path = names.get(path).unwrap_or(path);
            let now = current_content(files, path).with_context(|| format!("can't read {path}"))?;
            ensure!(
                now.is_some() || after.is_none() || !head.has(&self.0.path_of(path)),
                Failure::conflict(format!(
                    "{path} has been moved or deleted by hand, so nothing was changed; commit that first"
                ))
            );
            let merged = merge_files(path, [after, &now, before].map(Option::as_deref)).map_err(|_| {
                let advice = "Nothing was changed. Revert its later commits first, or edit it by hand.";
                Failure::conflict(format!(
                    "{path} has been changed since, in a way that depends on this commit. {advice}"
                ))
            })?;
            if merged != now {
                changes.insert(path.clone(), Change::restore(now.as_deref(), merged));
            }
        }
        ensure!(
            !changes.is_empty(),
            Failure::conflict(
                "this commit's changes are already gone from the paths that it touched, so nothing was changed"
            )
        );
        let id = commit.id.parse()?;
        let parent = self.0.repository.find_commit(id)?.parent_id(0).ok();
        self.refuse_to_reveal_a_proposal(parent, &changes, files)?;
        let moves_back = commit_message::possible_moves(&commit.message).map(|(from, to)| (to, from));
        let moves = moves::find(&self.0, &differences(&self.0, [Some(id), parent])?, moves_back, MoveEvidence::Text);
        let moves = moves.into_iter().map(|(to, from)| (to, names.get(&from).cloned().unwrap_or(from))).collect();
        Ok(ChangeSet { moves, ..ChangeSet::new(Rights::Person, changes) })
    }

    /// Maps each file that `commit` left to its name at HEAD, unless it has been removed since.
    fn names_now(&self, commit: &PastCommit) -> Result<HashMap<WsPath, WsPath>> {
        let left = commit.files.iter().filter(|file| file.after.is_some());
        let mut first_names: HashMap<_, _> = left.map(|file| (file.path.clone(), file.path.clone())).collect();
        self.walk(Some(&commit.id), |Revision { path, moved_from, after, .. }| {
            if let Some(first) = first_names.remove(moved_from.as_ref().unwrap_or(&path))
                && after.is_some()
            {
                first_names.insert(path, first);
            }
            Ok(())
        })?;
        Ok(first_names.into_iter().map(|(now, first)| (first, now)).collect())
    }

    /// Refuses to restore a note into a proposal that has since been deleted. The note would come back without the
    /// settings that hide it.
    fn refuse_to_reveal_a_proposal(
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
