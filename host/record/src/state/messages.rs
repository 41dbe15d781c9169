//! The inbox and the outbox. A message is stored before it is acknowledged, and kept until its reply is sent.

use anyhow::Result;
use config::Space;
use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::{PersonalSchedule, State};

#[derive(Clone, Copy)]
pub struct MessageId(pub(super) i64);

/// What was said, by whom, and where. It is stored, so it can only gain fields.
#[derive(Serialize, Deserialize, Default, Clone)]
pub struct Incoming {
    /// The sender's handle, or a schedule's name.
    pub sender: String,
    /// If the space has no `kind`, its connector hasn't described it yet.
    pub space: Space,
    pub space_name: Option<String>,
    pub thread: String,
    /// The agent that a schedule names, if any.
    pub agent: Option<String>,
    /// The sender's own schedule, if this is one of its runs. They then wrote nothing, and `text` is empty.
    pub schedule: Option<Box<PersonalSchedule>>,
    pub text: String,
    pub quoted: Option<String>,
    pub address: Option<String>,
}

/// It is stored as JSON until it has been sent, so its keys can't change.
#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    /// Whether the reply tells the sender that they aren't allowed in.
    #[serde(rename = "is_turning_away")]
    pub is_refusal: bool,
}

impl<T: Into<String>> From<T> for Reply {
    fn from(text: T) -> Self {
        Self { text: text.into(), is_refusal: false }
    }
}

/// Identifies the queue for one thread of one source. Messages with the same key are handled in order.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct QueueKey {
    pub source: String,
    pub name: String,
}

pub struct NewMessage {
    pub queue_key: QueueKey,
    pub key: String,
    pub incoming: Incoming,
    /// The reply, for a message that is answered without a turn.
    pub reply: Option<Reply>,
}

pub struct Message {
    pub id: MessageId,
    pub source: String,
    pub key: String,
    pub at: Timestamp,
    pub incoming: Incoming,
    /// How many times a turn has started for this message.
    pub starts: u32,
    /// Whether any of those turns got as far as a tool call.
    pub has_acted: bool,
    pub reply: Option<Reply>,
    pub parts_sent: u32,
}

pub struct Messages<'a> {
    pub(super) state: &'a State,
}

impl Messages<'_> {
    pub fn contains(&self, source: &str, key: &str) -> Result<bool> {
        let query = "SELECT 1 FROM messages WHERE source = ? AND key = ?";
        Ok(self.state.database().prepare_cached(query)?.exists([source, key])?)
    }

    /// Stores a message. Returns `None` if it is a duplicate of a stored message.
    pub fn store(&self, message: &NewMessage) -> Result<Option<MessageId>> {
        self.state.durably(|database| insert(database, message))
    }

    /// Returns the unfinished messages and their queue keys, oldest first.
    pub fn unfinished(&self) -> Result<Vec<(MessageId, QueueKey)>> {
        let database = self.state.database();
        let mut query =
            database.prepare("SELECT id, source, lane FROM messages WHERE letter IS NOT NULL ORDER BY id")?;
        Ok(query
            .query_map([], |row| Ok((MessageId(row.get(0)?), QueueKey { source: row.get(1)?, name: row.get(2)? })))?
            .collect::<Result<_, _>>()?)
    }

    pub fn get(&self, id: MessageId) -> Result<Message> {
        let query = "SELECT source, key, at, letter, starts, has_acted, reply, parts_sent FROM messages WHERE id = ?";
        self.state.database().query_row_and_then(query, [id.0], |row| {
            Ok(Message {
                id,
                source: row.get(0)?,
                key: row.get(1)?,
                at: Timestamp::from_second(row.get(2)?)?,
                incoming: serde_json::from_str(row.get_ref(3)?.as_str()?)?,
                starts: row.get(4)?,
                has_acted: row.get(5)?,
                reply: row.get_ref(6)?.as_str_or_null()?.map(serde_json::from_str).transpose()?,
                parts_sent: row.get(7)?,
            })
        })
    }

    pub fn mark_started(&self, id: MessageId) -> Result<()> {
        self.update("starts = starts + 1", [id.0])
    }

    pub fn mark_acting(&self, id: MessageId) -> Result<()> {
        self.state
            .durably(|database| database.execute("UPDATE messages SET has_acted = 1 WHERE id = ?", [id.0]))
            .map(drop)
    }

    pub fn store_reply(&self, id: MessageId, reply: &Reply) -> Result<()> {
        self.update("reply = ?2", params![id.0, serde_json::to_string(reply)?])
    }

    pub fn mark_sent(&self, id: MessageId, parts: u32) -> Result<()> {
        self.update("parts_sent = ?2", params![id.0, parts])
    }

    /// Clears the message's content, and keeps only what is needed to recognise a duplicate.
    pub fn mark_done(&self, id: MessageId) -> Result<()> {
        self.update("letter = NULL, reply = NULL, lane = ''", [id.0])
    }

    fn update(&self, change: &str, values: impl rusqlite::Params) -> Result<()> {
        self.state
            .database()
            .prepare_cached(&format!("UPDATE messages SET {change} WHERE id = ?1"))?
            .execute(values)?;
        Ok(())
    }
}

pub(super) fn insert(database: &Connection, message: &NewMessage) -> rusqlite::Result<Option<MessageId>> {
    let NewMessage { queue_key: QueueKey { source, name: queue_key }, key, incoming, reply } = message;
    let (incoming, reply) =
        (serde_json::json!(incoming).to_string(), reply.as_ref().map(|it| serde_json::json!(it).to_string()));
    let insert =
        "INSERT OR IGNORE INTO messages (source, key, lane, at, letter, reply) VALUES (?, ?, ?, unixepoch(), ?, ?)";
    // `execute`, unlike a query with RETURNING, reports a commit that fails.
    let count = database.prepare_cached(insert)?.execute(params![source, key, queue_key, incoming, reply])?;
    Ok((count > 0).then(|| MessageId(database.last_insert_rowid())))
}

#[cfg(test)]
mod tests {
    use super::Reply;

    #[test]
    fn a_reply_that_the_released_version_left_unsent_can_be_read() {
        let reply: Reply = serde_json::from_str(r#"{"text":"Sorry.","is_turning_away":true}"#).unwrap();
        assert_eq!((&*reply.text, reply.is_refusal), ("Sorry.", true));
    }
}
