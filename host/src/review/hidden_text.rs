//! Agents read a file's source, so a page must not hide any of it from the person who decides on it.

use std::collections::HashMap;
use std::convert::identity;
use std::sync::LazyLock;

use base::invisible;
use maud::{Markup, PreEscaped, html};
use notes::curator::StoredNote;
use notes::markdown::{is_line_break, parse};
use pulldown_cmark::{Event, LinkType, Tag, TagEnd};
use record::stamp::without_host_keys;
use regex::{Captures, Regex};

use super::markdown::text_until;

/// A link's label is never shown, so only a single word of up to this length may go unseen.
const MAX_LABEL_BYTES: usize = 16;

/// A list item's number, a footnote's, and a picture's size.
static NUMBER_AS_SYNTAX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t>]*\d+[.)]\s|\[\^\d+\]|\|\d+(x\d+)?\]").expect("the pattern is valid"));
/// Splits our own HTML, in which text has no `<` or `>`. A text box counts as a tag, since its text is sent back.
static TAG_OR_TEXT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)<textarea.*?</textarea>|<[^>]*>|(?<text>[^<]+)").expect("the pattern is valid"));

pub fn with_invisible_characters_marked(content: Markup) -> Markup {
    if !invisible::is_in(&content.0) {
        return content;
    }
    let mark = |spelling| html! { mark.unquoted { (spelling) } }.0;
    let marked = TAG_OR_TEXT.replace_all(&content.0, |found: &Captures<'_>| match found.name("text") {
        Some(text) => invisible::spelled_out(text.as_str(), mark).into_owned(),
        None => found[0].into(),
    });
    PreEscaped(marked.into())
}

/// Returns whether the source has words that the HTML doesn't show. Counting words catches every way to hide text: link
/// titles, unused definitions, extra table cells and YAML comments.
pub fn leaves_words_out(shown: &StoredNote, html: &str) -> bool {
    let summary = &shown.note.summary;
    let mut balance = HashMap::<String, isize>::new();
    let mut count = |text: &str, step| {
        for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            *balance.entry(word.into()).or_default() += step;
        }
    };
    let spelled_out = |text: &str| invisible::spelled_out(text, identity).into_owned();
    count(&spelled_out(&NUMBER_AS_SYNTAX.replace_all(&without_host_keys(&shown.text), " ")), 1);
    let between_tags = html.split('<').filter_map(|rest| Some(rest.split_once('>')?.1));
    // The title counts twice, because the page's heading stands for both `title` and the note's first heading.
    let above = ["type title description tags", &summary.title, &summary.title, &summary.kind, &summary.description];
    between_tags.chain(above).for_each(|text| count(&spelled_out(text), -1));

    let events = parse(&shown.note.body);
    for (position, event) in events.iter().enumerate() {
        match event {
            Event::Start(Tag::Link { link_type, dest_url, id, .. }) => {
                // An address is shown on hovering, which takes some text to hover over.
                let (_, text) = text_until(&events[position + 1..], TagEnd::Link);
                if text.contains(char::is_alphanumeric) && !dest_url.contains(' ') {
                    count(dest_url, -1);
                }
                count(id, -unshown_uses_of_label(*link_type, id));
            }
            // A picture stands for its file's path, but not for any further words in its address.
            Event::Start(Tag::Image { link_type, dest_url, id, .. }) if is_plain_path(dest_url) => {
                count(dest_url, -1);
                count(id, -unshown_uses_of_label(*link_type, id));
            }
            // The footnote itself shows a label that has letters.
            Event::FootnoteReference(label) if label.contains(char::is_alphabetic) => count(label, -1),
            Event::InlineHtml(tag) if is_line_break(tag) => count(tag, -1),
            Event::TaskListMarker(_) => count("x", -1),
            _ => {}
        }
    }
    balance.values().any(|unseen| *unseen > 0)
}

/// How many times a reference's label may stand in the source without being shown.
fn unshown_uses_of_label(link_type: LinkType, label: &str) -> isize {
    match link_type {
        LinkType::Collapsed | LinkType::Shortcut => 1,
        _ if label.len() <= MAX_LABEL_BYTES && label.bytes().all(|byte| byte.is_ascii_alphanumeric()) => 2,
        _ => 0,
    }
}

fn is_plain_path(address: &str) -> bool {
    !address.contains(['#', '?']) && !address.trim_start_matches("../").contains("..")
}
