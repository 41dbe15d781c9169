//! Links between notes, as Obsidian documents them and as GitHub renders them.
//!
//! - `find` finds the links in a file's text, and where each is written.
//! - `resolve` says which file a link leads to. Backlinks, validation, moves and the review pages all ask it.
//! - `rearrangement` works out what moving or deleting files does to each link.
//! - `spell` writes a new link, or an old one's new target in the old one's style.

mod find;
mod rearrangement;
mod resolve;
mod spell;

use std::ops::Range;

pub use find::{MARKDOWN, as_text, find, may_have_links};
use gate::{WsPath, fold};
use percent_encoding::percent_decode_str;
use pulldown_cmark::LinkType;
pub use rearrangement::{Broken, LinkEffects, Rearrangement};
pub use resolve::{Found, Resolver};
pub use spell::{link, plain, url};

/// The frontmatter key that names the note which replaces a deprecated one.
pub const SUCCESSOR: &str = "superseded_by";

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Style {
    /// `[[Plan]]` or `![[Plan]]`.
    Wiki,
    /// A URL, as in `[Plan](plan.md)` or `<img src="plan.png">`.
    Url,
    /// A plain path under one of OKF's keys, such as `resource`. Those may hold other text too.
    Path,
    /// A file on an Obsidian canvas.
    Canvas,
}

impl Style {
    /// The index stores a style as its place in this list.
    pub const ALL: [Self; 4] = [Self::Wiki, Self::Url, Self::Path, Self::Canvas];
}

/// What a link says about the file that it leads to.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Reference {
    pub style: Style,
    /// The file's name or path, with no escapes and no `#heading`. It is empty in a link within one note.
    pub target: String,
}

impl Reference {
    /// Reads a destination that the Markdown parser gave. Returns `None` for one on the web.
    pub fn parse(link_type: LinkType, destination: &str) -> Option<Self> {
        match link_type {
            LinkType::WikiLink { .. } => {
                Some(Self { style: Style::Wiki, target: wiki_file(destination).trim().into() })
            }
            LinkType::Autolink | LinkType::Email => None,
            _ => Self::from_url(destination),
        }
    }

    fn from_url(url: &str) -> Option<Self> {
        let is_scheme = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        if url.starts_with("//") || url.split_once(':').is_some_and(|(start, _)| is_scheme(start)) {
            return None;
        }
        Some(Self { style: Style::Url, target: percent_decode_str(url_file(url)).decode_utf8_lossy().into() })
    }

    /// The key of every file or folder that this may lead to, except by an alias.
    pub fn key(&self, from: &WsPath) -> String {
        match self.target.trim_end_matches('/').rsplit('/').next().unwrap_or_default() {
            "." | ".." => key_of(from.parent().join(&self.target).unwrap_or_default().name()),
            name => key_of(name),
        }
    }

    /// Whether this leads out of `okf/`, or to a name with a leading dot. The index knows no such file.
    pub fn leaves_the_notes(&self, from: &WsPath) -> bool {
        let has_dot_name = self.target.split('/').any(|name| name.starts_with('.') && ![".", ".."].contains(&name));
        has_dot_name || (self.is_relative() && !from.parent().join(&self.target).is_ok_and(|it| it.in_okf().is_some()))
    }

    /// The path in `okf/` that a URL spells, whether or not anything is there.
    pub fn literal_path(&self, from: &WsPath) -> Option<WsPath> {
        let start = if self.target.starts_with('/') { WsPath::okf() } else { from.parent() };
        let path = start.join(self.target.trim_start_matches('/')).ok();
        path.filter(|path| self.style == Style::Url && path.in_okf().is_some())
    }

    /// Whether this can only be a path from the note's own folder.
    fn is_relative(&self) -> bool {
        matches!(self.target.split('/').next(), Some("." | ".."))
    }
}

/// One link in a file's text.
pub struct Link {
    pub reference: Reference,
    /// The whole link, to quote it by.
    pub whole: Range<usize>,
    /// Whether a link that leads nowhere is a fault. It isn't if the text may be meant as something else.
    pub must_resolve: bool,
    /// Where the target is written.
    span: Range<usize>,
    /// The quotation mark of the YAML or JSON string that holds the link.
    quote: Option<char>,
    is_in_angle_brackets: bool,
    is_in_table: bool,
}

impl Link {
    pub fn target_span(&self) -> Range<usize> {
        self.span.clone()
    }
}

/// The form in which the index compares the names of files.
pub fn key_of(name: &str) -> String {
    let name = fold(name.trim());
    name.strip_suffix(".md").unwrap_or(&name).into()
}

/// In a table, the `|` before a wikilink's label is written `\|`, and the parser leaves the backslash.
fn wiki_file(destination: &str) -> &str {
    destination.split('#').next().unwrap_or_default().trim_end_matches('\\')
}

/// Obsidian doesn't escape the `?` in a name, so only one that starts a query such as `?raw=true` ends the file's part.
fn url_file(url: &str) -> &str {
    let file = url.split('#').next().unwrap_or_default();
    file.rsplit_once('?').filter(|(_, query)| query.contains('=')).map_or(file, |(file, _)| file)
}
