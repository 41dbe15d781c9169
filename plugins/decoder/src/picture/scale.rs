//! Scales pixels down with a filter that keeps small text sharp.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x3};
use fast_image_resize::{PixelTrait, Resizer};
use image::{DynamicImage, GrayImage, RgbImage};

use super::Unpacked;
use crate::{Failure, Size, failure};

pub fn to(picture: Unpacked, size: Size) -> Result<DynamicImage, Failure> {
    let scaled = if picture.is_grey {
        resample::<U8>(picture, size).and_then(|it| GrayImage::from_raw(size.width, size.height, it)).map(Into::into)
    } else {
        resample::<U8x3>(picture, size).and_then(|it| RgbImage::from_raw(size.width, size.height, it)).map(Into::into)
    };
    scaled.ok_or_else(|| failure("invalid", "it is damaged: its pixels don't match its size"))
}

fn resample<P: PixelTrait>(picture: Unpacked, Size { width, height }: Size) -> Option<Vec<u8>> {
    if (picture.size.width, picture.size.height) == (width, height) {
        return Some(picture.samples);
    }
    let source = TypedImageRef::<P>::from_buffer(picture.size.width, picture.size.height, &picture.samples).ok()?;
    let mut samples = vec![0; width as usize * height as usize * size_of::<P>()];
    let mut target = TypedImage::<P>::from_buffer(width, height, &mut samples).ok()?;
    Resizer::new().resize_typed(&source, &mut target, None).ok()?;
    Some(samples)
}
