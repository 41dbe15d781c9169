//! Notices a server that answers from part of a request and doesn't say so, as Ollama does.
//!
//! We don't have the server's tokenizer, so its count can only raise a suspicion. A second request settles it.

use openstation_sdk::executor::PastTurn;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::window::BYTES_PER_TOKEN;

/// No context is smaller, so a lower count isn't of the request at all.
const SMALLEST_CONTEXT: u64 = 1023;
/// What the second request adds.
const PADDING_WORDS: u64 = 16;

/// What the last request that was read whole says about the next.
#[derive(Serialize, Deserialize, Default, Clone, Copy)]
pub struct Baseline {
    /// How many of the latest earlier turns it held.
    pub earlier_turns: usize,
    /// Its tokens beyond one for each word.
    pub surplus: u64,
}

/// Whether the server's count of a request lies below the `fewest` that it can be, or on a size that contexts have.
pub fn is_suspect(tokens: u64, fewest: u64, request_bytes: u64) -> bool {
    // Servers that cut to their context's size stay within a few tokens of it, or of half of it.
    let is_usual_context_size = tokens.saturating_add(1) % 1024 < 4;
    // Digits can take a token each, so only the strongest sign counts where the text would have to be that dense.
    let most = if is_usual_context_size { request_bytes } else { request_bytes / BYTES_PER_TOKEN as u64 };
    (SMALLEST_CONTEXT..most).contains(&tokens)
        && (is_usual_context_size || tokens.is_multiple_of(500) || tokens < fewest)
}

/// A server that read all of the first request counts the padding on top.
pub fn is_confirmed(tokens: u64, padded_tokens: u64) -> bool {
    padded_tokens < tokens + PADDING_WORDS
}

/// Adds a turn ahead of the oldest message, which is the first to be cut. Every API takes messages of this shape.
pub fn pad(messages: &mut Value) {
    let Value::Array(messages) = messages else { return };
    let oldest = messages.iter().position(|message| message["role"] == "user").unwrap_or_default();
    let padding =
        ["user", "assistant"].map(|role| json!({"role": role, "content": "hello ".repeat(PADDING_WORDS as usize)}));
    messages.splice(oldest..oldest, padding);
}

/// Each is a token at least.
pub fn words(text: &str) -> u64 {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).count() as u64
}

/// A turn with no reply may have been withdrawn, and then isn't sent.
pub fn words_of_turn(turn: &PastTurn) -> u64 {
    if turn.reply.is_empty() { 0 } else { words(&turn.prompt) + words(&turn.reply) }
}

/// Servers rewrite a schema in ways of their own, and keep its descriptions.
pub fn words_of_schema(schema: &Value) -> u64 {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(_, property)| 1 + words(property["description"].as_str().unwrap_or_default())).sum()
}
