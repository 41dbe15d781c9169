//! A model's call to a tool, which both APIs represent as a name and a string of arguments.

use std::hash::{BuildHasher, RandomState};

use serde_json::{Map, Value};
use tool_loop::ToolCall;

use crate::string;

/// Parses a tool call. It also repairs `function` in place, because servers reject their own malformed calls when a
/// later request includes them.
pub fn read(id: &str, function: &mut Value) -> ToolCall {
    let name = string(&function["name"]).to_owned();
    let arguments = match &function["arguments"] {
        Value::String(json) if !json.trim().is_empty() => serde_json::from_str(json).ok(),
        Value::String(_) | Value::Null => Some(Map::new().into()),
        whole => Some(whole.clone()),
    };
    let arguments = arguments.filter(Value::is_object);

    let safe_name: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c)).take(64).collect();
    function["name"] = if safe_name.is_empty() { "unnamed" } else { &safe_name }.into();
    if arguments.is_none() || string(&function["arguments"]).trim().is_empty() {
        function["arguments"] = arguments.as_ref().map_or("{}".into(), Value::to_string).into();
    }
    // A generated id has nine letters or digits, because Mistral's templates accept nothing else.
    let id = if id.is_empty() { format!("{:09x}", RandomState::new().hash_one(0) >> 28) } else { id.into() };
    ToolCall { id, name, arguments }
}

/// Marks a failed call in its result's text, since neither API has a field for that.
pub fn result_text(text: &str, is_error: bool) -> String {
    format!("{}{text}", if is_error { "Error: " } else { "" })
}
