//! Keeps the marks of text from outside through a merge.

use anyhow::Result;
use git2::{Oid, Tree};

use crate::git::{Edits, Git, Lookup};
use crate::outside;
use crate::past::changed_paths;

/// The other side's changes to mark files. Git would see conflicts among them, where both sides marked the same thing
/// or where one mark looks like another renamed.
#[derive(Default)]
pub struct TheirMarks {
    /// The edits that hide those changes from git's merge.
    pub taken_out: Edits,
    /// The edits that make them afterwards.
    pub merged: Edits,
}

impl TheirMarks {
    pub fn find(git: &Git, [base, ours, theirs]: [Oid; 3]) -> Result<Self> {
        let (mut found, mut ours) = (Self::default(), git.lookup(Some(ours))?);
        for (name, sides) in changed_paths(git, [tree_id(git, base)?, tree_id(git, theirs)?])? {
            if let Some(name) = git.workspace_path(&name).filter(outside::is_mark_file).map(|it| git.path_of(&it)) {
                let ([base_blob, their_blob], our_blob) = (sides.blobs(), ours.blob(&name));
                // If both sides have changed a mark, it stays.
                let merged = if our_blob == base_blob { their_blob } else { our_blob.or(their_blob) };
                found.taken_out.insert(name.clone(), base_blob);
                found.merged.insert(name, merged);
            }
        }
        Ok(found)
    }
}

fn tree_id(git: &Git, commit: Oid) -> Result<Option<Oid>> {
    Ok(git.tree_of(Some(commit))?.map(|tree| tree.id()))
}

/// A merged file's content is new, so neither side's mark file would name it.
pub fn for_merged_files(git: &Git, merged: &Tree<'_>, [ours, theirs]: [Oid; 2]) -> Result<Edits> {
    let from = |side| changed_paths(git, [tree_id(git, side)?, Some(merged.id())]);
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
