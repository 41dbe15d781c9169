//! Chooses the size to scale to. A very tall picture, such as a screenshot of a whole web page, would be too narrow
//! to read, so it is cut into strips that stand side by side.

use image::{DynamicImage, Rgb, RgbImage, imageops};

use super::MAX_EDGE;
use crate::Size;

/// A picture is cut only if it is more than this many times as tall as it is wide.
const TALL: u32 = 3;
/// Text stays legible at this scale, so more strips wouldn't help.
const LEGIBLE: f64 = 0.7;
const MAX_STRIPS: u32 = 12;
const GUTTER: u32 = 12;
const GUTTER_COLOUR: Rgb<u8> = Rgb([128; 3]);
/// Each strip repeats the end of the one before, so that a line of text on the cut is whole in one of them.
const OVERLAP: u32 = 24;

pub struct Plan {
    /// The size of the upright picture before it is cut.
    pub scaled: Size,
    strips: u32,
}

impl Plan {
    pub fn new(Size { width, height }: Size) -> Self {
        let scale_for = |strips: u32| {
            let room_across = (MAX_EDGE - (strips - 1) * GUTTER) / strips;
            let room_down = strips * MAX_EDGE - (strips - 1) * OVERLAP;
            (f64::from(room_across) / f64::from(width)).min(f64::from(room_down) / f64::from(height)).min(1.0)
        };
        let mut strips = 1;
        while height > width.saturating_mul(TALL)
            && strips < MAX_STRIPS
            && scale_for(strips) < LEGIBLE
            && scale_for(strips + 1) > scale_for(strips)
        {
            strips += 1;
        }
        let scaled = |edge: u32| ((f64::from(edge) * scale_for(strips)).round() as u32).max(1);
        Self { scaled: Size { width: scaled(width), height: scaled(height) }, strips }
    }

    pub fn remark(&self) -> Option<&'static str> {
        (self.strips > 1).then_some("It is cut into strips, which follow each other from left to right.")
    }

    pub fn arrange(&self, picture: DynamicImage) -> DynamicImage {
        if self.strips == 1 {
            return picture;
        }
        let (picture, Size { width, height }) = (picture.into_rgb8(), self.scaled);
        let step = height.saturating_sub(OVERLAP).div_ceil(self.strips);
        let mut sheet = RgbImage::from_pixel(self.strips * (width + GUTTER) - GUTTER, step + OVERLAP, GUTTER_COLOUR);
        for strip in 0..self.strips {
            imageops::replace(&mut sheet, &picture, (strip * (width + GUTTER)).into(), -i64::from(strip * step));
        }
        sheet.into()
    }
}
