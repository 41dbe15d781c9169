//! Renders a note's Markdown as HTML. HTML in the note is shown as text, images aren't loaded, and links can lead only
//! to notes or to the web.

use std::collections::HashMap;

use maud::{Markup, PreEscaped, html};
use notes::curator::{Curator, StoredNote};
use pulldown_cmark::{Alignment, CowStr, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use super::parts::href;

pub const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_WIKILINKS);

/// Renders the note's body. Its headings are lowered by `depth` levels, to sit below the page's own.
pub fn render(curator: &Curator<'_>, shown: &StoredNote, depth: usize) -> Markup {
    let lower = |level| HeadingLevel::try_from(level as usize + depth).unwrap_or(HeadingLevel::H6);
    // Footnote labels get a prefix, so that they can't clash with another note's in the inbox or with the page's ids.
    let label = |label: CowStr<'_>| format!("fn-{:.8}-{}", shown.etag, label.to_lowercase()).into();
    let (mut events, mut closings, mut followed) = (Vec::new(), Vec::new(), HashMap::new());
    let body = shown.note.body.trim_start();
    let without_title = body.strip_prefix(&format!("# {}\n", shown.note.summary.title)).unwrap_or(body);
    for event in Parser::new_ext(without_title, OPTIONS) {
        let ours = |markup: &'static str| Event::InlineHtml(markup.into());
        let replacement = match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::HtmlBlock) => ours("<pre>"),
            Event::End(TagEnd::HtmlBlock) => ours("</pre>"),
            Event::TaskListMarker(is_done) => Event::Text(if is_done { "☑ " } else { "☐ " }.into()),
            Event::FootnoteReference(name) => Event::FootnoteReference(label(name)),
            Event::Start(Tag::FootnoteDefinition(name)) => Event::Start(Tag::FootnoteDefinition(label(name))),
            Event::Start(Tag::Heading { level, .. }) => {
                Event::Start(Tag::Heading { level: lower(level), id: None, classes: Vec::new(), attrs: Vec::new() })
            }
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lower(level))),
            Event::Start(Tag::Table(columns)) => {
                events.push(ours(r#"<div class="scroll" tabindex="0">"#));
                // Alignment would need an inline style, which the Content Security Policy forbids.
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            Event::End(TagEnd::Table) => {
                events.push(Event::End(TagEnd::Table));
                ours("</div>")
            }
            Event::Start(Tag::Image { dest_url, .. }) => {
                closings.push(html! { " (image: " (dest_url) ")" }.into_string() + "</span>");
                ours(r#"<span class="unlinked">"#)
            }
            Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                let target = match link_type {
                    LinkType::Email => Some(format!("mailto:{dest_url}")),
                    _ if is_web(&dest_url) => Some(dest_url.to_string()),
                    _ => (followed.entry((matches!(link_type, LinkType::WikiLink { .. }), dest_url.clone())))
                        .or_insert_with(|| curator.follow(&shown.path, link_type, &dest_url).as_ref().map(href))
                        .clone(),
                };
                let (element, name) = match target {
                    Some(target) => (html! { a href=(target) {} }, "a"),
                    None => (html! { span.unlinked title={ "This leads to no note: " (dest_url) } {} }, "span"),
                };
                closings.push(format!("</{name}>"));
                Event::InlineHtml(element.into_string().replace(&format!("</{name}>"), "").into())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => Event::InlineHtml(closings.pop().unwrap_or_default().into()),
            other => other,
        };
        events.push(replacement);
    }
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, events.into_iter());
    html! { div.prose { (PreEscaped(rendered)) } }
}

pub fn is_web(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| ["https", "http", "mailto"].contains(&url.scheme()))
}
