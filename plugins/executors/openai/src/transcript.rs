//! The messages sent to the API, kept so that it accepts them however earlier turns ended.

use openstation_sdk::executor::PastTurn;
use serde_json::{Value, json};
use tool_loop::{Reply, ToolCall};

use crate::stream::Completion;

pub fn text(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

pub fn result(id: &Value, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

pub fn assistant(completion: Completion, reply: &Reply) -> Value {
    let mut message = text("assistant", &completion.text);
    if let Reply::Calls(calls) = reply
        && !calls.is_empty()
    {
        message["tool_calls"] = calls.iter().map(spell).collect();
        // Providers that send these want them back until the turn is over.
        if !completion.reasoning_content.is_empty() {
            message["reasoning_content"] = completion.reasoning_content.into();
        }
        if !completion.reasoning_details.is_empty() {
            message["reasoning_details"] = completion.reasoning_details.into();
        }
    }
    message
}

/// Servers refuse their own malformed names and arguments when those come back.
fn spell(call: &ToolCall) -> Value {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "_-".contains(*c);
    let name: String = call.name.chars().filter(is_plain).take(64).collect();
    let name = if name.is_empty() { "unnamed" } else { &name };
    let arguments = call.arguments.as_ref().map_or("{}".into(), Value::to_string);
    json!({"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

/// An earlier turn, with every call answered and the assistant speaking last, as chat templates demand.
pub fn replay(turn: &PastTurn) -> Vec<Value> {
    let saved = turn.checkpoint.as_ref().and_then(|saved| saved["messages"].as_array());
    let mut messages =
        saved.cloned().unwrap_or_else(|| vec![text("user", &turn.prompt), text("assistant", &turn.reply)]);
    for message in messages.iter_mut().filter_map(Value::as_object_mut) {
        message.retain(|key, _| !key.starts_with("reasoning"));
    }
    // Results are stored in the order of their calls.
    if let Some(last_reply) = messages.iter().rposition(|message| message["role"] == "assistant") {
        let calls = messages[last_reply]["tool_calls"].as_array().cloned().unwrap_or_default();
        let answered = messages.len() - last_reply - 1;
        messages.extend(calls.iter().skip(answered).map(|call| result(&call["id"], tool_loop::UNANSWERED)));
    }
    messages.pop_if(|last| {
        last["role"] == "assistant" && last["content"].as_str().is_none_or(|text| text.trim().is_empty())
    });
    if messages.last().is_some_and(|last| last["role"] != "assistant") {
        messages.push(text("assistant", "(This turn was cut short. I won't go on with it unless asked.)"));
    }
    messages
}
