//! Detects a server that silently truncates a request and answers from the rest, as Ollama does.
//!
//! We don't have the server's tokenizer, so its token count can only suggest truncation. A second, padded request
//! confirms it or rules it out.

use openstation_sdk::executor::PastTurn;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::window::BYTES_PER_TOKEN;

/// No model has a smaller context, so a lower count can't be the size of a truncated request.
const SMALLEST_CONTEXT: u64 = 1023;
/// How many words each padding message adds to the second request.
const PADDING_WORDS: u64 = 16;

/// Measurements of the last request that wasn't truncated, used to predict the token count of the next.
#[derive(Serialize, Deserialize, Default, Clone, Copy)]
pub struct Baseline {
    /// How many of the most recent earlier turns the request held.
    pub earlier_turns: usize,
    /// The request's token count minus its word count.
    pub surplus: u64,
}

/// Whether the server's token count suggests truncation: it is below `fewest`, the lowest plausible count, or it is a
/// typical context size.
pub fn is_suspect(tokens: u64, fewest: u64, request_bytes: u64) -> bool {
    // Servers that cut to their context's size stay within a few tokens of it, or of half of it.
    let is_usual_context_size = tokens.saturating_add(1) % 1024 < 4;
    // Text can be as dense as one token per byte, as digits are. A count that implies such dense text is suspect only
    // if it is a usual context size, which is the strongest sign.
    let most = if is_usual_context_size { request_bytes } else { request_bytes / BYTES_PER_TOKEN as u64 };
    (SMALLEST_CONTEXT..most).contains(&tokens)
        && (is_usual_context_size || tokens.is_multiple_of(500) || tokens < fewest)
}

/// Whether the padded request confirms truncation. If the server truncates nothing, the padding raises its count.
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

/// Counts the words in `text`. Each word takes at least one token.
pub fn words(text: &str) -> u64 {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).count() as u64
}

/// Counts the words in an earlier turn. A turn with no reply counts as zero, because it may have been withdrawn and not
/// sent.
pub fn words_of_turn(turn: &PastTurn) -> u64 {
    if turn.reply.is_empty() { 0 } else { words(&turn.prompt) + words(&turn.reply) }
}

/// Counts only a schema's properties and their descriptions, because servers rewrite the rest in different ways.
pub fn words_of_schema(schema: &Value) -> u64 {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(_, property)| 1 + words(property["description"].as_str().unwrap_or_default())).sum()
}
