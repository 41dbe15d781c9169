//! Picks out the Telegram messages that are for the agent, and extracts their text.

use openstation_sdk::connector::{Message, Place, SpaceKind};
use openstation_sdk::{Result, progress, state};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::Bot;

const COMMANDS: [&str; 4] = ["/ask", "/undo", "/new", "/help"];
const MEDIA: [&str; 6] = ["photo", "document", "voice", "audio", "video", "video_note"];

#[derive(Deserialize)]
pub struct Incoming {
    message_id: i64,
    date: Option<u64>,
    chat: Chat,
    from: Option<User>,
    #[serde(default, alias = "caption")]
    text: String,
    #[serde(default, alias = "caption_entities")]
    entities: Vec<Entity>,
    message_thread_id: Option<i64>,
    #[serde(default)]
    is_topic_message: bool,
    reply_to_message: Option<Box<Incoming>>,
    migrate_to_chat_id: Option<i64>,
    migrate_from_chat_id: Option<i64>,
    #[serde(flatten)]
    others: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
struct Chat {
    id: i64,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct User {
    id: i64,
    #[serde(default)]
    is_bot: bool,
}

#[derive(Deserialize)]
struct Entity {
    #[serde(rename = "type")]
    kind: String,
    /// `offset` and `length` are in UTF-16 code units.
    offset: usize,
    length: usize,
    user: Option<User>,
}

impl Incoming {
    /// Records that a group's id has changed. The old id becomes the group's name, so that the route and limits
    /// configured for the old id still apply.
    pub fn note_migration(&self) -> Result<()> {
        let (old, new) = match (self.migrate_from_chat_id, self.migrate_to_chat_id) {
            (Some(old), _) => (old, self.chat.id),
            (_, Some(new)) => (self.chat.id, new),
            _ => return Ok(()),
        };
        progress(&format!("the group {old} is now {new}; use that id in the configuration"));
        match state::set(&new.to_string(), old.to_string().as_bytes()) {
            // Anyone can make groups, so a full quota mustn't stop the bot.
            Err(error) if error.code == "limit_exceeded" => Ok(()),
            stored => stored,
        }
    }

    pub fn into_message(self, bot: &Bot) -> Result<Option<Message>> {
        // With `sender_chat`, `from` is a placeholder that every anonymous sender shares.
        let Some(sender) = self.from.as_ref().filter(|user| !user.is_bot && !self.has("sender_chat")) else {
            return Ok(None);
        };
        // In a topic, every message is a reply to the one that opened it.
        let parent = self.reply_to_message.as_deref().filter(|parent| !parent.has("forum_topic_created"));
        let answers_bot = parent.and_then(|parent| parent.from.as_ref()).is_some_and(|user| user.id == bot.id);
        let (is_dm, has_media) = (self.chat.kind == "private", MEDIA.iter().any(|key| self.has(key)));
        let Some((said, names_bot)) = self.without_bot_name(bot) else { return Ok(None) };
        if !(is_dm || answers_bot || names_bot) || (self.text.is_empty() && !has_media) {
            return Ok(None);
        }

        let (mut text, quoted) = match self.has("forward_origin") {
            true => ("(They forwarded this, with no comment.)".into(), Some(self.text.clone())),
            false => (said, parent.map(|parent| parent.text.clone())),
        };
        if has_media && !text.is_empty() {
            text += "\n\n(An attachment was left out: only text is read.)";
        }
        let (space, topic) = (self.chat.id.to_string(), self.message_thread_id.filter(|_| self.is_topic_message));
        let name = state::get(&space)?.map(|old_id| String::from_utf8_lossy(&old_id).into());
        Ok(Some(Message {
            // Each bot numbers its private chats' messages from 1.
            id: format!("{}:{space}:{}", bot.id, self.message_id),
            sent_at: self.date,
            sender: sender.id.to_string(),
            place: Some(Place { kind: if is_dm { SpaceKind::Dm } else { SpaceKind::Group }, name }),
            thread: topic.map(|topic| topic.to_string()).unwrap_or_default(),
            address: json!({"chat": self.chat.id, "topic": topic, "replyTo": (!is_dm).then_some(self.message_id)}),
            space,
            text,
            quoted,
        }))
    }

    fn has(&self, key: &str) -> bool {
        self.others.contains_key(key)
    }

    /// Returns the text without the bot's name, and whether the text addresses the bot. Returns `None` for a command to
    /// another bot.
    fn without_bot_name(&self, bot: &Bot) -> Option<(String, bool)> {
        let mut units: Vec<u16> = self.text.encode_utf16().collect();
        let is_own = |name: &str| name.eq_ignore_ascii_case(&bot.username);
        let mut names_bot = false;
        for entity in self.entities.iter().rev() {
            let range = entity.offset..entity.offset.saturating_add(entity.length);
            let Some(word) = units.get(range.clone()).map(String::from_utf16_lossy) else { continue };
            let kept = match (&*entity.kind, word.split_once('@')) {
                ("mention", Some((_, name))) if is_own(name) => "",
                ("text_mention", _) if entity.user.as_ref().is_some_and(|user| user.id == bot.id) => "",
                ("bot_command", Some((command, name))) if entity.offset == 0 => is_own(name).then_some(command)?,
                // In a group, a command that isn't in `COMMANDS` may be meant for another bot.
                ("bot_command", None) if entity.offset == 0 && COMMANDS.contains(&&*word) => &word,
                _ => continue,
            };
            // `/ask` stands in for a mention in groups where Telegram doesn't pass mentions to the bot.
            units.splice(range, if kept == "/ask" { "" } else { kept }.encode_utf16());
            names_bot = true;
        }
        Some((String::from_utf16_lossy(&units).trim_start_matches([':', ',']).trim().into(), names_bot))
    }
}
