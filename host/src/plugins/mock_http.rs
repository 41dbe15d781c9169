//! The HTTP requests that a test case expects, and the responses that it gives in place of the network.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use url::Url;

pub const NO_RESPONSE: &str = "the test has no response for it";

#[derive(Deserialize, Clone, PartialEq)]
#[serde(deny_unknown_fields, expecting = "an exchange's keys, such as `url` and `body`")]
pub struct Exchange {
    method: Option<String>,
    url: String,
    /// Headers that the request must have, which can include the secret that the host adds.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// Text that the request's body must contain.
    #[serde(default)]
    sent: String,
    status: Option<u16>,
    /// The response's body. A string is sent as it is, and any other value as JSON.
    #[serde(default)]
    body: Value,
}

#[derive(Default)]
pub struct Script {
    /// The exchanges that no request has matched yet. Each answers one request.
    pub unused: Vec<Exchange>,
    pub unexpected: Vec<String>,
}

impl Script {
    pub fn answer(&mut self, request: &reqwest::Request) -> Result<reqwest::Response, String> {
        let sent = String::from_utf8_lossy(request.body().and_then(|body| body.as_bytes()).unwrap_or_default());
        let fits = |exchange: &Exchange| {
            exchange.method.as_deref().unwrap_or("GET").eq_ignore_ascii_case(request.method().as_str())
                && Url::parse(&exchange.url).is_ok_and(|url| url == *request.url())
                && exchange
                    .headers
                    .iter()
                    .all(|(name, value)| request.headers().get(name).is_some_and(|it| it == value))
                && sent.contains(&exchange.sent)
        };
        let Some(index) = self.unused.iter().position(fits) else {
            let headers =
                request.headers().iter().map(|(name, value)| (name, String::from_utf8_lossy(value.as_bytes())));
            let seen = format!("{} {} with {:?} {sent:.300}", request.method(), request.url(), Vec::from_iter(headers));
            self.unexpected.push(seen.trim_end().into());
            return Err(NO_RESPONSE.into());
        };
        let Exchange { status, body, .. } = self.unused.remove(index);
        http::Response::builder()
            .status(status.unwrap_or(200))
            .body(body_text(body))
            .map(Into::into)
            .map_err(|cause| cause.to_string())
    }
}

pub fn body_text(body: Value) -> String {
    match body {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

impl std::fmt::Display for Exchange {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}", self.method.as_deref().unwrap_or("GET"), self.url)
    }
}
