//! Refuses a picture that wouldn't fit in memory, since running out would end the call with no explanation.

use super::MAX_EDGE;
use crate::{Failure, Size, failure};

/// The default memory limit of 256 MiB, less room for the result and the component's own data.
pub const BUDGET: u64 = 232 << 20;

/// The scaler's tables grow with the length of an edge.
const MAX_STORED_EDGE: u32 = 100_000;

pub fn pixels(size: Size) -> u64 {
    u64::from(size.width) * u64::from(size.height)
}

/// The bytes that scaling takes: the pixels, and a copy that is scaled along one edge.
pub fn to_scale(size: Size, channels: u64) -> u64 {
    let half_scaled = u64::from(MAX_EDGE) * u64::from(size.width.max(size.height));
    pixels(size).saturating_add(half_scaled.min(pixels(size))).saturating_mul(channels)
}

pub fn check(size: Size, file: &[u8], needed: u64) -> Result<(), Failure> {
    if needed.saturating_add(file.len() as u64) > BUDGET || size.width.max(size.height) > MAX_STORED_EDGE {
        return Err(too_large(size));
    }
    Ok(())
}

pub fn too_large(Size { width, height }: Size) -> Failure {
    failure("limit_exceeded", format!("it is {width}x{height} pixels, which is too large to open; scale it down"))
}
