//! What to make of a failed request.

use std::time::Duration;

use openstation_sdk::Error;
use openstation_sdk::http::Response;
use serde_json::Value;

/// No two servers agree on a code for it.
const OVERFLOWS: [&str; 6] = [
    "prompt is too long",
    "context length",
    "context size",
    "context window",
    "maximum model length",
    "input token count",
];

/// A failed attempt, by what can be done about it.
pub enum Setback {
    Final(Error),
    /// Worth another try, after the wait that the server asked for.
    Passing(Error, Option<Duration>),
    /// The request doesn't fit the model's context.
    TooLong(Error),
    /// The server answered from only this many tokens of the request, and didn't say so.
    CutInSilence(u64),
    /// The cause has been removed.
    Mended,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        if error.code == "network" { Self::Passing(error, None) } else { Self::Final(error) }
    }
}

/// An answer that isn't a reply.
pub struct Rejection {
    pub status: u16,
    /// A string, if it wasn't JSON.
    body: Value,
    /// Overrides what the status suggests.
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

    /// For an error that arrives after a status of 200.
    pub fn in_stream(error: &Value) -> Self {
        let kinds = [&error["code"], &error["type"]].map(|kind| kind.as_str().unwrap_or_default());
        let is_final = kinds.iter().any(|kind| kind.starts_with("invalid") || kind.contains("policy"));
        let status = error["code"].as_u64().and_then(|code| code.try_into().ok());
        let status = status.unwrap_or(if is_final { 400 } else { 500 });
        Self { status, body: error.clone(), should_retry: None, wait: None }
    }

    /// Whether the server refuses something in the request, and its answer has this word.
    pub fn objects_to(&self, word: &str) -> bool {
        matches!(self.status, 400 | 404 | 422) && !self.is_overflow() && self.mentions(word)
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
        let is_spent = ["insufficient_quota", "enforced_spend_limit_reached"].iter().any(|code| self.mentions(code));
        if self.is_overflow() {
            Setback::TooLong(error)
        } else if self.should_retry.unwrap_or(matches!(status, 408 | 409 | 429 | 500..) && !is_spent) {
            Setback::Passing(error, self.wait)
        } else {
            Setback::Final(error)
        }
    }

    fn is_overflow(&self) -> bool {
        let is_named = |words: &&str| self.mentions(words) || self.mentions(&words.replace(' ', "_"));
        self.status == 413 || (matches!(self.status, 400 | 422 | 500) && OVERFLOWS.iter().any(is_named))
    }

    fn mentions(&self, words: &str) -> bool {
        self.body.to_string().to_lowercase().contains(&words.to_lowercase())
    }
}
