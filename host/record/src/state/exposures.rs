//! Stores what has exposed each conversation, the addresses that it may fetch unasked, and its latest long page.

use access::Source;
use anyhow::Result;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{OptionalExtension, ToSql, TransactionBehavior, params};
use sha2::{Digest, Sha256};
use tokio::task::block_in_place;

use super::{ConversationId, State};

const PAGE_KEPT_SECONDS: u32 = 3600;

pub struct KeptPage {
    pub asked_for: String,
    /// The address after any redirects.
    pub found_at: String,
    pub content_type: Vec<u8>,
    pub body: Vec<u8>,
}

/// How a conversation came by an address that its model didn't compose.
#[derive(Clone, Copy, PartialEq)]
pub enum AddressKind {
    Typed,
    Linked,
}

pub struct Exposures<'a> {
    pub(super) state: &'a State,
}

impl Exposures<'_> {
    pub fn sources(&self, conversation: ConversationId) -> Result<Vec<Source>> {
        let query = "SELECT coalesce(exposure, '[]') FROM conversations WHERE id = ?";
        let json: String =
            self.state.database().prepare_cached(query)?.query_row([conversation.0], |row| row.get(0))?;
        Ok(serde_json::from_str(&json)?)
    }

    /// A power cut must not leave a conversation with the text but without its exposure. The text is stored later, in
    /// the same database, so the order of the writes is enough.
    pub fn set_sources(&self, conversation: ConversationId, sources: &[Source]) -> Result<()> {
        let update = "UPDATE conversations SET exposure = ? WHERE id = ?";
        self.state.database().execute(update, params![serde_json::to_string(sources)?, conversation.0])?;
        Ok(())
    }

    pub fn add_addresses(&self, conversation: ConversationId, addresses: &[String], kind: AddressKind) -> Result<()> {
        block_in_place(|| {
            let mut database = self.state.database();
            let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let upsert =
                "INSERT INTO known_addresses VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET is_typed = 1 WHERE ?3";
            for address in addresses {
                let values = params![conversation.0, digest(address), kind == AddressKind::Typed];
                transaction.prepare_cached(upsert)?.execute(values)?;
            }
            Ok(transaction.commit()?)
        })
    }

    /// Whether a known address may be fetched. A typed one is free once. Every other fetch is counted, up to `most`,
    /// since even repeating one tells its server something.
    pub fn try_to_follow(&self, conversation: ConversationId, address: &str, most: u32) -> Result<bool> {
        let (database, digest) = (self.state.database(), digest(address));
        let use_typed = "UPDATE known_addresses SET is_typed = 0 WHERE conversation = ? AND digest = ? AND is_typed";
        let count = "UPDATE conversations SET links_followed = links_followed + 1 WHERE id = ?1 AND links_followed < ?3
                     AND EXISTS (SELECT 1 FROM known_addresses WHERE conversation = ?1 AND digest = ?2)";
        Ok(database.execute(use_typed, params![conversation.0, digest])? > 0
            || database.execute(count, params![conversation.0, digest, most])? > 0)
    }

    pub fn reset_followed_links(&self, conversation: ConversationId) -> Result<()> {
        let update = "UPDATE conversations SET links_followed = 0 WHERE id = ? AND links_followed > 0";
        self.state.database().prepare_cached(update)?.execute([conversation.0])?;
        Ok(())
    }

    /// Replaces the conversation's kept page, and drops those that others no longer need.
    pub fn keep_page(&self, conversation: ConversationId, page: &KeptPage) -> Result<()> {
        let (database, KeptPage { asked_for, found_at, content_type, body }) = (self.state.database(), page);
        database.execute("DELETE FROM kept_pages WHERE fetched < unixepoch() - ?", [PAGE_KEPT_SECONDS])?;
        let values = params![conversation.0, asked_for, found_at, content_type, body];
        Ok(database.execute("REPLACE INTO kept_pages VALUES (?, unixepoch(), ?, ?, ?, ?)", values).map(drop)?)
    }

    pub fn kept_page(&self, conversation: ConversationId, address: &str) -> Result<Option<KeptPage>> {
        let query = "SELECT asked_for, found_at, content_type, body FROM kept_pages
                     WHERE conversation = ? AND ? IN (asked_for, found_at) AND fetched >= unixepoch() - ?";
        let values = params![conversation.0, address, PAGE_KEPT_SECONDS];
        let found = self.state.database().query_row(query, values, |row| row.try_into()).optional()?;
        Ok(found.map(|(asked_for, found_at, content_type, body)| KeptPage { asked_for, found_at, content_type, body }))
    }
}

fn digest(address: &str) -> [u8; 32] {
    Sha256::digest(address).into()
}

/// The value of an `outside` column.
pub(super) struct Origins(pub Vec<String>);

impl ToSql for Origins {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        (!self.0.is_empty()).then(|| serde_json::json!(self.0).to_string()).to_sql(assign)
    }
}

impl FromSql for Origins {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str_or_null()?.unwrap_or("[]")).map(Self).map_err(FromSqlError::other)
    }
}
