//! One request to the Messages API, with its retries.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use openstation_sdk::executor::{self, Request};
use openstation_sdk::http::{self, Response};
use openstation_sdk::{Error, Result, progress};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::stream::{self, Reply};
use crate::transcript::Transcript;

const RETRIES: u32 = 3;
/// A longer `retry-after` is reported instead of waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    base_url: String,
    model: String,
    max_tokens: u32,
}

pub struct Client {
    settings: Settings,
    preamble: Value,
}

/// A failed attempt, and what to do about it.
enum Setback {
    Final(Error),
    Passing(Error, Option<Duration>),
    StaleThinking(Error),
}

impl Client {
    pub fn new(request: &Request) -> Result<Self> {
        let settings: Settings = openstation_sdk::settings()?;
        let tools: Vec<_> = (request.tools.iter())
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}))
            .collect();
        // This mark caches the tools and the system prompt across conversations.
        let system = json!([{"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}]);
        Ok(Self { preamble: json!({"model": settings.model, "system": system, "tools": tools}), settings })
    }

    pub fn preamble(&self) -> &Value {
        &self.preamble
    }

    pub fn complete(&self, transcript: &mut Transcript) -> Result<Reply> {
        let mut retries = 0;
        loop {
            match self.attempt(transcript) {
                Ok(reply) => return Ok(reply),
                Err(Setback::StaleThinking(_)) if transcript.strip_thinking() => {}
                Err(Setback::Passing(error, asked)) if retries < RETRIES && asked <= Some(LONGEST_WAIT) => {
                    let wait = asked.unwrap_or_else(|| back_off(retries));
                    executor::retract();
                    progress(&format!("{error}; trying again in {:.1} s", wait.as_secs_f32()));
                    std::thread::sleep(wait);
                    retries += 1;
                }
                Err(Setback::Passing(error, _)) => {
                    return Err(Error::new(&error.code, format!("{error}; try again later")));
                }
                Err(Setback::Final(error) | Setback::StaleThinking(error)) => return Err(error),
            }
        }
    }

    fn attempt(&self, transcript: &Transcript) -> Result<Reply, Setback> {
        let mut body = self.preamble.clone();
        body["max_tokens"] = self.settings.max_tokens.into();
        body["stream"] = true.into();
        body["messages"] = json!(transcript.messages());
        // And this one caches the conversation so far.
        body["cache_control"] = json!({"type": "ephemeral"});
        let body = body.to_string();

        let url = format!("{}/v1/messages", self.settings.base_url.trim_end_matches('/'));
        let response = http::Request::new("POST", &url)
            .header("anthropic-version", "2023-06-01")
            .header("content-type", "application/json")
            .header("content-length", &body.len().to_string())
            .body(body)
            .send()
            .map_err(in_transit)?;
        match response.status() {
            200 => stream::read(response, &self.settings.model).map_err(in_transit),
            _ => Err(rejection(response)),
        }
    }
}

fn in_transit(error: Error) -> Setback {
    if error.code == "network" { Setback::Passing(error, None) } else { Setback::Final(error) }
}

fn rejection(response: Response) -> Setback {
    let status = response.status();
    let should_retry = response.header("x-should-retry").and_then(|value| value.parse().ok());
    let wait = response.header("retry-after").and_then(|value| Duration::try_from_secs_f64(value.parse().ok()?).ok());
    let body: Value = response.text().ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();

    let cause = body["error"]["message"].as_str().unwrap_or("it gave no reason");
    let advice = match status {
        401 | 403 => "; check the API key",
        402 => "; check the account's billing",
        404 => "; check the agent's `model` and the base URL",
        413 => "; start a new conversation",
        _ => "",
    };
    let error = Error::failed(format!("the Anthropic API answered {status}: {cause}{advice}"));
    let is_spent = body["error"]["details"]["error_code"] == "enforced_spend_limit_reached";
    if status == 400 && cause.contains("thinking") {
        Setback::StaleThinking(error)
    } else if should_retry.unwrap_or(matches!(status, 408 | 409 | 429 | 500..) && !is_spent) {
        Setback::Passing(error, wait)
    } else {
        Setback::Final(error)
    }
}

/// Half a second, doubling, less up to a quarter so that clients don't return together.
fn back_off(retries: u32) -> Duration {
    let jitter = RandomState::new().hash_one(retries) % 125;
    Duration::from_millis((500 - jitter) << retries)
}
