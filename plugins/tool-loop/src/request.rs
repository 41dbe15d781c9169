//! One request to a model API, and what to make of its failure.

use std::time::Duration;

use openstation_sdk::Error;
use openstation_sdk::http::{Request, Response};
use serde_json::Value;

/// A failed attempt, by what can be done about it.
pub enum Setback {
    Final(Error),
    /// Worth another try, after the wait that the server asked for.
    Passing(Error, Option<Duration>),
    /// The request doesn't fit the model's context.
    TooLong(Error),
    /// The cause has been removed.
    Mended,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        if error.code == "network" { Self::Passing(error, None) } else { Self::Final(error) }
    }
}

pub fn post(request: Request, body: &Value) -> Result<Response, Error> {
    let body = body.to_string();
    request
        .header("content-type", "application/json")
        .header("content-length", &body.len().to_string())
        .body(body)
        .send()
}

/// An answer that isn't a reply.
pub struct Rejection {
    pub status: u16,
    /// The body's `error`, or the whole body if it has none.
    pub error: Value,
    /// Overrides what the status suggests.
    pub should_retry: Option<bool>,
    wait: Option<Duration>,
}

impl Rejection {
    pub fn read(response: Response) -> Self {
        let status = response.status();
        let should_retry = response.header("x-should-retry").and_then(|value| value.parse().ok());
        let wait =
            response.header("retry-after").and_then(|value| Duration::try_from_secs_f64(value.parse().ok()?).ok());
        let body: Value = response.text().ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        Self { status, error: body.get("error").unwrap_or(&body).clone(), should_retry, wait }
    }

    /// For an error that arrives after a status of 200.
    pub fn in_stream(status: u16, error: Value) -> Self {
        Self { status, error, should_retry: None, wait: None }
    }

    pub fn cause(&self) -> &str {
        self.error["message"].as_str().or(self.error.as_str()).unwrap_or("it gave no reason")
    }

    pub fn setback(&self, service: &str) -> Setback {
        let status = self.status;
        let advice = match status {
            300..=399 | 404 => "; check the agent's `model` and the base URL",
            401 | 403 => "; check the API key (an agent with its own `baseUrl` sends one only if it has `apiKeyEnv`)",
            402 => "; check the account's billing",
            _ => "",
        };
        let error = Error::failed(format!("{service} answered {status}: {}{advice}", self.cause()));
        // No two servers agree on a code for it.
        let text = self.error.to_string().to_lowercase().replace('_', " ");
        let overflows =
            ["prompt is too long", "context length", "context size", "context window", "maximum model length"];
        if status == 413 || (status == 400 && overflows.iter().any(|words| text.contains(words))) {
            Setback::TooLong(error)
        } else if self.should_retry.unwrap_or(matches!(status, 408 | 409 | 429 | 500..)) {
            Setback::Passing(error, self.wait)
        } else {
            Setback::Final(error)
        }
    }
}
