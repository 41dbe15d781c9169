//! Marks the files that hold text from outside, and finds those marks.
//!
//! A note's mark is `generated.outside` in its frontmatter. Any other file's is a small file in `okf/.outside/`, named
//! by the digest of the content that it marks. So both kinds sync, and follow a file that is moved or copied.
//! [`names`] marks paths in the same folder.

pub mod names;
mod planning;

use access::View;
use files::Files;
use formats::okf::is_note;
use formats::template::is_template;
use formats::{Document, Fields};
use gate::WsPath;
use gate::floor::OUTSIDE_MARKS;
use memchr::memmem;
pub(crate) use planning::NewMarks;
use serde_yaml::Value;
use sha2::{Digest, Sha256};

use crate::rules::MAX_FILE_BYTES;
use crate::state::FileChange;

/// The key in `generated` that lists where a note's text from outside came from.
pub const KEY: &str = "outside";
const MAX_ORIGINS: usize = 10;
/// Stands for the origins of a mark that is there but can't be read.
const UNKNOWN: &str = "unknown";
const MAX_MARK_FILE_BYTES: u64 = 64 << 10;

/// Tells the view's exposure that this content has been read.
pub fn observe(view: &View, path: &WsPath, content: &[u8]) {
    if !view.exposure.is_saturated() {
        view.exposure.add_held(path, &origins_of(&view.files, path, content));
    }
}

/// Like `observe`, for whatever is at `path` now. No larger file than this reads is ever marked.
pub fn observe_stored(view: &View, path: &WsPath) {
    if !view.exposure.is_saturated() {
        view.exposure.add_held(path, &origins_of_stored(&view.files, path));
    }
}

pub fn origins_of_stored(files: &Files, path: &WsPath) -> Vec<String> {
    files.read(path, MAX_FILE_BYTES as u64).map(|content| origins_of(files, path, &content)).unwrap_or_default()
}

/// Where the text from outside in this content came from. It is empty if the content isn't marked.
pub fn origins_of(files: &Files, path: &WsPath, content: &[u8]) -> Vec<String> {
    let in_note = in_note(path, content);
    if !in_note.is_empty() || !uses_mark_file(path, content) || !has_mark_files(files) {
        return in_note;
    }
    match mark_file_of(content).map(|mark| files.read(&mark, MAX_MARK_FILE_BYTES)) {
        Some(Err(error)) if error.is_absent() => Vec::new(),
        Some(Ok(mark)) if !mark.trim_ascii().is_empty() => {
            String::from_utf8_lossy(&mark).lines().map(Into::into).collect()
        }
        _ => vec![UNKNOWN.into()],
    }
}

fn in_note(path: &WsPath, content: &[u8]) -> Vec<String> {
    // A search opens thousands of notes, so only one that may be marked is parsed.
    if !is_note(path) || memmem::find(content, KEY.as_bytes()).is_none() {
        return Vec::new();
    }
    let text = String::from_utf8_lossy(content);
    let document = Document::split(&text);
    let may_be_marked = document.frontmatter.as_ref().is_some_and(|block| block.yaml.contains(KEY));
    if may_be_marked { in_fields(&document.loose_fields()) } else { Vec::new() }
}

pub fn in_fields(fields: &Fields) -> Vec<String> {
    let origin = |value: &Value| value.as_str().unwrap_or(UNKNOWN).to_owned();
    match fields.get("generated") {
        // The line is left as text if a person has broken its YAML.
        Some(Value::String(line)) if line.contains(&format!("{KEY}:")) => vec![UNKNOWN.into()],
        generated => match generated.and_then(|generated| generated.get(KEY)) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Sequence(origins)) => origins.iter().take(MAX_ORIGINS).map(origin).collect(),
            Some(other) => vec![origin(other)],
        },
    }
}

/// Joins two marks, and keeps the newer one's origins if there are too many.
pub fn joined(newer: &[String], older: &[String]) -> Vec<String> {
    newer.iter().chain(older.iter().filter(|origin| !newer.contains(origin))).take(MAX_ORIGINS).cloned().collect()
}

/// Returns the file that must be written to mark this content, unless it needs none.
pub fn mark_file_for(files: &Files, path: &WsPath, content: &[u8], origins: &[String]) -> Option<FileChange> {
    let is_needed = !origins.is_empty() && uses_mark_file(path, content) && origins_of(files, path, content).is_empty();
    let mark = is_needed.then(|| mark_file_of(content))??;
    Some(FileChange { path: mark, before: None, after: Some(format!("{}\n", origins.join("\n")).into_bytes()) })
}

/// Whether the content has no place of its own for a mark. The host stamps every note except a template.
pub(crate) fn uses_mark_file(path: &WsPath, content: &[u8]) -> bool {
    let is_unstamped = || !is_note(path) || is_template(path, &String::from_utf8_lossy(content));
    path.in_okf().is_some() && !content.is_empty() && is_unstamped()
}

/// Whether it is worth reading a file in order to look for its mark.
pub fn may_be_marked(files: &Files, path: &WsPath) -> bool {
    is_note(path) || has_mark_files(files)
}

fn has_mark_files(files: &Files) -> bool {
    WsPath::parse(OUTSIDE_MARKS).is_ok_and(|folder| !files.metadata(&folder).is_err_and(|error| error.is_absent()))
}

/// The path that a mark of this content has, whether or not there is one.
pub fn mark_file_of(content: &[u8]) -> Option<WsPath> {
    // Line ends are normalised, so that the name is the same in every clone.
    let mut digest = Sha256::new();
    for (number, line) in content.split(|byte| *byte == b'\n').enumerate() {
        digest.update(if number == 0 { "" } else { "\n" });
        digest.update(line.trim_ascii_end());
    }
    WsPath::parse(&format!("{OUTSIDE_MARKS}/{}", hex::encode(digest.finalize()))).ok()
}

pub fn is_mark_file(path: &WsPath) -> bool {
    path.as_str().strip_prefix(OUTSIDE_MARKS).is_some_and(|rest| rest.starts_with('/'))
}
