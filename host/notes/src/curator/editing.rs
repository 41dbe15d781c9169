//! Verifies, marks and edits one note.

use anyhow::{Result, anyhow, ensure};
use base::suggest::did_you_mean;
use config::MAX_READ_BYTES;
use errors::Failure;
use files::{Files, if_present};
use formats::frontmatter::{self, line_end};
use formats::okf::is_note;
use gate::WsPath;
use jiff::civil::Date;
use record::{Change, Outcome, stamp, version_of};

use super::{Curator, check_version};
use crate::id::address_of;
use crate::links::SUCCESSOR;
use crate::operations::related::{NoteName, find_successor, with_successor};
use crate::{Note, STATUSES, id};
use record::outside::{self, names};
use record::rules::MAX_MOVED_BYTES;

const BOM: char = '\u{feff}';

/// An edit that was made, with what is needed to take it back.
#[derive(Default)]
pub struct Edited {
    pub outcome: Outcome,
    pub before: BeforeEdit,
    pub etag_after: String,
}

#[derive(Default)]
pub struct BeforeEdit {
    text: String,
    /// The path and content of each mark file that the edit removed.
    marks: Vec<(WsPath, Vec<u8>)>,
}

impl Curator<'_> {
    /// Marks the note as verified, if it is still the version `etag`. `fresh_until` becomes its `stale_after`.
    pub fn verify(&self, path: &WsPath, etag: &str, fresh_until: Option<Date>) -> Result<Edited> {
        check_is_note(path)?;
        let mut marks = Vec::new();
        let mut edited = self.edit_text_and_others("Verify", path, |files, text| {
            check_version(path, etag, &version_of(text.as_bytes()))?;
            let in_note = |cause| anyhow!("{path}: {cause}");
            let renewed = match fresh_until {
                Some(day) => frontmatter::edit(text, &[("stale_after", Some(day.to_string()))]).map_err(in_note)?.text,
                None => text.into(),
            };
            marks = ended_marks(files, path, text.as_bytes())?;
            Ok((stamp::verify(&renewed, &self.signature).map_err(in_note)?.text, removals(&marks)))
        })?;
        edited.before.marks = marks;
        Ok(edited)
    }

    /// The path and content of a file that isn't a note, if its content or its name is marked as text from outside.
    pub fn fetch_marked_file(&self, notebook: &str, id: &str) -> Option<(WsPath, Vec<u8>)> {
        let (files, paths) = (&self.view.files, [id::literal_path_of(notebook, id), id::path_of(notebook, id)]);
        paths.into_iter().flatten().find_map(|path| {
            let content = files.read(&path, MAX_MOVED_BYTES).ok()?;
            let is_marked = match is_note(&path) {
                true => content_mark(files, &content).is_some(),
                false => !ended_marks(files, &path, &content).ok()?.is_empty(),
            };
            is_marked.then_some((path, content))
        })
    }

    /// Removes the marks of a file from `fetch_marked_file`, if the file is still the version `etag`.
    pub fn verify_file(&self, path: &WsPath, etag: &str) -> Result<Outcome> {
        self.change("Verify", path, |files| {
            let content = files.read(path, MAX_MOVED_BYTES)?;
            check_version(path, etag, &version_of(&content))?;
            Ok(removals(&ended_marks(files, path, &content)?))
        })
    }

    /// `successor` names the note that replaces a deprecated one.
    pub fn mark(&self, path: &WsPath, status: &str, successor: Option<&str>) -> Result<Edited> {
        ensure!(
            STATUSES.contains(&status),
            Failure::invalid(format!("there is no status `{status}`{}", did_you_mean(status, STATUSES)))
        );
        check_is_note(path)?;
        self.edit_text(&format!("Mark as {status}"), path, |text| {
            let marked = stamp::mark(text, status).map_err(|cause| anyhow!("{path}: {cause}"))?;
            let was_deprecated = || Note::parse(path, text.as_bytes()).summary.status == "deprecated";
            let edited = match successor {
                Some(name) => {
                    ensure!(status == "deprecated", "only a deprecated note has a successor");
                    let successor = find_successor(&self.call(), address_of(path).0, &NoteName::Text(name.into()))?;
                    with_successor(&marked, path, &successor)?
                }
                None if status != "deprecated" && was_deprecated() => {
                    frontmatter::edit(&marked, &[(SUCCESSOR, None)]).map_or(marked.clone(), |edited| edited.text)
                }
                None => return Ok(marked),
            };
            Ok(stamp::keep_verified(marked.as_bytes(), edited))
        })
    }

    /// Replaces the file's text with what was typed, whose lines end in `\n`. The file keeps its own line ends and BOM.
    pub fn save(&self, path: &WsPath, typed: &str) -> Result<Edited> {
        self.edit_text("Edit the text of", path, |old| {
            let bom = old.chars().next().filter(|first| *first == BOM);
            let text = String::from_iter(bom) + &typed.trim_start_matches(BOM).replace('\n', line_end(old));
            let too_large = format!("{path} would be over {MAX_READ_BYTES} bytes; split it");
            ensure!(text.len() as u64 <= MAX_READ_BYTES, Failure::invalid(too_large));
            // A note that is broken already may be mended a step at a time.
            match [old, &text].map(|text| Note::parse(path, text.as_bytes()).problem) {
                [None, Some(problem)] => Err(Failure::invalid(format!("{path}: {}", problem.message)))?,
                _ => Ok(text),
            }
        })
    }

    /// Puts a note back as it was before an edit, if it is still the version `etag`.
    pub fn undo_edit(&self, path: &WsPath, etag: &str, before: &BeforeEdit) -> Result<Outcome> {
        let edited = self.edit_text_and_others("Undo the last change to", path, |files, text| {
            check_version(path, etag, &version_of(text.as_bytes()))?;
            let missing = before.marks.iter().filter(|(mark, _)| files.metadata(mark).is_err());
            let marks = missing.map(|(mark, content)| (mark.clone(), Change::replace(None, Some(content.clone()))));
            Ok((before.text.clone(), marks.collect()))
        });
        Ok(edited?.outcome)
    }

    fn edit_text(&self, action: &str, path: &WsPath, edit: impl Fn(&str) -> Result<String>) -> Result<Edited> {
        self.edit_text_and_others(action, path, |_, text| Ok((edit(text)?, Vec::new())))
    }

    /// `edit` returns the new text, and the changes to other files that belong in the same commit.
    fn edit_text_and_others(
        &self,
        action: &str,
        path: &WsPath,
        mut edit: impl FnMut(&Files, &str) -> Result<(String, Vec<(WsPath, Change)>)>,
    ) -> Result<Edited> {
        let mut edited = Edited::default();
        edited.outcome = self.change(action, path, |files| {
            let gone = || Failure::conflict(format!("{path} has been moved or deleted, so nothing was done"));
            let bytes = if_present(files.read(path, MAX_READ_BYTES))?.ok_or_else(gone)?;
            self.check_shown(path, || Ok(version_of(&bytes)))?;
            let before = str::from_utf8(&bytes).map_err(|_| anyhow!("{path} is not UTF-8; save it as UTF-8"))?;
            let (after, mut changes) = edit(files, before)?;
            (edited.before.text, edited.etag_after) = (before.into(), version_of(after.as_bytes()));
            changes.push((path.clone(), Change::replace(Some(&bytes), Some(after.into()))));
            Ok(changes)
        })?;
        Ok(edited)
    }
}

fn check_is_note(path: &WsPath) -> Result<()> {
    ensure!(is_note(path), "{path} is a folder's index or log, not a note");
    Ok(())
}

fn content_mark(files: &Files, content: &[u8]) -> Option<WsPath> {
    outside::mark_file_of(content).filter(|mark| files.metadata(mark).is_ok())
}

/// The path and content of each mark file that goes when this file is verified.
fn ended_marks(files: &Files, path: &WsPath, content: &[u8]) -> Result<Vec<(WsPath, Vec<u8>)>> {
    let marks = names::ended_by_verifying(files, path, content).into_iter().chain(content_mark(files, content));
    marks.map(|mark| Ok((mark.clone(), files.read(&mark, MAX_READ_BYTES)?))).collect()
}

fn removals(marks: &[(WsPath, Vec<u8>)]) -> Vec<(WsPath, Change)> {
    marks.iter().map(|(mark, content)| (mark.clone(), Change::replace(Some(content), None))).collect()
}
