//! What `Read` does with a picture or a PDF.

use std::io::ErrorKind;
use std::path::Path;

use openstation_sdk::media::{self, Kind};
use openstation_sdk::{Error, Result, files};

const DEFAULT_PAGES: u32 = 50;
/// Half of what a text file may give, since the page that passes it is given whole.
const MAX_TEXT_BYTES: u32 = 50_000;

/// A PDF may have other bytes ahead of its signature, so its name counts too.
pub fn kind_of(path: &str, start: &[u8]) -> Option<Kind> {
    Kind::of(start).or((path.to_lowercase().ends_with(".pdf") && !start.is_empty()).then_some(Kind::Pdf))
}

pub fn read(path: &str, kind: Kind, first_page: Option<usize>, max_pages: Option<usize>) -> Result<String> {
    let bytes = files::read(Path::new(path), media::MAX_BYTES).map_err(|error| match error.kind() {
        ErrorKind::FileTooLarge => {
            Error::new("limit_exceeded", format!("{path} is over the limit of {} MB", media::MAX_BYTES >> 20))
        }
        _ => Error::at_path(path, error),
    })?;
    let [first, count] = [first_page, max_pages].map(|number| number.map(|it| it.try_into().unwrap_or(u32::MAX)));
    let shown = match kind {
        Kind::Pdf => media::pdf_as_text(&bytes, first.unwrap_or(1), count.unwrap_or(DEFAULT_PAGES), MAX_TEXT_BYTES),
        _ => media::fit_and_show(&bytes),
    };
    shown.map_err(|error| Error::new(&error.code, format!("{path}: {error}")))
}

/// Reads a range such as `3` or `2-5` as the first page and the number of pages.
pub fn parse_pages(pages: &str) -> Result<(usize, usize)> {
    let (first, last) = pages.split_once(['-', '–']).unwrap_or((pages, pages));
    match [first, last].map(|number| number.trim().parse::<usize>()) {
        [Ok(first), Ok(last)] if (1..=last).contains(&first) => Ok((first, last - first + 1)),
        _ => Err(Error::invalid("pages takes one page or one range, such as 3 or 2-5")),
    }
}
