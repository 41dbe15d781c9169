//! Keeps files beside a note, and links the note to them.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use base::file_names;
use errors::Failure;
use formats::okf::is_markdown;
use gate::{ATTACHMENTS, Access, Kind, SCRATCH, WsPath};
use record::rules::{self, MAX_FILE_BYTES, Violation};
use record::{Change, Past, version_of};

use super::write::Written;
use crate::links::{self, Style};
use crate::{Edits, NamedFile, NotebookCall, SideEffect};

const MAX_FILES: usize = 20;
const MAX_BYTES_IN_ALL: usize = 4 * MAX_FILE_BYTES;
const PICTURE_ENDINGS: [&str; 5] = [".gif", ".jpeg", ".jpg", ".png", ".webp"];

/// The files that one note is getting.
pub struct KeptFiles<'a> {
    call: &'a NotebookCall<'a>,
    note: &'a WsPath,
    /// Maps each path as it was given to the file that the note links to.
    places: BTreeMap<String, WsPath>,
    copies: BTreeMap<WsPath, Vec<u8>>,
}

impl<'a> KeptFiles<'a> {
    pub fn new(call: &'a NotebookCall<'a>, note: &'a WsPath) -> Self {
        Self { call, note, places: BTreeMap::new(), copies: BTreeMap::new() }
    }

    /// Keeps each file in scratch space that `text` links to, and points the link at the copy. Such a link would
    /// otherwise lead nowhere once the conversation had ended.
    pub fn relink(&mut self, text: &str) -> Result<String> {
        let in_scratch = format!("{SCRATCH}/");
        if !text.contains(&in_scratch) {
            return Ok(text.into());
        }
        let (mut relinked, mut copied) = (String::new(), 0);
        for link in links::find(self.note, text) {
            let (target, span) = (&link.reference.target, link.target_span());
            let is_path = link.reference.style == Style::Path;
            if !(is_path || link.reference.style == Style::Url)
                || !target.starts_with(&in_scratch)
                || span.start < copied
            {
                continue;
            }
            let place = match self.places.get(target) {
                Some(place) => place.clone(),
                None => match self.call.staging.read_file(target) {
                    // The link may be about a file on some other machine.
                    Err(_) if !target.starts_with(&format!("{in_scratch}{ATTACHMENTS}/")) => continue,
                    read => self.keep(target, || read)?,
                },
            };
            let address = match is_path {
                true => format!("/{}", place.in_okf().unwrap_or_default()),
                false => links::url(&self.note.parent(), &place),
            };
            relinked.extend([&text[copied..span.start], &address]);
            copied = span.end;
        }
        Ok(relinked + &text[copied..])
    }

    /// Keeps the files at `paths`, and returns a paragraph for each that `text` has no link to yet.
    pub fn missing_links(&mut self, paths: &[String], text: &str) -> Result<String> {
        ensure!(paths.len() <= MAX_FILES, Failure::invalid(format!("files takes at most {MAX_FILES} paths")));
        if paths.is_empty() {
            return Ok(String::new());
        }
        let found = links::find(self.note, text);
        let mut linked = Vec::from_iter(found.iter().filter_map(|link| link.reference.literal_path(self.note)));
        let mut paragraphs = Vec::new();
        for path in paths.iter().map(|path| path.trim()) {
            let staging = self.call.staging;
            let place = self.keep(path, || staging.read_file(path))?;
            if !linked.contains(&place) {
                let is_picture = PICTURE_ENDINGS.iter().any(|ending| place.name().to_lowercase().ends_with(ending));
                let link = links::link(&self.note.parent(), &place, place.name());
                paragraphs.push(if is_picture { format!("!{link}") } else { link });
                linked.push(place);
            }
        }
        Ok(paragraphs.join("\n\n"))
    }

    /// Stages the copies, and adds to the operation's result what was kept.
    pub fn stage(self, mut written: Written) -> Result<Written> {
        written.files = self.places.values().map(WsPath::to_string).collect();
        if self.copies.is_empty() {
            return Ok(written);
        }
        if let Ok(past) = Past::open(self.call.notebooks.workspace.root()) {
            written.warnings.extend(self.copies.keys().filter_map(|path| {
                let reason = past.reason_not_to_commit(path)?;
                let message = format!("{path} is only on this machine, and won't be committed: {reason}; say so");
                Some(Violation::warning("not-committed", message))
            }));
        }
        let create = |(path, bytes)| (path, Change::Replace { base: None, content: Some(bytes) });
        let changes = self.copies.into_iter().map(create).collect();
        self.call.staging.stage(SideEffect::Edits(Edits { changes, ..Edits::default() }))?;
        Ok(written)
    }

    fn keep(&mut self, given: &str, read: impl FnOnce() -> Result<NamedFile>) -> Result<WsPath> {
        if let Some(place) = self.places.get(given) {
            return Ok(place.clone());
        }
        let place = match read()? {
            NamedFile { in_workspace: Some(path), .. } if path.in_okf().is_some() => path,
            NamedFile { bytes, .. } => self.copy(&name_in_record(given), bytes)?,
        };
        self.places.insert(given.into(), place.clone());
        Ok(place)
    }

    fn has_content(&self, path: &WsPath, bytes: &[u8]) -> bool {
        self.call.can_read(path) && self.call.view.files.read(path, bytes.len() as u64).is_ok_and(|it| it == bytes)
    }

    /// Finds a place beside the note that is free, or that has these very bytes already.
    fn copy(&mut self, name: &str, bytes: Vec<u8>) -> Result<WsPath> {
        let view = self.call.view;
        let total = bytes.len() + self.copies.values().map(Vec::len).sum::<usize>();
        ensure!(
            self.copies.len() < MAX_FILES && total <= MAX_BYTES_IN_ALL,
            Failure::limit_exceeded(format!(
                "one call keeps at most {MAX_FILES} files, and {} MB in all; add the rest in another",
                MAX_BYTES_IN_ALL >> 20
            ))
        );
        // The second name comes from the content, so that writers who race for one name don't collide again.
        for name in [name.into(), file_names::with_suffix(name, &version_of(&bytes)[..8])] {
            let path = view.stored_spelling(self.note.parent().join(&name)?);
            view.check(Access::Write, &path, Kind::File)?;
            if self.copies.get(&path) == Some(&bytes) {
                return Ok(path);
            } else if self.copies.contains_key(&path) || self.call.staging.is_staged(&path) {
                continue;
            }
            match view.files.metadata(&path) {
                Err(error) if error.is_absent() => {
                    self.copies.insert(path.clone(), bytes);
                    return Ok(path);
                }
                Ok(found) if found.len() == bytes.len() as u64 && self.has_content(&path, &bytes) => return Ok(path),
                _ => {}
            }
        }
        bail!(Failure::conflict(format!("{} has other files called {name}; give it another name", self.note.parent())))
    }
}

/// A Markdown file would be stamped as a note, and a coding agent's settings would be obeyed, so both are kept as
/// plain text.
fn name_in_record(given: &str) -> String {
    let name = file_names::safe(given);
    let is_special =
        WsPath::okf().join(&name).is_ok_and(|path| is_markdown(&path)) || rules::instructs_coding_agents(&name);
    if is_special { format!("{name}.txt") } else { name }
}

/// Adds `paragraph` to the end of `text`. Either may be empty.
pub fn with_paragraph(text: &str, paragraph: &str) -> String {
    match paragraph {
        "" => text.into(),
        _ if text.trim().is_empty() => paragraph.into(),
        _ => format!("{}\n\n{paragraph}", text.trim_end()),
    }
}
