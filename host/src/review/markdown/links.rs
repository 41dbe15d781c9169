//! Renders the links and the pictures in Markdown.

use std::collections::HashMap;

use gate::WsPath;
use linkify::{LinkFinder, LinkKind, Span};
use maud::{Markup, html};
use notes::curator::{Curator, Reached};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Tag};

use crate::review::files;
use crate::review::parts::href;

/// In Chinese and Japanese, no space comes between an address and the punctuation after it.
const ENDS_AN_ADDRESS: [char; 12] = ['。', '、', '，', '！', '？', '：', '；', '（', '）', '「', '」', '』'];
/// A longer word is left as text, since the time to search one grows with the square of its length.
const MAX_ADDRESS_BYTES: usize = 1024;

/// Finds where each link and picture leads, by its position in `events`.
pub fn follow(curator: &Curator<'_>, from: &WsPath, events: &[Event<'_>]) -> HashMap<usize, Reached> {
    let found = events.iter().enumerate().filter_map(|(position, event)| match event {
        Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
            Some((position, (*link_type, &**dest_url)))
        }
        _ => None,
    });
    let (positions, links): (Vec<_>, Vec<_>) = found.unzip();
    let followed = if links.is_empty() { Vec::new() } else { curator.follow(from, &links).unwrap_or_default() };
    positions.into_iter().zip(followed).filter_map(|(position, reached)| Some((position, reached?))).collect()
}

/// Returns the HTML that goes before a link's text, and the HTML that goes after it.
pub fn link(reached: Option<&Reached>, link_type: LinkType, destination: &str) -> (String, &'static str) {
    let (element, closing) = match reached {
        Some(Reached::Page(page)) => (html! { a href=(address(page, destination)) {} }, "</a>"),
        Some(Reached::Attachment(file)) => (html! { a href=(href(file)) {} }, "</a>"),
        Some(Reached::Folder(path)) => (html! { span title=(path) {} }, "</span>"),
        None if link_type == LinkType::Email => (html! { a href={ "mailto:" (destination) } {} }, "</a>"),
        None if is_web(destination) => (html! { a href=(destination) {} }, "</a>"),
        None => (html! { span.unlinked title={ "This leads to no note: " (destination) } {} }, "</span>"),
    };
    (element.0.replace(closing, ""), closing)
}

/// Renders a picture from the notebooks, or else a link to what is embedded. A picture on the web isn't loaded, since
/// its address could tell its server what the note says. Agents read the label, so it is shown as a caption.
pub fn picture(reached: Option<&Reached>, link_type: LinkType, destination: &str, label: &str) -> Markup {
    match reached {
        Some(Reached::Attachment(file)) if files::picture_type(file).is_some() => {
            // Obsidian takes a size after the last bar, as in `![[plan.png|300]]` or `![Plan|300x200](plan.png)`.
            let (before, last) = label.rsplit_once('|').unwrap_or(("", label));
            let width = last.split('x').map(|size| size.trim().parse::<u16>().ok()).collect::<Option<Vec<_>>>();
            let caption =
                Some(if width.is_some() { before } else { label }).filter(|it| !it.is_empty() && *it != destination);
            html! {
                span.picture {
                    img src=(files::address(file)) alt=(file.name()) title=(destination) width=[width.map(|sizes| sizes[0])];
                    @if let Some(caption) = caption { span.caption { (caption) } }
                }
            }
        }
        _ => {
            let (opening, closing) = link(reached, link_type, destination);
            let is_named = reached.is_some() && !label.is_empty();
            let text = html! { (label) @if !is_named { span.unquoted { " (image: " (destination) ")" } } };
            maud::PreEscaped(format!("{opening}{}{closing}", text.0))
        }
    }
}

/// Renders text, with each web or email address in it as a link.
pub fn with_addresses_linked(text: &str) -> Markup {
    let mut finder = LinkFinder::new();
    finder.url_must_have_scheme(false);
    let target = |span: &Span<'_>| match (span.kind(), span.as_str()) {
        (Some(LinkKind::Email), text) => Some(format!("mailto:{text}")),
        (Some(_), text) if text.starts_with("www.") => Some(format!("https://{text}")),
        // Without a scheme, a name such as `notes.md` would pass for an address.
        (Some(_), text) if is_web(text) => Some(text.into()),
        _ => None,
    };
    let ends_word = |c: char| c.is_whitespace() || ENDS_AN_ADDRESS.contains(&c);
    let split = |piece| {
        let word = str::trim_end_matches(piece, ends_word);
        (word, &piece[word.len()..])
    };
    html! {
        @for (word, ending) in text.split_inclusive(ends_word).map(split) {
            @if word.len() > MAX_ADDRESS_BYTES || !word.contains(['.', ':']) {
                (word)
            } @else {
                @for span in finder.spans(word) {
                    @match target(&span) {
                        Some(address) => a href=(address) { (span.as_str()) },
                        None => (span.as_str()),
                    }
                }
            }
            (ending)
        }
    }
}

/// The page's address, with the heading that `destination` names after its last `#`.
fn address(page: &WsPath, destination: &str) -> String {
    match destination.rsplit_once('#').filter(|(_, heading)| !heading.starts_with('^')) {
        Some((_, heading)) => {
            format!("{}#{}", href(page), heading_id(&percent_decode_str(heading).decode_utf8_lossy()))
        }
        None => href(page),
    }
}

/// Obsidian links to a heading by its text and GitHub by a slug of it, and both give the same id. The pages' own ids
/// have a colon, so no heading can take one of them.
pub fn heading_id(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    String::from_iter(kept).to_lowercase().replace(' ', "-")
}

pub fn is_web(url: &str) -> bool {
    // A browser would take `http:notes` for a path on this site.
    let has_server = |parsed: &url::Url| ["https", "http"].contains(&parsed.scheme()) && url.contains("://");
    url::Url::parse(url).is_ok_and(|parsed| has_server(&parsed) || parsed.scheme() == "mailto")
}
