//! Receives events over Socket Mode, and picks out the messages for the agent.

use chat_text::compose;
use openstation_sdk::connector::{self, Message, SpaceKind};
use openstation_sdk::websocket::{Frame, Socket};
use openstation_sdk::{Error, Result, progress};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{self, Bot};
use crate::content::Content;
use crate::{buttons, files};

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    subtype: Option<String>,
    bot_id: Option<String>,
    #[serde(default)]
    user: String,
    channel: String,
    channel_type: Option<String>,
    ts: String,
    thread_ts: Option<String>,
    text: Option<String>,
}

pub fn listen() -> Result<()> {
    let bot = Bot::identify()?;
    let socket = Socket::connect(&api::socket_url()?)?;
    while let Some(frame) = socket.receive()? {
        let Frame::Text(text) = frame else { continue };
        let envelope: Value = serde_json::from_str(&text).unwrap_or_else(|error| {
            progress(&format!("ignored an event that can't be read: {error}"));
            Value::Null
        });
        let kind = envelope["type"].as_str().unwrap_or_default();
        match kind {
            "hello" => progress(&format!("connected as {bot}")),
            "disconnect" => return explain_disconnect(envelope["reason"].as_str().unwrap_or_default()),
            _ => {}
        }
        if let Some(message) = to_message(&envelope["payload"]["event"], &bot)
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

/// Opens a socket and waits for Slack's greeting. Nothing is acknowledged, so Slack sends any event that came this way
/// again, to the socket that `serve` has open.
pub fn check_socket() -> Result<()> {
    let socket = Socket::connect(&api::socket_url()?)?;
    while let Some(frame) = socket.receive()? {
        let Frame::Text(text) = frame else { continue };
        let envelope: Value = serde_json::from_str(&text).unwrap_or_default();
        match envelope["type"].as_str() {
            Some("hello") => return Ok(()),
            Some("disconnect") => explain_disconnect(envelope["reason"].as_str().unwrap_or_default())?,
            _ => {}
        }
    }
    Err(Error::failed("Slack closed the socket without a greeting; try again"))
}

fn explain_disconnect(reason: &str) -> Result<()> {
    match reason {
        "link_disabled" => Err(Error::failed("Socket Mode is off; turn it on in the app's settings")),
        "too_many_websockets" => Err(Error::failed("the app has too many connections; stop its other copies")),
        _ => Ok(()),
    }
}

fn to_message(raw: &Value, bot: &Bot) -> Option<Message> {
    if raw["type"] != "message" && raw["type"] != "app_mention" {
        return None;
    }
    let event =
        Event::deserialize(raw).map_err(|error| progress(&format!("ignored a message that can't be read: {error}")));
    event.ok()?.into_message(raw, bot)
}

impl Event {
    fn why_ignored(&self) -> Option<String> {
        match self.subtype.as_deref() {
            _ if self.bot_id.is_some() => Some("it is from a bot".into()),
            Some("message_changed") => Some("it is an edit".into()),
            None | Some("file_share" | "thread_broadcast" | "me_message") if !self.user.is_empty() => None,
            kind => Some(format!("it is a notice of the kind {}", kind.unwrap_or("message"))),
        }
    }

    fn into_message(self, raw: &Value, bot: &Bot) -> Option<Message> {
        let is_dm = self.channel_type.as_deref().map_or(self.channel.starts_with('D'), |kind| kind == "im");
        let is_mentioned = self.text.as_ref().is_some_and(|text| text.contains(&format!("<@{}>", bot.user_id)));
        // Slack also reports a change when it adds a link's preview, or when a thread grows.
        let is_automatic = raw["message"].is_object() && raw["message"]["edited"].is_null();
        let is_own = self.user == bot.user_id || raw["message"]["user"] == *bot.user_id;
        if !(is_dm || is_mentioned || self.kind == "app_mention") || is_automatic || is_own {
            return None;
        }
        if let Some(reason) = self.why_ignored() {
            progress(&format!("ignored a message in {}: {reason}", self.channel));
            return None;
        }
        let Content { own, others } = Content::of(raw);
        let said = own.replace(&format!("@{}", bot.user_id), "");
        let text = match compose::without_salutation(&said) {
            "" if !others.is_empty() => compose::NO_COMMENT.into(),
            said => said.into(),
        };
        let files = chat_files::to_address(files::in_message(raw));
        // In a channel, the reply always goes in a thread. In a DM, it goes in a thread only if the message was in one.
        let root = self.thread_ts.clone().or((!is_dm).then(|| self.ts.clone()));
        Some(Message {
            // A mention arrives as two events, which have only the channel and timestamp in common.
            id: format!("{}:{}", self.channel, self.ts),
            address: json!({"channel": self.channel, "thread": root, "ts": self.ts, "bot": bot.user_id, "files": files}),
            thread: root.filter(|_| !is_dm).unwrap_or_default(),
            place: is_dm.then(|| SpaceKind::Dm.into()),
            sent_at: self.ts.split('.').next().and_then(|seconds| seconds.parse().ok()),
            sender: self.user,
            space: self.channel,
            quoted: (!others.is_empty()).then_some(others),
            text,
        })
    }
}
