//! Calls to the Bot API. The host appends the token to the `bot` in the path.

use std::time::Duration;

use openstation_sdk::{Error, Result, http};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const CONFLICT: &str =
    "; either another program polls with this token, or it has a webhook (remove it with deleteWebhook)";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    api_url: String,
    pub forward_wait_ms: u64,
}

impl Settings {
    pub fn get() -> Result<Self> {
        openstation_sdk::settings()
    }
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

    pub fn is_named(&self, name: &str) -> bool {
        name.eq_ignore_ascii_case(&self.username)
    }
}

/// Arguments that are `null` are left out.
pub fn call(method: &str, arguments: &Value) -> Result<Value> {
    let given = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let body = Value::from_iter(given.map(|(key, value)| (key, value.clone()))).to_string();
    let timeout = Duration::from_secs(20 + arguments["timeout"].as_u64().unwrap_or(0));
    post(method, "application/json", body.into(), timeout)
}

/// Starts the download of a file, by the path that `getFile` gave.
pub fn get_file(path: &str) -> Result<http::Response> {
    http::Request::new("GET", &url(&format!("file/bot/{path}"))?).timeout(Duration::from_secs(60)).send()
}

fn url(path: &str) -> Result<String> {
    Ok(format!("{}/{path}", Settings::get()?.api_url.trim_end_matches('/')))
}

pub fn post(method: &str, content_type: &str, body: Vec<u8>, timeout: Duration) -> Result<Value> {
    let url = url(&format!("bot/{method}"))?;
    let request = http::Request::new("POST", &url).header("content-type", content_type).body(body);
    let response = request.timeout(timeout).send()?;

    let status = response.status();
    let text = response.text()?;
    let mut reply = serde_json::from_str(&text).or_else(|_| readable_updates(&text)).unwrap_or_default();
    if reply["ok"] == true {
        return Ok(reply["result"].take());
    }
    let (code, advice) = match status {
        401 => ("unauthorized", ""),
        404 => ("unauthorized", ", as it does for a token of the wrong shape or a wrong TELEGRAM_API_URL"),
        400 | 403 | 413 => ("rejected", ""),
        409 => ("failed", CONFLICT),
        _ => ("failed", ""),
    };
    let description = reply["description"].as_str().unwrap_or("no explanation");
    let mut error = Error::new(code, format!("Telegram answered {method} with {status}: {description}{advice}"));
    let (wait, new_id) = (&reply["parameters"]["retry_after"], &reply["parameters"]["migrate_to_chat_id"]);
    error.details = Some(json!({"status": status, "retryAfter": wait, "migratedTo": new_id}));
    Err(error)
}

/// Parses each update of a reply on its own. One that can't be parsed keeps only its id, so that it can be confirmed.
/// Telegram would otherwise give it again at every poll, and nobody would be heard.
fn readable_updates(reply: &str) -> serde_json::Result<Value> {
    #[derive(Deserialize)]
    struct Reply<'a> {
        #[serde(borrow)]
        result: Vec<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Update {
        update_id: i64,
    }
    let read = |update: &RawValue| {
        let only_id = |Update { update_id }| json!({"update_id": update_id, "message": null});
        serde_json::from_str(update.get()).or_else(|_| serde_json::from_str(update.get()).map(only_id))
    };
    let updates = serde_json::from_str::<Reply<'_>>(reply)?.result.into_iter().map(read);
    Ok(json!({"ok": true, "result": updates.collect::<serde_json::Result<Vec<Value>>>()?}))
}

/// If the error says that a group has become a supergroup, returns the new id.
pub fn migrated_to(error: &Error) -> Option<i64> {
    error.details.as_ref()?["migratedTo"].as_i64()
}

pub fn is_bad_request(error: &Error) -> bool {
    error.details.as_ref().is_some_and(|details| details["status"] == 400)
}
