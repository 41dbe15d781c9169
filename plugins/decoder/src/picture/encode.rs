//! Encodes the result as a PNG, which keeps text sharp, or as a JPEG where that would be too large.

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, ImageEncoder, ImageFormat};

use crate::{Failure, failure};

const PREFERRED_BYTES: usize = 1_000_000;

/// Each JPEG quality, and the size at which it is good enough. Models take 3.7 MB, and even noise is far below that
/// at the last quality.
const JPEG_STEPS: [(u8, usize); 5] =
    [(88, PREFERRED_BYTES), (75, PREFERRED_BYTES), (60, 2_000_000), (40, 2_000_000), (20, usize::MAX)];

/// Returns the media type and the bytes.
pub fn compactly(picture: &DynamicImage, source: ImageFormat) -> Result<(&'static str, Vec<u8>), Failure> {
    let mut bytes = Vec::new();
    if source != ImageFormat::Jpeg {
        write(picture, PngEncoder::new_with_quality(&mut bytes, CompressionType::Level(3), FilterType::Adaptive))?;
        if bytes.len() <= PREFERRED_BYTES {
            return Ok(("image/png", bytes));
        }
    }
    for (quality, enough) in JPEG_STEPS {
        bytes.clear();
        write(picture, JpegEncoder::new_with_quality(&mut bytes, quality))?;
        if bytes.len() <= enough {
            break;
        }
    }
    Ok(("image/jpeg", bytes))
}

fn write(picture: &DynamicImage, encoder: impl ImageEncoder) -> Result<(), Failure> {
    encoder
        .write_image(picture.as_bytes(), picture.width(), picture.height(), picture.color().into())
        .map_err(|error| failure("invalid", format!("it couldn't be converted: {error}")))
}
