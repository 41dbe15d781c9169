//! Puts a streamed reply together, passing its text on as it comes.

use std::collections::BTreeMap;

use openstation_sdk::executor::Usage;
use openstation_sdk::http::Response;
use openstation_sdk::{Error, Result};
use serde_json::{Map, Value, json};
use tool_loop::Incoming;

#[derive(Default)]
pub struct Message {
    /// The content blocks, in the form that the API expects in later requests.
    pub content: Vec<Value>,
    pub stop_reason: String,
    /// The ids of calls whose arguments weren't a JSON object.
    pub malformed: Vec<Value>,
}

#[derive(Default)]
struct Block {
    fields: Map<String, Value>,
    arguments: String,
}

/// Reads a streamed reply. Errors that are worth retrying have the code `network`.
pub fn read(response: Response, incoming: &mut Incoming) -> Result<Message> {
    let mut blocks = BTreeMap::<Option<u64>, Block>::new();
    let mut reply = Message::default();
    for data in response.events() {
        let event: Value = serde_json::from_str(&data?)
            .map_err(|error| Error::new("network", format!("the API sent an event that isn't JSON: {error}")))?;
        let index = event["index"].as_u64();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => update_usage(incoming.usage.get_or_insert_default(), &event["message"]["usage"]),
            "content_block_start" => {
                let fields = event["content_block"].as_object().cloned().unwrap_or_default();
                incoming.say(event["content_block"]["text"].as_str().unwrap_or_default());
                blocks.insert(index, Block { fields, ..Block::default() });
            }
            "content_block_delta" => {
                if let Some(block) = blocks.get_mut(&index) {
                    block.extend(&event["delta"]);
                    incoming.measure(&event["delta"]);
                    incoming.say(event["delta"]["text"].as_str().unwrap_or_default());
                }
            }
            "message_delta" => {
                reply.stop_reason = event["delta"]["stop_reason"].as_str().unwrap_or_default().into();
                update_usage(incoming.usage.get_or_insert_default(), &event["usage"]);
            }
            "message_stop" => {
                reply.content = blocks.into_values().map(|block| block.finish(&mut reply.malformed)).collect();
                return Ok(reply);
            }
            "error" => {
                let is_transient = ["overloaded_error", "api_error", "rate_limit_error", "timeout_error"]
                    .iter()
                    .any(|kind| event["error"]["type"] == *kind);
                let cause = model_text::reason(&event["error"]);
                let code = if is_transient { "network" } else { "failed" };
                return Err(Error::new(code, format!("the Anthropic API broke off: {cause}")));
            }
            _ => {}
        }
    }
    Err(Error::new("network", "the Anthropic API's reply ended early"))
}

impl Block {
    fn extend(&mut self, delta: &Value) {
        let mut more = delta.as_object().cloned().unwrap_or_default();
        more.remove("type");
        self.arguments += more.remove("partial_json").as_ref().and_then(Value::as_str).unwrap_or_default();
        if let Some(citation) = more.remove("citation") {
            more.insert("citations".into(), json!([citation]));
        }
        model_text::merge(&mut self.fields, &more);
    }

    fn finish(self, malformed: &mut Vec<Value>) -> Value {
        let mut block = Value::Object(self.fields);
        if !self.arguments.is_empty() {
            block["input"] = Value::Object(serde_json::from_str(&self.arguments).unwrap_or_else(|_| {
                malformed.push(block["id"].clone());
                Map::new()
            }));
        }
        block
    }
}

/// The API reports running totals, so each count replaces the previous one.
fn update_usage(usage: &mut Usage, counts: &Value) {
    for (total, key) in [
        (&mut usage.input, "input_tokens"),
        (&mut usage.output, "output_tokens"),
        (&mut usage.cache_read, "cache_read_input_tokens"),
        (&mut usage.cache_write, "cache_creation_input_tokens"),
    ] {
        *total = counts[key].as_u64().unwrap_or(*total);
    }
}
