//! Models: each service's dialect, what a model is told, and what it may spend.

mod budgets;
mod context;
mod dialects;
mod doctor;
mod settings;
mod silent_cut;
mod usage;

use serde_json::{Value, json};

use crate::support::openai::stream_using;
use crate::support::server::Response;

/// Says "done", for these input and output tokens.
fn costing(input: u64, output: u64) -> Response {
    reporting(json!({"prompt_tokens": input, "completion_tokens": output}))
}

fn reporting(usage: Value) -> Response {
    stream_using(&[json!({"content": "done"})], "stop", usage)
}
