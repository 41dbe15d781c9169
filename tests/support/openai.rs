//! An imitation of `/chat/completions`. It answers 400 to what strict servers and chat templates reject.

use serde_json::{Value, json};

use super::Workspace;
use super::server::{Response, Server};

pub const KEY: &str = "dummy-openai-key";

/// Serves `model` to this workspace, which `auto` then picks.
pub fn serve(workspace: &mut Workspace, model: impl FnMut(&Value) -> Response + Send + 'static) -> Server {
    let server = start(model);
    workspace.set_env("OPENAI_BASE_URL", &format!("{}/v1", server.url)).set_env("OPENAI_API_KEY", KEY);
    server
}

pub fn start(mut model: impl FnMut(&Value) -> Response + Send + 'static) -> Server {
    Server::start(move |request| match request.url == "/v1/chat/completions" {
        true => fault(request.body["messages"].as_array().unwrap())
            .map_or_else(|| model(&request.body), |it| error(400, it)),
        false => error(404, "Not Found"),
    })
}

/// Answers each request with the next response, and then with "done".
pub fn script(workspace: &mut Workspace, responses: Vec<Response>) -> Server {
    let mut responses = responses.into_iter();
    serve(workspace, move |_| responses.next().unwrap_or_else(|| say("done")))
}

pub fn say(text: &str) -> Response {
    stream(&[json!({"role": "assistant", "content": null}), json!({"content": text})], "stop")
}

/// A string for `arguments` is sent as it is, so that it can be malformed.
pub fn call(name: &str, arguments: Value) -> Response {
    let arguments = arguments.as_str().map_or(arguments.to_string(), str::to_owned);
    let (first, second) = arguments.split_at(arguments.len() / 2);
    let pieces = [
        json!({"index": 0, "id": "call_1", "function": {"name": name, "arguments": first}}),
        json!({"index": 0, "function": {"arguments": second}}),
    ];
    stream(&pieces.map(|piece| json!({"tool_calls": [piece]})), "tool_calls")
}

pub fn stream(deltas: &[Value], finish_reason: &str) -> Response {
    let usage = json!({"prompt_tokens": 16, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 5}});
    stream_using(deltas, finish_reason, usage)
}

pub fn stream_using(deltas: &[Value], finish_reason: &str, usage: Value) -> Response {
    let mut chunks: Vec<_> = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]})).collect();
    chunks.push(json!({"choices": [{"delta": {}, "finish_reason": finish_reason}]}));
    chunks.push(json!({"choices": [], "usage": usage}));
    let events: String = chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
    Response::new(200, format!(": keep-alive\n\n{events}data: [DONE]\n\n")).with("content-type", "text/event-stream")
}

pub fn error(status: u16, message: &str) -> Response {
    Response::new(status, json!({"error": {"message": message, "code": status}})).with("retry-after", "0")
}

pub fn fault(messages: &[Value]) -> Option<&'static str> {
    let mut open_calls: Vec<&Value> = Vec::new();
    for pair in messages.windows(2) {
        let (previous, message) = (pair[0]["role"].as_str().unwrap(), &pair[1]);
        match (previous, message["role"].as_str().unwrap()) {
            (_, "tool") if !open_calls.is_empty() && open_calls.remove(0)["id"] == message["tool_call_id"] => continue,
            _ if !open_calls.is_empty() => return Some("each call needs its result, in order"),
            ("system" | "assistant", "user") | ("user" | "tool", "assistant") => {}
            _ => return Some("roles must alternate"),
        }
        open_calls = message["tool_calls"].as_array().into_iter().flatten().collect();
        let is_sound = |call: &&Value| {
            call["id"] != "" && serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap()).is_ok()
        };
        if !open_calls.iter().all(is_sound) || (open_calls.is_empty() && message["content"] == "") {
            return Some("a message is malformed or empty");
        }
    }
    (!open_calls.is_empty()).then_some("a call has no result")
}
