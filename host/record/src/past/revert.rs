//! Reads one commit's changes to `okf/`, and works out the change set that reverts them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use config::notebook::NotebookSettings;
use errors::Failure;
use files::Files;
use formats::okf::notebook_of;
use gate::WsPath;
use git2::{ErrorCode, Oid};

use super::moves::MoveEvidence;
use super::trees::changed_paths;
use super::{Past, Revision, blob_size, changes_to_files};
use crate::merge::merge_files;
use crate::outside;
use crate::proposals::{private_settings, settings_file_for};
use crate::rules::MAX_MOVED_BYTES;
use crate::{Change, ChangeSet, Rights, current_content};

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
        let roots = [commit.parent(0).ok().map(|parent| parent.tree_id()), Some(commit.tree_id())];

        let (mut files, mut reason) = (Vec::new(), (commit.parent_count() > 1).then_some("it is a merge"));
        for (path, sides) in changed_paths(&self.0, roots)? {
            match self.0.workspace_path(&path) {
                None => reason = Some("it also changes files outside okf/"),
                Some(_) if sides.has_link() => reason = Some("it changes a link"),
                Some(path) => {
                    let [before, after] = sides.blobs().map(|blob| blob.map(|id| id.to_string()));
                    // A new mark is the host's doing, and outlives a revert since the content may have been copied.
                    if after.is_none() || !outside::is_mark_file(&path) {
                        files.push(CommittedFile { path, before, after });
                    }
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
        self.check_can_revert(commit)?;
        let original = self.0.repository.find_commit(commit.id.parse()?)?;
        let moves = changes_to_files(&self.0, &original, MoveEvidence::Text)?;
        let moves: HashMap<_, _> =
            moves.iter().filter_map(|it| Some((&it.path, (it.moved_from.as_ref()?, &it.before)))).collect();
        let origins: HashSet<_> = moves.values().map(|(origin, _)| *origin).collect();

        let (mut set, names) = (ChangeSet::new(Rights::Person, []), self.names_now(commit)?);
        let mut head = self.0.lookup(self.0.head)?;
        // A move's two paths are taken together, so that the file ends up in exactly one place, or stays deleted.
        for file in commit.files.iter().filter(|file| !origins.contains(&file.path)) {
            let (origin, before) =
                moves.get(&file.path).map_or((None, &file.before), |(origin, before)| (Some(*origin), *before));
            let content = |blob: &Option<String>| self.0.content(blob.as_deref().map(str::parse).transpose()?);
            let (before, after) = (&content(before)?, &content(&file.after)?);
            let path = names.get(&file.path).unwrap_or(&file.path);
            let on_disk = |path| current_content(files, path).with_context(|| format!("can't read {path}"));
            let now = on_disk(path)?;
            ensure!(
                now.is_some() || after.is_none() || !head.has(&self.0.path_of(path)),
                Failure::conflict(format!(
                    "{path} has been moved or deleted by hand, so nothing was changed; commit that first"
                ))
            );
            if let Some(origin) = origin {
                if now.is_none() {
                    continue;
                }
                // After a second move its links are written for another place, and after a deletion it may be another file.
                let is_followed =
                    names.get(&file.path).map_or(now == *after, |name| [&file.path, origin].contains(&name));
                ensure!(is_followed, changed_since(path));
            }
            let merged =
                merge_files(path, [after, &now, before].map(Option::as_deref)).map_err(|_| changed_since(path))?;
            // A text that is merged from two others is new, so neither's mark file names it.
            if let Some(text) = merged.as_ref().filter(|_| merged != *before && merged != now) {
                let [kept, restored] =
                    [&now, before].map(|it| outside::origins_of(files, path, it.as_deref().unwrap_or_default()));
                let mark = outside::mark_file_for(files, path, text, &outside::joined(&kept, &restored));
                set.changes.extend(mark.map(|mark| (mark.path, Change::restore(None, mark.after))));
            }
            if let Some(origin) = origin.filter(|origin| *origin != path) {
                ensure!(on_disk(origin)?.is_none(), changed_since(origin));
                set.changes.insert(path.clone(), Change::restore(now.as_deref(), None));
                set.changes.insert(origin.clone(), Change::restore(None, merged));
                set.moves.insert(origin.clone(), path.clone());
            } else if merged != now {
                set.changes.insert(path.clone(), Change::restore(now.as_deref(), merged));
            }
        }
        ensure!(
            !set.changes.is_empty(),
            Failure::conflict(
                "this commit's changes are already gone from the paths that it touched, so nothing was changed"
            )
        );
        let parent = original.parent_id(0).ok();
        self.refuse_to_reveal_a_proposal(parent, &set.changes, files)?;
        self.refuse_to_move_into_a_lost_notebook(parent, &set, files)?;
        Ok(set)
    }

    fn check_can_revert(&self, commit: &PastCommit) -> Result<()> {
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
        Ok(())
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

    /// Refuses to move a file back into a notebook that has been renamed or deleted since.
    fn refuse_to_move_into_a_lost_notebook(&self, parent: Option<Oid>, set: &ChangeSet, files: &Files) -> Result<()> {
        let mut earlier = self.0.lookup(parent)?;
        for settings in BTreeSet::from_iter(set.moves.keys().filter_map(settings_file_for)) {
            let is_gone = earlier.has(&self.0.path_of(&settings)) && files.metadata(&settings.parent()).is_err();
            ensure!(!is_gone || set.changes.contains_key(&settings), changed_since(&settings.parent()));
        }
        Ok(())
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

fn changed_since(path: &WsPath) -> Failure {
    let advice = "Nothing was changed. Revert its later commits first, or edit it by hand.";
    Failure::conflict(format!("{path} has been changed since, in a way that depends on this commit. {advice}"))
}
