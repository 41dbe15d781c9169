//! Fetches what an event leaves out: the channel's name, and the thread so far.

use std::time::{SystemTime, UNIX_EPOCH};

use openstation_sdk::connector::{Place, SpaceKind};
use openstation_sdk::{Result, state};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{api, mrkdwn};

/// How long a channel's details are cached, and so how long a rename can go unnoticed.
const CACHE_SECONDS: u64 = 300;
const MAX_PAGES: usize = 10;

#[derive(Serialize, Deserialize, Default)]
#[serde(default)]
struct Channel {
    name: String,
    is_im: bool,
    is_mpim: bool,
}

pub fn look_up(id: &str) -> Result<Place> {
    let period = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / CACHE_SECONDS;
    let cached = state::get(id)?.and_then(|json| serde_json::from_slice::<(u64, Channel)>(&json).ok());
    let channel = match cached {
        Some((when, channel)) if when == period => channel,
        _ => {
            let channel = Channel::deserialize(&api::query("conversations.info", &[("channel", id)])?["channel"])?;
            // If the state quota is full, the channel is just looked up more often.
            let _ = state::set(id, &serde_json::to_vec(&(period, &channel))?);
            channel
        }
    };
    Ok(match channel {
        Channel { is_im: true, .. } => SpaceKind::Dm.into(),
        Channel { is_mpim: true, .. } => SpaceKind::Group.into(),
        Channel { name, .. } => Place { kind: SpaceKind::Channel, name: Some(name) },
    })
}

pub fn read_thread(address: &Value) -> Result<Option<String>> {
    let [channel, root, own, bot] =
        ["channel", "thread", "ts", "bot"].map(|key| address[key].as_str().unwrap_or_default());
    if root.is_empty() || root == own {
        return Ok(None);
    }
    let (mut lines, mut cursor) = (Vec::new(), String::new());
    for _ in 0..MAX_PAGES {
        let arguments = [("channel", channel), ("ts", root), ("latest", own), ("limit", "200"), ("cursor", &cursor)];
        let page = api::query("conversations.replies", &arguments)?;
        for message in page["messages"].as_array().into_iter().flatten().filter(|message| message["ts"] != own) {
            let speaker = message["user"].as_str().map_or("a bot", |user| if user == bot { "you" } else { user });
            // Indent continuation lines, so that none can pass for another speaker's message.
            let text = mrkdwn::to_plain(message["text"].as_str().unwrap_or_default()).replace('\n', "\n  ");
            lines.push(format!("{speaker}: {text}"));
        }
        cursor = page["response_metadata"]["next_cursor"].as_str().unwrap_or_default().into();
        if cursor.is_empty() {
            break;
        }
    }
    if !cursor.is_empty() {
        lines.push("[the thread is very long, and its later messages are left out]".into());
    }
    Ok(Some(lines.join("\n")))
}
