//! BERT's encoder, which most small sentence models are built on.

use anyhow::Result;
use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;

use crate::layers::{LayerNorm, Linear, attention};
use crate::settings::Shape;
use crate::weights::Weights;

const WORDS: &str = "embeddings.word_embeddings.weight";

pub struct Bert {
    weights: Weights,
    pub width: usize,
    heads: usize,
    positions: Vec<f32>,
    /// BERT can tell two sentences apart by this vector. Ours is always the first sentence.
    first_sentence: Vec<f32>,
    input_norm: LayerNorm,
    blocks: Vec<Block>,
}

struct Block {
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attended_norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
    output_norm: LayerNorm,
}

impl Bert {
    pub fn read(weights: Weights, shape: &Shape) -> Result<Self> {
        let (width, wide) = (shape.hidden_size, shape.intermediate_size);
        let norm = |name: &str| LayerNorm::read(&weights, name, width, shape.layer_norm_eps);
        let block = |number| {
            let name = |part| format!("encoder.layer.{number}.{part}");
            let linear = |part, inputs, outputs| Linear::read(&weights, &name(part), inputs, outputs);
            Ok(Block {
                query: linear("attention.self.query", width, width)?,
                key: linear("attention.self.key", width, width)?,
                value: linear("attention.self.value", width, width)?,
                attended: linear("attention.output.dense", width, width)?,
                attended_norm: norm(&name("attention.output"))?,
                widen: linear("intermediate.dense", width, wide)?,
                narrow: linear("output.dense", wide, width)?,
                output_norm: norm(&name("output"))?,
            })
        };
        Ok(Self {
            width,
            heads: shape.num_attention_heads,
            positions: weights
                .read("embeddings.position_embeddings.weight", &[shape.max_position_embeddings, width])?,
            first_sentence: weights.row("embeddings.token_type_embeddings.weight", 0, width)?,
            input_norm: norm("embeddings")?,
            blocks: (0..shape.num_hidden_layers).map(block).collect::<Result<_>>()?,
            weights,
        })
    }

    /// Returns a row for each token. There must be at least one, and those past the last position are left out.
    pub fn encode(&self, token_ids: &[u32]) -> Result<Vec<f32>> {
        let tokens = token_ids.len().min(self.positions.len() / self.width);
        let mut state = Vec::with_capacity(tokens * self.width);
        for (id, position) in token_ids.iter().zip(self.positions.chunks_exact(self.width)) {
            let word = self.weights.row(WORDS, *id as usize, self.width)?;
            state.extend(word.iter().zip(position).zip(&self.first_sentence).map(|((a, b), c)| a + b + c));
        }
        self.input_norm.apply(&mut state);

        for block in &self.blocks {
            let [queries, keys, values] = [&block.query, &block.key, &block.value].map(|it| it.apply(&state, tokens));
            let attended = attention(&queries?, &keys?, &values?, tokens, self.heads)?;
            block.attended.add_to(&mut state, &attended, tokens)?;
            block.attended_norm.apply(&mut state);

            let mut widened = block.widen.apply(&state, tokens)?;
            Gelu {}.map_mut(&mut widened);
            block.narrow.add_to(&mut state, &widened, tokens)?;
            block.output_norm.apply(&mut state);
        }
        Ok(state)
    }
}
