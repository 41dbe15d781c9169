//! Calls to the Bot API. The host appends the token to the `bot` in the path.

use std::time::Duration;

use openstation_sdk::{Error, Result, http};
use serde::Deserialize;
use serde_json::{Value, json};

const CONFLICT: &str =
    "; either another program polls with this token, or it has a webhook (remove it with deleteWebhook)";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    api_url: String,
}

#[derive(Deserialize)]
pub struct Bot {
    pub id: i64,
    pub username: String,
    #[serde(default)]
    pub can_read_all_group_messages: bool,
}

impl Bot {
    pub fn identify() -> Result<Self> {
        Ok(Self::deserialize(call("getMe", &json!({}))?)?)
    }
}

/// Arguments that are `null` are left out.
pub fn call(method: &str, arguments: &Value) -> Result<Value> {
    let url = format!("{}/bot/{method}", openstation_sdk::settings::<Settings>()?.api_url.trim_end_matches('/'));
    let given = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let body = Value::from_iter(given.map(|(key, value)| (key, value.clone()))).to_string();
    let timeout = Duration::from_secs(20 + arguments["timeout"].as_u64().unwrap_or(0));
    let request = http::Request::new("POST", &url).header("content-type", "application/json").body(body);
    let response = request.timeout(timeout).send()?;

    let status = response.status();
    let mut reply: Value = serde_json::from_str(&response.text()?).unwrap_or_default();
    if reply["ok"] == true {
        return Ok(reply["result"].take());
    }
    let (code, advice) = match status {
        401 => ("unauthorized", ""),
        404 => ("unauthorized", ", as it does for a token of the wrong shape or a wrong TELEGRAM_API_URL"),
        400 | 403 => ("rejected", ""),
        409 => ("failed", CONFLICT),
        _ => ("failed", ""),
    };
    let description = reply["description"].as_str().unwrap_or("no explanation");
    let mut error = Error::new(code, format!("Telegram answered {method} with {status}: {description}{advice}"));
    let (wait, new_id) = (&reply["parameters"]["retry_after"], &reply["parameters"]["migrate_to_chat_id"]);
    error.details = Some(json!({"status": status, "retryAfter": wait, "migratedTo": new_id}));
    Err(error)
}

/// If the error says that a group has become a supergroup, returns the new id.
pub fn migrated_to(error: &Error) -> Option<i64> {
    error.details.as_ref()?["migratedTo"].as_i64()
}

pub fn is_bad_request(error: &Error) -> bool {
    error.details.as_ref().is_some_and(|details| details["status"] == 400)
}
