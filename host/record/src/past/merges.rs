//! Finds the notes that both sides of a merge changed, even if a side also moved them.

use std::collections::BTreeSet;

use anyhow::Result;
use formats::Document;
use gate::WsPath;
use git2::Oid;

use super::{Differences, differences, follow_moves, revisions_between};
use crate::git::Git;
use crate::merge::{Conflict, changed_side, merge_files};

/// A note's path and blob, or `None` where there is no such note.
type Version = Option<(WsPath, Oid)>;
/// A note's path and text, unless the merge deletes it.
type Merged = Option<(WsPath, Vec<u8>)>;

/// One note that both sides changed, as it is in the merge base and on each side.
pub struct Divergence {
    pub base: Version,
    pub ours: Version,
    pub theirs: Version,
}

impl Divergence {
    pub fn versions(&self) -> [&Version; 3] {
        [&self.base, &self.ours, &self.theirs]
    }

    pub fn paths(&self) -> impl Iterator<Item = &WsPath> {
        self.versions().into_iter().flatten().map(|(path, _)| path)
    }

    pub fn merge(&self, git: &Git) -> Result<Result<Merged, Conflict>> {
        let [base, ours, theirs] = self.versions().map(|version| version.as_ref().map(|(path, _)| path));
        let Some((path, any_path)) = changed_side(base, ours, theirs).zip(self.paths().next()) else {
            return Ok(Err(Conflict));
        };
        let text = |version: &Version| git.content(version.as_ref().map(|(_, blob)| *blob));
        // Where both sides added lines, theirs go first, since other clones already have those.
        let texts = [text(&self.base)?, text(&self.theirs)?, text(&self.ours)?];
        let merged = merge_files(any_path, texts.each_ref().map(Option::as_deref));
        Ok(merged.map(|text| path.cloned().zip(text)))
    }
}

/// Returns the notes that both commits changed since their merge base, or nothing if they share no history.
pub fn changed_on_both_sides(git: &Git, ours: Oid, theirs: Oid) -> Result<Vec<Divergence>> {
    let Ok(base) = git.repository.merge_base(ours, theirs) else { return Ok(Vec::new()) };
    let changes = [differences(git, [Some(base), Some(ours)])?, differences(git, [Some(base), Some(theirs)])?];
    let shared: Vec<_> = changes[0].iter().filter(|(path, _)| changes[1].contains_key(path)).collect();
    if shared.is_empty() {
        return Ok(Vec::new());
    }
    let mut moves = [revisions_between(git, &[theirs], &[ours])?, revisions_between(git, &[ours], &[theirs])?];
    moves.iter_mut().for_each(|revisions| revisions.retain(|it| it.moved_from.is_some()));

    let (mut divergences, mut claimed) = (Vec::new(), [BTreeSet::new(), BTreeSet::new()]);
    // Handle the notes in the base first, so that a path which one of them moved to isn't also counted as a new note.
    let (old, new): (Vec<_>, Vec<_>) = shared.into_iter().partition(|(_, [base_blob, _])| base_blob.is_some());
    for (path, [base_blob, _]) in old.into_iter().chain(new) {
        let [on_ours, on_theirs] = [0, 1].map(|side| {
            let blob_at =
                |name: &WsPath| changes[side].get(name).and_then(|[_, now]| *now).map(|blob| (name.clone(), blob));
            let moved = base_blob.and_then(|_| blob_at(follow_moves(path, &moves[side])));
            moved.or_else(|| blob_at(path)).filter(|(name, _)| claimed[side].insert(name.clone()))
        });
        if base_blob.is_some() || (on_ours.is_some() && on_theirs.is_some()) {
            divergences.push(Divergence {
                base: base_blob.map(|blob| (path.clone(), blob)),
                ours: on_ours,
                theirs: on_theirs,
            });
        }
    }
    Ok(divergences)
}

/// Returns the notes whose frontmatter was broken by a merge in `commits` and is still broken at HEAD. Git's
/// `merge=union` can cause this.
pub fn garbled_by_merges(git: &Git, commits: &[Oid]) -> Result<BTreeSet<WsPath>> {
    let has_valid_frontmatter = |blob: Option<Oid>| {
        let text = String::from_utf8_lossy(&git.content(blob)?.unwrap_or_default()).into_owned();
        anyhow::Ok(Document::split(&text).fields().is_ok() && text.matches("\ngenerated:").count() < 2)
    };
    let (mut head, mut garbled) = (git.lookup(git.head)?, BTreeSet::new());
    for id in commits {
        let merge = git.repository.find_commit(*id)?;
        if merge.parent_count() < 2 {
            continue;
        }
        for (path, [before, after]) in changes_by_hand(git, &merge)? {
            if has_valid_frontmatter(before)?
                && !has_valid_frontmatter(after)?
                && !has_valid_frontmatter(head.blob(&git.path_of(&path)))?
            {
                garbled.insert(path);
            }
        }
    }
    Ok(garbled)
}

/// Returns the notes in a merge commit that differ from the result of an automatic merge, as when a conflict was
/// resolved by hand.
pub(super) fn changes_by_hand(git: &Git, merge: &git2::Commit<'_>) -> Result<Differences> {
    let (ours, theirs) = (merge.parent_id(0)?, merge.parent_id(1)?);
    let mut by_hand = differences(git, [Some(ours), Some(merge.id())])?;
    for parent in merge.parent_ids().skip(1) {
        let others = differences(git, [Some(parent), Some(merge.id())])?;
        by_hand.retain(|path, _| others.contains_key(path));
    }

    let mut result = git.lookup(Some(merge.id()))?;
    for divergence in changed_on_both_sides(git, ours, theirs)? {
        for path in divergence.paths() {
            by_hand.remove(path);
        }
        let sides = divergence.ours.iter().chain(&divergence.theirs);
        let kept =
            sides.clone().chain(&divergence.base).find_map(|(path, _)| Some((path, result.blob(&git.path_of(path))?)));
        let committed = match kept {
            Some((path, blob)) => Some((path.clone(), git.content(Some(blob))?.unwrap_or_default())),
            None => None,
        };
        if divergence.merge(git)? == Ok(committed) {
            continue;
        }
        // Report the result as a change from a side that it differs from.
        let after = kept.map(|(_, blob)| blob);
        if let Some((path, before)) = sides.clone().find(|(_, blob)| Some(*blob) != after) {
            by_hand.insert(kept.map_or(path, |(path, _)| path).clone(), [Some(*before), after]);
        }
    }
    Ok(by_hand)
}
