//! How notebook tools name a note: by notebook, and by its path there with a leading `/` and no `.md`.

use errors::Failure;
use formats::okf::{is_note, notebook_of};
use gate::WsPath;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Leaves room in a file name for a suffix, even in four-byte characters.
pub const MAX_SLUG_CHARS: usize = 56;

/// The notebook is empty for a note directly under `okf/`.
pub fn address_of(path: &WsPath) -> (&str, String) {
    let notebook = notebook_of(path).unwrap_or_default();
    let rest = path.in_okf().unwrap_or_default()[notebook.len()..].trim_start_matches('/');
    (notebook, format!("/{}", rest.strip_suffix(".md").unwrap_or(rest)))
}

pub fn address(path: &WsPath) -> serde_json::Value {
    let (notebook, id) = address_of(path);
    serde_json::json!({"notebook": notebook, "id": id})
}

pub fn notebook_folder(notebook: &str) -> Result<WsPath, Failure> {
    let folder = WsPath::okf().join(notebook).ok();
    folder
        .filter(|folder| {
            notebook.is_empty()
                || (folder.in_okf() == Some(notebook) && folder.name() == notebook && !notebook.starts_with('.'))
        })
        .ok_or_else(|| {
            Failure::invalid(format!("notebook: {notebook:?} is not the name of a folder directly under okf/"))
        })
}

pub fn path_of(notebook: &str, id: &str) -> Result<WsPath, Failure> {
    let folder = notebook_folder(notebook)?;
    let id = id.trim().trim_start_matches('/');
    // A result's `path` will do too.
    let id = id.strip_prefix(&format!("{folder}/")).unwrap_or(id);
    let as_given = folder.join(id).ok().filter(is_note);
    as_given
        .or_else(|| folder.join(&format!("{}.md", id.strip_suffix(".md").unwrap_or(id))).ok())
        .filter(|path| path.below(&folder).is_some() && notebook_of(path).unwrap_or_default() == notebook)
        .ok_or_else(|| Failure::invalid(format!("id: {id:?} is not a path inside the notebook")))
}

/// A file name for a title, in any script, that is safe on every filesystem.
pub fn slug(title: &str) -> String {
    let title: String = title.to_lowercase().nfc().filter(|c| !matches!(c, '\'' | '’')).collect();
    let words = title.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c)).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-");
    if let Some((end, next)) = slug.char_indices().nth(MAX_SLUG_CHARS) {
        slug.truncate(slug[..end].rfind('-').filter(|_| next != '-').unwrap_or(end));
    }
    // OKF reserves the first two, coding agents obey the next two, and Windows reserves the rest.
    match slug.trim_end_matches(|c: char| c.is_ascii_digit()) {
        _ if slug.is_empty() => "note".into(),
        "index" | "log" | "agents" | "claude" | "con" | "prn" | "aux" | "nul" | "com" | "lpt" => slug + "-note",
        _ => slug,
    }
}
