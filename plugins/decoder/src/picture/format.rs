//! Tells a picture's format from its first bytes.

use std::io::Cursor;

use image::ImageFormat::{self, Bmp, Gif, Jpeg, Png, Tiff, WebP};

use crate::{Failure, failure};

pub fn detect(bytes: &[u8]) -> Result<ImageFormat, Failure> {
    if bytes.is_empty() {
        return Err(failure("invalid", "it is empty"));
    }
    if let Ok(format @ (Png | Jpeg | Gif | WebP | Bmp | Tiff)) = image::guess_format(bytes) {
        return Ok(format);
    }
    let cause = match unsupported_kind(bytes) {
        Some(kind) => format!("it is {kind}, which can't be opened here"),
        None => "it isn't a PNG, JPEG, GIF, WebP, BMP or TIFF picture".into(),
    };
    Err(failure("unsupported", format!("{cause}; save it as a PNG or JPEG")))
}

/// Says what the file may hold besides its first picture.
pub fn left_out(bytes: &[u8], format: ImageFormat) -> Option<&'static str> {
    match format {
        Gif => Some("If it is animated, this is its first frame."),
        Tiff if tiff::decoder::Decoder::new(Cursor::new(bytes)).is_ok_and(|tiff| tiff.more_images()) => {
            Some("This is its first page, and the others can't be shown.")
        }
        _ => None,
    }
}

pub fn name(format: ImageFormat) -> &'static str {
    match format {
        Png => "PNG",
        Jpeg => "JPEG",
        Gif => "GIF",
        WebP => "WebP",
        Bmp => "BMP",
        Tiff => "TIFF",
        _ => "picture",
    }
}

fn unsupported_kind(bytes: &[u8]) -> Option<&'static str> {
    let holds = |within: usize, mark: &[u8]| bytes[..bytes.len().min(within)].windows(mark.len()).any(|it| it == mark);
    let has_brand = |brands: &[&[u8]]| holds(8, b"ftyp") && brands.iter().any(|brand| holds(64, brand));
    if has_brand(&[b"avif", b"avis"]) {
        Some("an AVIF picture")
    } else if has_brand(&[b"heic", b"heix", b"hevc", b"mif1", b"msf1"]) {
        Some("a HEIC picture")
    } else if bytes.starts_with(b"\xff\x0a") || holds(8, b"JXL ") {
        Some("a JPEG XL picture")
    } else if holds(8, b"jP  ") {
        Some("a JPEG 2000 picture")
    } else if bytes.starts_with(b"8BPS") {
        Some("a Photoshop file")
    } else if holds(4096, b"<svg") && !holds(4096, b"<html") {
        Some("an SVG drawing")
    } else {
        None
    }
}
