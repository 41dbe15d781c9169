//! Decides which of a note's old versions a caller may see. The gate must allow every name that the note has had
//! since that version.
//!
//! Git can't tell a note that was deleted from one that was moved to a denied folder, so an agent gets the text of
//! neither. Nor does it get text that a person has replaced with a stub, such as "Moved to HR".

use std::collections::HashSet;

use anyhow::Result;
use config::MAX_READ_BYTES;
use config::notebook::NotebookSettings;
use formats::Document;
use formats::okf::{is_note, notebook_of};
use gate::WsPath;
use record::{Past, Revision};

use crate::NotebookCall;
use crate::index::Index;
use crate::index::revisions::{LaterChanges, Numbered};

/// A shorter note has too few words to tell whether it was replaced with a stub.
const MIN_WORDS_BEFORE_STUB: usize = 5;

/// The changes to any note from the second `since` on, newest first. The links that a move rewrote are left out,
/// since they would crowd out everything else.
pub fn revisions_since(
    call: &NotebookCall<'_>,
    since: i64,
    before: (i64, i64),
    limit: usize,
    is_wanted: impl Fn(&Revision) -> bool,
) -> Result<Vec<Numbered>> {
    let past = Past::open(call.notebooks.workspace.root())?;
    call.notebooks.with_history(&call.view.files, Some(&past), |index| {
        let found = index.revisions_since(since, before, limit, |found| {
            !found.1.is_relink && is_wanted(&found.1) && may_see(call, index, found)
        })?;
        Ok(found.into_iter().map(|(seq, revision)| (seq, hide_denied_origin(call, revision))).collect())
    })
}

/// One note's revisions, newest first, as far back as the caller may see their text.
pub fn revisions_of(call: &NotebookCall<'_>, past: &Past, path: &WsPath, limit: usize) -> Result<Vec<Revision>> {
    let mut revisions = call.notebooks.with_history(&call.view.files, Some(past), |index| {
        let mut revisions = Vec::new();
        for found in index.revisions_of(path, i64::MAX).take(limit) {
            let found = found?;
            // What came before a removal was another note that had this name.
            let is_removal = found.1.after.is_none();
            if is_removal || !may_see(call, index, &found) || replaces_denied_text(call, index, &found.1) {
                break;
            }
            revisions.push(hide_denied_origin(call, found.1));
        }
        Ok(revisions)
    })?;
    revisions.truncate(count_since_stub(call, past, path, &revisions)?);
    Ok(revisions)
}

pub fn exists(call: &NotebookCall<'_>, path: &WsPath) -> bool {
    call.view.files.metadata(path).is_ok_and(|metadata| metadata.is_file())
}

fn may_see(call: &NotebookCall<'_>, index: &Index, (seq, revision): &Numbered) -> bool {
    if !is_note(&revision.path) || !call.can_read(&revision.path) || !is_in_same_proposal(call, revision) {
        return false;
    }
    let Ok(LaterChanges { names, removed_blob }) = index.later_changes(&revision.path, *seq) else { return false };
    if !names.iter().all(|name| call.can_read(name)) {
        return false;
    }
    match removed_blob {
        Some(blob) => !has_denied_copy(call, index, &blob),
        None => exists(call, names.last().unwrap_or(&revision.path)),
    }
}

/// If a proposed notebook is deleted and someone else takes its slug, its history must stay hidden.
fn is_in_same_proposal(call: &NotebookCall<'_>, revision: &Revision) -> bool {
    let Some(proposer) = &revision.proposer else { return true };
    let settings = notebook_of(&revision.path).and_then(|slug| NotebookSettings::load(&call.view.files, slug).ok()?);
    let created = settings.and_then(|settings| settings.created);
    call.view.user.is_person() || created.is_some_and(|created| created.by == *proposer)
}

/// This happens when a note is moved to a denied folder, and a line that says so is left in its place.
fn replaces_denied_text(call: &NotebookCall<'_>, index: &Index, revision: &Revision) -> bool {
    let is_edit = revision.moved_from.is_none();
    is_edit && revision.before.as_ref().is_some_and(|blob| has_denied_copy(call, index, blob))
}

fn has_denied_copy(call: &NotebookCall<'_>, index: &Index, blob: &str) -> bool {
    !index.paths_with(blob).is_ok_and(|paths| paths.iter().all(|path| call.can_read(path)))
}

/// A note that was moved here from a denied folder is shown as new.
fn hide_denied_origin(call: &NotebookCall<'_>, revision: Revision) -> Revision {
    match &revision.moved_from {
        Some(origin) if !call.can_read(origin) => Revision { moved_from: None, before: None, ..revision },
        _ => revision,
    }
}

/// Counts how many of `revisions`, newest first, came after a person last left a stub in the note's place.
fn count_since_stub(call: &NotebookCall<'_>, past: &Past, path: &WsPath, revisions: &[Revision]) -> Result<usize> {
    let content = |blob: &Option<String>| match blob {
        Some(blob) => past.content(blob),
        None => Ok(None),
    };
    let became_stub = |before: Option<Vec<u8>>, after: Option<Vec<u8>>| {
        before.zip(after).is_some_and(|(before, after)| is_stub_of(&before, &after))
    };
    let Some(latest) = revisions.first() else { return Ok(0) };
    let uncommitted = call.view.files.read(path, MAX_READ_BYTES).ok();
    if became_stub(content(&latest.after)?, uncommitted) {
        return Ok(0);
    }
    for (count, revision) in revisions.iter().enumerate() {
        // An agent that overwrote a note by mistake must be able to find the old text.
        if !revision.is_by_agent && became_stub(content(&revision.before)?, content(&revision.after)?) {
            return Ok(count);
        }
    }
    Ok(revisions.len())
}

/// Whether the body became shorter, and kept under a quarter of its words.
fn is_stub_of(before: &[u8], after: &[u8]) -> bool {
    let texts = [before, after].map(String::from_utf8_lossy);
    let [old, new] = texts.each_ref().map(|text| Vec::from_iter(Document::split(text).body.split_whitespace()));
    let remaining: HashSet<_> = new.iter().collect();
    let kept = old.iter().filter(|word| remaining.contains(word)).count();
    old.len() >= MIN_WORDS_BEFORE_STUB && new.len() < old.len() && kept * 4 < old.len()
}

#[cfg(test)]
mod tests {
    use super::is_stub_of;

    #[test]
    fn a_stub_is_shorter_and_keeps_few_of_the_words() {
        let note = b"---\ntype: Note\n---\nSalaries rise by four per cent from next April onwards.";
        assert!(is_stub_of(note, b"---\ntype: Note\n---\nMoved to HR."));
        assert!(!is_stub_of(note, b"Salaries rise by four per cent."));
        assert!(!is_stub_of(note, b"A rewrite that uses other words and is longer than its first version was."));
        assert!(!is_stub_of(b"Too few words.", b"Gone."));
    }
}
