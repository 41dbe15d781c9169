//! Classifies paths under `okf/` as notes and notebooks, following the Open Knowledge Format (OKF).

use gate::{Kind, WsPath};

/// The type of a note that names none.
pub const DEFAULT_TYPE: &str = "Note";

/// The slug of the notebook that holds a file. A file directly under `okf/` is in no notebook.
pub fn notebook_of(path: &WsPath) -> Option<&str> {
    path.in_okf()?.split_once('/').map(|(slug, _)| slug)
}

/// Like `notebook_of`, except that a folder directly under `okf/` counts as its own notebook.
pub fn notebook_at(path: &WsPath, kind: Kind) -> Option<&str> {
    notebook_of(path).or(path.in_okf().filter(|_| kind == Kind::Folder))
}

/// Whether this file is a note, which means any `.md` file except a folder's index or log.
pub fn is_note(path: &WsPath) -> bool {
    has_extension(path, "md") && !["index.md", "log.md"].contains(&path.name())
}

/// Whether editors and code hosts treat this file as Markdown and show its frontmatter, even if it isn't a note.
pub fn is_markdown(path: &WsPath) -> bool {
    ["md", "markdown", "mdown", "mdx", "mkd"].iter().any(|extension| has_extension(path, extension))
}

/// Letter case is ignored.
pub fn has_extension(path: &WsPath, wanted: &str) -> bool {
    path.name().rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case(wanted))
}
