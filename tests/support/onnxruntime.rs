//! The default sentence model, and onnxruntime running its ONNX export. `.ci/models` downloads both.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;

use super::{repository, run};

#[derive(Deserialize)]
pub struct Embedded {
    pub seconds: f64,
    pub vectors: Vec<Vec<f32>>,
}

pub fn embed(models: &Path, texts: &[&str], batch_size: usize) -> Embedded {
    let (mut python, home) = (Command::new("python3"), tempfile::tempdir().unwrap());
    python.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home.path());
    python.arg(repository().join("tests/support/onnx_embed.py"));
    python.args(["onnx/onnx/model.onnx", "english/tokenizer.json"].map(|file| models.join(file)));
    let answer = run(python.arg(batch_size.to_string()), &serde_json::to_string(texts).unwrap()).succeeds();
    serde_json::from_str(&answer.stdout).unwrap()
}

/// The most that any number of one vector differs from its counterpart.
pub fn largest_difference(ours: &[Vec<f32>], theirs: &[Vec<f32>]) -> f32 {
    let [ours, theirs] = [ours, theirs].map(|vectors| vectors.concat());
    assert_eq!(ours.len(), theirs.len());
    ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}
