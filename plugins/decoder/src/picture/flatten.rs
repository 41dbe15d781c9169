//! Reduces pixels to one byte a channel, with no transparency, which some models show as black.

use image::ColorType;

/// It works in place, since a second copy of a large picture wouldn't fit in memory.
pub fn in_place(samples: &mut Vec<u8>, colour: ColorType) {
    match colour.bytes_per_pixel() / colour.channel_count() {
        2 => narrow(samples, |bytes| (u16::from_ne_bytes(bytes) >> 8) as u8),
        4 => narrow(samples, |bytes| (f32::from_ne_bytes(bytes) * 255.0) as u8),
        _ => {}
    }
    match (colour.has_alpha(), colour.has_color()) {
        (true, true) => put_on_background::<4>(samples),
        (true, false) => put_on_background::<2>(samples),
        (false, _) => {}
    }
    samples.shrink_to_fit();
}

fn narrow<const BYTES: usize>(samples: &mut Vec<u8>, to_byte: impl Fn([u8; BYTES]) -> u8) {
    let count = samples.len() / BYTES;
    for index in 0..count {
        samples[index] = to_byte(samples.as_chunks().0[index]);
    }
    samples.truncate(count);
}

fn put_on_background<const CHANNELS: usize>(samples: &mut Vec<u8>) {
    let (count, colours) = (samples.len() / CHANNELS, CHANNELS - 1);
    let background = background(samples.as_chunks::<CHANNELS>().0);
    for index in 0..count {
        let pixel = samples.as_chunks::<CHANNELS>().0[index];
        let alpha = u32::from(pixel[colours]);
        for (blended, &sample) in samples[index * colours..].iter_mut().zip(&pixel[..colours]) {
            *blended = ((u32::from(sample) * alpha + background * (255 - alpha)) / 255) as u8;
        }
    }
    samples.truncate(count * colours);
}

/// White, unless what borders on the transparent parts is mostly light, as with white lettering.
fn background<const CHANNELS: usize>(pixels: &[[u8; CHANNELS]]) -> u32 {
    let is_clear = |pixel: &[u8; CHANNELS]| pixel[CHANNELS - 1] < 128;
    let borders = pixels.array_windows().filter(|[before, pixel]| is_clear(before) && !is_clear(pixel));
    let lead_of_light: i64 =
        borders.map(|[_, pixel]| if pixel[..CHANNELS - 1].iter().all(|&it| it > 200) { 1 } else { -1 }).sum();
    if lead_of_light > 0 { 64 } else { 255 }
}
