//! A model's call to a tool, which both APIs spell as a name and a string of arguments.

use std::hash::{BuildHasher, RandomState};

use serde_json::{Map, Value};
use tool_loop::ToolCall;

use crate::string;

/// Reads the call, and mends `function` in place, since servers refuse their own malformed calls when those come back.
pub fn read(id: &str, function: &mut Value) -> ToolCall {
    let name = string(&function["name"]).to_owned();
    let arguments = match &function["arguments"] {
        Value::String(json) if !json.trim().is_empty() => serde_json::from_str(json).ok(),
        Value::String(_) | Value::Null => Some(Map::new().into()),
        whole => Some(whole.clone()),
    };
    let arguments = arguments.filter(Value::is_object);

    let plain: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c)).take(64).collect();
    function["name"] = if plain.is_empty() { "unnamed" } else { &plain }.into();
    if arguments.is_none() || string(&function["arguments"]).trim().is_empty() {
        function["arguments"] = arguments.as_ref().map_or("{}".into(), Value::to_string).into();
    }
    // Mistral's templates take nine letters or digits and nothing else.
    let id = if id.is_empty() { format!("{:09x}", RandomState::new().hash_one(0) >> 28) } else { id.into() };
    ToolCall { id, name, arguments }
}

/// Neither API has a field for a call that failed.
pub fn result_text(text: &str, is_error: bool) -> String {
    format!("{}{text}", if is_error { "Error: " } else { "" })
}
