//! Turns a file that isn't a note into texts. A long file becomes many, so that each is ranked by itself.

use std::borrow::Cow;

use base::text::single_spaced;
use formats::okf::has_extension;
use gate::WsPath;

use super::{Place, Text};

const PLAIN_EXTENSIONS: [&str; 16] = [
    "txt", "text", "log", "rst", "adoc", "org", "tex", "markdown", "mdx", "srt", "vtt", "eml", "json", "yaml", "yml",
    "sql",
];
/// About as much as a full page of a PDF has.
const PART_BYTES: usize = 4000;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Plain,
    Table,
    Pdf,
}

impl Format {
    /// `None` for a file whose content isn't searched as an attachment's.
    pub fn of(path: &WsPath) -> Option<Self> {
        let others = [("csv", Self::Table), ("tsv", Self::Table), ("pdf", Self::Pdf)];
        let mut known = PLAIN_EXTENSIONS.into_iter().map(|extension| (extension, Self::Plain)).chain(others);
        let is_hidden = path.name().starts_with('.');
        known.find(|(extension, _)| !is_hidden && has_extension(path, extension)).map(|(_, format)| format)
    }
}

pub fn of_pages(pages: Vec<String>) -> Vec<Text> {
    let text = |(page, body)| Text { place: Some(Place::Page(page)), columns: String::new(), body };
    (1..).zip(pages).map(text).collect()
}

pub fn of_plain(bytes: &[u8]) -> Vec<Text> {
    in_parts(decode(bytes).lines(), Place::Line, "")
}

/// Each row becomes one line, whatever line ends its cells hold.
pub fn of_table(bytes: &[u8]) -> Vec<Text> {
    let text = decode(bytes);
    // Spreadsheets save with semicolons where a comma is the decimal sign.
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    let delimiter = b"\t;,".iter().max_by_key(|it| first_line.matches(char::from(**it)).count());
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(*delimiter.unwrap_or(&b','));
    let as_line = |row: csv::StringRecord| single_spaced(&Vec::from_iter(&row).join(" | "));
    let mut rows = reader.from_reader(text.as_bytes()).into_records().flatten().map(as_line).peekable();
    let columns = rows.peek().map(|first| first[..first.floor_char_boundary(PART_BYTES / 8)].to_owned());
    in_parts(rows, Place::Row, &columns.unwrap_or_default())
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

fn in_parts(lines: impl Iterator<Item = impl AsRef<str>>, place: fn(usize) -> Place, columns: &str) -> Vec<Text> {
    let mut parts = Vec::<Text>::new();
    for (number, line) in (1..).zip(lines) {
        // A very long line is cut at its spaces, and each piece has that line's number.
        for (piece_number, piece) in line.as_ref().split_inclusive([' ', ',', '。']).chain(["\n"]).enumerate() {
            let limit = if piece_number == 0 { PART_BYTES } else { 2 * PART_BYTES };
            match parts.last_mut().filter(|part| part.body.len() < limit) {
                Some(part) => part.body += piece,
                None => parts.push(Text { place: Some(place(number)), columns: columns.into(), body: piece.into() }),
            }
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place_of(word: &str, parts: &[Text]) -> Option<Place> {
        parts.iter().find_map(|part| part.place_of(part.body.find(word)?))
    }

    #[test]
    fn a_table_has_the_same_rows_however_it_was_saved() {
        let clean = "name,city\nAnn,\"Oslo,\nNorway\"\nBo,Zürich\n";
        let utf16 = Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes));
        let windows = "\u{feff}name;city\r\nAnn;\"Oslo,\r\nNorway\"\r\n\r\nBo;Zürich";
        for bytes in [clean.as_bytes(), &utf16, windows.as_bytes()] {
            let parts = of_table(bytes);
            assert_eq!(parts[0].body, "name | city\nAnn | Oslo, Norway\nBo | Zürich\n");
            assert_eq!((&*parts[0].columns, place_of("Zürich", &parts)), ("name | city", Some(Place::Row(3))));
        }
    }

    #[test]
    fn lines_keep_their_numbers_across_parts_and_a_long_line_is_cut() {
        let text = format!("{}{} zebra\n\nllama", "A line.\r\n".repeat(2000), "word ".repeat(9000));
        let parts = of_plain(text.as_bytes());
        assert!(parts.iter().all(|part| part.body.len() < 3 * PART_BYTES));
        assert_eq!(["zebra", "llama"].map(|it| place_of(it, &parts)), [2001, 2003].map(|it| Some(Place::Line(it))));
    }
}
