//! Carries marks of text from outside over to the files that a merge has made from both sides.

use anyhow::Result;
use git2::{Oid, Tree};

use crate::git::{Edits, Git, Lookup};
use crate::outside;
use crate::past::changed_paths;

/// A merged file's content is new, so neither side's mark file would name it.
pub fn for_merged_files(git: &Git, merged: &Tree<'_>, [ours, theirs]: [Oid; 2]) -> Result<Edits> {
    let from = |side| changed_paths(git, [git.tree_of(Some(side))?.map(|tree| tree.id()), Some(merged.id())]);
    let (from_ours, from_theirs) = (from(ours)?, from(theirs)?);
    let (mut marks, mut edits) = (Lookup::new(&git.repository, Some(merged.clone())), Edits::new());
    for (name, our_side) in &from_ours {
        let Some((their_side, path)) = from_theirs.get(name).zip(git.workspace_path(name)) else { continue };
        let ([our_blob, merged_blob], [their_blob, _]) = (our_side.blobs(), their_side.blobs());
        let Some(content) = git.content(merged_blob)?.filter(|it| outside::uses_mark_file(&path, it)) else { continue };
        let mut origins = Vec::new();
        for side in [git.content(our_blob)?, git.content(their_blob)?].iter().flatten() {
            let mark = outside::mark_file_of(side).and_then(|mark| marks.blob(&git.path_of(&mark)));
            origins.extend(git.content(mark)?.unwrap_or_default());
        }
        if let Some(mark) = outside::mark_file_of(&content).filter(|_| !origins.is_empty()) {
            edits.insert(git.path_of(&mark), Some(git.repository.blob(&origins)?));
        }
    }
    Ok(edits)
}
