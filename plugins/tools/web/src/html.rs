//! Turns HTML into Markdown, with only what a reader would see and with whole addresses in its links.

use dom_query::{Document, NodeRef};
use htmd::HtmlToMarkdown;
use htmd::element_handler::{Element, HandlerResult, Handlers};
use htmd::options::{BulletListMarker, Options};
use mime::Mime;
use openstation_sdk::{Error, Result};
use url::Url;

use crate::download::Download;
use crate::simplify;

const NOT_TEXT: &str = "script, style, template, noscript, svg, canvas, iframe, select, textarea, [hidden]";
/// What surrounds every page of a site. An article's own footer or menu is kept.
const SITE_FRAME: &str = "nav:not(article *), footer:not(article *)";
/// The conversion is recursive. Browsers stop nesting at this depth too.
const MAX_DEPTH: usize = 512;

pub struct Page {
    pub title: String,
    pub markdown: String,
}

pub fn convert(download: &Download) -> Result<Page> {
    let text = download.text(None);
    let mut document = Document::from(&*text);
    if let Some(redecoded) = own_charset(&document).map(|it| download.text(Some(&it))).filter(|it| *it != text) {
        document = Document::from(redecoded);
    }
    if is_too_deep(document.root()) {
        return Err(Error::new("limit_exceeded", format!("the page nests its elements over {MAX_DEPTH} deep")));
    }
    document.select(NOT_TEXT).remove();
    simplify::for_markdown(&document);
    let title = Vec::from_iter(document.select_single("title").text().split_whitespace()).join(" ");
    let base = document.select_single("base[href]").attr("href").and_then(|href| download.url.join(&href).ok());
    resolve_addresses(&document, base.as_ref().unwrap_or(&download.url));

    let main = document.select("main, [role=main]");
    let content = if main.length() == 1 && !main.text().trim().is_empty() { main } else { document.select("body") };
    let frame = content.select(SITE_FRAME);
    // A table of contents is often nothing but a menu, so the frame goes only if it is the lesser part.
    if frame.text().len() * 2 < content.text().len() {
        frame.remove();
    }
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let converter =
        HtmlToMarkdown::builder().options(options).add_handler(vec!["a", "img"], with_plain_address).build();
    let markdown = converter.convert(&*content.html())?;
    Ok(Page { title, markdown })
}

/// The converter escapes `&` and brackets in an address, and a model would copy the backslashes into its next fetch.
fn with_plain_address(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let mut link = handlers.fallback(element)?;
    if let Some(start) = link.content.rfind("](http") {
        let address = link.content.split_off(start);
        link.content += &address.replace("\\&", "&").replace("\\(", "(").replace("\\)", ")");
    }
    Some(link)
}

fn own_charset(document: &Document) -> Option<String> {
    document.select_single("meta[charset]").attr("charset").map(String::from).or_else(|| {
        let media_type: Mime =
            document.select_single("meta[http-equiv=content-type i]").attr("content")?.parse().ok()?;
        Some(media_type.get_param(mime::CHARSET)?.to_string())
    })
}

fn is_too_deep(root: NodeRef<'_>) -> bool {
    let mut level = vec![root];
    for _ in 0..MAX_DEPTH {
        level = level.iter().flat_map(NodeRef::element_children).collect();
    }
    !level.is_empty()
}

/// Makes each link's and picture's address absolute, and drops those that lead nowhere else, such as `data:`.
fn resolve_addresses(document: &Document, base: &Url) {
    for (selector, attribute) in [("a[href]", "href"), ("img[src]", "src")] {
        for element in document.select(selector).nodes() {
            let target = element.attr(attribute).filter(|it| !it.starts_with('#')).and_then(|it| base.join(&it).ok());
            match target.filter(|url| ["http", "https", "mailto"].contains(&url.scheme())) {
                Some(url) => element.set_attr(attribute, url.as_str()),
                None => element.remove_attr(attribute),
            }
        }
    }
}
