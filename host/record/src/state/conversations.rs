//! Stores conversations, their turns, and the versions of the files that they have seen.

use anyhow::Result;
use rusqlite::{OptionalExtension, params};

use super::State;

#[derive(Clone, Copy)]
pub struct ConversationId(pub(super) i64);

impl ConversationId {
    pub fn id(self) -> i64 {
        self.0
    }
}

pub struct PastTurn {
    pub executor: String,
    pub prompt: String,
    pub reply: String,
    pub checkpoint: Option<String>,
}

pub struct Conversations<'a> {
    pub(super) state: &'a State,
}

impl Conversations<'_> {
    /// Returns the latest conversation under `key`, or starts one if there is none.
    pub fn resume(&self, key: &str) -> Result<ConversationId> {
        let query = "SELECT id, used = unixepoch() FROM conversations WHERE key = ? ORDER BY id DESC LIMIT 1";
        let newest = self.state.database().prepare_cached(query)?.query_row([key], |row| row.try_into()).optional()?;
        let Some((id, is_timestamp_current)): Option<(i64, bool)> = newest else { return self.start(key) };
        if !is_timestamp_current {
            self.state.database().execute("UPDATE conversations SET used = unixepoch() WHERE id = ?", [id])?;
        }
        Ok(ConversationId(id))
    }

    /// Starts a conversation. That ends any other under `key`, so their scratch space and known addresses go.
    pub fn start(&self, key: &str) -> Result<ConversationId> {
        for table in ["scratch", "known_addresses"] {
            let empty =
                format!("DELETE FROM {table} WHERE conversation IN (SELECT id FROM conversations WHERE key = ?)");
            self.state.database().prepare_cached(&empty)?.execute([key])?;
        }
        let insert = "INSERT INTO conversations (key, used) VALUES (?, unixepoch())";
        Ok(ConversationId(self.state.database().prepare_cached(insert)?.insert([key])?))
    }

    /// Among the conversations whose keys start with `key`, returns the one that had the latest turn, unless its key is
    /// `key` itself or a conversation has been started under `key` since.
    pub fn latest_beside(&self, key: &str) -> Result<Option<ConversationId>> {
        let query = "SELECT conversations.id, key != ?1
                            AND conversations.id > (SELECT coalesce(max(id), 0) FROM conversations WHERE key = ?1)
                     FROM conversations JOIN turns ON turns.conversation = conversations.id
                     WHERE key >= ?1 AND key < ?1 || '~' ORDER BY turns.id DESC LIMIT 1";
        let latest: Option<(i64, bool)> =
            self.state.database().query_row(query, [key], |row| row.try_into()).optional()?;
        Ok(latest.filter(|(_, is_beside)| *is_beside).map(|(id, _)| ConversationId(id)))
    }

    /// Clears the key of this conversation and of the others that share it, so that none of them can be resumed.
    pub fn retire(&self, conversation: ConversationId) -> Result<()> {
        let update = "UPDATE conversations SET key = '' WHERE key = (SELECT key FROM conversations WHERE id = ?)";
        Ok(self.state.database().execute(update, [conversation.0]).map(drop)?)
    }

    pub fn count_turns(&self, conversation: ConversationId) -> Result<u32> {
        let query = "SELECT count(*) FROM turns WHERE conversation = ?";
        Ok(self.state.database().query_row(query, [conversation.0], |row| row.get(0))?)
    }

    /// The last `count` turns, newest first.
    pub fn recent_turns(&self, conversation: ConversationId, count: u32) -> Result<Vec<PastTurn>> {
        let database = self.state.database();
        let mut query = database.prepare_cached(
            "SELECT executor, prompt, reply, checkpoint FROM turns WHERE conversation = ? ORDER BY id DESC LIMIT ?",
        )?;
        let turns = query.query_map(params![conversation.0, count], |row| {
            Ok(PastTurn { executor: row.get(0)?, prompt: row.get(1)?, reply: row.get(2)?, checkpoint: row.get(3)? })
        })?;
        Ok(turns.collect::<Result<_, _>>()?)
    }

    /// Returns the row to give `update_turn`.
    pub fn add_turn(&self, conversation: ConversationId, executor: &str, prompt: &str, reply: &str) -> Result<i64> {
        let insert = "INSERT INTO turns (conversation, executor, prompt, reply) VALUES (?, ?, ?, ?)";
        Ok(self.state.database().prepare_cached(insert)?.insert(params![conversation.0, executor, prompt, reply])?)
    }

    /// Updates a turn's reply. If `checkpoint` is `None`, the stored checkpoint is kept.
    pub fn update_turn(&self, row: i64, reply: &str, checkpoint: Option<&str>) -> Result<()> {
        let update = "UPDATE turns SET reply = ?, checkpoint = coalesce(?, checkpoint) WHERE id = ?";
        self.state.database().prepare_cached(update)?.execute(params![reply, checkpoint, row])?;
        Ok(())
    }

    pub fn seen_version(&self, conversation: ConversationId, path: &str) -> Result<Option<String>> {
        let query = "SELECT version FROM seen WHERE conversation = ? AND path = ?";
        let database = self.state.database();
        Ok(database.prepare_cached(query)?.query_row(params![conversation.0, path], |row| row.get(0)).optional()?)
    }

    pub fn mark_seen(&self, conversation: ConversationId, path: &str, version: &str) -> Result<()> {
        let upsert = "INSERT INTO seen VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET version = ?3 WHERE version != ?3";
        self.state.database().prepare_cached(upsert)?.execute(params![conversation.0, path, version])?;
        Ok(())
    }
}
