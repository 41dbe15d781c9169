//! `WebFetch`, which gives a web page as Markdown, one part at a time, or a PDF or a picture as `Read` does.

mod download;
mod html;
mod simplify;
mod tables;

use download::Download;
use openstation_sdk::media::{self, Kind};
use openstation_sdk::{Error, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

/// Keeps one result from filling a model's context.
const PART_BYTES: usize = 40_000;
const PART_PAGES: u32 = 50;

// Unknown arguments are ignored, since models that know Claude Code's tool add a `prompt`.
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    url: String,
    offset: Option<usize>,
}

/// Gives a web page, PDF or picture.
#[tool(name = "WebFetch", read_only, open_world)]
fn fetch(Arguments { url, offset }: Arguments) -> Result<String> {
    let offset = offset.unwrap_or(0);
    let page = Download::follow_redirects(parse_address(url.trim())?, offset > 0).map_err(|mut error| {
        if error.code == "network" && !url.contains("://") {
            error.message += "; if the site has no HTTPS, start the address with http://";
        }
        error
    })?;
    if let Some(kind) = page.media {
        let shown = match kind {
            Kind::Pdf => {
                media::pdf_as_text(&page.bytes, offset.try_into().unwrap_or(u32::MAX), PART_PAGES, PART_BYTES as u32)
            }
            _ => media::fit_and_show(&page.bytes),
        };
        let shown = shown.map_err(|error| Error::new(&error.code, format!("{:.300}: {error}", page.url.as_str())))?;
        return Ok(format!("Address: {}\n\n{shown}", page.url));
    }
    let html::Page { title, markdown } = match page.is_html() {
        true => html::convert(&page)?,
        false => html::Page { title: String::new(), markdown: page.text(None) },
    };
    let heading = if title.is_empty() { String::new() } else { format!("Title: {title:.300}\n") };
    Ok(format!("{heading}Address: {}\n\n{}", page.url, part(markdown.trim(), offset)?))
}

fn parse_address(text: &str) -> Result<Url> {
    let invalid = |cause: &str| Error::invalid(format!("`{text:.200}` {cause}"));
    // People leave out the scheme, and models pass on what they typed.
    let url = Url::parse(&if text.contains("://") { text.into() } else { format!("https://{text}") });
    match url {
        Ok(url) if url.username().is_empty() && url.password().is_none() => Ok(url),
        Ok(_) => Err(Error::invalid("the address has a user or a password in it, and no credentials are sent")),
        Err(cause) => Err(invalid(&format!("is not an address like https://example.com/page: {cause}"))),
    }
}

/// Returns the text from `offset` on, up to the last line that fits.
fn part(text: &str, offset: usize) -> Result<String> {
    if text.is_empty() {
        return Ok("(The page has no text. It may need JavaScript, which isn't run.)".into());
    }
    if offset >= text.len() {
        return Err(Error::invalid(format!("offset is past the end; the text has {} bytes", text.len())));
    }
    let start = text.floor_char_boundary(offset);
    let rest = &text[start..];
    if rest.len() <= PART_BYTES {
        return Ok(rest.into());
    }
    let most = rest.floor_char_boundary(PART_BYTES);
    let end = rest[..most].rfind('\n').filter(|&line_end| line_end > most / 2).map_or(most, |line_end| line_end + 1);
    Ok(format!("{}\n(more follows, up to {}: continue with offset {})", &rest[..end], text.len(), start + end))
}

openstation_sdk::export_tools!(fetch);
