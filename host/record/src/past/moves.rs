//! Detects moved notes from what a commit removed and added, unless its message names them. Git's own rename detection
//! would confuse two short notes, because most of each is frontmatter.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};

use config::MAX_READ_BYTES;
use formats::Document;
use gate::WsPath;
use git2::Oid;

use super::{Differences, Revision, content_up_to};
use crate::git::Git;

/// Each removed note is compared with each added one, so past this many pairs only exact matches count.
const MAX_COMPARISONS: usize = 2500;

struct Candidate<'a> {
    path: &'a WsPath,
    blob: Oid,
    /// A hash of the note's body or, if the body is empty, of its whole text.
    body: Option<u64>,
}

/// The evidence needed to treat a removal and an addition as a move.
#[derive(Clone, Copy, PartialEq)]
pub enum MoveEvidence {
    /// The notes share enough text that an edit or a comment can safely be carried over.
    Text,
    /// The notes share enough text, or just a file name. History prefers to see a move, because it must hide the past
    /// of a note that moved to where the reader can't see it.
    TextOrName,
}

/// Maps the new path of each moved note to its old path. `stated` are the old and new paths in the commit's message.
pub fn find(
    git: &Git,
    differences: &Differences,
    stated: impl Iterator<Item = (WsPath, WsPath)>,
    evidence: MoveEvidence,
) -> BTreeMap<WsPath, WsPath> {
    let is_only_on = |side: usize, path: &WsPath| differences.get(path).is_some_and(|blobs| blobs[1 - side].is_none());
    let moves: BTreeMap<_, _> =
        stated.filter(|(from, to)| is_only_on(0, from) && is_only_on(1, to)).map(|(from, to)| (to, from)).collect();
    let paired: HashSet<_> = moves.keys().chain(moves.values()).collect();
    let paired = &paired;
    let only_on_side = |side: usize| {
        differences.iter().filter(move |(path, blobs)| blobs[1 - side].is_none() && !paired.contains(path))
    };
    if only_on_side(0).next().is_none() || only_on_side(1).next().is_none() {
        return moves;
    }
    let hasher = RandomState::new();
    let [removed, added] = [0, 1].map(|side| {
        let candidate = |(path, blobs): (_, &[Option<Oid>; 2])| {
            let blob = blobs[side]?;
            Some(Candidate { path, blob, body: text_of(git, blob).map(|text| hasher.hash_one(body_of(&text))) })
        };
        Vec::from_iter(only_on_side(side).filter_map(candidate))
    });
    let mut pairing = Pairing { removed, added, moves };
    pairing.pair_by(|it| Some((it.body?, it.path.name())));
    pairing.pair_by(|it| it.body);
    // A very large file's text isn't read.
    pairing.pair_by(|it| Some(it.blob));
    if (1..=MAX_COMPARISONS).contains(&(pairing.removed.len() * pairing.added.len())) {
        pairing.pair_by_similarity(|it| Outline::of(it.path, &text_of(git, it.blob).unwrap_or_default(), &hasher));
    }
    if evidence == MoveEvidence::TextOrName {
        pairing.pair_by(|it| Some(it.path.name()));
    }
    pairing.moves
}

/// The moves found so far, and the notes that are left over.
struct Pairing<'a> {
    removed: Vec<Candidate<'a>>,
    added: Vec<Candidate<'a>>,
    moves: BTreeMap<WsPath, WsPath>,
}

impl<'a> Pairing<'a> {
    fn pair_by<K: Hash + Eq>(&mut self, key: impl Fn(&Candidate<'a>) -> Option<K>) {
        let mut origins: HashMap<_, _> = self.removed.iter().filter_map(|it| Some((key(it)?, it.path))).collect();
        for added in &self.added {
            if let Some(origin) = key(added).and_then(|key| origins.remove(&key)) {
                self.moves.insert(added.path.clone(), origin.clone());
            }
        }
        self.drop_paired();
    }

    fn pair_by_similarity(&mut self, outline: impl Fn(&Candidate<'a>) -> Outline) {
        let mut origins: Vec<_> = self.removed.iter().map(|it| (it.path, outline(it))).collect();
        for (path, new) in self.added.iter().map(|it| (it.path, outline(it))) {
            let alike = origins.iter().enumerate().filter_map(|(index, (_, old))| Some((old.similarity(&new)?, index)));
            if let Some((_, index)) = alike.max() {
                self.moves.insert(path.clone(), origins.swap_remove(index).0.clone());
            }
        }
        self.drop_paired();
    }

    fn drop_paired(&mut self) {
        let taken: HashSet<_> = self.moves.values().collect();
        self.removed.retain(|it| !taken.contains(it.path));
        self.added.retain(|it| !self.moves.contains_key(it.path));
    }
}

struct Outline {
    /// The note's title or, if it has none, its file name.
    title: String,
    lines: HashSet<u64>,
}

impl Outline {
    fn of(path: &WsPath, text: &str, hasher: &RandomState) -> Self {
        let lines = body_of(text).lines().map(str::trim).filter(|line| !line.is_empty());
        let title = Document::split(text).loose_fields().text("title").unwrap_or(path.name().into());
        Self { title, lines: lines.map(|line| hasher.hash_one(line)).collect() }
    }

    /// Returns the percentage of lines in common, if it is high enough for a move. Notes with different titles need
    /// more, since two notes from one template can share half of their lines.
    fn similarity(&self, other: &Self) -> Option<usize> {
        let share =
            100 * self.lines.intersection(&other.lines).count() / self.lines.len().max(other.lines.len()).max(1);
        let threshold = if self.title == other.title { 50 } else { 90 };
        (share >= threshold).then_some(share)
    }
}

/// The name that the note at `path` has after these revisions.
pub fn follow_moves<'a>(path: &'a WsPath, revisions: &'a [Revision]) -> &'a WsPath {
    revisions
        .iter()
        .fold(path, |name, revision| if revision.moved_from.as_ref() == Some(name) { &revision.path } else { name })
}

fn text_of(git: &Git, blob: Oid) -> Option<String> {
    Some(String::from_utf8_lossy(&content_up_to(git, blob, MAX_READ_BYTES).ok()??).into())
}

fn body_of(text: &str) -> &str {
    let body = Document::split(text).body.trim();
    if body.is_empty() { text } else { body }
}
