//! Marks the names that an author chose after reading text from outside, since a path can carry an instruction too.
//!
//! A name turns up in listings, in errors and in other notes' links. So it is looked for in the results themselves.

use std::collections::HashMap;

use access::View;
use files::Files;
use gate::floor::OUTSIDE_MARKS;
use gate::{Kind, WsPath};
use percent_encoding::percent_decode_str;

use super::MAX_MARK_FILE_BYTES;
use crate::state::FileChange;
use crate::version_of;

/// A result counts as holding a name if they share a run of letters and digits of this many bytes. Marking shorter
/// names, such as `archive`, would expose every conversation that met the word.
const RUN_BYTES: usize = 24;

/// Returns the file that marks the last name in `path`, unless that name is too short or is marked already.
pub(crate) fn mark_file_for(files: &Files, path: &WsPath, origins: &[String]) -> Option<FileChange> {
    let mark = mark_file_of(path).filter(|_| !origins.is_empty() && marked_text(path).len() >= RUN_BYTES)?;
    let content = format!("{path}\n{}\n", origins.join("\n")).into_bytes();
    files.metadata(&mark).is_err().then_some(FileChange { path: mark, before: None, after: Some(content) })
}

/// The files that mark any name in `path`.
pub fn marks_in(files: &Files, path: &WsPath) -> Vec<WsPath> {
    let names = std::iter::successors(Some(path.clone()), |path| Some(path.parent()));
    let marks = names.take_while(|name| name.in_okf().is_some()).filter_map(|name| mark_file_of(&name));
    marks.filter(|mark| files.metadata(mark).is_ok()).collect()
}

/// Tells the view's exposure if `text` holds a marked name, however a link or a tool spells it.
pub fn observe(view: &View, text: impl FnOnce() -> String) {
    let marks = folder().and_then(|folder| view.files.list(&folder).ok()).unwrap_or_default();
    let read = |(mark, _): &(WsPath, _)| {
        let content = String::from_utf8(view.files.read(mark, MAX_MARK_FILE_BYTES).ok()?).ok()?;
        let path = WsPath::parse(content.lines().next()?).ok()?;
        Some((marked_text(&path), path, Vec::from_iter(content.lines().skip(1).map(String::from))))
    };
    let names = Vec::from_iter(marks.iter().filter_map(read));
    if names.is_empty() {
        return;
    }
    let runs: HashMap<_, _> =
        names.iter().flat_map(|name| name.0.windows(RUN_BYTES).map(move |run| (run, name))).collect();
    let text = letters(&percent_decode_str(&text()).decode_utf8_lossy());
    if let Some((_, path, origins)) = text.windows(RUN_BYTES).find_map(|run| runs.get(run)) {
        let holder = if view.can_read(path, Kind::File) { format!("the name {path}") } else { "a name".into() };
        view.exposure.add_held(holder, origins);
    }
}

/// The last name in `path`, after as much of its folders as can share a run with it. Short names can't add up, then.
fn marked_text(path: &WsPath) -> Vec<u8> {
    let folders = letters(path.parent().in_okf().unwrap_or_default());
    [&folders[folders.len().saturating_sub(RUN_BYTES - 1)..], &letters(path.name())].concat()
}

fn letters(text: &str) -> Vec<u8> {
    gate::fold(text).replace(|c: char| !c.is_alphanumeric(), "").into_bytes()
}

fn folder() -> Option<WsPath> {
    WsPath::parse(OUTSIDE_MARKS).ok()?.join("names").ok()
}

fn mark_file_of(path: &WsPath) -> Option<WsPath> {
    folder()?.join(&version_of(path.as_str().as_bytes())).ok()
}
