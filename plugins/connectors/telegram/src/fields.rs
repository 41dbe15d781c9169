//! Writes any of Telegram's objects field by field. This serves contacts, venues, invoices and the like, and any kind
//! of content that Telegram adds.

use chat_text::compose::{join, labelled, link, time};
use serde_json::Value;

use crate::text::Text;
use crate::{items, rich};

/// The fields that a person doesn't see.
const UNSEEN: &str = "type id width height length thumbnail cover qualities mime_type file_size zoom language_code \
    is_bot is_premium callback_data start_parameter foursquare_type google_place_type";

pub fn outline(value: &Value) -> String {
    outline_without(value, &[])
}

pub fn outline_without(value: &Value, handled: &[&str]) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(values) => join(values.iter().map(outline), "; "),
        Value::Object(fields) => {
            let seen = fields.iter().filter(|(key, _)| is_seen(key) && !handled.contains(&key.as_str()));
            join(seen.map(|(key, _)| field(value, key)), ", ")
        }
        other => other.to_string(),
    }
}

pub fn button(button: &Value) -> String {
    let targets = [&button["url"], &button["web_app"]["url"], &button["login_url"]["url"]];
    let url = targets.into_iter().find_map(Value::as_str).unwrap_or_default();
    labelled("button", &join([link(&rich::text(&button["text"]), url), outline(&button["copy_text"]["text"])], ": "))
}

pub fn keyboard(markup: &Value) -> String {
    join(items(&markup["inline_keyboard"]).iter().flat_map(items).map(button), " ")
}

fn is_seen(key: &str) -> bool {
    !key.ends_with("_id") && !key.ends_with("entities") && !UNSEEN.split(' ').any(|unseen| unseen == key)
}

fn field(object: &Value, key: &str) -> String {
    let name = key.replace('_', " ");
    let text = match &object[key] {
        Value::Bool(is_on) => return if *is_on { name } else { String::new() },
        Value::String(_) => Text::field(object, key).to_markdown(),
        Value::Number(number) if key.ends_with("date") => number.as_i64().map(time).unwrap_or_default(),
        Value::Number(seconds) if key == "duration" => format!("{seconds} s"),
        Value::Number(number) => number.to_string(),
        nested => Some(outline(nested)).filter(|it| !it.is_empty()).map(|it| format!("({it})")).unwrap_or_default(),
    };
    if text.is_empty() { text } else { format!("{name}: {text}") }
}
