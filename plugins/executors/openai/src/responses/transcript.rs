//! Builds a list of items that the API will accept, no matter how earlier turns ended.

use model_text::text_of;
use serde_json::{Value, json};

use crate::message;

pub fn result(id: &Value, text: &str) -> Value {
    json!({"type": "function_call_output", "call_id": id, "output": text})
}

/// Copies a message without its id, which the API would use to look for the reasoning that came before the message.
pub fn as_plain_message(item: &Value) -> Value {
    let mut plain = message("assistant", &text_of(&item["content"]));
    if let Some(phase) = item.get("phase") {
        plain["phase"] = phase.clone();
    }
    plain
}

/// Removes the reasoning items, and the ids of the other items. Returns whether there was any reasoning.
pub fn drop_reasoning(items: &mut Vec<Value>) -> bool {
    let count = items.len();
    items.retain(|item| item["type"] != "reasoning");
    for item in items.iter_mut() {
        match item {
            _ if item["type"] == "message" => *item = as_plain_message(item),
            Value::Object(fields) => _ = fields.remove("id"),
            _ => {}
        }
    }
    items.len() < count
}

/// Ends an earlier turn with every call answered and the assistant speaking last.
pub fn close(mut items: Vec<Value>) -> Vec<Value> {
    let ids = |kind: &str| Vec::from_iter(items.iter().filter(|it| it["type"] == kind).map(|it| it["call_id"].clone()));
    // Results are stored in the order of their calls.
    let unanswered = ids("function_call").into_iter().skip(ids("function_call_output").len());
    items.extend(unanswered.map(|id| result(&id, tool_loop::UNANSWERED)));
    // The API refuses reasoning that nothing follows.
    let is_blank = |item: &Value| item["role"] == "assistant" && text_of(&item["content"]).trim().is_empty();
    while items.pop_if(|last| last["type"] == "reasoning" || is_blank(last)).is_some() {}
    if items.last().is_some_and(|last| last["role"] != "assistant") {
        items.push(message("assistant", tool_loop::CUT_SHORT));
    }
    items
}
