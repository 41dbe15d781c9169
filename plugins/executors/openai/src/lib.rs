//! OpenAI's two APIs: Responses, which its own models need, and chat completions, which most other servers speak.

mod call;
mod chat;
mod responses;
mod usage;

use openstation_sdk::executor::{PastTurn, Request};
use openstation_sdk::{Error, Result, export_executor};
use serde_json::{Value, json};
use tool_loop::{Server, Settings};

use chat::Chat;
use responses::Responses;

const SERVICE: &str = "the model's server";

fn run(request: Request) -> Result<()> {
    let settings: Settings = openstation_sdk::settings()?;
    let server = |path| Server { name: SERVICE, path, headers: &[], settings: settings.clone() };
    match uses_responses(&openstation_sdk::settings::<Value>()?["api"], &settings)? {
        true => tool_loop::run(&request, &server("/responses"), Responses::new(&request, &settings)),
        false => tool_loop::run(&request, &server("/chat/completions"), Chat::new(&request, &settings)),
    }
}

fn uses_responses(api: &Value, settings: &Settings) -> Result<bool> {
    let word = api.as_str().map(|word| word.to_lowercase().replace(|c: char| !c.is_alphabetic(), ""));
    match word.as_deref() {
        _ if api.is_null() => Ok(is_openai(settings)),
        Some("responses") => Ok(true),
        Some("chat" | "chatcompletions") => Ok(false),
        _ => Err(Error::invalid(format!("the setting `api` is {api}; write `responses` or `chat`"))),
    }
}

fn is_openai(settings: &Settings) -> bool {
    settings.is_at(tool_loop::OPENAI_HOST)
}

/// A message in the plain form that both APIs take.
fn message(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

/// Returns an earlier turn's messages, as saved under `key`. Servers reject each other's ids, signatures and reasoning,
/// so a turn that used another server, model or API is replayed as plain text.
fn saved_turn(turn: &PastTurn, key: &str, server: Option<&str>) -> Vec<Value> {
    let is_own = |saved: &&Value| server.is_some_and(|server| saved.get("server").is_none_or(|its| its == server));
    let was_withdrawn = |saved: &Value| ["messages", "items"].iter().any(|key| saved[key] == json!([]));
    match turn.checkpoint.as_ref().filter(is_own).and_then(|saved| saved[key].as_array()) {
        Some(messages) => messages.clone(),
        None if turn.checkpoint.as_ref().is_some_and(was_withdrawn) => Vec::new(),
        None => vec![message("user", &tool_loop::past_prompt(turn)), message("assistant", &turn.reply)],
    }
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn parse_event(data: &str) -> Result<Value> {
    serde_json::from_str(data)
        .map_err(|error| Error::new("network", format!("{SERVICE} sent something that isn't JSON: {error}")))
}

fn ended_early() -> Error {
    Error::new("network", format!("the reply from {SERVICE} ended early"))
}

fn filtered() -> Error {
    Error::failed("the provider's filter stopped the reply; reword the message")
}

export_executor!(run);
