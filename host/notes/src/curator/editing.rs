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
const VERIFY: &str = "Verify";

/// An edit that was made, with what is needed to take it back.
#[derive(Default)]
pub struct Edited {
    pub outcome: Outcome,
    pub text_before: String,
    pub etag_after: String,
}

impl Curator<'_> {
    /// Marks the note as verified, if it is still the version `etag`. `fresh_until` becomes its `stale_after`.
    pub fn verify(&self, path: &WsPath, etag: &str, fresh_until: Option<Date>) -> Result<Edited> {
        self.edit_note(VERIFY, path, |text| {
            check_version(path, etag, &version_of(text.as_bytes()))?;
            let in_note = |cause| anyhow!("{path}: {cause}");
            let renewed = match fresh_until {
                Some(day) => frontmatter::edit(text, &[("stale_after", Some(day.to_string()))]).map_err(in_note)?.text,
                None => text.into(),
            };
            Ok(stamp::verify(&renewed, &self.signature).map_err(in_note)?.text)
        })
    }

    /// The path and content of a file that isn't a note, if its content or its name is marked as text from outside.
    pub fn fetch_marked_file(&self, notebook: &str, id: &str) -> Option<(WsPath, Vec<u8>)> {
        let (files, paths) = (&self.view.files, [id::literal_path_of(notebook, id), id::path_of(notebook, id)]);
        paths.into_iter().flatten().find_map(|path| {
            let content = files.read(&path, MAX_MOVED_BYTES).ok()?;
            let is_marked = content_mark(files, &content).is_some()
                || (!is_note(&path) && !names::marks_in(files, &path).is_empty());
            is_marked.then_some((path, content))
        })
    }

    /// Removes the marks of a file from `fetch_marked_file`, if the file is still the version `etag`.
    pub fn verify_file(&self, path: &WsPath, etag: &str) -> Result<Outcome> {
        self.change(VERIFY, path, |files| {
            let content = files.read(path, MAX_MOVED_BYTES)?;
            check_version(path, etag, &version_of(&content))?;
            removals(files, names::marks_in(files, path).into_iter().chain(content_mark(files, &content)))
        })
    }

    /// `successor` names the note that replaces a deprecated one.
    pub fn mark(&self, path: &WsPath, status: &str, successor: Option<&str>) -> Result<Edited> {
        ensure!(
            STATUSES.contains(&status),
            Failure::invalid(format!("there is no status `{status}`{}", did_you_mean(status, STATUSES)))
        );
        self.edit_note(&format!("Mark as {status}"), path, |text| {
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

    /// Puts back the [`Edited::text_before`] of a note, if it is still the version `etag`.
    pub fn undo_edit(&self, path: &WsPath, etag: &str, text_before: &str) -> Result<Outcome> {
        let restore = |text: &str| check_version(path, etag, &version_of(text.as_bytes())).map(|()| text_before.into());
        Ok(self.edit_text("Undo the last change to", path, restore)?.outcome)
    }

    fn edit_note(&self, action: &str, path: &WsPath, edit: impl Fn(&str) -> Result<String>) -> Result<Edited> {
        ensure!(is_note(path), "{path} is a folder's index or log, not a note");
        self.edit_text(action, path, edit)
    }

    fn edit_text(&self, action: &str, path: &WsPath, edit: impl Fn(&str) -> Result<String>) -> Result<Edited> {
        let mut edited = Edited::default();
        edited.outcome = self.change(action, path, |files| {
            let gone = || Failure::conflict(format!("{path} has been moved or deleted, so nothing was done"));
            let bytes = if_present(files.read(path, MAX_READ_BYTES))?.ok_or_else(gone)?;
            self.check_shown(path, || Ok(version_of(&bytes)))?;
            let before = str::from_utf8(&bytes).map_err(|_| anyhow!("{path} is not UTF-8; save it as UTF-8"))?;
            let after = edit(before)?;
            (edited.text_before, edited.etag_after) = (before.into(), version_of(after.as_bytes()));
            // Whoever verifies a note has seen its name too.
            let mut changes =
                if action == VERIFY { removals(files, names::marks_in(files, path))? } else { Vec::new() };
            changes.push((path.clone(), Change::replace(Some(&bytes), Some(after.into()))));
            Ok(changes)
        })?;
        Ok(edited)
    }
}

fn content_mark(files: &Files, content: &[u8]) -> Option<WsPath> {
    outside::mark_file_of(content).filter(|mark| files.metadata(mark).is_ok())
}

fn removals(files: &Files, marks: impl IntoIterator<Item = WsPath>) -> Result<Vec<(WsPath, Change)>> {
    let removal = |mark: WsPath| Ok((mark.clone(), Change::replace(Some(&files.read(&mark, MAX_READ_BYTES)?), None)));
    marks.into_iter().map(removal).collect()
}
