//! Git stores no moves, so they are worked out from what a commit removed and added. Git's own measure would take two
//! short notes for one, since most of each is frontmatter.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use git2::Oid;

use super::{Differences, Revision, small_content};
use crate::gate::WsPath;
use crate::record::git::Git;
use crate::workspace::Document;

/// Each removed note is compared with each added one, so past this many pairs only exact matches count.
const MAX_COMPARISONS: usize = 2500;

struct Candidate<'a> {
    path: &'a WsPath,
    blob: Oid,
    /// A hash of its body or, if it has none, of all of it.
    body: Option<u64>,
}

/// Each new path, with the removed one that had its body, or its file name, or most of its lines.
pub fn find(git: &Git, differences: &Differences) -> BTreeMap<WsPath, WsPath> {
    let only = |side: usize| differences.iter().filter(move |(_, blobs)| blobs[1 - side].is_none());
    if only(0).next().is_none() || only(1).next().is_none() {
        return BTreeMap::new();
    }
    let hasher = RandomState::new();
    let [mut removed, mut added] = [0, 1].map(|side| {
        let candidate = |(path, blobs): (_, &[Option<Oid>; 2])| {
            let blob = blobs[side]?;
            Some(Candidate { path, blob, body: body_of(git, blob).map(|body| hasher.hash_one(body)) })
        };
        Vec::from_iter(only(side).filter_map(candidate))
    });

    let mut moves = BTreeMap::new();
    for (by_body, by_name) in [(true, true), (true, false), (false, true)] {
        let key =
            |it: &Candidate<'_>| Some((if by_body { it.body? } else { 0 }, by_name.then(|| it.path.name().to_owned())));
        let mut origins: HashMap<_, _> = removed.iter().filter_map(|it| Some((key(it)?, it.path))).collect();
        moves.extend(added.iter().filter_map(|it| Some((it.path.clone(), origins.remove(&key(it)?)?.clone()))));
        let taken: HashSet<_> = moves.values().collect();
        removed.retain(|it| !taken.contains(it.path));
        added.retain(|it| !moves.contains_key(it.path));
    }
    if (1..=MAX_COMPARISONS).contains(&(removed.len() * added.len())) {
        let lines = |it: &Candidate<'_>| -> HashSet<u64> {
            let body = body_of(git, it.blob).unwrap_or_default();
            body.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| hasher.hash_one(line)).collect()
        };
        let mut origins: Vec<_> = removed.iter().map(|it| (it.path, lines(it))).collect();
        for (path, new) in added.iter().map(|it| (it.path, lines(it))) {
            let share = |old: &HashSet<u64>| 100 * old.intersection(&new).count() / old.len().max(new.len()).max(1);
            let best = (0..origins.len()).max_by_key(|index| share(&origins[*index].1));
            if let Some(index) = best.filter(|index| share(&origins[*index].1) >= 50) {
                moves.insert(path.clone(), origins.swap_remove(index).0.clone());
            }
        }
    }
    moves
}

/// The name that the note at `path` has after these revisions.
pub fn follow_moves<'a>(path: &'a WsPath, revisions: &'a [Revision]) -> &'a WsPath {
    revisions
        .iter()
        .fold(path, |name, revision| if revision.moved_from.as_ref() == Some(name) { &revision.path } else { name })
}

fn body_of(git: &Git, blob: Oid) -> Option<String> {
    let bytes = small_content(git, blob).ok()??;
    let text = String::from_utf8_lossy(&bytes);
    Some(Some(Document::split(&text).body.trim()).filter(|body| !body.is_empty()).unwrap_or(&text).into())
}
