//! Parses Markdown into spans of styled text, which each connector renders in its service's own markup. `compose` goes
//! the other way, and helps a connector to write what a person sent as Markdown.

pub mod compose;
mod markdown;
mod split;

pub use markdown::{is_safe_link, parse, parser};
pub use split::split;

/// An invisible character that keeps a service from reading the characters around it as one token.
pub const WORD_JOINER: char = '\u{2060}';

#[derive(Clone, Default, PartialEq, Debug)]
pub struct Style {
    pub is_bold: bool,
    pub is_italic: bool,
    pub is_struck: bool,
    pub is_code: bool,
    pub is_block: bool,
    /// A URL that `is_safe_link` accepts.
    pub link: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub text: String,
    pub style: Style,
}

/// Keeps each `@name` from notifying anyone. Addresses and URLs stay as they are.
pub fn defuse_mentions(text: &str) -> String {
    let mut defused = String::with_capacity(text.len());
    let mut previous = ' ';
    for character in text.chars() {
        defused.push(character);
        if character == '@' && !previous.is_ascii_alphanumeric() && !is_in_url(&defused) {
            defused.push(WORD_JOINER);
        }
        previous = character;
    }
    defused
}

/// Whether the final `@` starts the path of a URL, as in `https://example.com/@name`.
fn is_in_url(text_to_at_sign: &str) -> bool {
    let recent = &text_to_at_sign[text_to_at_sign.ceil_char_boundary(text_to_at_sign.len().saturating_sub(200))..];
    let word = recent.rsplit(char::is_whitespace).next().unwrap_or_default();
    let path = word.strip_prefix("https://").or(word.strip_prefix("http://"));
    let Some((host, path)) = path.and_then(|rest| rest.split_once('/')) else { return false };
    let is_label = |label: &str| {
        label.starts_with(char::is_alphabetic) && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    host.contains('.') && host.split('.').all(is_label) && path == "@"
}
