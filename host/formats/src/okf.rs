//! What the Open Knowledge Format makes of a path under `okf/`.

use gate::{Kind, WsPath};

/// The notebook that a file lies in. One directly under `okf/` is in none.
pub fn notebook_of(path: &WsPath) -> Option<&str> {
    path.in_okf()?.split_once('/').map(|(slug, _)| slug)
}

/// The notebook that a path lies in or, if it is a folder, may be.
pub fn notebook_at(path: &WsPath, kind: Kind) -> Option<&str> {
    notebook_of(path).or(path.in_okf().filter(|_| kind == Kind::Folder))
}

/// Whether OKF takes this file for a note: Markdown, and not a folder's index or log.
pub fn is_note(path: &WsPath) -> bool {
    has_extension(path, "md") && !["index.md", "log.md"].contains(&path.name())
}

/// Whether editors and code hosts would show its frontmatter, be it a note or not.
pub fn is_markdown(path: &WsPath) -> bool {
    ["md", "markdown", "mdown", "mdx", "mkd"].iter().any(|extension| has_extension(path, extension))
}

fn has_extension(path: &WsPath, wanted: &str) -> bool {
    path.name().rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case(wanted))
}
