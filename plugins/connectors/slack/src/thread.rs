//! Fetches what was said in a thread before a message.

use openstation_sdk::Result;
use serde_json::Value;

use crate::blocks::items;
use crate::{api, content};

const MAX_PAGES: usize = 10;

pub struct Thread {
    pub messages: Vec<Value>,
    is_cut: bool,
}

/// Returns `None`, and makes no request, unless the message is a reply in a thread.
pub fn before(address: &Value) -> Result<Option<Thread>> {
    let [channel, root, own] = ["channel", "thread", "ts"].map(|key| address[key].as_str().unwrap_or_default());
    if root.is_empty() || root == own {
        return Ok(None);
    }
    let (mut messages, mut cursor) = (Vec::new(), String::new());
    for _ in 0..MAX_PAGES {
        let arguments = [("channel", channel), ("ts", root), ("latest", own), ("limit", "200"), ("cursor", &cursor)];
        let page = api::query("conversations.replies", &arguments)?;
        messages.extend(items(&page["messages"]).iter().filter(|message| message["ts"] != own).cloned());
        cursor = page["response_metadata"]["next_cursor"].as_str().unwrap_or_default().into();
        if cursor.is_empty() {
            break;
        }
    }
    Ok(Some(Thread { messages, is_cut: !cursor.is_empty() }))
}

pub fn read(address: &Value) -> Result<Option<String>> {
    let Some(Thread { messages, is_cut }) = before(address)? else { return Ok(None) };
    let mut lines = Vec::from_iter(messages.iter().map(|it| content::in_thread(it, &speaker(it, &address["bot"]))));
    if is_cut {
        lines.push("[the thread is very long, and its later messages are left out]".into());
    }
    Ok(Some(lines.join("\n")))
}

fn speaker(message: &Value, bot: &Value) -> String {
    let bot_name = message["username"].as_str().or(message["bot_profile"]["name"].as_str());
    match (message["user"].as_str(), bot_name) {
        (Some(user), _) if bot == user => "you".into(),
        (_, Some(name)) => format!("a bot named {name}"),
        (Some(user), None) => user.into(),
        (None, None) => "a bot".into(),
    }
}
