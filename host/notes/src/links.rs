//! Finds and writes Markdown links between notes.

use std::collections::BTreeSet;

use formats::okf::{is_note, notebook_of};
use gate::{OKF, WsPath, fold};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

const UNSAFE_IN_TARGET: &AsciiSet =
    &CONTROLS.add(b' ').add(b'%').add(b'(').add(b')').add(b'<').add(b'>').add(b'#').add(b'?').add(b':');

/// Where a link may lead. The note needn't exist.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// The first of these that exists. `/` is `okf/` or, as in an adopted bundle, the notebook.
    Path(Vec<WsPath>),
    /// A `[[wikilink]]`, as `name_of` gives it.
    Named(String),
}

impl Target {
    /// The keys under which the index stores this link.
    pub fn keys(&self) -> Vec<&str> {
        match self {
            Self::Path(paths) => paths.iter().map(WsPath::as_str).collect(),
            Self::Named(name) => vec![name],
        }
    }
}

/// How a wikilink in the same notebook names a note.
pub fn name_of(note: &WsPath) -> String {
    named(note, note.name())
}

fn named(from: &WsPath, file: &str) -> String {
    format!("[[{}/{}]]", notebook_of(from).unwrap_or_default(), fold(file).trim().trim_end_matches(".md"))
}

/// The notes that `body`, the text of `note`, links to.
pub fn targets(note: &WsPath, body: &str) -> BTreeSet<Target> {
    let resolve = |event| {
        let Event::Start(Tag::Link { link_type, dest_url, .. }) = event else { return None };
        match target(note, link_type, &dest_url)? {
            Target::Path(mut paths) => {
                paths.retain(is_note);
                (!paths.is_empty()).then_some(Target::Path(paths))
            }
            named => Some(named),
        }
    };
    Parser::new_ext(body, Options::ENABLE_WIKILINKS).filter_map(resolve).collect()
}

/// Where in `okf/` one link may lead. The target needn't be a note.
pub fn target(note: &WsPath, link_type: LinkType, destination: &str) -> Option<Target> {
    let file = destination.split(['#', '?']).next().filter(|file| !file.is_empty() && !file.contains(':'))?;
    if matches!(link_type, LinkType::WikiLink { .. }) {
        return Some(Target::Named(named(note, file.rsplit('/').next()?)));
    }
    let file = percent_decode_str(file).decode_utf8_lossy();
    let paths = match file.strip_prefix('/') {
        Some(rest) => ["", notebook_of(note).unwrap_or_default()].map(|top| WsPath::okf().join(top)?.join(rest)).into(),
        None => vec![note.parent().join(&file)],
    };
    Some(Target::Path(paths.into_iter().flatten().filter(|path| path.parts().next() == Some(OKF)).collect()))
}

/// A relative link to `target`, for a note in `folder`.
pub fn link(folder: &WsPath, target: &WsPath, label: &str) -> String {
    let shared = folder.parts().zip(target.parts()).take_while(|(a, b)| a == b).count();
    let up = folder.parts().skip(shared).map(|_| "..");
    let path = up.chain(target.parts().skip(shared)).collect::<Vec<_>>().join("/");
    format!("[{}]({})", plain(label), utf8_percent_encode(&path, UNSAFE_IN_TARGET))
}

/// Escapes text so that Markdown shows it as it is, on one line.
pub fn plain(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if "\\[]<>`*_&".contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(body: &str) -> Vec<String> {
        let found = targets(&WsPath::parse("okf/team/plans/a.md").unwrap(), body);
        found.iter().flat_map(Target::keys).map(String::from).collect()
    }

    #[test]
    fn links_to_notes_are_found_and_other_links_are_not() {
        assert_eq!(keys("[x](../b%20c.md#part)"), ["okf/team/b c.md"]);
        assert_eq!(keys("[x](/b.md)"), ["okf/b.md", "okf/team/b.md"]);
        assert_eq!(keys("[[Retry Policy|retries]]"), ["[[team/retry policy]]"]);
        assert_eq!(keys("[x](https://example.com/b.md) [x](../../../var/b.md) [x](b.png) `[x](b.md)`"), [""; 0]);
    }

    #[test]
    fn a_written_link_leads_to_its_target_whatever_the_label() {
        let [folder, target] = ["okf/team/plans", "okf/team/q (1)#?.md"].map(|path| WsPath::parse(path).unwrap());
        assert_eq!(keys(&link(&folder, &target, "a](evil.md) [b\n<i>")), [target.as_str()]);
    }
}
