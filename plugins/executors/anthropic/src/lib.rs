//! Claude, through Anthropic's Messages API. The host adds the key to each request.

mod stream;
mod transcript;

use openstation_sdk::executor::{PastTurn, Request};
use openstation_sdk::http::Response;
use openstation_sdk::{Error, Result, export_executor};
use serde_json::{Value, json};
use tool_loop::{Attached, Incoming, Model, Rejection, Reply, Server, Setback, Settings, ToolCall};

use transcript::{Transcript, tool_calls};

const SERVICE: &str = "the Anthropic API";

struct Claude {
    effort: Option<String>,
    /// The part of each request that comes before the messages.
    preamble: Value,
    transcript: Transcript,
}

fn run(request: Request) -> Result<()> {
    let settings: Settings = openstation_sdk::settings()?;
    let tools: Vec<_> = (request.tools.iter())
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}))
        .collect();
    // This `cache_control` caches the tools and the system prompt across conversations.
    let system = json!([{"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}]);
    let claude = Claude {
        effort: settings.effort(),
        preamble: json!({"model": settings.model, "system": system, "tools": tools}),
        transcript: Transcript::new(&request.with_header(&request.prompt)),
    };
    let headers = &[("anthropic-version", "2023-06-01")];
    tool_loop::run(&request, &Server { name: SERVICE, path: "/v1/messages", headers, settings }, claude)
}

impl Model for Claude {
    type Message = stream::Message;

    fn recall(&mut self, history: &[PastTurn]) {
        self.transcript.recall(&self.preamble, history);
    }

    fn body(&self, max_tokens: Option<u32>) -> Value {
        let mut body = self.preamble.clone();
        body["max_tokens"] = max_tokens.into();
        body["stream"] = true.into();
        body["messages"] = json!(self.transcript.messages());
        // A top-level `cache_control` caches the conversation so far.
        body["cache_control"] = json!({"type": "ephemeral"});
        if let Some(effort) = &self.effort {
            body["output_config"] = json!({"effort": effort});
        }
        body
    }

    fn attach(messages: &mut Vec<Value>, pictures: &[Vec<&Attached>]) {
        let blocks = messages.iter_mut().filter_map(|message| message["content"].as_array_mut()).flatten();
        let results = blocks.filter(|block| block["type"] == "tool_result").rev();
        for (result, pictures) in results.zip(pictures).filter(|(_, pictures)| !pictures.is_empty()) {
            let image = |picture: &&Attached| {
                let source = json!({"type": "base64", "media_type": picture.media_type, "data": picture.base64});
                json!({"type": "image", "source": source})
            };
            let text = json!({"type": "text", "text": result["content"]});
            result["content"] = [text].into_iter().chain(pictures.iter().map(image)).collect();
        }
    }

    fn read(response: Response, incoming: &mut Incoming) -> Result<Self::Message, Setback> {
        Ok(stream::read(response, incoming)?)
    }

    fn add_reply(&mut self, message: Self::Message) -> Result<Reply, Setback> {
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

    fn repair_request(&mut self, rejection: &Rejection) -> bool {
        rejection.objects_to("thinking") && self.transcript.strip_thinking()
    }

    fn results(&mut self) -> impl Iterator<Item = &mut Value> {
        self.transcript.results()
    }

    fn withdraw(&mut self) {
        self.transcript.withdraw();
    }

    fn checkpoint(&self) -> Value {
        self.transcript.checkpoint()
    }
}

export_executor!(run);
