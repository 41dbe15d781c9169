//! Renders a note for a person to verify. Agents read the note's source, so if rendering leaves any words out, the
//! source is shown too.

use std::collections::HashMap;

use maud::{Markup, html};
use notes::MARKDOWN;
use notes::curator::{Curator, StoredNote};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use record::stamp::without_host_keys;

use super::markdown;
use super::parts::facts;

pub fn render(curator: &Curator<'_>, shown: &StoredNote, depth: usize) -> Markup {
    let rendered = html! { (markdown::render(curator, shown, depth)) (facts(&shown.note.summary)) };
    let is_partial = leaves_words_out(shown, &rendered.0);
    html! {
        (rendered)
        @if is_partial { p.label { "Some of its words appear only in its source" } }
        details open[is_partial] { summary { "Source" } pre { (shown.text) } }
    }
}

/// Returns whether the source has words that the HTML doesn't show. Counting words catches every way to hide text: link
/// titles, unused definitions, extra table cells and YAML comments.
fn leaves_words_out(shown: &StoredNote, html: &str) -> bool {
    let summary = &shown.note.summary;
    let mut balance = HashMap::<String, isize>::new();
    let mut count = |text: &str, step| {
        for word in text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
            *balance.entry(word.into()).or_default() += step;
        }
    };
    count(&without_host_keys(&shown.text), 1);
    let between_tags = html.split('<').filter_map(|rest| Some(rest.split_once('>')?.1));
    // The title counts twice, because the page's heading stands for both `title` and the note's first heading.
    let above = ["type title description tags", &summary.title, &summary.title, &summary.kind, &summary.description];
    between_tags.chain(above).for_each(|text| count(text, -1));

    for event in Parser::new_ext(&shown.note.body, MARKDOWN) {
        let syntax = match event {
            Event::Start(Tag::Link { dest_url, id, .. }) => vec![dest_url, id.clone(), id],
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name)) | Tag::FootnoteDefinition(name))
            | Event::FootnoteReference(name) => vec![name],
            Event::TaskListMarker(_) => vec!["x".into()],
            _ => continue,
        };
        syntax.iter().filter(|name| !name.contains(' ')).for_each(|name| count(name, -1));
    }
    balance.values().any(|unseen| *unseen > 0)
}
