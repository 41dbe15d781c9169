//! Markdown links between notes.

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
    /// What the index files it under.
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
            Target::Path(paths) => {
                Some(Vec::from_iter(paths.into_iter().filter(is_note))).filter(|it| !it.is_empty()).map(Target::Path)
            }
            named => Some(named),
        }
    };
    Parser::new_ext(body, Options::ENABLE_WIKILINKS).filter_map(resolve).collect()
}

/// Where in `okf/` one link may lead, be that a note or not.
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

/// Text that stays text, on one line, in Markdown.
pub fn plain(text: &str) -> String {
    let escape =
        |c: char| "\\[]<>`*_&".contains(c).then_some('\\').into_iter().chain([if c.is_control() { ' ' } else { c }]);
    text.chars().flat_map(escape).collect()
}
