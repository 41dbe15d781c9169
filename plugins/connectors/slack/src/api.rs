//! The Web API. The host adds whichever token a method takes.

use std::fmt;
use std::time::Duration;

use openstation_sdk::{Error, Result, http};
use serde::Deserialize;
use serde_json::{Value, json};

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
struct Settings {
    api_url: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Bot {
    pub user_id: String,
    pub team_id: String,
    user: String,
    team: String,
}

impl Bot {
    pub fn identify() -> Result<Self> {
        Ok(Self::deserialize(call("auth.test", json!({}))?)?)
    }
}

impl fmt::Display for Bot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "@{} in {}", self.user, self.team)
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
    post(method, "application/json; charset=utf-8", arguments.to_string())
}

/// Calls a method that reads, with a form body, since those methods don't accept JSON.
pub fn query(method: &str, arguments: &[(&str, &str)]) -> Result<Value> {
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(arguments).finish();
    post(method, "application/x-www-form-urlencoded", form)
}

fn post(method: &str, content_type: &str, body: String) -> Result<Value> {
    let url = format!("{}/{method}", openstation_sdk::settings::<Settings>()?.api_url.trim_end_matches('/'));
    let request = http::Request::new("POST", &url).header("content-type", content_type).body(body);
    let response = request.timeout(Duration::from_secs(20)).send()?;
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
        _ => String::new(),
    };
    let cause = cause.map_or(format!("HTTP {status}"), Into::into);
    let error = Error::new(code, format!("Slack answered {method} with {cause}{advice}"));
    match wait {
        Some(seconds) => Err(error.retry_after(seconds)),
        None => Err(error),
    }
}
