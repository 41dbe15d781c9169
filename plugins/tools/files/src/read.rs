use std::borrow::Cow;
use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use openstation_sdk::{Error, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::media;

const DEFAULT_LINES: usize = 2000;
/// Keeps one result from filling a model's context.
const MAX_OUTPUT_BYTES: usize = 100_000;
const NOT_UTF8: &str = "(Each \u{fffd} stands for bytes that aren't UTF-8. Don't guess them: Python can open the file in its \
    own encoding, which for Excel's CSV is often cp1252.)\n";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// From the workspace root.
    #[schemars(extend("format" = "path"))]
    file_path: String,
    /// First line or page, from 1.
    offset: Option<usize>,
    limit: Option<usize>,
    // Models that know Claude Code's tool give a PDF's pages this way.
    #[schemars(skip)]
    pages: Option<String>,
}

/// Reads text with line numbers, a picture or a PDF.
#[tool(name = "Read", read_only)]
pub fn read(Arguments { file_path, offset, limit, pages }: Arguments) -> Result<String> {
    let failed = |error: std::io::Error| Error::at_path(&file_path, error);
    let file = File::open(&file_path).map_err(failed)?;
    if file.metadata().map_err(failed)?.is_dir() {
        return Err(Error::invalid(format!("{file_path} is a folder; list it with Glob")));
    }
    let mut reader = BufReader::new(file);
    let start = reader.fill_buf().map_err(failed)?;
    if let Some(kind) = media::kind_of(&file_path, start) {
        let (first, count) = pages.as_deref().map(media::parse_pages).transpose()?.unzip();
        return media::read(&file_path, kind, first.or(offset), count.or(limit));
    }
    let is_utf16 = start.starts_with(b"\xff\xfe") || start.starts_with(b"\xfe\xff");
    if start.contains(&0) && !is_utf16 {
        let advice = "a script may be able to open it, and it can be kept beside a note";
        return Err(Error::invalid(format!("{file_path} is not UTF-8 text, a picture or a PDF; {advice}")));
    }
    let mut reader = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(reader));

    let first = offset.unwrap_or(1).max(1);
    let limit = limit.unwrap_or(DEFAULT_LINES);
    let mut shown = String::new();
    let (mut number, mut is_garbled) = (0, false);
    while let Some(line) = read_capped_line(&mut reader).map_err(failed)? {
        number += 1;
        if number < first {
            continue;
        }
        if number - first >= limit || shown.len() >= MAX_OUTPUT_BYTES {
            let _ = writeln!(shown, "(more follows: continue with offset {number})");
            break;
        }
        let line = String::from_utf8_lossy(&line);
        is_garbled |= matches!(line, Cow::Owned(_)) && line.len() < MAX_OUTPUT_BYTES;
        let line = line.trim_start_matches('\u{feff}').trim_end_matches('\r');
        let (kept, rest) = line.split_at(line.floor_char_boundary(MAX_OUTPUT_BYTES));
        let cut = if rest.is_empty() { "" } else { " (line cut short)" };
        let _ = writeln!(shown, "{number:>6}\t{kept}{cut}");
    }
    Ok(match number {
        0 => format!("{file_path} is empty."),
        _ if shown.is_empty() => format!("{file_path} ends at line {number}."),
        _ if is_garbled => shown + NOT_UTF8,
        _ => shown,
    })
}

/// Reads the next line, or just enough of it to tell that it is too long to show. The whole line might not fit in
/// memory.
fn read_capped_line(reader: &mut impl BufRead) -> std::io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    // The extra bytes allow for a byte-order mark and a line ending, which aren't shown.
    if reader.take(MAX_OUTPUT_BYTES as u64 + 8).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.pop_if(|last| *last == b'\n').is_none() {
        reader.skip_until(b'\n')?;
    }
    Ok(Some(line))
}
