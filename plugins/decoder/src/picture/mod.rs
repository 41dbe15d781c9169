//! Turns a picture into one that every model takes.

mod encode;
mod flatten;
mod format;
mod jpeg;
mod memory;
mod scale;
mod strips;
mod unpack;

use image::ImageFormat;
use image::metadata::Orientation;

use crate::{Failure, FittedPicture, Size};

/// Models scale a longer edge down themselves.
const MAX_EDGE: u32 = 1568;

/// Opaque pixels in the order that the file stores them, with one byte a channel.
struct Unpacked {
    samples: Vec<u8>,
    is_grey: bool,
    size: Size,
    /// This is larger than `size` if the picture was scaled while it was unpacked.
    stored_size: Size,
    orientation: Orientation,
}

/// The result is always encoded afresh, which leaves behind metadata such as where a photo was taken.
pub fn fit(bytes: Vec<u8>) -> Result<FittedPicture, Failure> {
    let format = format::detect(&bytes)?;
    let unpacked = if format == ImageFormat::Jpeg { jpeg::unpack(&bytes)? } else { unpack::whole(&bytes, format, 0)? };
    let left_out = format::left_out(&bytes, format);
    drop(bytes);

    let orientation = unpacked.orientation;
    let original_size = turned(unpacked.stored_size, orientation);
    let plan = strips::Plan::new(original_size);
    let mut picture = scale::to(unpacked, turned(plan.scaled, orientation))?;
    picture.apply_orientation(orientation);
    let picture = plan.arrange(picture);

    let (media_type, bytes) = encode::compactly(&picture, format)?;
    let size = Size { width: picture.width(), height: picture.height() };
    let remarks = Vec::from_iter(left_out.into_iter().chain(plan.remark()));
    let remark = (!remarks.is_empty()).then(|| remarks.join(" "));
    Ok(FittedPicture { media_type: media_type.into(), bytes, size, original_size, remark })
}

fn turned(size: Size, orientation: Orientation) -> Size {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    match orientation {
        Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH => Size { width: size.height, height: size.width },
        _ => size,
    }
}
