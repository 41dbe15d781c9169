//! Unpacks a picture at its full size.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use super::{Unpacked, flatten, format, memory};
use crate::{Failure, Size, failure};

/// `working_bytes` is what the caller knows that the decoder needs besides the pixels.
pub fn whole(bytes: &[u8], format: ImageFormat, working_bytes: u64) -> Result<Unpacked, Failure> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = Limits::no_limits();
    // A PNG's header can hold compressed text and colour profiles, which are unpacked before its size is known.
    limits.max_alloc = Some(if format == ImageFormat::Png { 32 << 20 } else { memory::BUDGET });
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(|error| explain(&error, format, png_size(bytes)))?;

    let ((width, height), colour, length) = (decoder.dimensions(), decoder.color_type(), decoder.total_bytes());
    let size = Size { width, height };
    if memory::pixels(size) == 0 {
        return Err(failure("invalid", "it has no pixels"));
    }
    let second_copy = match format {
        ImageFormat::Gif => length,
        ImageFormat::Tiff => {
            memory::pixels(size).saturating_mul(decoder.original_color_type().bits_per_pixel().into()) / 8
        }
        ImageFormat::WebP => memory::pixels(size).saturating_mul(if colour.has_alpha() { 8 } else { 4 }),
        _ => 0,
    };
    let to_unpack = length.saturating_add(second_copy).saturating_add(working_bytes);
    memory::check(size, bytes, to_unpack.max(memory::to_scale(size, if colour.has_color() { 3 } else { 1 })))?;

    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut samples = vec![0; length as usize];
    decoder.read_image(&mut samples).map_err(|error| explain(&error, format, Some(size)))?;
    flatten::in_place(&mut samples, colour);
    Ok(Unpacked { samples, is_grey: !colour.has_color(), size, stored_size: size, orientation })
}

/// The decoder refuses a PNG of over 2 GiB without telling its size.
fn png_size(bytes: &[u8]) -> Option<Size> {
    let [width, height] = bytes.get(12..24)?.strip_prefix(b"IHDR")?.as_chunks().0 else { return None };
    Some(Size { width: u32::from_be_bytes(*width), height: u32::from_be_bytes(*height) })
}

fn explain(error: &ImageError, format: ImageFormat, size: Option<Size>) -> Failure {
    let name = format::name(format);
    match error {
        ImageError::Limits(_) if let Some(size) = size => memory::too_large(size),
        ImageError::Limits(_) => failure("limit_exceeded", "it is too large to open; scale it down"),
        ImageError::Unsupported(_) => {
            failure("unsupported", format!("it is a kind of {name} that can't be opened here; save it as a PNG"))
        }
        _ => failure("invalid", format!("it is a damaged or incomplete {name}")),
    }
}
