//! Reads a note's tags: those in its frontmatter, and each `#tag` in its body.

use std::ops::Range;

use formats::frontmatter::{KEYWORDS, format_value, line_end};
use formats::{Document, Fields, Frontmatter};
use gate::fold;
use indexmap::IndexMap;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::links::MARKDOWN;

/// The index stores each of a tag's parents, so their number is limited.
const MAX_NESTING: usize = 8;

/// Each tag once, as it is first spelt.
pub fn all(fields: &Fields, body: &str) -> Vec<String> {
    let mut tags = IndexMap::new();
    for tag in listed(fields).into_iter().chain(inline(body).into_iter().map(|span| body[span].into())) {
        tags.entry(fold(&tag)).or_insert(tag);
    }
    tags.into_values().collect()
}

/// The tags in the frontmatter.
pub fn listed(fields: &Fields) -> Vec<String> {
    let split = |item: &String| match item.starts_with('#') {
        true => Vec::from_iter(item.split('#').map(|tag| tag.trim().to_owned())),
        false => vec![item.clone()],
    };
    loose_list(fields, "tags").iter().flat_map(split).filter(|tag| !tag.is_empty()).collect()
}

/// A new value for `tags`. It has an item on each line if the document's own list has, as Obsidian writes it.
pub fn format_like(document: &Document<'_>, tags: &[String]) -> String {
    let entries = document.frontmatter.iter().flat_map(Frontmatter::entries);
    let mut own = entries.filter(|(key, _)| key.is_some_and(|key| key.eq_ignore_ascii_case("tags")));
    let item =
        own.find_map(|(_, entry)| entry.split_inclusive('\n').nth(1).filter(|line| line.trim_start().starts_with('-')));
    let Some(item) = item else { return format_value(&tags.into()) };
    let (newline, indent) = (line_end(item), &item[..item.len() - item.trim_start().len()]);
    let is_word = |tag: &str| {
        tag.starts_with(char::is_alphabetic) && tag.chars().all(is_tag_character) && !KEYWORDS.contains(&&*fold(tag))
    };
    let spelt = tags.iter().map(|tag| if is_word(tag) { tag.clone() } else { format_value(&tag.as_str().into()) });
    spelt.map(|tag| format!("{newline}{indent}- {tag}")).collect()
}

/// The other names that Obsidian knows the note by.
pub fn aliases(fields: &Fields) -> Vec<String> {
    [loose_list(fields, "aliases"), loose_list(fields, "alias")].concat()
}

/// Like `Fields::list`, and also reads a list that has been put in quotes, as in `"[a, b]"`.
fn loose_list(fields: &Fields, key: &str) -> Vec<String> {
    let text = fields.text(key).unwrap_or_default();
    match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(items) => {
            let items = items.split(',').map(|item| item.trim().trim_matches(['"', '\'']));
            items.filter(|item| !item.is_empty()).map(String::from).collect()
        }
        None => fields.list(key),
    }
}

/// Where each `#tag` is in the body, without its `#`. Code and links hold none.
pub fn inline(body: &str) -> Vec<Range<usize>> {
    // Most notes have none, and are spared the parser.
    if !body.match_indices('#').any(|(at, _)| tag_at(body, at).is_some()) {
        return Vec::new();
    }
    let (mut tags, mut depth) = (Vec::new(), 0);
    for (event, span) in Parser::new_ext(body, MARKDOWN | Options::ENABLE_MATH).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::Link { .. } | Tag::Image { .. }) => depth += 1,
            Event::End(TagEnd::CodeBlock | TagEnd::Link | TagEnd::Image) => depth -= 1,
            Event::Text(_) if depth == 0 => {
                tags.extend(body[span.clone()].match_indices('#').filter_map(|(at, _)| tag_at(body, span.start + at)));
            }
            _ => {}
        }
    }
    tags
}

/// A tag starts a word, and isn't just digits, as `#12` is.
fn tag_at(body: &str, hash: usize) -> Option<Range<usize>> {
    if body[..hash].ends_with(|c: char| !c.is_whitespace()) {
        return None;
    }
    let rest = &body[hash + 1..];
    let name = rest[..rest.find(|c| !is_tag_character(c)).unwrap_or(rest.len())].trim_end_matches('/');
    name.contains(|c: char| !c.is_ascii_digit()).then(|| hash + 1..hash + 1 + name.len())
}

/// Obsidian allows every script and emoji in a tag, but no punctuation.
pub fn is_tag_character(character: char) -> bool {
    match character {
        '_' | '-' | '/' => true,
        '\u{a0}'..='\u{bf}' | '\u{2000}'..='\u{206f}' | '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ff20}' => false,
        _ => character.is_alphanumeric() || !character.is_ascii(),
    }
}

/// A tag and those above it. A note with `inbox/to-read` counts as having `inbox` too.
pub fn with_parents(tag: &str) -> impl Iterator<Item = &str> {
    tag.match_indices('/').take(MAX_NESTING).map(|(at, _)| &tag[..at]).chain([tag])
}

/// The form in which tags are compared.
pub fn key_of(tag: &str) -> String {
    fold(tag.trim().trim_start_matches('#'))
}

#[cfg(test)]
mod tests {
    use formats::Document;

    #[test]
    fn tags_are_read_in_each_form_that_people_write() {
        for (text, expected) in [
            ("---\ntags: \"[obsidian, 'template']\"\n---\n", &["obsidian", "template"][..]),
            ("---\nTags: \"#a #b\"\n---\n#A #c", &["a", "b", "c"]),
            ("---\ntags: [\"#a\", two words, c#]\n---\n", &["a", "two words", "c#"]),
            ("#snake_case, #inbox/to-read and #日本語。#x #y1984", &["snake_case", "inbox/to-read", "日本語", "y1984"]),
            ("# Title\n#12 a#b \\#c ` #d` [[e #f]]\n\n```\n#k\n```", &[]),
        ] {
            let document = Document::split(text);
            assert_eq!(super::all(&document.loose_fields(), document.body), expected, "{text}");
        }
    }
}
