//! Turns the CLI's events into a reply, usage, and errors that say what to do.

use openstation_sdk::executor::{self, Request, Usage};
use openstation_sdk::{Error, Result, progress};
use serde_json::{Value, json};

pub const TOO_LONG: &str = "too_long";

/// How much of a tool call is saved, which is enough to tell what the call did.
const MAX_CALL_BYTES: usize = 300;

pub struct Relay<'a> {
    request: &'a Request,
    pub calls: Vec<String>,
    model: String,
    /// The text that the CLI has confirmed in complete messages since the last tool call.
    confirmed: String,
    /// The text that has been streamed after `confirmed`.
    streamed: String,
}

impl<'a> Relay<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self { request, calls: Vec::new(), model: String::new(), confirmed: String::new(), streamed: String::new() }
    }

    /// Relays the events. It keeps reading after the `result` event, because the CLI saves its session as it exits.
    pub fn follow(&mut self, events: impl Iterator<Item = Result<Value>>) -> Result<()> {
        let mut outcome = Err(Error::failed("Claude Code ended without a result; try again"));
        for event in events {
            let event = event?;
            match (string(&event["type"]), string(&event["subtype"])) {
                ("system", "init") => self.model = string(&event["model"]).into(),
                ("system", "api_retry") => {
                    let cause = event["error"].as_str().filter(|cause| *cause != "unknown").unwrap_or("no answer");
                    progress(&format!("the API failed ({cause}); trying again"))
                }
                ("stream_event", _) => self.stream(&event["event"]),
                // The CLI reports its own errors as assistant messages from the model `<synthetic>`.
                ("assistant", _) if event["message"]["model"] != "<synthetic>" => self.confirm(&event["message"])?,
                ("result", _) => outcome = self.conclude(&event),
                _ => {}
            }
        }
        outcome
    }

    /// Saves the tool calls made so far. A successful turn replaces this checkpoint. Otherwise, it tells the next
    /// session what was already done.
    pub fn save_as_unfinished(&self) -> Result<()> {
        executor::checkpoint(&json!({"unfinished": self.calls}))
    }

    fn stream(&mut self, event: &Value) {
        if event["type"] == "message_start" {
            self.drop_streamed();
        } else if let Some(text) = event["delta"]["text"].as_str() {
            executor::say(text);
            self.streamed += text;
        }
    }

    fn confirm(&mut self, message: &Value) -> Result<()> {
        for block in message["content"].as_array().into_iter().flatten() {
            if block["type"] == "tool_use" {
                let call = format!("{} {}", string(&block["name"]), block["input"]);
                self.calls.push(call[..call.floor_char_boundary(MAX_CALL_BYTES)].into());
                self.save_as_unfinished()?;
                self.confirmed.clear();
            } else if let Some(text) = block["text"].as_str() {
                // After a broken stream, the CLI asks again without streaming.
                if self.streamed != text {
                    self.drop_streamed();
                    executor::say(text);
                }
                self.streamed.clear();
                self.confirmed += text;
            }
        }
        Ok(())
    }

    fn drop_streamed(&mut self) {
        if !std::mem::take(&mut self.streamed).is_empty() {
            executor::retract();
            executor::say(&self.confirmed);
        }
    }

    fn conclude(&self, result: &Value) -> Result<()> {
        let count = |key: &str| result["usage"][key].as_u64().unwrap_or(0);
        let usage = Usage {
            input: count("input_tokens"),
            output: count("output_tokens"),
            cache_read: count("cache_read_input_tokens"),
            cache_write: count("cache_creation_input_tokens"),
        };
        executor::report_usage(&self.model, usage);
        if result["subtype"] == "error_max_turns" {
            tool_loop::say_step_limit(self.request);
        } else if result["is_error"] == true {
            let cause = result["result"].as_str().or(result["errors"][0].as_str()).unwrap_or("it gave no reason");
            return Err(explain(cause, result["api_error_status"].as_u64()));
        }
        Ok(())
    }
}

fn explain(cause: &str, status: Option<u64>) -> Error {
    const LOG_IN: &str = "run `claude auth login`, or set ANTHROPIC_API_KEY";
    match status {
        _ if cause.starts_with("Not logged in") => Error::failed(format!("Claude Code is not logged in; {LOG_IN}")),
        _ if cause.starts_with("Prompt is too long") => {
            Error::new(TOO_LONG, "the conversation doesn't fit the model; send a shorter message, or start a new one")
        }
        Some(401 | 403) => Error::failed(format!("Claude Code's login or key was refused; {LOG_IN}")),
        Some(404) => {
            Error::failed("the API answered 404; check the agent's `model`, and ANTHROPIC_BASE_URL if it is set")
        }
        Some(429 | 500..) => Error::failed(format!("Claude Code failed: {cause}; try again later")),
        _ => Error::failed(format!("Claude Code failed: {cause}")),
    }
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
