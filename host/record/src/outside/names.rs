//! Marks the names that an author chose after reading text from outside, since a path can carry an instruction too.
//!
//! Any such name exposes where its folder is listed or its path is given. A long one could be an instruction by itself,
//! so it is looked for in every result, such as an error or another note's link, even once its file has gone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use access::View;
use files::Files;
use gate::floor::OUTSIDE_MARKS;
use gate::{Kind, OKF, WsPath};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;

use super::MAX_MARK_FILE_BYTES;
use crate::rules::MAX_TEXT_BYTES;
use crate::state::FileChange;
use crate::version_of;

/// A text holds a long name if they share this many letters and digits in a row. Looking for a shorter one, such as
/// `archive`, would expose every conversation that met the word.
const RUN_LETTERS: usize = 24;

/// The marks that were last read. A mark's file is named by the digest of the path in it, so this can't go stale.
static PARSED: LazyLock<Mutex<HashMap<WsPath, Arc<NameMark>>>> = LazyLock::new(Mutex::default);

struct NameMark {
    path: WsPath,
    /// Those of the last name in `path`.
    letters: Vec<char>,
    origins: Vec<String>,
}

impl NameMark {
    fn read(files: &Files, file: &WsPath) -> Option<Self> {
        let content = String::from_utf8(files.read(file, MAX_MARK_FILE_BYTES).ok()?).ok()?;
        let mut lines = content.lines();
        let path = WsPath::parse(lines.next()?).ok()?;
        Some(Self { letters: letters(path.name()), path, origins: lines.map(String::from).collect() })
    }

    fn shares_a_run_with(&self, runs: &HashSet<&[char]>) -> bool {
        self.letters.windows(RUN_LETTERS).any(|run| runs.contains(run))
    }
}

/// Returns the file that marks the last name in `path`, unless that is marked already.
pub(crate) fn mark_file_for(files: &Files, path: &WsPath, origins: &[String]) -> Option<FileChange> {
    let mark = mark_file_of(path).filter(|_| !origins.is_empty()).filter(|mark| files.metadata(mark).is_err())?;
    Some(FileChange { path: mark, before: None, after: Some(format!("{path}\n{}\n", origins.join("\n")).into()) })
}

pub fn is_marked(files: &Files, path: &WsPath) -> bool {
    mark_file_of(path).is_some_and(|mark| files.metadata(&mark).is_ok())
}

pub fn is_long_and_marked(files: &Files, path: &WsPath) -> bool {
    letters(path.name()).len() >= RUN_LETTERS && is_marked(files, path)
}

/// The mark files that go when a person verifies this file. They have then seen each name in its path. A name whose
/// own file has gone can't be verified there, so its mark ends with any file that holds it.
pub fn ended_by_verifying(files: &Files, path: &WsPath, content: &[u8]) -> Vec<WsPath> {
    let marks = all_marks(files);
    let text = str::from_utf8(content).ok().filter(|text| !marks.is_empty() && text.len() <= MAX_TEXT_BYTES);
    let seen = letters(&format!("{path} {}", text.unwrap_or_default()));
    let runs = seen.windows(RUN_LETTERS).collect();
    let is_ended = |mark: &NameMark| {
        *path == mark.path
            || path.below(&mark.path).is_some()
            || (mark.shares_a_run_with(&runs) && files.metadata(&mark.path).is_err())
    };
    marks.into_iter().filter(|(_, mark)| is_ended(mark)).map(|(file, _)| file).collect()
}

/// Tells the view's exposure if a call's result holds a marked name. `is_listed` says which paths the call has listed.
pub fn observe<'a>(view: &View, result: impl FnOnce() -> &'a str, is_listed: impl Fn(&WsPath) -> bool) {
    let marks = all_marks(&view.files);
    if marks.is_empty() {
        return;
    }
    let result = result();
    let all_letters = letters(result);
    let runs = all_letters.windows(RUN_LETTERS).collect();
    let paths = BTreeSet::from_iter(result.match_indices(OKF).map(|(start, _)| &result[start..]));
    let is_given = |path: &WsPath| {
        let rests = paths.range(path.as_str()..).map_while(|text| text.strip_prefix(path.as_str()));
        // The system prompt gives a notebook's short slug anyway.
        path.parent().in_okf().is_some() && rests.into_iter().any(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    let is_readable = |path| [Kind::File, Kind::Folder].into_iter().any(|kind| view.can_read(path, kind));
    let is_shown = |path| (is_given(path) || is_listed(path)) && view.files.metadata(path).is_ok() && is_readable(path);
    if let Some(mark) = marks.values().find(|mark| mark.shares_a_run_with(&runs) || is_shown(&mark.path)) {
        let holder = if is_readable(&mark.path) { format!("the name {}", mark.path) } else { "a name".into() };
        view.exposure.add_held(holder, &mark.origins);
    }
}

/// Returns each mark under the path of its file.
fn all_marks(files: &Files) -> HashMap<WsPath, Arc<NameMark>> {
    let listed = folder().and_then(|folder| files.list(&folder).ok()).unwrap_or_default();
    let mut parsed = PARSED.lock();
    let load = |(file, _)| {
        let mark = parsed.get(&file).cloned().or_else(|| NameMark::read(files, &file).map(Arc::new))?;
        Some((file, mark))
    };
    *parsed = listed.into_iter().filter_map(load).collect();
    parsed.clone()
}

/// Drops what differs between the ways in which links and tools spell a name.
fn letters(text: &str) -> Vec<char> {
    gate::fold(&percent_decode_str(text).decode_utf8_lossy()).chars().filter(|c| c.is_alphanumeric()).collect()
}

fn folder() -> Option<WsPath> {
    WsPath::parse(OUTSIDE_MARKS).ok()?.join("names").ok()
}

fn mark_file_of(path: &WsPath) -> Option<WsPath> {
    folder()?.join(&version_of(path.as_str().as_bytes())).ok()
}
