//! Finds the earlier version of a note that a reviewer compares it with.

use anyhow::Result;
use formats::okf::is_note;
use gate::WsPath;
use record::Past;
use record::stamp::{Verification, without_host_keys};
use record::state::FileChange;

use super::{Curator, StoredNote};
use crate::index::Index;

/// The earlier version is looked for among this many of a note's latest revisions.
const MAX_LOOK_BACK: usize = 50;
/// A person who does one of these writes none of the note's text.
const ACTIONS_THAT_WRITE_NOTHING: [&str; 6] = ["Verify", "Mark", "Undo", "Revert", "Move", "Rename"];

#[derive(Clone, Copy, PartialEq)]
pub enum Baseline {
    /// The last version that a person verified.
    Verified,
    /// The last version that a person wrote or adopted. Nobody has verified it.
    Written,
}

impl Curator<'_> {
    /// The note's baseline and the note as it is, both without the keys that the host sets. Returns `None` if the note
    /// is verified, has no baseline, or is the same as it.
    pub fn since_baseline(&self, shown: &StoredNote) -> Result<Option<(Baseline, FileChange)>> {
        if shown.note.summary.verification == Verification::Verified {
            return Ok(None);
        }
        let Some((baseline, old)) = self.baseline(&shown.path)? else { return Ok(None) };
        let [before, after] =
            [&*String::from_utf8_lossy(&old), &*shown.text].map(|text| Some(without_host_keys(text).into()));
        Ok((before != after).then(|| (baseline, FileChange { path: shown.path.clone(), before, after })))
    }

    pub(super) fn baseline(&self, path: &WsPath) -> Result<Option<(Baseline, Vec<u8>)>> {
        self.history(|index, past| {
            if is_note(path)
                && let Some(text) = index.last_verified(past, path, MAX_LOOK_BACK)?
            {
                return Ok(Some((Baseline::Verified, text)));
            }
            Ok(before_agents_changed(index, past, path)?.map(|text| (Baseline::Written, text)))
        })
    }
}

/// The note as a person last wrote it, if an agent has changed it since.
fn before_agents_changed(index: &Index, past: &Past, path: &WsPath) -> Result<Option<Vec<u8>>> {
    let mut blob = None;
    for found in index.revisions_of(path, i64::MAX).take(MAX_LOOK_BACK) {
        let (_, revision) = found?;
        let writes_nothing = revision.action.as_deref().is_some_and(|it| ACTIONS_THAT_WRITE_NOTHING.contains(&it));
        if revision.is_by_agent {
            // An agent's first version of a note has nothing before it.
            let Some(before) = revision.before else { return Ok(None) };
            blob = Some(before);
        } else if !writes_nothing {
            break;
        }
    }
    blob.map_or(Ok(None), |blob| past.content(&blob))
}
