//! Files a statement as a note.

use openstation_sdk::executor::{Request, call_tool};
use openstation_sdk::{Error, Result};
use serde::Deserialize;
use serde_json::json;

const TITLE_CHARS: usize = 80;
const DESCRIPTION_CHARS: usize = 200;

/// A clause is a request to file if it has exactly one of these verbs, and all its other words are in `FILING_WORDS`.
const FILING_VERBS: &[&str] = &["write", "note", "jot", "file", "record", "remember", "save", "log"];
const FILING_WORDS: &[&str] = &["please", "this", "that", "it", "down", "for", "me", "us", "make", "take", "a", "of"];
const CLAUSE_BREAKS: &[&str] = &["—", "–", " - ", " -- ", ": ", ", ", "; ", ". "];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    notebook: Option<String>,
}

#[derive(Deserialize)]
struct Notebook {
    slug: String,
    types: Vec<String>,
    writable: bool,
}

/// Strips an opening or closing clause that asks for filing. Returns `None` if the message has no such clause.
pub fn without_instruction(message: &str) -> Option<&str> {
    CLAUSE_BREAKS.iter().find_map(|mark| {
        let after = message.split_once(mark).filter(|(first, _)| asks_to_file(first)).map(|(_, rest)| rest);
        let before = message.rsplit_once(mark).filter(|(_, last)| asks_to_file(last)).map(|(rest, _)| rest);
        after.or(before).map(str::trim).filter(|text| !text.is_empty())
    })
}

pub fn asks_to_file(clause: &str) -> bool {
    let clause = clause.trim_end_matches(['.', '!', ':']).to_lowercase();
    let mut others = clause.split_whitespace().filter(|word| !FILING_WORDS.contains(word));
    others.next().is_some_and(|word| FILING_VERBS.contains(&word)) && others.next().is_none()
}

pub fn file(text: &str, request: &Request) -> Result<String> {
    let wanted = openstation_sdk::settings::<Settings>()?.notebook;
    let notebooks = Vec::<Notebook>::deserialize(&request.context["notebooks"])?;
    let notebook = notebooks
        .iter()
        .find(|notebook| wanted.as_ref().map_or(notebook.writable, |slug| *slug == notebook.slug))
        .ok_or_else(|| match &wanted {
            Some(slug) => Error::invalid(format!("the `notebook` setting names {slug}, but okf/{slug}/ isn't there")),
            None => Error::new(if notebooks.is_empty() { "failed" } else { "forbidden" }, "there is no notebook to write in; it takes a folder under okf/, not archived, that the gate allows Edit in and doesn't deny"),
        })?;
    let kind = notebook.types.iter().find(|kind| *kind == "Note").or(notebook.types.first());

    let written = call_tool(
        "notebook_write",
        &json!({
            "notebook": notebook.slug,
            "type": kind.map_or("Note", String::as_str),
            "title": opening(first_sentence(text), TITLE_CHARS),
            "description": opening(text, DESCRIPTION_CHARS),
            "body": text,
            "files": request.context["attachments"],
        }),
    )?;
    Ok(format!("Filed as {}", written.structured.unwrap_or_default()["path"].as_str().unwrap_or_default()))
}

/// A full stop after a single letter, as in "e.g." or "J. Doe", doesn't end a sentence.
fn first_sentence(text: &str) -> &str {
    let ends_word = |end: &usize| text[..*end].rsplit([' ', '.']).next().is_some_and(|word| word.chars().count() > 1);
    let end = text.match_indices(". ").map(|(end, _)| end).find(ends_word);
    text[..end.unwrap_or(text.len())].trim_end_matches('.')
}

/// The start of `text` on one line, cut between words.
fn opening(text: &str, most_chars: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let Some((end, _)) = line.char_indices().nth(most_chars) else { return line };
    format!("{}…", line[..end].rsplit_once(' ').map_or(&line[..end], |(words, _)| words))
}
