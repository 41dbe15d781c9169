//! Any model behind `/chat/completions`: OpenAI, Ollama, llama.cpp, vLLM or OpenRouter.

mod stream;
mod transcript;

use openstation_sdk::executor::{PastTurn, Request};
use openstation_sdk::http::{self, Response};
use openstation_sdk::{Error, Result, export_executor};
use serde::Deserialize;
use serde_json::{Value, json};
use tool_loop::{Model, Rejection, Reply, Setback, ToolCall};

const SERVICE: &str = "the model's server";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    base_url: String,
    model: String,
    max_tokens: Option<u32>,
    max_input_tokens: u32,
}

struct Chat {
    settings: Settings,
    system: Value,
    tools: Vec<Value>,
    earlier: Vec<Value>,
    current: Vec<Value>,
}

fn run(request: Request) -> Result<()> {
    let tools = request.tools.iter().map(|tool| {
        let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.input_schema});
        json!({"type": "function", "function": function})
    });
    let chat = Chat {
        settings: openstation_sdk::settings()?,
        system: transcript::text("system", &request.system),
        tools: tools.collect(),
        earlier: Vec::new(),
        current: vec![transcript::text("user", &request.prompt)],
    };
    let input_tokens = chat.settings.max_input_tokens;
    tool_loop::run(&request, chat, input_tokens)
}

impl Chat {
    fn send(&self) -> Result<Response, Setback> {
        let Settings { base_url, model, max_tokens, .. } = &self.settings;
        let messages: Vec<_> = [&self.system].into_iter().chain(&self.earlier).chain(&self.current).collect();
        let mut body =
            json!({"model": model, "messages": messages, "stream": true, "stream_options": {"include_usage": true}});
        // OpenAI refuses an empty list.
        if !self.tools.is_empty() {
            body["tools"] = json!(self.tools);
        }
        // Its reasoning models refuse the old name, and Ollama reads no other.
        if let Some(most) = max_tokens {
            let is_openai = base_url.starts_with("https://api.openai.com/");
            body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = (*most).into();
        }
        let url = format!("{}/chat/completions", base_url.trim_end_matches('/'));
        let response = tool_loop::post(http::Request::new("POST", &url), &body)?;
        if response.status() == 200 {
            return Ok(response);
        }
        let mut rejection = Rejection::read(response);
        if rejection.error["code"] == "insufficient_quota" {
            rejection.should_retry = Some(false);
        }
        if rejection.status == 404 && !base_url.trim_end_matches('/').ends_with("/v1") {
            rejection.error =
                format!("{} (it was asked at {url}; most base URLs end in /v1)", rejection.cause()).into();
        }
        Err(rejection.setback(SERVICE))
    }
}

impl Model for Chat {
    fn recall(&mut self, history: &[PastTurn]) {
        self.earlier = history.iter().flat_map(transcript::replay).collect();
    }

    fn ask(&mut self) -> Result<Reply, Setback> {
        let completion = stream::read(self.send()?, &self.settings.model)?;
        // Some servers say `stop` even when they call a tool.
        let reply = match completion.finish_reason.as_str() {
            "content_filter" => {
                // Sent again, it would stop later turns too.
                self.withdraw();
                Err(Error::failed("the provider's filter stopped the reply; reword the message"))?
            }
            "length" => Reply::CutShort,
            _ => Reply::Calls(completion.calls()),
        };
        self.current.push(transcript::assistant(completion, &reply));
        Ok(reply)
    }

    fn add_result(&mut self, call: &ToolCall, text: &str, is_error: bool) {
        let mark = if is_error { "Error: " } else { "" };
        self.current.push(transcript::result(&call.id.as_str().into(), &format!("{mark}{text}")));
    }

    fn results(&mut self) -> impl Iterator<Item = &mut Value> {
        self.current.iter_mut().filter(|message| message["role"] == "tool").map(|message| &mut message["content"])
    }

    fn withdraw(&mut self) {
        self.current.clear();
    }

    fn server(&self) -> String {
        format!("{} {}", self.settings.base_url, self.settings.model)
    }

    fn checkpoint(&self) -> Value {
        json!({"messages": self.current})
    }
}

export_executor!(run);
