//! Builds a list of messages that the API will accept, no matter how earlier turns ended.

use model_text::text_of;
use serde_json::{Map, Value, json};

use crate::{list, message};

/// The fields that every server takes.
const STANDARD: [&str; 7] = ["role", "content", "tool_calls", "tool_call_id", "id", "type", "function"];

pub fn result(id: &Value, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

pub fn assistant(mut fields: Map<String, Value>, calls: Vec<Value>) -> Value {
    let refusal = fields.remove("refusal").filter(|text| text != "");
    let content = fields.remove("content").filter(|text| text != "").or(refusal);
    let mut message = Value::Object(fields);
    (message["role"], message["content"]) = (json!("assistant"), content.unwrap_or("".into()));
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

/// Returns the names of the non-standard fields in a message and in its tool calls.
pub fn extra_fields(message: &Value) -> impl Iterator<Item = &str> {
    let objects = [message].into_iter().chain(list(&message["tool_calls"])).filter_map(Value::as_object);
    objects.flat_map(Map::keys).map(String::as_str).filter(|key| !STANDARD.contains(key))
}

pub fn without(message: &Value, fields: &[String]) -> Value {
    let mut kept = message.as_object().cloned().unwrap_or_default();
    kept.retain(|key, _| !fields.contains(key));
    if let Some(calls) = kept.get_mut("tool_calls") {
        *calls = list(calls).map(|call| without(call, fields)).collect();
    }
    kept.into()
}

/// Ends an earlier turn with every call answered and the assistant speaking last, as chat templates demand.
pub fn close(mut messages: Vec<Value>) -> Vec<Value> {
    // Results are stored in the order of their calls.
    if let Some(last_reply) = messages.iter().rposition(|message| message["role"] == "assistant") {
        let calls = messages[last_reply]["tool_calls"].as_array().cloned().unwrap_or_default();
        let answered = messages.len() - last_reply - 1;
        messages.extend(calls.iter().skip(answered).map(|call| result(&call["id"], tool_loop::UNANSWERED)));
    }
    messages.pop_if(|last| last["role"] == "assistant" && text_of(&last["content"]).trim().is_empty());
    if messages.last().is_some_and(|last| last["role"] != "assistant") {
        messages.push(message("assistant", tool_loop::CUT_SHORT));
    }
    messages
}
