//! Holds vectors at a byte for each number. That takes a quarter of the memory, and changes a cosine by about 0.001.

/// Returns the bytes in which a vector is stored: a scale, and then each number as a multiple of it.
pub fn pack(vector: &[f32]) -> Vec<u8> {
    let (scale, steps) = quantise(vector);
    scale.to_le_bytes().into_iter().chain(steps.map(|step| step as u8)).collect()
}

fn quantise(vector: &[f32]) -> (f32, impl Iterator<Item = i8>) {
    let scale = vector.iter().fold(f32::MIN_POSITIVE, |most, number| most.max(number.abs())) / f32::from(i8::MAX);
    (scale, vector.iter().map(move |number| (number / scale).round() as i8))
}

/// Vectors of one width, in one block of memory, so that comparing them all runs at the speed of that memory.
pub struct Vectors {
    width: usize,
    scales: Vec<f32>,
    steps: Vec<i8>,
}

impl Vectors {
    pub fn new(width: usize) -> Self {
        Self { width, scales: Vec::new(), steps: Vec::new() }
    }

    /// Adds a vector that [`pack`] made. Returns false, and adds nothing, if the bytes are anything else.
    #[must_use]
    pub fn push(&mut self, packed: &[u8]) -> bool {
        let Some((scale, steps)) = packed.split_first_chunk() else { return false };
        let scale = f32::from_le_bytes(*scale);
        let is_sound = steps.len() == self.width && (0.0..=1.0).contains(&scale);
        if is_sound {
            self.scales.push(scale);
            self.steps.extend_from_slice(bytemuck::cast_slice(steps));
        }
        is_sound
    }

    /// The cosine of each vector with `other`, in the order in which they were added.
    pub fn cosines(&self, other: &[f32]) -> Vec<f32> {
        let (other_scale, other) = quantise(other);
        let other = Vec::from_iter(other.map(i16::from));
        let dot = |steps: &[i8]| steps.iter().zip(&other).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum::<i32>();
        let rows = self.steps.chunks_exact(self.width).zip(&self.scales);
        rows.map(|(steps, scale)| dot(steps) as f32 * scale * other_scale).collect()
    }

    /// The direction that the vectors share, with length 1.
    pub fn centre(&self) -> Vec<f32> {
        let unpack = |(steps, scale): (&[i8], &f32)| Vec::from_iter(steps.iter().map(|step| f32::from(*step) * scale));
        centre(self.width, self.steps.chunks_exact(self.width).zip(&self.scales).map(unpack))
    }
}

/// The sum of some vectors, scaled to length 1 unless it is all zeros.
pub fn centre(width: usize, vectors: impl IntoIterator<Item = impl AsRef<[f32]>>) -> Vec<f32> {
    let mut sums = vec![0.0_f32; width];
    for vector in vectors {
        sums.iter_mut().zip(vector.as_ref()).for_each(|(sum, number)| *sum += number);
    }
    let length = dot(&sums, &sums).sqrt().max(f32::MIN_POSITIVE);
    sums.into_iter().map(|sum| sum / length).collect()
}

pub fn dot(first: &[f32], second: &[f32]) -> f32 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn bytes_that_are_no_vector_are_refused() {
        let mut vectors = Vectors::new(2);
        for bytes in [&[][..], &pack(&[1.0]), &[0xff; 6]] {
            assert!(!vectors.push(bytes));
        }
        assert!(vectors.push(&pack(&[0.0, 0.0])));
        assert_eq!(vectors.cosines(&[1.0, 0.0]), [0.0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(23), failure_persistence: None, ..Default::default() })]

        #[test]
        fn packing_hardly_changes_a_cosine(first in vec(-1.0_f32..1.0, 384), second in vec(-1.0_f32..1.0, 384)) {
            let [first, second] = [first, second].map(|vector| centre(384, [vector]));
            let mut vectors = Vectors::new(384);
            prop_assert!(vectors.push(&pack(&first)));
            prop_assert!((vectors.cosines(&second)[0] - dot(&first, &second)).abs() < 0.002);
            prop_assert!(dot(&vectors.centre(), &first) > 0.999);
        }
    }
}
