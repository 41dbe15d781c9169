//! Turns a mail's HTML into text, with its links' addresses, its tables' rows and its pictures' descriptions. What it
//! quotes gets a `>` on each line, as does what it hides, which comes last.
//!
//! It builds no tree, because a browser's parser takes minutes on deeply nested tags.

use std::collections::HashMap;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use crate::visibility::Visibility;

const PARAGRAPHS: [&str; 10] = ["p", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "table", "blockquote"];
const BLOCKS: [&str; 19] = [
    "address",
    "article",
    "caption",
    "center",
    "dd",
    "details",
    "div",
    "dt",
    "figcaption",
    "figure",
    "footer",
    "header",
    "hr",
    "li",
    "ol",
    "section",
    "summary",
    "tr",
    "ul",
];
const INVISIBLE: [&str; 3] = ["script", "style", "title"];
/// Elements that have no end tag.
const EMPTY: [&str; 12] = ["area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"];
const HIDDEN_HEADING: &str = "(Hidden in the mail, so its sender may not have seen it:)";
/// `quoting` takes all that follows this line as someone else's, in the mail's later parts too.
const DIVIDER: &str = "-----Original Message-----";
/// Outlook, Thunderbird and Yahoo start someone else's mail with an element that has one of these ids or classes, and
/// mark it in no other way that is the same in every language.
const ANOTHER_MAIL: [&str; 4] =
    ["divRplyFwdMsg", "mail-editor-reference-message-container", "moz-forward-container", "yahoo_quoted"];
/// The line that Outlook for Windows and macOS draws above someone else's mail.
const OUTLOOK_RULES: [&str; 2] = ["border-top:solid#e1e1e11.0pt", "border-top:solid#b5c4df1.0pt"];
/// Spanned cells are written as empty ones, so a table could otherwise ask for billions.
const MAX_COLUMNS: usize = 50;

#[derive(Default)]
struct Writer {
    text: String,
    visibility: Visibility,
    /// Whether words go to `hidden_text`, and not to `text`.
    is_hidden: bool,
    hidden_text: String,
    is_line_quoted: bool,
    /// What separates the next word from the last: the ends of cells, or else line breaks, or else a space.
    cell_ends: usize,
    breaks: usize,
    has_space: bool,
    /// The bullet or number of a list item that has no text yet.
    marker: Option<String>,
    /// Whether the row has no text yet. Its first cell's paragraph then starts no further line.
    is_row_empty: bool,
    /// For each open `blockquote`, whether it counts in `quote_depth`.
    blockquotes: Vec<bool>,
    quote_depth: usize,
    is_another_mail: bool,
    is_preformatted: bool,
    is_invisible: bool,
    /// The open link's address, and where its text starts.
    link: Option<(String, usize)>,
    /// For each open list, the next number if it is numbered.
    lists: Vec<Option<u32>>,
    tables: Vec<Table>,
}

#[derive(Default)]
struct Table {
    row: usize,
    /// The columns where this row's last cell starts, and after it ends.
    column: usize,
    next_column: usize,
    /// For each column, the first row that a cell from above doesn't reach.
    covered_until: Vec<usize>,
}

/// `pictures` has the name of each attached file, by its content id.
pub fn to_text(html: &str, pictures: &HashMap<String, String>) -> String {
    let (mut writer, mut is_sheet) = (Writer::default(), false);
    // A style sheet also applies to what comes before it.
    for token in tokens(html) {
        match token {
            Token::String(css) if is_sheet => writer.visibility.add_sheet(&String::from_utf8_lossy(&css.value)),
            Token::StartTag(tag) => is_sheet = tag.name.as_slice() == b"style",
            Token::EndTag(_) => is_sheet = false,
            _ => {}
        }
    }
    for token in tokens(html) {
        match token {
            Token::StartTag(tag) => writer.start(&tag, pictures),
            Token::EndTag(tag) => writer.end(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) if !writer.is_invisible => writer.write_text(&String::from_utf8_lossy(&text.value)),
            _ => {}
        }
    }
    writer.end_link();
    // Newsletters pad their hidden summary with blank characters.
    if writer.hidden_text.contains(char::is_alphanumeric) {
        writer.text += &format!("\n\n> {HIDDEN_HEADING}{}", writer.hidden_text);
    }
    writer.text
}

fn tokens(html: &str) -> impl Iterator<Item = Token> {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).flatten()
}

fn attribute(tag: &StartTag<()>, name: &str) -> String {
    let value = tag.attributes.get(name.as_bytes()).map(|it| String::from_utf8_lossy(&it.value)).unwrap_or_default();
    Vec::from_iter(value.split_whitespace()).join(" ")
}

fn style(tag: &StartTag<()>) -> String {
    attribute(tag, "style").replace(' ', "").to_lowercase()
}

impl Writer {
    fn start(&mut self, tag: &StartTag<()>, pictures: &HashMap<String, String>) {
        let name = &*String::from_utf8_lossy(&tag.name);
        if name == "a" {
            self.end_link();
        }
        self.visibility.open(name, |key| tag.attributes.contains_key(key.as_bytes()).then(|| attribute(tag, key)));
        self.is_hidden = if name == "img" { self.visibility.hides_everything() } else { self.visibility.hides_text() };
        self.separate(name);
        match name {
            "div" if !self.is_another_mail => {
                let names = attribute(tag, "id") + &attribute(tag, "class");
                let style = style(tag);
                // Inside a quote, the end of the quote is the end of the other mail.
                self.is_another_mail = self.quote_depth == 0
                    && (ANOTHER_MAIL.iter().any(|name| names.contains(name))
                        || OUTLOOK_RULES.iter().any(|rule| style.contains(rule)));
                if self.is_another_mail {
                    self.text += &format!("\n{DIVIDER}");
                }
            }
            "blockquote" => {
                // Gmail and Apple Mail indent the sender's own text with a quote that has no border.
                let is_quote = !style(tag).contains("border:none;padding:0");
                self.blockquotes.push(is_quote);
                self.quote_depth += usize::from(is_quote);
            }
            "br" => self.breaks = (self.breaks + 1).min(2),
            "pre" => self.is_preformatted = true,
            "s" | "del" | "strike" => self.write("~~"),
            "ul" => self.lists.push(None),
            "ol" => self.lists.push(Some(attribute(tag, "start").parse().unwrap_or(1))),
            "li" => self.start_item(),
            "table" => self.tables.push(Table::default()),
            "tr" => self.start_row(),
            "td" | "th" => self.start_cell(tag),
            "a" => self.link = Some((attribute(tag, "href"), self.text.len())),
            "img" => self.write_picture(tag, pictures),
            "input" if attribute(tag, "type") == "checkbox" => {
                self.write(if tag.attributes.contains_key(&b"checked"[..]) { "[x]" } else { "[ ]" });
            }
            "video" | "audio" | "iframe" | "object" | "embed" | "svg" => {
                self.write(&format!("[an embedded {name}, left out]"));
                self.is_invisible = name == "iframe";
            }
            _ => self.is_invisible = INVISIBLE.contains(&name),
        }
        if EMPTY.contains(&name) {
            self.visibility.close(name);
            self.is_hidden = self.visibility.hides_text();
        }
    }

    fn end(&mut self, name: &str) {
        self.is_invisible = false;
        match name {
            "blockquote" => {
                self.end_link();
                self.quote_depth -= usize::from(self.blockquotes.pop().unwrap_or(false));
            }
            "pre" => self.is_preformatted = false,
            "s" | "del" | "strike" => self.write("~~"),
            "ul" | "ol" => _ = self.lists.pop(),
            "table" => (_, self.cell_ends, self.is_row_empty) = (self.tables.pop(), 0, false),
            "a" => self.end_link(),
            _ => {}
        }
        self.visibility.close(name);
        self.is_hidden = self.visibility.hides_text();
        self.separate(name);
    }

    fn separate(&mut self, name: &str) {
        let breaks = if PARAGRAPHS.contains(&name) { 2 } else { BLOCKS.contains(&name).into() };
        self.breaks = self.breaks.max(breaks);
    }

    fn start_item(&mut self) {
        let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(8));
        self.marker = Some(match self.lists.last_mut() {
            Some(Some(number)) => format!("{indent}{}. ", std::mem::replace(number, number.saturating_add(1))),
            _ => format!("{indent}- "),
        });
    }

    fn start_row(&mut self) {
        (self.cell_ends, self.is_row_empty) = (0, true);
        if let Some(table) = self.tables.last_mut() {
            (table.row, table.column, table.next_column) = (table.row + 1, 0, 0);
        }
    }

    /// Leaves an empty cell for each spanned one, so that no value slides under another heading.
    fn start_cell(&mut self, tag: &StartTag<()>) {
        let span = |name| attribute(tag, name).parse().unwrap_or(1_usize).max(1);
        let Some(table) = self.tables.last_mut() else { return self.has_space = true };
        let mut column = table.next_column;
        while table.covered_until.get(column).is_some_and(|row| *row > table.row) {
            column += 1;
        }
        self.cell_ends = (self.cell_ends + column - table.column).min(MAX_COLUMNS);
        (table.column, table.next_column) = (column, column + span("colspan").min(MAX_COLUMNS));
        if span("rowspan") > 1 && table.next_column <= MAX_COLUMNS {
            table.covered_until.resize(table.covered_until.len().max(table.next_column), 0);
            table.covered_until[column..table.next_column].fill(table.row.saturating_add(span("rowspan")));
        }
    }

    fn end_link(&mut self) {
        let Some((address, start)) = self.link.take() else { return };
        let bare = |text: &str| {
            text.trim().rsplit("://").next().map(|it| it.trim_start_matches("mailto:").trim_end_matches('/').to_owned())
        };
        let leads_somewhere = !address.is_empty() && !["#", "cid:", "data:"].iter().any(|it| address.starts_with(it));
        let text = self.text[start..].trim_start_matches(['\n', '>', '|', ' ']);
        if leads_somewhere && (bare(text) != bare(&address) || address.matches("://").count() > 1) {
            // A link can be seen only if something in it can.
            let was_hidden = std::mem::replace(&mut self.is_hidden, self.text.len() == start);
            self.has_space = true;
            self.write(&format!("<{address}>"));
            self.is_hidden = was_hidden;
        }
    }

    fn write_picture(&mut self, tag: &StartTag<()>, pictures: &HashMap<String, String>) {
        let (description, source) = (attribute(tag, "alt"), attribute(tag, "src"));
        let is_dot =
            ["width", "height"].iter().any(|side| ["0", "1"].contains(&attribute(tag, side).trim_end_matches("px")));
        let place = match source.split_once(':') {
            _ if is_dot => return,
            // Some mail programs send each emoji as a picture.
            _ if !description.is_ascii() && !description.contains(char::is_alphanumeric) => {
                return self.write(&description);
            }
            Some(("cid", id)) if let Some(name) = pictures.get(id) => format!("attached as {name}"),
            Some(("http" | "https", _)) => format!("<{source}>"),
            _ => "left out".into(),
        };
        let description = if description.is_empty() { description } else { format!("{description}, ") };
        self.write(&format!("[picture: {description}{place}]"));
    }

    fn write_text(&mut self, text: &str) {
        let is_preformatted = self.is_preformatted;
        for (number, piece) in
            text.split(|c: char| if is_preformatted { c == '\n' } else { c.is_whitespace() }).enumerate()
        {
            match number {
                0 => {}
                _ if is_preformatted => self.breaks = (self.breaks + 1).min(2),
                _ => self.has_space = true,
            }
            if !piece.is_empty() {
                self.write(piece);
            }
        }
    }

    fn write(&mut self, words: &str) {
        if self.is_hidden {
            return self.hidden_text.extend([" ", words]);
        }
        let is_quoted = self.quote_depth > 0 || self.is_another_mail;
        // One line can't hold the words of two people, even in a table's row.
        let starts_line = std::mem::replace(&mut self.is_line_quoted, is_quoted) != is_quoted
            || self.text.is_empty()
            || self.is_row_empty
            || (self.breaks > 0 && self.cell_ends == 0);
        if starts_line {
            if !self.text.is_empty() {
                let is_later_row = self.is_row_empty && self.tables.last().is_some_and(|table| table.row > 1);
                self.text += &"\n".repeat(if is_later_row { 1 } else { self.breaks.max(1) });
            }
            if is_quoted {
                self.text += "> ";
            }
        } else if self.has_space || self.cell_ends > 0 {
            self.text.push(' ');
        }
        self.text += &"| ".repeat(self.cell_ends);
        self.text += &self.marker.take().unwrap_or_default();
        self.text += words;
        (self.cell_ends, self.breaks, self.has_space, self.is_row_empty) = (0, 0, false, false);
    }
}
