//! Classifies failed requests.

use std::time::Duration;

use openstation_sdk::Error;
use openstation_sdk::http::Response;
use serde_json::Value;

/// Phrases that mean that the request is too long. Servers have no common error code for this.
const OVERFLOW_PHRASES: [&str; 6] = [
    "prompt is too long",
    "context length",
    "context size",
    "context window",
    "maximum model length",
    "input token count",
];

/// A failed attempt, classified by what can be done about it.
pub enum Setback {
    Final(Error),
    /// The request is worth retrying. The duration is the wait that the server asked for, if any.
    Transient(Error, Option<Duration>),
    /// The request doesn't fit the model's context.
    TooLong(Error),
    /// The server answered from only this many tokens of the request, and didn't say so.
    SilentlyCut(u64),
    /// The cause has been removed from the request, so it can be retried at once.
    Repaired,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        if error.code == "network" { Self::Transient(error, None) } else { Self::Final(error) }
    }
}

/// An error response from the server.
pub struct Rejection {
    pub status: u16,
    /// The parsed body, or a string if the body wasn't JSON.
    body: Value,
    /// The `x-should-retry` header, which overrides what the status suggests.
    should_retry: Option<bool>,
    wait: Option<Duration>,
}

impl Rejection {
    pub(crate) fn read(response: Response) -> Self {
        let status = response.status();
        let should_retry = response.header("x-should-retry").and_then(|value| value.parse().ok());
        let wait =
            response.header("retry-after").and_then(|value| Duration::try_from_secs_f64(value.parse().ok()?).ok());
        let text = response.text().unwrap_or_default();
        Self { status, body: serde_json::from_str(&text).unwrap_or(text.into()), should_retry, wait }
    }

    /// Builds a rejection from an error that arrived in the body of a response with status 200.
    pub fn in_stream(error: &Value) -> Self {
        let kinds = [&error["code"], &error["type"]].map(|kind| kind.as_str().unwrap_or_default());
        let is_final = kinds.iter().any(|kind| kind.starts_with("invalid") || kind.contains("policy"));
        let status = error["code"].as_u64().and_then(|code| code.try_into().ok());
        let status = status.unwrap_or(if is_final { 400 } else { 500 });
        Self { status, body: error.clone(), should_retry: None, wait: None }
    }

    /// Whether the server rejected the request's content, other than for its length, with an error that mentions
    /// `word`.
    pub fn objects_to(&self, word: &str) -> bool {
        matches!(self.status, 400 | 404 | 422) && !self.is_overflow() && self.mentions(word)
    }

    /// Whether a picture may be the cause. Servers word that in many ways, and some local ones answer with 500.
    pub(crate) fn may_be_about_pictures(&self) -> bool {
        let names_pictures = ["image", "vision", "multimodal"].iter().any(|word| self.mentions(word));
        match self.status {
            400 | 415 | 422 => !self.is_overflow(),
            404 | 500 => names_pictures,
            status => status == 413,
        }
    }

    pub fn setback(&self, service: &str) -> Setback {
        let status = self.status;
        let advice = match status {
            400 | 404 if self.mentions("/v1/responses") => "; give the executor the setting `api: responses`",
            400..=403 if self.mentions("anthropic-workspace-id") => {
                "; add that header under the setting `extraHeaders`"
            }
            300..=399 | 404 => "; check the agent's `model` and the base URL",
            401 | 403 => "; check the API key (an agent with its own `baseUrl` sends one only if it has `apiKeyEnv`)",
            402 => "; check the account's billing",
            _ => "",
        };
        let error = Error::failed(format!("{service} answered {status}: {}{advice}", model_text::reason(&self.body)));
        let is_out_of_quota =
            ["insufficient_quota", "enforced_spend_limit_reached"].iter().any(|code| self.mentions(code));
        if self.is_overflow() {
            Setback::TooLong(error)
        } else if self.should_retry.unwrap_or(matches!(status, 408 | 409 | 429 | 500..) && !is_out_of_quota) {
            Setback::Transient(error, self.wait)
        } else {
            Setback::Final(error)
        }
    }

    fn is_overflow(&self) -> bool {
        let is_named = |words: &&str| self.mentions(words) || self.mentions(&words.replace(' ', "_"));
        self.status == 413 || (matches!(self.status, 400 | 422 | 500) && OVERFLOW_PHRASES.iter().any(is_named))
    }

    fn mentions(&self, words: &str) -> bool {
        self.body.to_string().to_lowercase().contains(&words.to_lowercase())
    }
}
