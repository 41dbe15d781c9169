//! Unpacks a large JPEG at a half, a quarter or an eighth of its size, which saves most of the time and memory.

use image::ImageFormat;
use image::metadata::Orientation;
use jpeg_decoder::{CodingProcess, Decoder, ImageInfo, PixelFormat};

use super::{Unpacked, memory, strips, turned, unpack};
use crate::{Failure, Size};

/// Unpacking takes time for every stored pixel, however few are kept. The largest phone cameras make 200 million.
const MAX_PIXELS: u64 = 210_000_000;

pub fn unpack(bytes: &[u8]) -> Result<Unpacked, Failure> {
    let mut rest = bytes;
    let mut header = Decoder::new(&mut rest);
    let Some(info) = header.read_info().ok().and_then(|()| header.info()) else {
        return unpack::whole(bytes, ImageFormat::Jpeg, bytes.len() as u64);
    };
    let orientation = header.exif_data().and_then(Orientation::from_exif_chunk).unwrap_or(Orientation::NoTransforms);
    let size = Size { width: info.width.into(), height: info.height.into() };
    if memory::pixels(size) > MAX_PIXELS {
        return Err(memory::too_large(size));
    }
    let coefficients = coefficient_bytes(info, &bytes[..bytes.len() - rest.len()]);

    let wanted = turned(strips::Plan::new(turned(size, orientation)).scaled, orientation);
    let can_shrink = info.coding_process != CodingProcess::Lossless && wanted.width * 2 <= size.width;
    let mut decoder = Decoder::new(bytes);
    if can_shrink && let Ok((width, height)) = decoder.scale(wanted.width as u16, wanted.height as u16) {
        let shrunk = Size { width: width.into(), height: height.into() };
        let planes = memory::pixels(shrunk) * info.pixel_format.pixel_bytes() as u64;
        memory::check(size, bytes, coefficients + 2 * planes)?;
        if let Ok(mut samples) = decoder.decode() {
            if info.pixel_format == PixelFormat::CMYK32 {
                samples = samples.as_chunks().0.iter().flat_map(rgb_from_cmyk).collect();
            }
            let is_grey = info.pixel_format == PixelFormat::L8;
            return Ok(Unpacked { samples, is_grey, size: shrunk, stored_size: size, orientation });
        }
    }
    drop(decoder);
    // The other decoder forgives more damage. It keeps its own copy of the file.
    unpack::whole(bytes, ImageFormat::Jpeg, coefficients + bytes.len() as u64)
}

/// A progressive JPEG needs two bytes for each of its samples until its last scan. `header` ends with the frame's
/// components, three bytes each, whose middle byte says how densely that component is sampled.
fn coefficient_bytes(info: ImageInfo, header: &[u8]) -> u64 {
    if info.coding_process != CodingProcess::DctProgressive {
        return 0;
    }
    let components = header.rchunks_exact(3).take(info.pixel_format.pixel_bytes());
    let densities = components.map(|component| u64::from(component[1] >> 4) * u64::from(component[1] & 15));
    let (total, densest) = densities.fold((0, 1), |(total, densest), it| (total + it, it.max(densest)));
    2 * u64::from(info.width) * u64::from(info.height) * total / densest
}

fn rgb_from_cmyk(&[cyan, magenta, yellow, black]: &[u8; 4]) -> [u8; 3] {
    [cyan, magenta, yellow].map(|ink| (u16::from(255 - ink) * u16::from(255 - black) / 255) as u8)
}
