//! Reads a PDF's text by page.

mod annotations;
mod blocks;
mod content;
mod fragments;
mod garbled;
mod glyphs;
mod meaning;
mod rows;
mod spelling;
mod strings;

use std::sync::Arc;

use hayro_interpret::hayro_syntax::object::Dict;
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::hayro_syntax::{DecryptionError, LoadPdfError, Pdf};

use crate::{Failure, PdfPage, PdfPages, failure};

pub fn read(bytes: Vec<u8>, first: u32, max_pages: u32, max_bytes: u32) -> Result<PdfPages, Failure> {
    let pdf = open(bytes)?;
    let mut reader = glyphs::Reader::default();
    let (mut pages, mut length) = (Vec::new(), 0);
    for page in pdf.pages().iter().skip(first.saturating_sub(1) as usize).take(max_pages as usize) {
        let mut page = read_page(page, &mut reader);
        page.problem = page.problem.or_else(|| content_outside_pages(&pdf).map(Into::into));
        length += page.text.len();
        pages.push(page);
        if length >= max_bytes as usize {
            break;
        }
    }
    Ok(PdfPages { count: pdf.pages().len() as u32, pages })
}

fn open(bytes: Vec<u8>) -> Result<Pdf, Failure> {
    if bytes.is_empty() {
        return Err(failure("invalid", "it is empty"));
    }
    let has_header = bytes.windows(5).take(2048).any(|it| it == b"%PDF-");
    let bytes = Arc::new(bytes);
    match Pdf::new(bytes.clone()) {
        Ok(pdf) if pdf.pages().is_empty() => Err(failure("invalid", "it has no pages, or is damaged")),
        Ok(pdf) => Ok(pdf),
        Err(LoadPdfError::Decryption(DecryptionError::PasswordProtected)) => {
            Err(failure("locked", "it is locked with a password"))
        }
        Err(LoadPdfError::Decryption(_)) => {
            Err(failure("locked", "it is encrypted in a way that can't be opened here"))
        }
        // The parser doesn't say why it couldn't repair a file.
        Err(LoadPdfError::Invalid) if has_header && bytes.array_windows().any(|it| it == b"/Encrypt") => {
            Err(failure("invalid", "it is damaged, and may also be locked with a password"))
        }
        Err(LoadPdfError::Invalid) if has_header => Err(failure("invalid", "it is a damaged or incomplete PDF")),
        Err(LoadPdfError::Invalid) => Err(failure("invalid", "it isn't a PDF")),
    }
}

fn read_page<'a>(page: &Page<'a>, reader: &mut glyphs::Reader<'a>) -> PdfPage {
    let (instructions, damage) = content::unpack(page);
    let mut drawn = reader.page(page, &instructions);
    drop(instructions);
    let unknown = garbled::review(&mut drawn.glyphs);

    let mut directions = fragments::by_direction(drawn.glyphs);
    annotations::place_fields(page, reader, &mut directions);
    let sections = directions.into_values().flat_map(blocks::sections);
    let mut parts: Vec<_> = sections.map(rows::write).collect();
    let remarks = annotations::remarks(page, reader, &parts.concat());
    parts.push(remarks);
    parts.retain(|part| !part.is_empty());

    let text = parts.join("\n\n");
    // Lettering that was turned into outlines is as much a picture as a scan is.
    let has_pictures = drawn.has_pictures || (text.is_empty() && drawn.has_shapes);
    PdfPage { text, has_pictures, problem: damage.or(drawn.problem).map(Into::into).or(unknown) }
}

/// The pages of these kinds of file only ask the reader to use another program.
fn content_outside_pages(pdf: &Pdf) -> Option<&'static str> {
    let catalog = pdf.xref().get::<Dict>(pdf.xref().root_id())?;
    if catalog.get::<bool>("NeedsRendering") == Some(true) {
        Some("the file is an XFA form, whose content can't be read here; print it to a new PDF")
    } else if catalog.contains_key("Collection") {
        Some("the file is a portfolio, and the files inside it can't be read here; save each on its own")
    } else {
        None
    }
}
