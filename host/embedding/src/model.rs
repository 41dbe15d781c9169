//! A sentence model, from a text to its vector.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokenizers::{EncodeOptions, Override, Tokenizer, TruncationParams};

use crate::bert::Bert;
use crate::settings::{self, Pooling, Settings, TOKENIZER, WEIGHTS};
use crate::vectors::{centre, dot};
use crate::weights::Weights;

/// Attention's cost grows with the square of a text's tokens.
const MAX_TOKENS: usize = 512;

/// No two of these have anything in common, so their similarity is what a model gives to chance.
const UNRELATED: [&str; 4] = [
    "Simmer the lentils until they are soft.",
    "The court dismissed the appeal on Tuesday.",
    "Replace the worn brake pads first.",
    "Glaciers carved this valley long ago.",
];

pub struct Model {
    settings: Settings,
    tokenizer: Tokenizer,
    encoding: EncodeOptions,
    network: Bert,
    chance_similarity: f32,
    /// A question has threads of its own, so that it never waits behind passages.
    for_questions: ThreadPool,
    for_passages: ThreadPool,
}

impl Model {
    pub fn load(folder: &Path) -> Result<Self> {
        let settings = Settings::read(folder)?;
        let for_questions = ThreadPoolBuilder::new().build()?;
        let (tokenizer, network) = for_questions.join(
            || tokenizers::from_file(folder.join(TOKENIZER)).map_err(|cause| anyhow!("{TOKENIZER}: {cause}")),
            || Bert::read(Weights::open(&folder.join(WEIGHTS))?, &settings.shape),
        );
        let (mut encoding, mut truncation) = (EncodeOptions::default(), TruncationParams::default());
        truncation.max_length = settings.shape.max_position_embeddings.min(MAX_TOKENS);
        (encoding.padding, encoding.truncation) = (Override::Off, truncation.into());
        let mut model = Self {
            settings,
            tokenizer: tokenizer?,
            encoding,
            network: network.context(WEIGHTS)?,
            chance_similarity: 0.0,
            for_questions,
            for_passages: ThreadPoolBuilder::new().start_handler(|_| lower_priority()).build()?,
        };
        model.chance_similarity = model.for_questions.install(|| model.measure_chance())?;
        Ok(model)
    }

    /// Fails if the JSON files in `folder` describe a kind of model that can't be run. The weights needn't be there.
    pub fn check_kind(folder: &Path) -> Result<()> {
        settings::check_architecture(folder)
    }

    /// How many numbers a vector has.
    pub fn width(&self) -> usize {
        self.network.width
    }

    /// Returns the direction that the wordings of one question share.
    pub fn embed_question(&self, wordings: &[&str]) -> Result<Vec<f32>> {
        let embed = |text: &&str| self.embed(&self.settings.query_prompt, text);
        let vectors: Vec<_> = self.for_questions.install(|| wordings.par_iter().map(embed).collect::<Result<_>>())?;
        Ok(centre(self.width(), vectors.iter().map(Vec::as_slice)))
    }

    /// Embeds one passage that somebody is waiting for.
    pub fn embed_passage(&self, text: &str) -> Result<Vec<f32>> {
        self.for_questions.install(|| self.embed(&self.settings.passage_prompt, text))
    }

    /// Embeds passages on every core that has nothing else to do.
    pub fn embed_passages(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let embed = |text: &&str| self.embed(&self.settings.passage_prompt, text);
        self.for_passages.install(|| texts.par_iter().with_max_len(1).map(embed).collect())
    }

    /// Turns the cosine of two vectors into a scale that every model shares: 0 for unrelated texts and 1 for equal ones.
    /// Some models give a cosine of 0.7 to any two texts.
    pub fn closeness(&self, cosine: f32) -> f32 {
        (cosine - self.chance_similarity) / (1.0 - self.chance_similarity)
    }

    /// The vector has length 1.
    fn embed(&self, prompt: &str, text: &str) -> Result<Vec<f32>> {
        let encoded = self.tokenizer.encode(format!("{prompt}{text}"), &self.encoding).wait();
        let encoded = encoded.map_err(|cause| anyhow!("{TOKENIZER}: {cause}"))?;
        let ids = Vec::from_iter(encoded.iter().flat_map(|it| it.ids()).copied());
        let rows = if ids.is_empty() { Vec::new() } else { self.network.encode(&ids).context(WEIGHTS)? };
        let pooled = match self.settings.pooling {
            Pooling::Mean => ids.len(),
            Pooling::FirstToken => 1,
        };
        let vector = centre(self.width(), rows.chunks_exact(self.width()).take(pooled));
        ensure!(vector.iter().all(|number| number.is_finite()), "{WEIGHTS}: its weights give no numbers");
        Ok(vector)
    }

    fn measure_chance(&self) -> Result<f32> {
        let embed = |text: &&str| self.embed(&self.settings.passage_prompt, text);
        let vectors: Vec<_> = UNRELATED.par_iter().map(embed).collect::<Result<_>>()?;
        let pairs = (0..vectors.len()).flat_map(|first| (0..first).map(move |second| (first, second)));
        let cosines = Vec::from_iter(pairs.map(|(first, second)| dot(&vectors[first], &vectors[second])));
        let chance = cosines.iter().sum::<f32>() / cosines.len() as f32;
        ensure!(chance < 0.99, "it gives the same vector for every text");
        Ok(chance.max(0.0))
    }
}

/// Only Linux sets this for one thread. Elsewhere it would slow the whole process.
fn lower_priority() {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::nice(10);
    }
}
