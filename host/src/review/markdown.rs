//! Renders a note's Markdown as HTML. HTML in the note is shown as text, images aren't loaded, and links can lead only
//! to notes or to the web.

use std::collections::HashMap;

use gate::WsPath;
use maud::{Markup, PreEscaped, html};
use notes::MARKDOWN;
use notes::curator::{Curator, Reached, StoredNote};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Alignment, CowStr, Event, HeadingLevel, LinkType, Parser, Tag, TagEnd};
use record::version_of;

use super::parts::href;

/// Renders the note's body. Its headings are lowered by `depth` levels, to sit below the page's own.
pub fn render(curator: &Curator<'_>, shown: &StoredNote, depth: usize) -> Markup {
    let lower = |level| HeadingLevel::try_from(level as usize + depth).unwrap_or(HeadingLevel::H6);
    // Footnote labels get a prefix, so that they can't clash with another note's in the inbox or with the page's ids.
    let label = |label: CowStr<'_>| format!("fn-{:.8}-{}", shown.etag, label.to_lowercase()).into();
    let (mut events, mut closings, mut headings) = (Vec::new(), Vec::new(), HashMap::new());
    let body = shown.note.body.trim_start();
    let without_title = body.strip_prefix(&format!("# {}\n", shown.note.summary.title)).unwrap_or(body);
    let parsed = Vec::from_iter(Parser::new_ext(without_title, MARKDOWN));
    let links = Vec::from_iter(parsed.iter().filter_map(|event| match event {
        Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
            Some((*link_type, &**dest_url))
        }
        _ => None,
    }));
    let followed = if links.is_empty() { Vec::new() } else { curator.follow(&shown.path, &links).unwrap_or_default() };
    let mut reached = followed.into_iter();
    for (position, event) in parsed.iter().cloned().enumerate() {
        let ours = |markup: &'static str| Event::InlineHtml(markup.into());
        let replacement = match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::HtmlBlock) => ours("<pre>"),
            Event::End(TagEnd::HtmlBlock) => ours("</pre>"),
            Event::TaskListMarker(is_done) => Event::Text(if is_done { "☑ " } else { "☐ " }.into()),
            Event::FootnoteReference(name) => Event::FootnoteReference(label(name)),
            Event::Start(Tag::FootnoteDefinition(name)) => Event::Start(Tag::FootnoteDefinition(label(name))),
            Event::Start(Tag::Heading { level, .. }) => {
                let anchor = anchor(&shown.path, &heading_text(&parsed[position..]));
                // GitHub numbers a heading that repeats an earlier one.
                let repeats = *headings.entry(anchor.clone()).and_modify(|count| *count += 1).or_insert(0);
                let id = Some(if repeats == 0 { anchor } else { format!("{anchor}-{repeats}") }.into());
                Event::Start(Tag::Heading { level: lower(level), id, classes: Vec::new(), attrs: Vec::new() })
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
            Event::Start(Tag::Link { link_type, ref dest_url, .. } | Tag::Image { link_type, ref dest_url, .. }) => {
                let is_image = matches!(event, Event::Start(Tag::Image { .. }));
                let (element, name) = match reached.next().flatten() {
                    Some(Reached::Page(page)) => (html! { a href=(address(&page, dest_url)) {} }, "a"),
                    _ if is_image => (html! { span.unlinked {} }, "span"),
                    Some(Reached::Other(path)) => (html! { span title=(path) {} }, "span"),
                    None if link_type == LinkType::Email => (html! { a href={ "mailto:" (dest_url) } {} }, "a"),
                    None if is_web(dest_url) => (html! { a href=(dest_url) {} }, "a"),
                    None => (html! { span.unlinked title={ "This leads to no note: " (dest_url) } {} }, "span"),
                };
                let remark = html! { @if is_image && name == "span" { " (image: " (dest_url) ")" } };
                closings.push(format!("{}</{name}>", remark.into_string()));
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

/// The page's address, with the heading that `destination` names after its last `#`.
fn address(page: &WsPath, destination: &str) -> String {
    match destination.rsplit_once('#').filter(|(_, heading)| !heading.starts_with('^')) {
        Some((_, heading)) => {
            format!("{}#{}", href(page), anchor(page, &percent_decode_str(heading).decode_utf8_lossy()))
        }
        None => href(page),
    }
}

/// A heading's id. Obsidian links to a heading by its text and GitHub by a slug of it, and both give the same id. The
/// prefix keeps it apart from other notes' in the inbox, and from the page's own.
fn anchor(note: &WsPath, heading: &str) -> String {
    let kept = heading.trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    format!(
        "h-{:.6}-{}",
        version_of(note.as_str().as_bytes()),
        String::from_iter(kept).to_lowercase().replace(' ', "-")
    )
}

fn heading_text(events: &[Event<'_>]) -> String {
    let inside = events.iter().take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))));
    String::from_iter(inside.filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(&**text),
        _ => None,
    }))
}

pub fn is_web(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| ["https", "http", "mailto"].contains(&url.scheme()))
}
