//! Receives events over Socket Mode, and picks out the messages for the agent.

use openstation_sdk::connector::{self, Message, SpaceKind};
use openstation_sdk::websocket::{Frame, Socket};
use openstation_sdk::{Error, Result, progress};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{self, Bot};
use crate::{buttons, mrkdwn};

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    subtype: Option<String>,
    bot_id: Option<String>,
    user: String,
    channel: String,
    channel_type: Option<String>,
    ts: String,
    thread_ts: Option<String>,
    #[serde(default)]
    text: String,
    #[serde(default)]
    files: Vec<Value>,
}

pub fn listen() -> Result<()> {
    let bot = Bot::identify()?;
    let socket = Socket::connect(&api::socket_url()?)?;
    while let Some(frame) = socket.receive()? {
        let Frame::Text(text) = frame else { continue };
        let envelope: Value = serde_json::from_str(&text).unwrap_or_default();
        let kind = envelope["type"].as_str().unwrap_or_default();
        match kind {
            "hello" => progress(&format!("connected as {bot}")),
            "disconnect" => return explain_disconnect(envelope["reason"].as_str().unwrap_or_default()),
            _ => {}
        }
        let event = Event::deserialize(&envelope["payload"]["event"]).ok();
        let message = event.and_then(|event| event.into_message(&bot));
        if let Some(message) = message
            && let Err(error) = connector::deliver(message)
        {
            progress(&format!("left a message for Slack to send again: {error}"));
            continue;
        }
        if let Some(id) = envelope.get("envelope_id") {
            socket.send(Frame::Text(json!({"envelope_id": id}).to_string()))?;
        }
        if kind == "interactive" {
            buttons::pressed(&envelope["payload"]).unwrap_or_else(|error| progress(&error.message));
        }
    }
    Ok(())
}

fn explain_disconnect(reason: &str) -> Result<()> {
    match reason {
        "link_disabled" => Err(Error::failed("Socket Mode is off; turn it on in the app's settings")),
        "too_many_websockets" => Err(Error::failed("the app has too many connections; stop its other copies")),
        _ => Ok(()),
    }
}

impl Event {
    fn into_message(self, bot: &Bot) -> Option<Message> {
        let is_chat_message = matches!(&*self.kind, "message" | "app_mention")
            && matches!(self.subtype.as_deref(), None | Some("file_share" | "thread_broadcast"));
        let is_dm = self.channel_type.as_deref().map_or(self.channel.starts_with('D'), |kind| kind == "im");
        let mention = format!("<@{}>", bot.user_id);
        let is_for_bot = is_dm || self.kind == "app_mention" || self.text.contains(&mention);
        if !is_chat_message || !is_for_bot || self.bot_id.is_some() || self.user == bot.user_id {
            return None;
        }
        let said = mrkdwn::to_plain(&self.text.replace(&mention, ""));
        let mut text = said.trim_start_matches([':', ',']).trim().to_owned();
        if !self.files.is_empty() && !text.is_empty() {
            text += "\n\n(An attachment was left out: only text is read.)";
        }
        // In a channel, the reply always goes in a thread. In a DM, it goes in a thread only if the message was in one.
        let root = self.thread_ts.clone().or((!is_dm).then(|| self.ts.clone()));
        Some(Message {
            // A mention arrives as two events, which have only the channel and timestamp in common.
            id: format!("{}:{}", self.channel, self.ts),
            address: json!({"channel": self.channel, "thread": root, "ts": self.ts, "bot": bot.user_id}),
            thread: root.filter(|_| !is_dm).unwrap_or_default(),
            place: is_dm.then(|| SpaceKind::Dm.into()),
            sent_at: self.ts.split('.').next().and_then(|seconds| seconds.parse().ok()),
            sender: self.user,
            space: self.channel,
            quoted: None,
            text,
        })
    }
}
