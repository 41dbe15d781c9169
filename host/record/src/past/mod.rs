//! Reads the history of `okf/` from git. No gate is checked here, so callers must filter the results.

mod merges;
mod moves;
mod revert;
mod trees;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use config::MAX_READ_BYTES;
use gate::WsPath;
use git2::Oid;
pub use merges::{changed_on_both_sides, garbled_by_merges};
use moves::MoveEvidence;
pub use moves::follow_moves;
pub use revert::{CommittedFile, PastCommit};
pub(crate) use trees::changed_paths;
use trees::{Differences, differences, differences_by_kind};

use crate::commit_message;
use crate::git::Git;
use crate::proposals::{private_settings, settings_file_for};
use crate::state::FileChange;

/// One file's change in one commit. Blobs are `None` where there was no file.
pub struct Revision {
    pub commit: String,
    pub seconds: i64,
    pub author: String,
    /// Whether the author is an agent or an actor.
    pub is_by_agent: bool,
    /// Who asked for the change, as the commit's message spells it.
    pub asked_by: Option<String>,
    /// What a person did with one of our commands or pages, as the first word of the commit's subject.
    pub action: Option<String>,
    /// Whether the host only rewrote the note's links, for a move.
    pub is_relink: bool,
    pub path: WsPath,
    pub moved_from: Option<WsPath>,
    pub before: Option<String>,
    pub after: Option<String>,
    /// Who proposed the note's notebook, if the notebook wasn't approved at the time.
    pub proposer: Option<String>,
}

/// Read access to the git history of `okf/`.
pub struct Past(Git);

impl Revision {
    /// Whether this stands for the adoption of the whole notebook at `path`.
    pub fn adopts_notebook(&self) -> bool {
        self.before.is_none() && self.after.is_none() && self.action.as_deref() == Some("Adopt")
    }
}

impl Past {
    pub fn open(root: &Path) -> Result<Self> {
        Git::discover(root).map(Self)
    }

    /// Says why a new file at `path` would be left out of commits, if it would.
    pub fn reason_not_to_commit(&self, path: &WsPath) -> Option<&'static str> {
        self.0.reason_not_to_commit(&self.0.path_of(path), false)
    }

    pub fn head(&self) -> Option<String> {
        self.0.head.map(|id| id.to_string())
    }

    /// Whether HEAD is a descendant of the commit `earlier`.
    pub fn head_descends_from(&self, earlier: &str) -> bool {
        let pair = self.0.head.zip(earlier.parse().ok());
        pair.is_some_and(|(head, earlier)| self.0.repository.graph_descendant_of(head, earlier).unwrap_or(false))
    }

    /// Calls `visit` with each revision since the commit `earlier`, oldest first. For a merge, only the changes made by
    /// hand to notes count. An adoption ends with a revision of the notebook's folder.
    pub fn walk(&self, earlier: Option<&str>, mut visit: impl FnMut(Revision) -> Result<()>) -> Result<()> {
        let (git, earlier) = (&self.0, earlier.map(str::parse).transpose()?);
        let mut proposers = HashMap::new();
        for id in git.commits_between(earlier.as_slice(), git.head.as_slice())? {
            let commit = git.repository.find_commit(id)?;
            let mut trees = [git.lookup(Some(id))?, git.lookup(commit.parent_id(0).ok())?];
            let changes = match commit.parent_count() {
                // An agent's moves are in its message, and a namesake mustn't hide its deletion of a note.
                0 | 1 if is_by_agent(&commit) => changes_to_files(git, &commit, MoveEvidence::Text)?,
                0 | 1 => changes_to_files(git, &commit, MoveEvidence::TextOrName)?,
                _ => revisions(&commit, merges::changes_by_hand(git, &commit)?, &BTreeMap::new()),
            };
            for revision in changes {
                let file = settings_file_for(&revision.path).map(|file| git.path_of(&file));
                let settings = file.and_then(|file| trees.iter_mut().find_map(|tree| tree.blob(&file)));
                let proposer =
                    settings.and_then(|blob| proposers.entry(blob).or_insert_with(|| proposer(git, blob)).clone());
                visit(Revision { proposer, ..revision })?;
            }
        }
        Ok(())
    }

    /// Returns a blob's content, or `None` if it is too large to show.
    pub fn content(&self, blob: &str) -> Result<Option<Vec<u8>>> {
        self.content_up_to(blob, MAX_READ_BYTES)
    }

    /// Returns a blob's content, or `None` if it is over `most_bytes`.
    pub fn content_up_to(&self, blob: &str, most_bytes: u64) -> Result<Option<Vec<u8>>> {
        content_up_to(&self.0, blob.parse()?, most_bytes)
    }

    /// Reads a file's blobs from before and after a change. Returns `None` if either is over `most_bytes`.
    pub fn change(&self, path: &WsPath, blobs: [&Option<String>; 2], most_bytes: u64) -> Result<Option<FileChange>> {
        let mut change = FileChange { path: path.clone(), before: None, after: None };
        for (blob, side) in blobs.into_iter().zip([&mut change.before, &mut change.after]) {
            if let Some(blob) = blob {
                let Some(content) = self.content_up_to(blob, most_bytes)? else { return Ok(None) };
                *side = Some(content);
            }
        }
        Ok(Some(change))
    }
}

/// Returns the notes' revisions in the commits reachable from `tips` but not from `others`, oldest first. Merges are skipped.
pub fn revisions_between(git: &Git, others: &[Oid], tips: &[Oid]) -> Result<Vec<Revision>> {
    let mut revisions = Vec::new();
    for id in git.commits_between(others, tips)? {
        let commit = git.repository.find_commit(id)?;
        if commit.parent_count() < 2 {
            let notes = differences(git, [commit.parent_id(0).ok(), Some(id)])?;
            revisions.extend(with_moves(git, &commit, notes, MoveEvidence::Text));
        }
    }
    Ok(revisions)
}

fn changes_to_files(git: &Git, commit: &git2::Commit<'_>, evidence: MoveEvidence) -> Result<Vec<Revision>> {
    // The two kinds are paired apart, since a note that becomes another kind of file counts as removed.
    let (notes, others) = differences_by_kind(git, [commit.parent_id(0).ok(), Some(commit.id())])?;
    let mut changes = with_moves(git, commit, others, evidence);
    changes.extend(with_moves(git, commit, notes, evidence));
    if let Some(folder) = commit_message::adopted_notebook(&message_of(commit)) {
        changes.extend(revisions(commit, [(folder, [None, None])].into(), &BTreeMap::new()));
    }
    Ok(changes)
}

fn with_moves(git: &Git, commit: &git2::Commit<'_>, differences: Differences, evidence: MoveEvidence) -> Vec<Revision> {
    let moves = moves::find(git, &differences, commit_message::possible_moves(&message_of(commit)), evidence);
    revisions(commit, differences, &moves)
}

fn revisions(commit: &git2::Commit<'_>, differences: Differences, moves: &BTreeMap<WsPath, WsPath>) -> Vec<Revision> {
    let moved: HashSet<_> = moves.values().collect();
    let message = message_of(commit);
    let relinked: HashSet<_> = commit_message::relinked_paths(&message).collect();
    let (asked_by, action) = (commit_message::asker(&message), commit_message::action(&message));
    let revision = |(path, [before, after]): (&WsPath, &[Option<Oid>; 2])| {
        let moved_from = moves.get(path).cloned();
        let before = moved_from.as_ref().map_or(*before, |from| differences[from][0]);
        let [before, after] = [before, *after].map(|blob| blob.map(|id| id.to_string()));
        Revision {
            commit: commit.id().to_string(),
            seconds: commit.time().seconds(),
            author: String::from_utf8_lossy(commit.author().name_bytes()).into(),
            is_by_agent: is_by_agent(commit),
            asked_by: asked_by.map(String::from),
            action: action.map(String::from),
            is_relink: relinked.contains(path.as_str()),
            path: path.clone(),
            moved_from,
            before,
            after,
            proposer: None,
        }
    };
    differences.iter().filter(|(path, _)| !moved.contains(path)).map(revision).collect()
}

fn is_by_agent(commit: &git2::Commit<'_>) -> bool {
    commit_message::is_agents_address(&String::from_utf8_lossy(commit.author().email_bytes()))
}

fn message_of(commit: &git2::Commit<'_>) -> String {
    String::from_utf8_lossy(commit.message_bytes()).into()
}

fn blob_size(git: &Git, blob: Oid) -> Result<u64> {
    Ok(git.repository.odb()?.read_header(blob)?.0 as u64)
}

fn content_up_to(git: &Git, blob: Oid, most_bytes: u64) -> Result<Option<Vec<u8>>> {
    if blob_size(git, blob)? > most_bytes { Ok(None) } else { git.content(Some(blob)) }
}

fn proposer(git: &Git, settings: Oid) -> Option<String> {
    let settings = private_settings(&content_up_to(git, settings, MAX_READ_BYTES).ok()??)?;
    Some(settings.created.map(|origin| origin.by).unwrap_or_default())
}
