//! The Web API. The host adds whichever token a method takes.

use std::fmt;
use std::time::Duration;

use openstation_sdk::{Error, Result, http};
use serde::Deserialize;
use serde_json::{Value, json};

const JSON: &str = "application/json; charset=utf-8";
const FILE_SCOPES: [&str; 2] = ["files:read", "files:write"];
const TOKEN_ERRORS: &[&str] = &[
    "not_authed",
    "invalid_auth",
    "not_allowed_token_type",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "user_removed_from_team",
    "team_disabled",
];
const TRANSIENT_ERRORS: &[&str] =
    &["ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    api_url: String,
    pub files_url: String,
}

impl Settings {
    pub fn get() -> Result<Self> {
        openstation_sdk::settings()
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Bot {
    pub user_id: String,
    pub team_id: String,
    user: String,
    team: String,
    /// The token's scopes, if Slack lists them.
    scopes: Option<String>,
}

impl Bot {
    pub fn identify() -> Result<Self> {
        let response = request("auth.test", JSON, "{}".into())?;
        let scopes = response.header("x-oauth-scopes");
        Ok(Self { scopes, ..Self::deserialize(read("auth.test", response)?)? })
    }
}

impl fmt::Display for Bot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "@{} in {}", self.user, self.team)?;
        let is_missing = |scope: &&str| self.scopes.as_ref().is_some_and(|scopes| !scopes.contains(scope));
        match Vec::from_iter(FILE_SCOPES.into_iter().filter(is_missing)).join(" and ") {
            missing if missing.is_empty() => Ok(()),
            missing => write!(formatter, "; for files, give the app {missing}, and install it again"),
        }
    }
}

/// Returns a Socket Mode URL. The URL contains a secret ticket, so it must never appear in a message.
pub fn socket_url() -> Result<String> {
    Ok(call("apps.connections.open", json!({}))?["url"].as_str().unwrap_or_default().into())
}

/// Calls a method that writes, with a JSON body. Arguments that are `null` are left out.
pub fn call(method: &str, mut arguments: Value) -> Result<Value> {
    if let Some(fields) = arguments.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    read(method, request(method, JSON, arguments.to_string())?)
}

/// Calls a method with a form body, since those that read, and some for files, don't accept JSON.
pub fn query(method: &str, arguments: &[(&str, &str)]) -> Result<Value> {
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(arguments).finish();
    read(method, request(method, "application/x-www-form-urlencoded", form)?)
}

fn request(method: &str, content_type: &str, body: String) -> Result<http::Response> {
    let url = format!("{}/{method}", Settings::get()?.api_url.trim_end_matches('/'));
    let request = http::Request::new("POST", &url).header("content-type", content_type).body(body);
    request.timeout(Duration::from_secs(20)).send()
}

fn read(method: &str, response: http::Response) -> Result<Value> {
    let (status, wait) = (response.status(), response.header("retry-after").and_then(|wait| wait.parse().ok()));
    let reply: Value = serde_json::from_str(&response.text()?).unwrap_or_default();
    if reply["ok"] == true {
        return Ok(reply);
    }
    let cause = reply["error"].as_str();
    let code = match cause {
        Some(cause) if TOKEN_ERRORS.contains(&cause) => "unauthorized",
        Some(cause) if status == 200 && !TRANSIENT_ERRORS.contains(&cause) => "rejected",
        _ => "failed",
    };
    let advice = match (cause, reply["needed"].as_str()) {
        (_, Some(scope)) => format!("; give the app the scope {scope}, and install it again"),
        (Some("not_in_channel" | "channel_not_found"), _) => "; invite the bot to the channel".into(),
        (Some("file_not_found" | "not_visible" | "access_denied"), _) if method == "files.info" => {
            "; the bot sees a file only in a conversation that it is in, so upload the file here".into()
        }
        _ => String::new(),
    };
    let cause = cause.map_or(format!("HTTP {status}"), Into::into);
    let error = Error::new(code, format!("Slack answered {method} with {cause}{advice}"));
    match wait {
        Some(seconds) => Err(error.retry_after(seconds)),
        None => Err(error),
    }
}
