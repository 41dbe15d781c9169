//! Stores what has exposed each conversation, and the web addresses that it may still fetch without an approval.

use access::Source;
use anyhow::Result;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{OptionalExtension, ToSql, TransactionBehavior, params};
use sha2::{Digest, Sha256};
use tokio::task::block_in_place;

use super::{ConversationId, State};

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

    pub fn find_address(&self, conversation: ConversationId, address: &str) -> Result<Option<AddressKind>> {
        let query = "SELECT is_typed FROM known_addresses WHERE conversation = ? AND digest = ?";
        let found = self.state.database().query_row(query, params![conversation.0, digest(address)], |row| row.get(0));
        Ok(found.optional()?.map(|is_typed| if is_typed { AddressKind::Typed } else { AddressKind::Linked }))
    }

    /// Counts a link as followed, unless `most` have been already. Reading on in the latest one isn't counted.
    pub fn try_to_follow(&self, conversation: ConversationId, address: &str, most: u32) -> Result<bool> {
        let update = "UPDATE conversations SET links_followed = links_followed + (last_link IS NOT ?2), last_link = ?2
                      WHERE id = ?1 AND (links_followed < ?3 OR last_link IS ?2)";
        Ok(self.state.database().execute(update, params![conversation.0, digest(address), most])? > 0)
    }

    pub fn reset_followed_links(&self, conversation: ConversationId) -> Result<()> {
        let update = "UPDATE conversations SET links_followed = 0 WHERE id = ? AND links_followed > 0";
        self.state.database().prepare_cached(update)?.execute([conversation.0])?;
        Ok(())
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
