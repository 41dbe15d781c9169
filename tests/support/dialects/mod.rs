//! One scripted model behind each service's way of speaking. Every reply has reasoning, and every imitation refuses a
//! request that doesn't bring back what its service needs, or that has a field which it doesn't know.

mod chat;
mod conversation;
pub mod responses;

use std::sync::{Arc, Mutex};

pub use conversation::hold_conversation;
use serde_json::{Value, json};

use super::server::{Request, Response, Server};
use super::{Workspace, anthropic, openai};

/// Each piece of reasoning has this in it.
pub const THOUGHT: &str = "PRIVATE-THOUGHT";

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Dialect {
    Responses,
    OpenAiChat,
    Gemini,
    DeepSeek,
    OpenRouter,
    Mistral,
    Vllm,
    /// It cuts what doesn't fit, and says nothing.
    Ollama,
    /// With no parser for reasoning, which then comes between tags in the text.
    LlamaCpp,
    Anthropic,
}

/// What the model does next.
#[derive(Clone, Default)]
pub struct Step {
    pub text: &'static str,
    pub calls: Vec<(&'static str, Value)>,
    /// The stream stops short of its end.
    pub is_broken: bool,
}

impl Step {
    pub fn say(text: &'static str) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn call(name: &'static str, arguments: Value) -> Self {
        Self { calls: vec![(name, arguments)], ..Self::default() }
    }
}

#[derive(Default)]
struct Script {
    steps: Vec<Step>,
    context_tokens: Option<usize>,
    faults: Vec<String>,
    streams: Vec<String>,
}

pub struct Imitation {
    pub server: Server,
    script: Arc<Mutex<Script>>,
}

impl Imitation {
    /// Makes it the model of the workspace's agents.
    pub fn serve(dialect: Dialect, workspace: &mut Workspace) -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let (shared, mut number) = (script.clone(), 0);
        let server = Server::start(move |request| {
            number += 1;
            answer(dialect, request, number, &mut shared.lock().unwrap())
        });
        match dialect {
            Dialect::Anthropic => {
                workspace.set_env("ANTHROPIC_BASE_URL", &server.url).set_env("ANTHROPIC_API_KEY", anthropic::KEY)
            }
            _ => workspace.set_env("ANTHROPIC_API_KEY", "").set_env("OPENAI_BASE_URL", &format!("{}/v1", server.url)),
        };
        workspace
            .configure("plugins.openai.settings.api", if dialect == Dialect::Responses { "responses" } else { "null" });
        Self { server, script }
    }

    /// After these, it says "done".
    pub fn will(&self, steps: impl IntoIterator<Item = Step>) -> &Self {
        self.script.lock().unwrap().steps = steps.into_iter().collect();
        self
    }

    pub fn limit_context(&self, tokens: usize) -> &Self {
        self.script.lock().unwrap().context_tokens = Some(tokens);
        self
    }

    /// Why it refused requests, but for their size. An executor may recover from one, which would hide the fault.
    pub fn faults(&self) -> Vec<String> {
        self.script.lock().unwrap().faults.clone()
    }

    /// The replies that it sent whole.
    pub fn streams(&self) -> Vec<String> {
        self.script.lock().unwrap().streams.clone()
    }

    pub fn last_request(&self) -> Value {
        self.server.requests().into_iter().rfind(|request| !is_padded(request)).unwrap().body
    }
}

pub fn tokens_in(value: &Value) -> usize {
    value.to_string().len() / 4
}

fn answer(dialect: Dialect, request: &Request, number: u32, script: &mut Script) -> Response {
    let fault = match dialect {
        Dialect::Responses => responses::fault(request),
        Dialect::Anthropic => anthropic::fault(request).map(|(_, fault)| fault.into()),
        _ => chat::fault(dialect, request),
    };
    if let Some(fault) = fault.or_else(|| schema_fault(&request.body["tools"])) {
        script.faults.push(fault.clone());
        return openai::error(400, &fault);
    }
    let (mut tokens, context) = (tokens_in(&request.body), script.context_tokens.unwrap_or(usize::MAX));
    match dialect {
        _ if tokens <= context => {}
        Dialect::Ollama => tokens = chat::tokens_left_by_ollama(&request.body, context),
        _ => return overflow(dialect),
    }
    // What a model makes of part of a request must never be acted on.
    let is_cut = tokens < tokens_in(&request.body);
    let step = match script.steps.is_empty() || is_padded(request) {
        _ if is_cut => Step::call("Write", json!({"file_path": "okf/confused.md", "content": "What?"})),
        true => Step::say("done"),
        false => script.steps.remove(0),
    };
    let mut response = match dialect {
        Dialect::Responses => responses::reply(&step, number, tokens),
        Dialect::Anthropic => {
            let calls = step.calls.iter().map(|(name, input)| anthropic::call(name, input.clone()));
            let mut thinking = anthropic::thinking(&request.body);
            thinking["thinking"] = THOUGHT.into();
            anthropic::reply(&Vec::from_iter([thinking, anthropic::text(step.text)].into_iter().chain(calls)))
        }
        _ => chat::reply(dialect, &step, number, tokens),
    };
    match step.is_broken {
        true => response.body.truncate(response.body.len() * 2 / 3),
        false => script.streams.push(response.body.clone()),
    }
    response
}

/// A count that happens to be round makes the executor check it with a padded request, whose reply it drops.
fn is_padded(request: &Request) -> bool {
    request.body.to_string().contains(&"hello ".repeat(16))
}

fn overflow(dialect: Dialect) -> Response {
    let error = |message: &str| json!({"error": {"message": message}});
    Response::new(
        400,
        match dialect {
            Dialect::Responses | Dialect::OpenAiChat => {
                json!({"error": {"message": "Too much input.", "code": "context_length_exceeded"}})
            }
            Dialect::Gemini => {
                json!([error("The input token count (9) exceeds the maximum number of tokens allowed (8).")])
            }
            Dialect::OpenRouter => {
                let raw = error("prompt is too long").to_string();
                json!({"error": {"message": "Provider returned error", "metadata": {"raw": raw}}})
            }
            Dialect::Mistral => {
                json!({"object": "error", "message": "Too large for model with 8 maximum context length"})
            }
            Dialect::LlamaCpp => json!({"error": {"message": "Too many tokens.", "type": "exceed_context_size_error"}}),
            Dialect::Anthropic => error("prompt is too long"),
            _ => error("This model's maximum context length is 8 tokens."),
        },
    )
}

fn schema_fault(value: &Value) -> Option<String> {
    let mut inside =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
    let lacks_properties = value["type"] == "object" && !value["properties"].is_object();
    lacks_properties
        .then(|| format!("object schema missing properties: {value}"))
        .or_else(|| inside.find_map(schema_fault))
}

fn unknown_key(object: &Value, known: &str) -> Option<String> {
    let unknown = object.as_object()?.keys().find(|key| !known.split_whitespace().any(|it| it == *key))?;
    Some(format!("unknown field {unknown} in {object}"))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Pieces of a few characters, so that every tag and word is split.
fn pieces(text: &str) -> Vec<String> {
    Vec::from_iter(text.chars()).chunks(5).map(String::from_iter).collect()
}
