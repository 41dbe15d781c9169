//! An imitation of the Messages API. It answers 400 to what the real one is documented to reject.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::server::{Request, Response, Server};
use super::{PROMPTS, Workspace};

pub const KEY: &str = "dummy-key-for-tests";

/// Serves `model` to this workspace, which `auto` then picks.
pub fn serve(workspace: &mut Workspace, mut model: impl FnMut(&Value) -> Response + Send + 'static) -> Server {
    let server = Server::start(move |request| match fault(request) {
        Some((status, fault)) => error(status, fault),
        None => model(&request.body),
    });
    workspace.set_env("ANTHROPIC_BASE_URL", &server.url).set_env("ANTHROPIC_API_KEY", KEY);
    server
}

/// Answers each request with the next response, and then with "done".
pub fn script(workspace: &mut Workspace, responses: Vec<Response>) -> Server {
    let mut responses = responses.into_iter();
    serve(workspace, move |_| responses.next().unwrap_or_else(|| reply(&[text("done")])))
}

/// Plays a model that handles the example's prompts, and repeats what each tool told it.
pub fn notes_model(request: &Value) -> Response {
    let last = request["messages"].as_array().unwrap().iter().rfind(|message| message["role"] == "user").unwrap();
    if let Some(result) = blocks(last).find(|block| block["type"] == "tool_result") {
        return reply(&[text(&format!("The tool said: {}", result_text(result)))]);
    }
    let said = last["content"].to_string();
    let (name, input) = match PROMPTS.iter().position(|prompt| said.contains(prompt)) {
        Some(0) => ("notebook_write", example_note()),
        Some(1) => ("notebook_search", json!({"query": PROMPTS[1]})),
        Some(_) => ("Bash", json!({"command": "python3 tools/stats.py"})),
        None => return reply(&[text("done")]),
    };
    let offered = request["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap());
    let name = offered.into_iter().find(|offered| offered.ends_with(name)).unwrap();
    reply(&[thinking(request), text("On it."), call(name, input)])
}

/// Plays a model that makes one call and repeats its result, under whichever name the tool is offered.
pub fn one_call(name: &'static str, input: Value) -> impl Fn(&Value) -> Response + Send {
    move |request| {
        let last = request["messages"].as_array().unwrap().iter().rfind(|message| message["role"] == "user").unwrap();
        let mut offered = request["tools"].as_array().into_iter().flatten().map(|tool| tool["name"].as_str().unwrap());
        match (
            blocks(last).find(|block| block["type"] == "tool_result"),
            offered.find(|offered| offered.ends_with(name)),
        ) {
            (Some(result), _) => reply(&[text(&format!("The tool said: {}", result_text(result)))]),
            (None, Some(name)) => reply(&[call(name, input.clone())]),
            (None, None) => reply(&[text("done")]),
        }
    }
}

pub fn example_note() -> Value {
    json!({
        "notebook": "issues",
        "type": "Decision",
        "title": "Use interval schedules",
        "description": "Recurring jobs use intervals, not cron.",
        "body": "We chose interval schedules instead of cron.",
    })
}

pub fn result_text(result: &Value) -> String {
    result["content"]
        .as_str()
        .map_or_else(|| blocks(result).filter_map(|block| block["text"].as_str()).collect(), str::to_owned)
}

pub fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// A string for `input` is sent as it is, so that it can be malformed.
pub fn call(name: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": unique("toolu"), "name": name, "input": input})
}

/// Claude Code merges messages that share an id.
fn unique(prefix: &str) -> String {
    static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    format!("{prefix}_{}", NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
}

/// Signed against all that the request holds.
pub fn thinking(request: &Value) -> Value {
    let signature = signature(request, request["messages"].as_array().unwrap().len());
    json!({"type": "thinking", "thinking": "Hmm.", "signature": signature})
}

pub fn error(status: u16, message: &str) -> Response {
    Response::new(status, json!({"type": "error", "error": {"type": "api_error", "message": message}}))
}

pub fn reply(content: &[Value]) -> Response {
    stopping(content, if content.iter().any(|block| block["type"] == "tool_use") { "tool_use" } else { "end_turn" })
}

pub fn stopping(content: &[Value], reason: &str) -> Response {
    let usage =
        json!({"input_tokens": 11, "output_tokens": 1, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 3});
    let message = json!({"id": unique("msg"), "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, block) in content.iter().enumerate() {
        let mut start = block.clone();
        let (field, kind, key) = match block["type"].as_str().unwrap() {
            "tool_use" => ("input", "input_json_delta", "partial_json"),
            "thinking" => ("thinking", "thinking_delta", "thinking"),
            _ => ("text", "text_delta", "text"),
        };
        let whole = block[field].as_str().map_or(block[field].to_string(), str::to_owned);
        start[field] = if field == "input" { json!({}) } else { json!("") };
        let (first, second) = whole.split_at(whole.floor_char_boundary(whole.len() / 2));
        let mut deltas = vec![json!({"type": kind, key: first}), json!({"type": kind, key: second})];
        if field == "thinking" {
            deltas.push(
                json!({"type": "signature_delta", "signature": std::mem::replace(&mut start["signature"], json!(""))}),
            );
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            deltas.into_iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 7}}));
    events.push(json!({"type": "message_stop"}));
    let body: String =
        events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect();
    Response::new(200, body).with("content-type", "text/event-stream")
}

pub fn blocks(message: &Value) -> impl Iterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten()
}

fn signature(request: &Value, messages_before: usize) -> String {
    let mut hasher = DefaultHasher::new();
    json!([request["system"], request["tools"], request["messages"].as_array().unwrap()[..messages_before]])
        .to_string()
        .hash(&mut hasher);
    hasher.finish().to_string()
}

pub fn fault(request: &Request) -> Option<(u16, &'static str)> {
    if request.header("x-api-key") != Some(KEY) {
        return Some((401, "invalid x-api-key"));
    }
    let messages = request.body["messages"].as_array().unwrap();
    let ids = |message: Option<&Value>, kind: &str, key: &str| -> Vec<String> {
        let mut ids: Vec<_> = message
            .into_iter()
            .flat_map(blocks)
            .filter(|block| block["type"] == kind)
            .map(|block| block[key].to_string())
            .collect();
        ids.sort();
        ids
    };
    let message_fault = |(index, message): (usize, &Value)| {
        let previous = index.checked_sub(1).map(|index| &messages[index]);
        let is_blank = |block: &Value| block["text"].as_str().is_some_and(|text| text.trim().is_empty());
        let is_unsigned =
            |block: &Value| block["type"] == "thinking" && block["signature"] != signature(&request.body, index);
        if message["role"] != ["user", "assistant"][index % 2] || messages.len().is_multiple_of(2) {
            Some("roles must alternate, starting and ending with user")
        } else if blocks(message).count() == 0 || blocks(message).any(is_blank) {
            Some("content must not be empty")
        } else if ids(previous, "tool_use", "id") != ids(Some(message), "tool_result", "tool_use_id") {
            Some("each tool_use needs one tool_result in the next message")
        } else if blocks(message)
            .skip_while(|block| block["type"] == "tool_result")
            .any(|block| block["type"] == "tool_result")
        {
            Some("tool results must come first")
        } else {
            blocks(message).any(is_unsigned).then_some("invalid signature in thinking block")
        }
    };
    let version_fault = request.header("anthropic-version").is_none().then_some("anthropic-version is required");
    version_fault.or_else(|| messages.iter().enumerate().find_map(message_fault)).map(|fault| (400, fault))
}

/// The text of the last thing that the person said, without the host's line ahead of it.
pub fn prompt(request: &Value) -> String {
    let from_person = |message: &&Value| message["role"] == "user" && blocks(message).all(|it| it["type"] == "text");
    let text = result_text(request["messages"].as_array().unwrap().iter().rfind(from_person).unwrap());
    text.split_once("</context>\n").unwrap().1.into()
}

/// Like `serve`, but it answers many requests at once, and keeps none.
pub fn serve_many(workspace: &mut Workspace, model: impl Fn(&Value) -> Response + Send + Sync + 'static) -> Server {
    let server = Server::parallel(move |request| model(&request.body));
    workspace.set_env("ANTHROPIC_BASE_URL", &server.url).set_env("ANTHROPIC_API_KEY", KEY);
    server
}

/// Plays a model that says back whatever it is told.
pub fn parrot(request: &Value) -> Response {
    reply(&[text(&prompt(request))])
}
