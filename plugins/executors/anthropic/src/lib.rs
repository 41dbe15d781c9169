//! Claude, through Anthropic's Messages API. The host adds the key to each request.

mod stream;
mod transcript;

use openstation_sdk::executor::{PastTurn, Request};
use openstation_sdk::http::{self, Response};
use openstation_sdk::{Error, Result, export_executor};
use serde::Deserialize;
use serde_json::{Value, json};
use tool_loop::{Model, Rejection, Reply, Setback, ToolCall};

use transcript::{Transcript, tool_calls};

const SERVICE: &str = "the Anthropic API";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    base_url: String,
    model: String,
    max_tokens: u32,
    max_input_tokens: u32,
}

struct Claude {
    settings: Settings,
    /// The part of each request that comes before the messages.
    preamble: Value,
    transcript: Transcript,
}

fn run(request: Request) -> Result<()> {
    let settings: Settings = openstation_sdk::settings()?;
    let tools: Vec<_> = (request.tools.iter())
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}))
        .collect();
    // This mark caches the tools and the system prompt across conversations.
    let system = json!([{"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}]);
    let preamble = json!({"model": settings.model, "system": system, "tools": tools});
    let input_tokens = settings.max_input_tokens;
    tool_loop::run(&request, Claude { settings, preamble, transcript: Transcript::new(&request.prompt) }, input_tokens)
}

impl Claude {
    fn send(&mut self) -> Result<Response, Setback> {
        let mut body = self.preamble.clone();
        body["max_tokens"] = self.settings.max_tokens.into();
        body["stream"] = true.into();
        body["messages"] = json!(self.transcript.messages());
        // And this one caches the conversation so far.
        body["cache_control"] = json!({"type": "ephemeral"});

        let url = format!("{}/v1/messages", self.settings.base_url.trim_end_matches('/'));
        let response =
            tool_loop::post(http::Request::new("POST", &url).header("anthropic-version", "2023-06-01"), &body)?;
        if response.status() == 200 {
            return Ok(response);
        }
        let mut rejection = Rejection::read(response);
        if rejection.error["details"]["error_code"] == "enforced_spend_limit_reached" {
            rejection.should_retry.get_or_insert(false);
        }
        match rejection.status == 400 && rejection.cause().contains("thinking") && self.transcript.strip_thinking() {
            true => Err(Setback::Mended),
            false => Err(rejection.setback(SERVICE)),
        }
    }
}

impl Model for Claude {
    fn recall(&mut self, history: &[PastTurn]) {
        self.transcript.recall(&self.preamble, history);
    }

    fn ask(&mut self) -> Result<Reply, Setback> {
        let message = stream::read(self.send()?, &self.settings.model)?;
        let call = |block: &Value| ToolCall {
            id: block["id"].as_str().unwrap_or_default().into(),
            name: block["name"].as_str().unwrap_or_default().into(),
            arguments: Some(block["input"].clone())
                .filter(|it| it.is_object() && !message.malformed.contains(&block["id"])),
        };
        let reply = match message.stop_reason.as_str() {
            "refusal" => {
                self.withdraw();
                Err(Error::failed("the model declined to answer; reword the message"))?
            }
            "schema_enforcement_failed" => {
                Err(Error::failed("the model's tool call was unusable, so nothing was run; try again"))?
            }
            "model_context_window_exceeded" => Err(Setback::TooLong(Error::failed("the model's context is full")))?,
            "pause_turn" => Reply::Paused,
            "max_tokens" => Reply::CutShort,
            _ => Reply::Calls(tool_calls(&message.content).map(call).collect()),
        };
        self.transcript.push_reply(message.content);
        Ok(reply)
    }

    fn add_result(&mut self, call: &ToolCall, text: &str, is_error: bool) {
        self.transcript.push_result(&call.id, text, is_error);
    }

    fn results(&mut self) -> impl Iterator<Item = &mut Value> {
        self.transcript.results()
    }

    fn withdraw(&mut self) {
        self.transcript.withdraw();
    }

    fn server(&self) -> String {
        format!("{} {}", self.settings.base_url, self.settings.model)
    }

    fn checkpoint(&self) -> Value {
        self.transcript.checkpoint()
    }
}

export_executor!(run);
