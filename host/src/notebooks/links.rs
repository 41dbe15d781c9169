//! Markdown links between notes.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use pulldown_cmark::{Event, Parser, Tag};

use crate::gate::WsPath;
use crate::record::notebook::is_note;

const UNSAFE_IN_TARGET: &AsciiSet =
    &CONTROLS.add(b' ').add(b'%').add(b'(').add(b')').add(b'<').add(b'>').add(b'#').add(b'?').add(b':');

/// The notes that `body`, the text of `note`, links to. They needn't exist.
pub fn targets(note: &WsPath, body: &str) -> BTreeSet<WsPath> {
    let destinations = Parser::new(body).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. }) if !dest_url.contains(':') => Some(dest_url),
        _ => None,
    });
    let resolve = |destination: pulldown_cmark::CowStr<'_>| {
        let file = percent_decode_str(destination.split(['#', '?']).next()?).decode_utf8_lossy();
        let target = file.strip_prefix('/').map_or_else(|| note.parent().join(&file), |rest| WsPath::okf().join(rest));
        target.ok().filter(|target| target.in_okf().is_some() && is_note(target))
    };
    destinations.filter_map(resolve).collect()
}

/// A relative link to `target`, for a note in `folder`.
pub fn link(folder: &WsPath, target: &WsPath, label: &str) -> String {
    let shared = folder.parts().zip(target.parts()).take_while(|(a, b)| a == b).count();
    let up = folder.parts().skip(shared).map(|_| "..");
    let path = up.chain(target.parts().skip(shared)).collect::<Vec<_>>().join("/");
    let escape =
        |c: char| "\\[]<>`*_&".contains(c).then_some('\\').into_iter().chain([if c.is_control() { ' ' } else { c }]);
    format!(
        "[{}]({})",
        label.chars().flat_map(escape).collect::<String>(),
        utf8_percent_encode(&path, UNSAFE_IN_TARGET)
    )
}
