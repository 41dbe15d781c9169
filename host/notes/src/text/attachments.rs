//! Turns a file that isn't a note into texts. A long file becomes many, so that each is ranked by itself.

use std::fmt::Display;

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
        let is_hidden = path.parts().any(|name| name.starts_with('.'));
        known.find(|(extension, _)| !is_hidden && has_extension(path, extension)).map(|(_, format)| format)
    }
}

/// What could be read of a file.
pub struct Content {
    pub parts: Vec<Text>,
    /// Why the rest couldn't, if anything is missing.
    pub problem: Option<String>,
}

impl Content {
    pub fn unreadable(cause: impl Display) -> Self {
        Self { parts: Vec::new(), problem: Some(format!("only its name is searched: {cause}")) }
    }

    pub fn of_pages(pages: Vec<String>) -> Self {
        let text = |(page, body)| Text { place: Some(Place::Page(page)), columns: String::new(), body };
        Self { parts: (1..).zip(pages).map(text).collect(), problem: None }
    }

    pub fn of_plain(bytes: &[u8]) -> Self {
        Self::of_text(bytes, |text| in_parts(text.lines(), Place::Line, ""))
    }

    pub fn of_table(bytes: &[u8]) -> Self {
        Self::of_text(bytes, rows_in_parts)
    }

    fn of_text(bytes: &[u8], split: impl Fn(&str) -> Vec<Text>) -> Self {
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
        let problem = "it is not UTF-8, so words with accents aren't found; save it as UTF-8";
        Self { parts: split(&text), problem: has_errors.then(|| problem.into()) }
    }
}

/// Each row becomes one line, whatever line ends its cells hold.
fn rows_in_parts(text: &str) -> Vec<Text> {
    // Spreadsheets save with semicolons where a comma is the decimal sign. A first line of `sep=;` says so, and is no row.
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    let delimiter = b"\t;,".iter().max_by_key(|it| first_line.matches(char::from(**it)).count());
    let skipped_rows = usize::from(first_line.len() == "sep=;".len() && first_line.starts_with("sep="));
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(*delimiter.unwrap_or(&b','));
    // A quotation mark that is never closed is only text.
    reader.quoting(text.matches('"').count().is_multiple_of(2));
    let as_line = |row: csv::StringRecord| single_spaced(&Vec::from_iter(&row).join(" | "));
    let mut rows =
        reader.from_reader(text.as_bytes()).into_records().flatten().skip(skipped_rows).map(as_line).peekable();
    let columns = rows.peek().map(|first| first[..first.floor_char_boundary(PART_BYTES / 8)].to_owned());
    in_parts(rows, Place::Row, &columns.unwrap_or_default())
}

fn in_parts(lines: impl Iterator<Item = impl AsRef<str>>, place: fn(usize) -> Place, columns: &str) -> Vec<Text> {
    let mut parts = Vec::<Text>::new();
    for (number, line) in (1..).zip(lines) {
        let mut rest = line.as_ref();
        let mut has_room = parts.last().is_some_and(|part| part.body.len() < PART_BYTES);
        loop {
            // A very long line is cut, between two words if it has any, and each piece has that line's number.
            let most = rest.floor_char_boundary(PART_BYTES);
            let between_words = rest[..most].rfind([' ', ',']).filter(|_| most < rest.len()).map(|at| at + 1);
            let piece;
            (piece, rest) = rest.split_at(between_words.unwrap_or(most));
            let line_end = if rest.is_empty() { "\n" } else { "" };
            match parts.last_mut().filter(|_| has_room) {
                Some(part) => part.body.extend([piece, line_end]),
                None => parts.push(Text {
                    place: Some(place(number)),
                    columns: columns.into(),
                    body: [piece, line_end].concat(),
                }),
            }
            has_room = false;
            if rest.is_empty() {
                break;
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
        let windows = "\u{feff}sep=;\r\nname;city\r\nAnn;\"Oslo,\r\nNorway\"\r\n\r\nBo;Zürich";
        for bytes in [clean.as_bytes(), &utf16, windows.as_bytes()] {
            let parts = Content::of_table(bytes).parts;
            assert_eq!(parts[0].body, "name | city\nAnn | Oslo, Norway\nBo | Zürich\n");
            assert_eq!((&*parts[0].columns, place_of("Zürich", &parts)), ("name | city", Some(Place::Row(3))));
        }
    }

    #[test]
    fn a_stray_quotation_mark_swallows_no_row() {
        assert_eq!(
            place_of("Oslo", &Content::of_table(b"name\tcity\n\"Al\tRome\nBo\tOslo\n").parts),
            Some(Place::Row(3))
        );
    }

    #[test]
    fn lines_keep_their_numbers_across_parts_and_a_long_line_is_cut() {
        let text =
            format!("{}{} zebra\n\nllama", "A line.\r\n".repeat(2000), "word ".repeat(9000) + &"x".repeat(20_000));
        let parts = Content::of_plain(text.as_bytes()).parts;
        assert!(parts.iter().all(|part| part.body.len() < 3 * PART_BYTES));
        assert_eq!(["zebra", "llama"].map(|it| place_of(it, &parts)), [2001, 2003].map(|it| Some(Place::Line(it))));
    }
}
