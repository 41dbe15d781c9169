//! Writes a note's references to other notes: its "Related" list, and the successor of a deprecated one.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, ensure};
use errors::Failure;
use formats::Document;
use formats::frontmatter::{self, format_value, line_end};
use gate::WsPath;
use indexmap::IndexMap;
use pulldown_cmark::{Event, Parser, Tag};
use record::rules::rule_failure;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::links::{self, MARKDOWN, SUCCESSOR};
use crate::note::Note;
use crate::{NotebookCall, id};

const MAX_LINKS: usize = 100;
const HEADINGS: [&str; 4] = ["related", "related notes", "related links", "related pages"];

/// An id, a path such as `okf/ops/runbook.md`, a wikilink, or an address as results give it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a note's id or path")]
pub enum NoteName {
    Text(String),
    Address { notebook: String, id: String },
}

/// Models are told only of the text form.
impl JsonSchema for NoteName {
    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

impl NoteName {
    /// Text names a note in `notebook` or, failing that, one whose path in `okf/` it spells.
    pub fn fetch(&self, call: &NotebookCall<'_>, notebook: &str) -> Result<(WsPath, Vec<u8>)> {
        let text = match self {
            Self::Address { notebook, id } => return call.fetch(notebook, id),
            Self::Text(text) => text.trim(),
        };
        let from = id::path_of(notebook, "note")?;
        if let Some(link) = links::find(&from, text).first()
            && let Some(found) = call.with_links(|resolver| resolver.resolve(&from, &link.reference))?
        {
            let (notebook, id) = id::address_of(&found.path);
            return call.fetch(notebook, &id);
        }
        call.fetch(notebook, text).or_else(|error| {
            let path = text.trim_start_matches(['/', '.']);
            let other = path.strip_prefix("okf/").unwrap_or(path).split_once(['/', ':']);
            match other.filter(|(other, _)| *other != notebook && call.existing_notebook(other).is_ok()) {
                Some((other, id)) => call.fetch(other, id),
                None => Err(error),
            }
        })
    }
}

/// Finds the note that `name` gives as the successor of a note in `notebook`.
pub fn find_successor(call: &NotebookCall<'_>, notebook: &str, name: &NoteName) -> Result<WsPath, Failure> {
    let fetched = name.fetch(call, notebook).map_err(|cause| rule_failure("link", format!("{SUCCESSOR}: {cause}")))?;
    Ok(fetched.0)
}

/// Names the note that replaces the one at `path`. The value is a path from `okf/`, as OKF writes them.
pub fn with_successor(text: &str, path: &WsPath, successor: &WsPath) -> Result<String> {
    ensure!(successor != path, rule_failure("link", format!("{SUCCESSOR}: a note can't replace itself")));
    let value = format_value(&format!("/{}", successor.in_okf().unwrap_or_default()).into());
    Ok(frontmatter::edit(text, &[(SUCCESSOR, Some(value))]).map_err(|cause| rule_failure("yaml", cause))?.text)
}

/// Makes the "Related" section of the note at `path` link to `names`. Only lines in the form that this writes are
/// replaced, since a person may have written the rest.
pub fn with_links(call: &NotebookCall<'_>, text: &str, path: &WsPath, names: &[NoteName]) -> Result<String> {
    ensure!(names.len() <= MAX_LINKS, rule_failure("link", format!("a note takes at most {MAX_LINKS} links")));
    let mut wanted = IndexMap::new();
    for name in names {
        let fetched = name.fetch(call, id::address_of(path).0);
        let (target, bytes) = fetched.map_err(|cause| rule_failure("link", format!("links: {cause}")))?;
        let link = links::link(&path.parent(), &target, &Note::parse(&target, &bytes).summary.title);
        wanted.insert(target, link);
    }
    let newline = line_end(text);
    let (heading, content) = section_in(text).unwrap_or((text.len(), text.len()..text.len()));
    let own_text = String::from_iter(text[content.clone()].split_inclusive('\n').filter(|line| !is_generated(line)));
    let own_links = links::find(path, &own_text);
    // Resolving brings the index up to date first, which a new note's list has no need of.
    if !own_links.is_empty() {
        call.with_links(|resolver| {
            for link in &own_links {
                resolver.resolve(path, &link.reference)?.and_then(|found| wanted.shift_remove(&found.path));
            }
            Ok(())
        })?;
    }

    let own_text = own_text.trim_matches(['\r', '\n']);
    let list = Vec::from_iter(wanted.values().map(|link| format!("* {link}"))).join(newline);
    let title = if heading < text.len() { text[heading..content.start].trim_end() } else { "## Related" };
    let section = if own_text.is_empty() && list.is_empty() { ["", "", ""] } else { [title, own_text, &list] };
    let blocks = [&text[..heading]].into_iter().chain(section).chain([&text[content.end..]]);
    let blocks = blocks.map(|block| block.trim_end_matches(['\r', '\n'])).filter(|block| !block.is_empty());
    Ok(Vec::from_iter(blocks).join(&newline.repeat(2)) + newline)
}

/// Where the last "Related" heading starts, and what lies under it up to the next heading.
fn section_in(text: &str) -> Option<(usize, Range<usize>)> {
    let body = Document::split(text).body;
    let offset = text.len() - body.len();
    let (mut section, mut is_open) = (None::<(usize, Range<usize>)>, false);
    for (event, span) in Parser::new_ext(body, MARKDOWN).into_offset_iter() {
        let starts_line = span.start == 0 || body[..span.start].ends_with('\n');
        if !matches!(event, Event::Start(Tag::Heading { .. })) || !starts_line {
            continue;
        }
        if let Some((_, content)) = section.as_mut().filter(|_| is_open) {
            content.end = offset + span.start;
        }
        is_open =
            HEADINGS.contains(&body[span.clone()].trim_matches(|c: char| !c.is_alphabetic()).to_lowercase().as_str());
        if is_open {
            section = Some((offset + span.start, offset + span.end..text.len()));
        }
    }
    section
}

fn is_generated(line: &str) -> bool {
    let inside = line.strip_prefix("* [").and_then(|rest| rest.trim_end().strip_suffix(".md)"));
    let label_and_target = inside.and_then(|inside| inside.split_once("]("));
    label_and_target.is_some_and(|(_, target)| !target.contains([':', ' ', ')']))
}
