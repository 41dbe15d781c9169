//! Notes that both sides of a merge changed, under whatever names each side gave them.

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
        // Where both added lines, theirs go first, since other clones have those already.
        let texts = [text(&self.base)?, text(&self.theirs)?, text(&self.ours)?];
        let merged = merge_files(any_path, texts.each_ref().map(Option::as_deref));
        Ok(merged.map(|text| path.cloned().zip(text)))
    }
}

/// Empty if the commits share no history.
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
    // Notes that the base had come first, so that a name which one of them took isn't also counted as a new note.
    let (old, new): (Vec<_>, Vec<_>) = shared.into_iter().partition(|(_, [was, _])| was.is_some());
    for (path, [was, _]) in old.into_iter().chain(new) {
        let [on_ours, on_theirs] = [0, 1].map(|side| {
            let blob_at =
                |name: &WsPath| changes[side].get(name).and_then(|[_, now]| *now).map(|blob| (name.clone(), blob));
            let moved = was.and_then(|_| blob_at(follow_moves(path, &moves[side])));
            moved.or_else(|| blob_at(path)).filter(|(name, _)| claimed[side].insert(name.clone()))
        });
        if was.is_some() || (on_ours.is_some() && on_theirs.is_some()) {
            divergences.push(Divergence {
                base: was.map(|blob| (path.clone(), blob)),
                ours: on_ours,
                theirs: on_theirs,
            });
        }
    }
    Ok(divergences)
}

/// The notes that a merge made by hand has garbled and that are still so at HEAD, as git's `merge=union` leaves them.
pub fn garbled_by_merges(git: &Git, commits: &[Oid]) -> Result<BTreeSet<WsPath>> {
    let is_sound = |blob: Option<Oid>| {
        let text = String::from_utf8_lossy(&git.content(blob)?.unwrap_or_default()).into_owned();
        anyhow::Ok(Document::split(&text).fields().is_ok() && text.matches("\ngenerated:").count() < 2)
    };
    let (mut head, mut garbled) = (git.lookup(git.head)?, BTreeSet::new());
    for commit in commits.iter().map(|id| git.repository.find_commit(*id)) {
        let Some(merge) = Some(commit?).filter(|commit| commit.parent_count() > 1) else { continue };
        for (path, [before, after]) in changes_by_hand(git, &merge)? {
            if is_sound(before)? && !is_sound(after)? && !is_sound(head.blob(&git.path_of(&path)))? {
                garbled.insert(path);
            }
        }
    }
    Ok(garbled)
}

/// The notes that a merge commit doesn't have as merging would leave them, as when a conflict was resolved by hand.
pub(super) fn changes_by_hand(git: &Git, merge: &git2::Commit<'_>) -> Result<Differences> {
    let (ours, theirs) = (merge.parent_id(0)?, merge.parent_id(1)?);
    let mut by_hand = differences(git, [Some(ours), Some(merge.id())])?;
    for parent in merge.parent_ids().skip(1) {
        let others = differences(git, [Some(parent), Some(merge.id())])?;
        by_hand.retain(|path, _| others.contains_key(path));
    }

    let mut result = git.lookup(Some(merge.id()))?;
    for divergence in changed_on_both_sides(git, ours, theirs)? {
        divergence.paths().for_each(|path| _ = by_hand.remove(path));
        let sides = divergence.ours.iter().chain(&divergence.theirs);
        let kept =
            sides.clone().chain(&divergence.base).find_map(|(path, _)| Some((path, result.blob(&git.path_of(path))?)));
        let text = kept.map(|(path, blob)| anyhow::Ok((path.clone(), git.content(Some(blob))?.unwrap_or_default())));
        if divergence.merge(git)? == Ok(text.transpose()?) {
            continue;
        }
        // It is shown against a side that it differs from.
        let after = kept.map(|(_, blob)| blob);
        if let Some((path, before)) = sides.clone().find(|(_, blob)| Some(*blob) != after) {
            by_hand.insert(kept.map_or(path, |(path, _)| path).clone(), [Some(*before), after]);
        }
    }
    Ok(by_hand)
}
