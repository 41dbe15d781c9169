//! Maps between a note's path and its address: the notebook, and the path inside it with a leading `/` and no `.md`.

use errors::Failure;
use formats::okf::{is_note, notebook_of};
use gate::WsPath;
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// This leaves room in a file name for a suffix, even in four-byte characters.
pub const MAX_SLUG_CHARS: usize = 56;

/// The notebook is empty for a note directly under `okf/`.
pub fn address_of(path: &WsPath) -> (&str, String) {
    let notebook = notebook_of(path).unwrap_or_default();
    let rest = path.in_okf().unwrap_or_default()[notebook.len()..].trim_start_matches('/');
    (notebook, format!("/{}", rest.strip_suffix(".md").unwrap_or(rest)))
}

#[derive(Serialize, PartialEq, Debug)]
pub struct Address {
    pub notebook: String,
    pub id: String,
}

impl Address {
    pub fn of(path: &WsPath) -> Self {
        let (notebook, id) = address_of(path);
        Self { notebook: notebook.into(), id }
    }
}

/// The empty name stands for all of `okf/`.
pub fn notebook_folder(notebook: &str) -> Result<WsPath, Failure> {
    let is_one_plain_name =
        |folder: &WsPath| folder.in_okf() == Some(notebook) && folder.name() == notebook && !notebook.starts_with('.');
    match WsPath::okf().join(notebook) {
        Ok(folder) if notebook.is_empty() || is_one_plain_name(&folder) => Ok(folder),
        _ => Err(Failure::invalid(format!(
            "notebook: {notebook:?} is not the name of a folder directly under okf/; give just that name, with no `/`"
        ))),
    }
}

/// An id without its leading slash. Models often pass a result's `path` instead of its `id`.
fn inside<'a>(folder: &WsPath, id: &'a str) -> &'a str {
    let id = id.trim().trim_start_matches('/');
    id.strip_prefix(&format!("{folder}/")).unwrap_or(id)
}

/// The path that an id spells if nothing is added to it, as for a folder or an attachment. `/` is the notebook.
pub fn literal_path_of(notebook: &str, id: &str) -> Result<WsPath, Failure> {
    let folder = notebook_folder(notebook)?;
    let path = folder.join(inside(&folder, id)).ok().filter(|path| *path == folder || path.below(&folder).is_some());
    path.ok_or_else(|| Failure::invalid(format!("id: {id:?} is not a path inside the notebook")))
}

pub fn path_of(notebook: &str, id: &str) -> Result<WsPath, Failure> {
    let folder = notebook_folder(notebook)?;
    let id = inside(&folder, id);
    let as_given = folder.join(id).ok().filter(is_note);
    as_given
        .or_else(|| folder.join(&format!("{}.md", id.strip_suffix(".md").unwrap_or(id))).ok())
        .filter(|path| path.below(&folder).is_some() && notebook_of(path).unwrap_or_default() == notebook)
        .ok_or_else(|| Failure::invalid(format!("id: {id:?} is not a path inside the notebook")))
}

/// Turns a title, in any script, into a file name that is safe on every filesystem.
pub fn slug(title: &str) -> String {
    let title: String = title.to_lowercase().nfc().filter(|c| !matches!(c, '\'' | '’')).collect();
    let words = title.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c)).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-");
    if let Some((end, next)) = slug.char_indices().nth(MAX_SLUG_CHARS) {
        let last_whole_word = if next == '-' { None } else { slug[..end].rfind('-') };
        slug.truncate(last_whole_word.unwrap_or(end));
    }
    // OKF reserves the first two, coding agents obey the next two, and Windows reserves the rest.
    match slug.trim_end_matches(|c: char| c.is_ascii_digit()) {
        _ if slug.is_empty() => "note".into(),
        "index" | "log" | "agents" | "claude" | "con" | "prn" | "aux" | "nul" | "com" | "lpt" => slug + "-note",
        _ => slug,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_id_is_taken_in_each_form_that_a_model_writes() {
        for id in ["/a/b", "a/b", " /a/b.md ", "okf/team/a/b.md"] {
            assert_eq!(path_of("team", id).unwrap().as_str(), "okf/team/a/b.md", "{id}");
        }
        for (notebook, id) in [("team", "../hr/pay"), ("team", "/../../var/state"), ("a/b", "c"), (".git", "x")] {
            assert_eq!(path_of(notebook, id).unwrap_err().code, "invalid", "{notebook} {id}");
        }
    }

    #[test]
    fn a_slug_keeps_its_script_and_avoids_reserved_names() {
        for (title, expected) in [
            ("Why we don't retry: 2nd try!", "why-we-dont-retry-2nd-try"),
            ("Cafe\u{301} 東京", "café-東京"),
            ("???", "note"),
            ("Index", "index-note"),
            ("COM1", "com1-note"),
        ] {
            assert_eq!(slug(title), expected);
        }
        assert_eq!(slug(&"seventeen ".repeat(9)), ["seventeen"; 5].join("-"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_title_gives_a_note_whose_address_leads_back_to_it(title in ".{0,90}") {
            let path = WsPath::parse(&format!("okf/team/{}.md", slug(&title))).unwrap();
            let Address { notebook, id } = Address::of(&path);
            prop_assert!(is_note(&path) && path.name().len() < 255);
            prop_assert_eq!(path_of(&notebook, &id).unwrap(), path);
        }
    }
}
