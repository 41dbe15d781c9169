//! Where requests go, and what the operator adds to each.

use std::num::NonZeroU32;

use openstation_sdk::http::{Request, Response};
use openstation_sdk::{Error, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

pub const OPENAI_HOST: &str = "api.openai.com";

/// The settings shared by every executor for an HTTP API.
#[derive(Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub base_url: String,
    pub model: String,
    pub max_tokens: Option<NonZeroU32>,
    pub max_input_tokens: u32,
    pub reasoning_effort: Option<String>,
    extra_body: Map<String, Value>,
    extra_headers: Map<String, Value>,
}

impl Settings {
    /// Identifies the server and model. Size limits and signatures from one such pair don't apply to another.
    pub fn identity(&self) -> String {
        format!("{} {}", self.base_url, self.model)
    }

    /// Whether the base URL is at `host` or a subdomain of it, such as the regional `eu.api.openai.com`.
    pub fn is_at(&self, host: &str) -> bool {
        let own = self.base_url.split('/').nth(2).unwrap_or_default().to_lowercase();
        format!(".{}", own.trim_end_matches(":443")).ends_with(&format!(".{host}"))
    }

    /// Whether the server is known to reject a request that is too long, rather than silently truncate it. No extra
    /// request is spent on checking such a server.
    pub(crate) fn is_known_not_to_cut(&self) -> bool {
        [OPENAI_HOST, "api.anthropic.com"].iter().any(|host| self.is_at(host))
    }

    pub fn effort(&self) -> Option<String> {
        self.reasoning_effort.as_ref().map(|effort| effort.trim().to_lowercase())
    }
}

pub struct Server {
    /// The server's name in error messages.
    pub name: &'static str,
    /// The API's path, relative to the base URL.
    pub path: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    pub settings: Settings,
}

impl Server {
    fn url(&self) -> String {
        let (base, query) = self.base_and_query();
        format!("{base}{}{query}", self.path)
    }

    /// Returns advice on fixing the URL, for when a response suggests that the API isn't at this address.
    pub(crate) fn advice_on_address(&self) -> String {
        let (base, _) = self.base_and_query();
        let advice = match (self.path, base.ends_with("/v1")) {
            ("/v1/messages", true) => "; take /v1 off the base URL",
            ("/responses", true) if !self.settings.is_at(OPENAI_HOST) => {
                "; a server without that API needs `api: chat`"
            }
            ("/v1/messages", false) | (_, true) => "",
            (_, false) => "; most base URLs end in /v1",
        };
        format!("it was asked at {base}{}{advice}", self.path)
    }

    fn base_and_query(&self) -> (&str, &str) {
        let url = &self.settings.base_url;
        let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        (base.trim_end_matches('/'), query)
    }

    pub(crate) fn post(&self, mut body: Value) -> Result<Response> {
        let Settings { extra_body, extra_headers, .. } = &self.settings;
        if let Some(key) = ["model", "messages", "input", "tools"].into_iter().find(|key| extra_body.contains_key(*key))
        {
            return Err(Error::invalid(format!("the setting `extraBody` can't replace `{key}`; take that out")));
        }
        overlay(&mut body, extra_body);
        let body = body.to_string();

        let length = body.len().to_string();
        let own = [("content-type", "application/json"), ("content-length", &length)];
        let is_kept = |(name, _): &&(&str, &str)| !extra_headers.keys().any(|extra| extra.eq_ignore_ascii_case(name));
        let mut request = Request::new("POST", &self.url());
        for (name, value) in own.iter().chain(self.headers).filter(is_kept) {
            request = request.header(name, value);
        }
        for (name, value) in extra_headers.iter().filter(|(_, value)| !value.is_null()) {
            request = request.header(name, &value.as_str().map_or(value.to_string(), Into::into));
        }
        request.body(body).send().map_err(|error| match &*error.code {
            "invalid" => Error::invalid(format!("{error}; check the setting `extraHeaders`")),
            _ => error,
        })
    }
}

/// Applies `extra` to `body`. Objects are merged, a null removes the field, and any other value replaces it.
fn overlay(body: &mut Value, extra: &Map<String, Value>) {
    let Value::Object(body) = body else { return };
    for (key, value) in extra {
        match (body.get_mut(key), value) {
            (_, Value::Null) => _ = body.remove(key),
            (Some(own @ Value::Object(_)), Value::Object(more)) => overlay(own, more),
            _ => _ = body.insert(key.clone(), value.clone()),
        }
    }
}
