//! The arithmetic of a network, on RTen's kernels, which choose their vector instructions when they run.
//! A matrix is a slice with a row for each token.

use anyhow::Result;
use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_vecmath::{Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};

use crate::weights::Weights;

pub struct Linear {
    weight: PackedBMatrix<f32>,
    bias: Vec<f32>,
}

impl Linear {
    pub fn read(weights: &Weights, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        let weight = weights.read(&format!("{name}.weight"), &[outputs, inputs])?;
        let weight = Matrix::from_data([outputs, inputs], &weight[..]);
        Ok(Self {
            weight: GemmExecutor::<f32>::new().prepack_b(weight.transposed()),
            bias: weights.read(&format!("{name}.bias"), &[outputs])?,
        })
    }

    pub fn apply(&self, input: &[f32], tokens: usize) -> Result<Vec<f32>> {
        let mut output = vec![0.0; tokens * self.bias.len()];
        self.add_to(&mut output, input, tokens)?;
        Ok(output)
    }

    /// Adds the result to what `output` holds, which makes a residual connection.
    pub fn add_to(&self, output: &mut [f32], input: &[f32], tokens: usize) -> Result<()> {
        let input = GemmInputA::Unpacked(matrix(input, tokens));
        let options = GemmOptions { beta: 1.0, bias: Some(BiasVector::Row(&self.bias)), ..GemmOptions::default() };
        Ok(GemmExecutor::<f32>::new().gemm(output, input, GemmInputB::Packed(&self.weight), options)?)
    }
}

pub struct LayerNorm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl LayerNorm {
    pub fn read(weights: &Weights, name: &str, width: usize, epsilon: f32) -> Result<Self> {
        let part = |part| weights.read(&format!("{name}.LayerNorm.{part}"), &[width]);
        Ok(Self { scale: part("weight")?, bias: part("bias")?, epsilon })
    }

    pub fn apply(&self, rows: &mut [f32]) {
        let width = self.scale.len();
        for row in rows.chunks_exact_mut(width) {
            let mean = Sum::new(row).dispatch() / width as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}

/// Gives each token a mix of all the tokens' values, weighted by how well their keys fit its query.
pub fn attention(queries: &[f32], keys: &[f32], values: &[f32], tokens: usize, heads: usize) -> Result<Vec<f32>> {
    let (width, gemm) = (queries.len() / tokens, GemmExecutor::<f32>::new());
    let head_width = width / heads;
    let multiply = |output: &mut [f32], left, right, alpha| {
        let options = GemmOptions { alpha, ..GemmOptions::default() };
        gemm.gemm(output, GemmInputA::Unpacked(left), GemmInputB::Unpacked(right), options)
    };
    let (mut output, mut mixed) = (vec![0.0; queries.len()], vec![0.0; tokens * head_width]);
    let mut shares = vec![0.0; heads * tokens * tokens];
    for (head, shares) in shares.chunks_exact_mut(tokens * tokens).enumerate() {
        let columns = head * head_width..(head + 1) * head_width;
        let [queries, keys, values] =
            [queries, keys, values].map(|all| matrix(all, tokens).slice((.., columns.clone())));
        multiply(shares, queries, keys.transposed(), (head_width as f32).sqrt().recip())?;
        shares.chunks_exact_mut(tokens).for_each(|row| _ = Softmax::new_mut(row).dispatch());
        multiply(&mut mixed, matrix(shares, tokens), values, 1.0)?;
        for (row, part) in output.chunks_exact_mut(width).zip(mixed.chunks_exact(head_width)) {
            row[columns.clone()].copy_from_slice(part);
        }
    }
    Ok(output)
}

fn matrix(rows: &[f32], tokens: usize) -> Matrix<'_, f32> {
    Matrix::from_data([tokens, rows.len() / tokens], rows)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const WIDTH: usize = 6;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(23), failure_persistence: None, ..Default::default() })]

        #[test]
        fn attention_follows_its_definition(numbers in vec(-2.0_f32..2.0, 3 * WIDTH..400), heads in 1_usize..4) {
            let (tokens, head_width) = (numbers.len() / 3 / WIDTH, WIDTH / heads);
            let [queries, keys, values] = [0, 1, 2].map(|part| &numbers[part * tokens * WIDTH..][..tokens * WIDTH]);
            for (place, found) in attention(queries, keys, values, tokens, heads).unwrap().into_iter().enumerate() {
                let (token, column) = (place / WIDTH, place % WIDTH);
                let share = |other: usize| {
                    let columns = (column - column % head_width..).take(head_width);
                    let fit: f32 = columns.map(|at| queries[token * WIDTH + at] * keys[other * WIDTH + at]).sum();
                    (fit / (head_width as f32).sqrt()).exp()
                };
                let mixed: f32 = (0..tokens).map(|other| share(other) * values[other * WIDTH + column]).sum();
                prop_assert!((found - mixed / (0..tokens).map(share).sum::<f32>()).abs() < 1e-4);
            }
        }
    }
}
