//! Merges three versions of a file, for sync, revert, and writes that race with a person's save.

mod lines;
mod note;

use std::collections::HashMap;

use formats::frontmatter::line_end;
use formats::okf::is_note;
use gate::WsPath;

use crate::stamp::without_host_keys;

/// Returns `None` if there is a conflict. Where both sides added lines at the same place, ours come first.
pub fn merge(path: &WsPath, base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if let Some(side) = changed_side(base, ours, theirs) {
        return Some(side.into());
    }
    let texts = [base, ours, theirs].map(|bytes| str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')));
    let [Some(base), Some(ours), Some(theirs)] = texts else { return None };
    let newline = changed_side(line_end(base), line_end(ours), line_end(theirs))?;
    let [base, ours, theirs] = [base, ours, theirs].map(|text| text.replace("\r\n", "\n"));
    let merged = if is_note(path) { note::merge(&base, &ours, &theirs) } else { lines::merge(&base, &ours, &theirs) };
    Some(merged?.replace('\n', newline).into())
}

#[derive(Debug, PartialEq)]
pub struct Conflict;

/// Like `merge`, but the base, either side and the result may each be `None`, which means that there is no file.
pub fn merge_files(path: &WsPath, [base, first, second]: [Option<&[u8]>; 3]) -> Result<Option<Vec<u8>>, Conflict> {
    if let Some(side) = changed_side(base, first, second) {
        return Ok(side.map(Into::into));
    }
    let (first, second) = first.zip(second).ok_or(Conflict)?;
    // Two files that were created independently merge only if they are the same apart from the host's keys.
    let authored = |bytes| str::from_utf8(bytes).ok().map(without_host_keys);
    let base: &[u8] = match base {
        Some(base) => base,
        None if authored(first) == authored(second) => b"",
        None => return Err(Conflict),
    };
    merge(path, base, first, second).map(Some).ok_or(Conflict)
}

/// Returns the side that differs from `base`, or `None` if the sides changed it in different ways.
pub fn changed_side<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base {
        Some(theirs)
    } else if theirs == base || theirs == ours {
        Some(ours)
    } else {
        None
    }
}

/// Whether `now` still shows the change from `before` to `after`: it has the lines that were added, and lacks those
/// that were removed. Lines are counted without regard to position, so that later edits around them make no difference.
pub fn shows_change(now: Option<&[u8]>, before: Option<&[u8]>, after: Option<&[u8]>) -> bool {
    let mut counts = HashMap::<&[u8], [usize; 3]>::new();
    for (version, bytes) in [now, before, after].into_iter().enumerate() {
        let lines = bytes.unwrap_or_default().split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end);
        // Every later edit by an agent rewrites `generated`.
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with(b"generated:")) {
            counts.entry(line).or_default()[version] += 1;
        }
    }
    let is_shown =
        |[now, before, after]: [usize; 3]| (after <= before || now >= after) && (after >= before || now <= after);
    (now.is_some() || after.is_none()) && counts.into_values().all(is_shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(name: &str, sides: [Option<&str>; 3]) -> Option<Option<String>> {
        let merged = merge_files(&WsPath::okf().join(name).unwrap(), sides.map(|side| side.map(str::as_bytes))).ok()?;
        Some(merged.map(|bytes| String::from_utf8(bytes).unwrap()))
    }

    #[test]
    fn line_ends_and_a_missing_last_one_are_no_conflict() {
        let merged = |base, ours, theirs| merged("a.md", [Some(base), Some(ours), Some(theirs)]).flatten().unwrap();
        assert_eq!(merged("a\nb\n", "A\r\nb\r\n", "a\nB\n"), "A\r\nB\r\n");
        assert_eq!(merged("a", "a\nb", "a\nc"), "a\nb\nc\n");
        assert_eq!(merged("\u{feff}a\nb\n", "\u{feff}A\nb\n", "\u{feff}a\nB\n"), "\u{feff}A\nB\n");
    }

    #[test]
    fn a_deletion_a_second_file_of_that_name_and_binary_changes_conflict() {
        assert_eq!(merged("a.md", [Some("a"), None, Some("a")]), Some(None));
        assert_eq!(merged("a.md", [Some("a"), None, Some("b")]), None);
        assert_eq!(merged("a.md", [None, Some("a"), Some("b")]), None);
        assert_eq!(merged("a.png", [Some("\0\na\n"), Some("\0\nA\n"), Some("\0\na\nb\n")]), None);
    }

    #[test]
    fn a_change_shows_through_later_edits_and_not_once_it_is_taken_back() {
        let shows = |now: &str| shows_change(Some(now.as_bytes()), Some(b"a\nold\n"), Some(b"a\nnew\na\n"));
        assert!(shows("a\nnew\na\n") && shows("first\r\na\r\nnew\r\n\r\na"));
        assert!(!shows("a\nold\n") && !shows("a\nnew\n") && !shows("a\nold\nnew\na\n"));
        assert!(!shows_change(None, None, Some(b"")) && shows_change(None, Some(b"a"), None));
    }
}
