//! Pictures and PDFs, for tools. The host decodes them in a component of its own, so a tool needs no crate for either.
//!
//! An error's message is a clause about the file, such as "it is locked with a password".

use std::fmt::Write;

pub use crate::bindings::imports::decoding::{FittedPicture, PdfPage, PdfPages, Size};
pub use crate::bindings::imports::pictures::Picture;
use crate::bindings::imports::{decoding, pictures};
use crate::{Error, Result};

/// The largest picture or PDF that the built-in tools open.
pub const MAX_BYTES: u64 = 25 << 20;

/// What a file is, if it is something that this module opens.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Kind {
    /// A picture of any format, including those that [`fit_picture`] can only name.
    Picture,
    /// A PDF.
    Pdf,
}

impl Kind {
    /// Judges a file by its first bytes, since names and servers often give the wrong type.
    pub fn of(start: &[u8]) -> Option<Self> {
        let has = |offset: usize, signature: &[u8]| start.get(offset..).is_some_and(|it| it.starts_with(signature));
        let is_binary = start.iter().take(32).any(|byte| *byte == 0);
        let is_picture = [&b"\x89PNG"[..], b"\xff\xd8\xff", b"II*\0", b"MM\0*"].iter().any(|it| has(0, it))
            || (is_binary && (has(0, b"GIF8") || has(0, b"BM") || (has(0, b"RIFF") && has(8, b"WEBP"))))
            || ["ftypheic", "ftypheix", "ftypmif1", "ftypavif"].iter().any(|brand| has(4, brand.as_bytes()));
        let is_pdf = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start().starts_with(b"%PDF-");
        (is_picture.then_some(Self::Picture)).or(is_pdf.then_some(Self::Pdf))
    }
}

/// Turns a picture upright, and scales it to what models take.
pub fn fit_picture(bytes: &[u8]) -> Result<FittedPicture> {
    decoding::fit_picture(bytes).map_err(Error::from_failure)
}

/// Reads pages from `first`, which counts from 1, until it has `max_pages` of them or `max_bytes` of text.
pub fn read_pdf(bytes: &[u8], first: u32, max_pages: u32, max_bytes: u32) -> Result<PdfPages> {
    decoding::read_pdf(bytes, first, max_pages, max_bytes).map_err(Error::from_failure)
}

/// Adds a picture to this call's result, as it is.
pub fn show(picture: &Picture) -> Result<()> {
    pictures::show(picture).map_err(Error::from_failure)
}

/// Fits a picture and adds it to this call's result. Returns a sentence about it, for the result's text.
pub fn fit_and_show(bytes: &[u8]) -> Result<String> {
    let FittedPicture { media_type, bytes, size, original_size: original, remark } = fit_picture(bytes)?;
    show(&Picture { media_type, bytes })?;
    let scaled = match (size.width, size.height) == (original.width, original.height) {
        true => String::new(),
        false => format!(", scaled to {} × {}", size.width, size.height),
    };
    let remark = remark.map(|remark| format!(" {remark}")).unwrap_or_default();
    Ok(format!("A picture of {} × {} pixels{scaled}.{remark}", original.width, original.height))
}

/// Like [`read_pdf`], as text for a model. It names each page, and says where to go on, with an argument `offset`.
pub fn pdf_as_text(bytes: &[u8], first: u32, max_pages: u32, max_bytes: u32) -> Result<String> {
    let first = first.max(1);
    let PdfPages { count, pages } = read_pdf(bytes, first, max_pages.max(1), max_bytes)?;
    if pages.is_empty() {
        return Ok(if count == 0 { "The PDF has no pages.".into() } else { format!("The PDF ends at page {count}.") });
    }
    let mut shown = String::new();
    for (number, PdfPage { text, has_pictures, problem }) in (first..).zip(&pages) {
        let _ = writeln!(shown, "--- Page {number} of {count} ---");
        let (kept, rest) = text.trim().split_at(text.trim().floor_char_boundary(2 * max_bytes as usize));
        let remark = match (kept.is_empty(), has_pictures, problem) {
            (_, _, Some(problem)) => format!("({problem})"),
            (true, true, _) => "(This page is a scan or a picture, and has no text to read.)".into(),
            (true, false, _) => "(This page has no text.)".into(),
            _ if !rest.is_empty() => "(The rest of this page is left out, as it is too long.)".into(),
            (false, true, _) => "(This page also has pictures, which aren't shown.)".into(),
            (false, false, _) => String::new(),
        };
        shown.extend([kept, &remark].into_iter().filter(|part| !part.is_empty()).flat_map(|part| [part, "\n"]));
    }
    if pages.iter().all(|page| page.text.trim().is_empty()) && pages.iter().any(|page| page.has_pictures) {
        shown += "This is a scan, with no text in it. Ask for its pages as pictures, or for a copy with text.\n";
    }
    let next = first.saturating_add(pages.len() as u32);
    if next <= count {
        let _ = writeln!(shown, "(more follows: continue with offset {next})");
    }
    Ok(shown)
}
