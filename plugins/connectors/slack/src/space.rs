//! Fetches a channel's name and kind, which an event leaves out.

use std::time::{SystemTime, UNIX_EPOCH};

use openstation_sdk::connector::{Place, SpaceKind};
use openstation_sdk::{Result, state};
use serde::{Deserialize, Serialize};

use crate::api;

/// How long a channel's details are cached, and so how long a rename can go unnoticed.
const CACHE_SECONDS: u64 = 300;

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
