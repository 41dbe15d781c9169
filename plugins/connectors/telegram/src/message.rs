//! Picks out the Telegram messages that are for the agent, and makes one message for the host from each burst of them.

use chat_text::compose::{NO_COMMENT, join};
use openstation_sdk::connector::{Message, Place, SpaceKind};
use openstation_sdk::{Result, progress, state};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::Bot;
use crate::content::{self, Content};
use crate::text::{Addressee, Text};
use crate::{files, rich};

/// How the fields of Telegram's own notices start. Nobody wrote these, so they get no answer.
const NOTICES: &str = "new_chat_ left_chat_ delete_chat_ chat_owner_ chat_background_ group_chat_ supergroup_chat_ \
    channel_chat_ community_chat_ migrate_ pinned_message message_auto_delete_ forum_topic_ general_forum_ video_chat_ \
    write_access_ connected_website proximity_alert_ boost_added checklist_tasks_ poll_option_ giveaway_created \
    giveaway_completed suggested_post_ paid_message_price_ direct_message_price_ managed_bot_ successful_payment \
    refunded_payment";

#[derive(Deserialize)]
struct Envelope {
    message_id: i64,
    date: Option<u64>,
    chat: Chat,
    message_thread_id: Option<i64>,
    #[serde(default)]
    is_topic_message: bool,
    migrate_to_chat_id: Option<i64>,
    migrate_from_chat_id: Option<i64>,
}

#[derive(Deserialize)]
struct Chat {
    id: i64,
    #[serde(rename = "type")]
    kind: String,
}

pub struct Incoming<'a> {
    raw: &'a Value,
    envelope: Envelope,
}

impl<'a> Incoming<'a> {
    pub fn read(raw: &'a Value) -> serde_json::Result<Self> {
        Ok(Self { raw, envelope: Envelope::deserialize(raw)? })
    }

    /// Records that a group's id has changed. The old id becomes the group's name, so that the route and limits
    /// configured for the old id still apply.
    pub fn note_migration(&self) -> Result<()> {
        let Envelope { migrate_from_chat_id, migrate_to_chat_id, chat, .. } = &self.envelope;
        let (old, new) = match (*migrate_from_chat_id, *migrate_to_chat_id) {
            (Some(old), _) => (old, chat.id),
            (_, Some(new)) => (chat.id, new),
            _ => return Ok(()),
        };
        progress(&format!("the group {old} is now {new}; use that id in the configuration"));
        match state::set(&new.to_string(), old.to_string().as_bytes()) {
            // Anyone can make groups, so a full quota mustn't stop the bot.
            Err(error) if error.code == "limit_exceeded" => Ok(()),
            stored => stored,
        }
    }

    /// The chat, the topic and the sender.
    pub fn source(&self) -> (i64, Option<i64>, Option<i64>) {
        (self.envelope.chat.id, self.topic(), self.raw["from"]["id"].as_i64())
    }

    pub fn date(&self) -> u64 {
        self.envelope.date.unwrap_or_default()
    }

    pub fn is_forward(&self) -> bool {
        self.raw.get("forward_origin").is_some()
    }

    pub fn is_in_album(&self) -> bool {
        self.raw.get("media_group_id").is_some()
    }

    /// Whether it is a command that the host answers itself, without looking at anything that came with it.
    pub fn is_command(&self) -> bool {
        let word = self.raw["text"].as_str().and_then(|text| text.split([' ', '@']).next());
        !self.is_forward() && matches!(word, Some("/undo" | "/new" | "/help" | "/start"))
    }

    pub fn is_for(&self, bot: &Bot) -> bool {
        let answers_bot = content::parent(self.raw).is_some_and(|parent| parent["from"]["id"] == bot.id);
        match Text::of(self.raw).remove_bot_name(bot) {
            _ if self.is_dm() => true,
            Addressee::ThisBot => true,
            Addressee::AnotherBot => false,
            Addressee::Anyone => answers_bot || rich::names_bot(&self.raw["rich_message"], bot),
        }
    }

    pub fn why_ignored(&self) -> Option<String> {
        let mut keys = self.raw.as_object().into_iter().flatten().map(|(key, _)| key);
        // With `sender_chat`, `from` is a placeholder that every anonymous sender shares.
        if self.raw.get("sender_chat").is_some() || !self.raw["from"]["id"].is_i64() {
            Some("its sender is anonymous".into())
        } else if self.raw["from"]["is_bot"] == true {
            Some("it is from a bot".into())
        } else {
            let notice = keys.find(|key| NOTICES.split(' ').any(|start| key.starts_with(start)))?;
            Some(format!("it is a notice of the kind {notice}"))
        }
    }

    fn is_dm(&self) -> bool {
        self.envelope.chat.kind == "private"
    }

    fn topic(&self) -> Option<i64> {
        self.envelope.message_thread_id.filter(|_| self.envelope.is_topic_message)
    }
}

/// Returns `None` unless some message of the burst is for the bot.
pub fn combine(burst: &[Incoming<'_>], bot: &Bot) -> Result<Option<Message>> {
    let Some((asking, last)) = burst.iter().find(|it| it.is_for(bot)).zip(burst.last()) else { return Ok(None) };
    let (own, mut others): (Vec<_>, Vec<_>) =
        burst.iter().map(|it| Content::of(it.raw, bot)).map(|it| (it.own, it.others)).unzip();
    // Each picture of an album repeats the message that the album answers.
    others.dedup();
    let (text, quoted) = (join(own, "\n\n"), join(others, "\n"));

    let answered = burst.iter().flat_map(|it| content::parent(it.raw).into_iter().chain(it.raw.get("external_reply")));
    let files = burst.iter().map(|it| it.raw).chain(answered).flat_map(files::in_message).collect();
    let (chat, topic, _) = asking.source();
    let reply_to = (!asking.is_dm()).then_some(asking.envelope.message_id);
    let name = state::get(&chat.to_string())?.map(|old_id| String::from_utf8_lossy(&old_id).into());
    Ok(Some(Message {
        // Each bot numbers its private chats' messages from 1. If a burst has grown when Telegram sends it again, its
        // last message keeps the new part from being dropped as a repeat.
        id: format!("{}:{chat}:{}", bot.id, last.envelope.message_id),
        sent_at: last.envelope.date,
        sender: asking.raw["from"]["id"].to_string(),
        place: Some(Place { kind: if asking.is_dm() { SpaceKind::Dm } else { SpaceKind::Group }, name }),
        thread: topic.map(|topic| topic.to_string()).unwrap_or_default(),
        address: json!({"chat": chat, "topic": topic, "replyTo": reply_to, "files": chat_files::to_address(files)}),
        space: chat.to_string(),
        text: if text.is_empty() && !quoted.is_empty() { NO_COMMENT.into() } else { text },
        quoted: (!quoted.is_empty()).then_some(quoted),
    }))
}
