//! Puts a streamed reply together, passing its text on as it comes.

use model_text::text_of;
use openstation_sdk::Result;
use openstation_sdk::http::Response;
use serde_json::Value;
use tool_loop::{Incoming, Rejection, Setback};

use crate::{SERVICE, ended_early, list, parse_event, string, usage};

pub struct Output {
    /// The output items, each of which is a JSON object.
    pub items: Vec<Value>,
    pub cut_short_by: Option<String>,
}

pub fn read(response: Response, incoming: &mut Incoming) -> Result<Output, Setback> {
    // A JSON body with status 200 is either an error or a whole reply from a server that doesn't stream.
    if response.header("content-type").is_some_and(|kind| kind.starts_with("application/json")) {
        return conclude(&parse_event(&response.text()?)?, Vec::new(), false, incoming);
    }
    let (mut items, mut speaking_item) = (Vec::new(), None);
    for data in response.events() {
        let mut event = parse_event(&data?)?;
        incoming.measure(&event["delta"]);
        match string(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => {
                if speaking_item.replace(event["item_id"].clone()).is_some_and(|last| last != event["item_id"]) {
                    incoming.say("\n\n");
                }
                incoming.say(string(&event["delta"]));
            }
            // Only this event is sure to have an item's complete encrypted reasoning.
            "response.output_item.done" => items.push(event["item"].take()),
            "response.completed" | "response.incomplete" | "response.failed" => {
                return conclude(&event["response"], items, speaking_item.is_some(), incoming);
            }
            kind if kind == "error" || event["error"].is_object() => {
                return Err(Rejection::in_stream(event.get("error").unwrap_or(&event)).setback(SERVICE));
            }
            _ => {}
        }
    }
    Err(ended_early().into())
}

fn conclude(
    response: &Value,
    streamed: Vec<Value>,
    has_spoken: bool,
    incoming: &mut Incoming,
) -> Result<Output, Setback> {
    usage::read(&response["usage"], ["input_tokens", "output_tokens"], incoming);
    if !response["error"].is_null() || response["status"] == "failed" {
        return Err(Rejection::in_stream(&response["error"]).setback(SERVICE));
    }
    let mut items: Vec<Value> =
        if streamed.is_empty() { list(&response["output"]).cloned().collect() } else { streamed };
    // The API sends null fields that it rejects in a request.
    for fields in items.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|_, value| !value.is_null());
    }
    items.retain(Value::is_object);
    if !has_spoken {
        let messages = items.iter().filter(|item| item["type"] == "message");
        incoming.say(&Vec::from_iter(messages.map(|item| text_of(&item["content"]))).join("\n\n"));
    }
    let reason = string(&response["incomplete_details"]["reason"]);
    Ok(Output { items, cut_short_by: (response["status"] == "incomplete").then(|| reason.into()) })
}
