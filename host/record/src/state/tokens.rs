//! Actors' tokens. Only their digests are kept.

use anyhow::Result;
use base::secrets::digest;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row, params};
use serde::Serialize;

use super::State;

const COLUMNS: &str = "id, actor, label, created, last_used, revoked";
/// `last_used` is updated at most this often, so that most requests write nothing.
const LAST_USE_RESOLUTION_SECONDS: i64 = 60;

#[derive(Serialize, Clone, Default)]
pub struct Token {
    pub id: String,
    pub actor: String,
    pub label: String,
    pub created: Timestamp,
    pub last_used: Option<Timestamp>,
    pub revoked: Option<Timestamp>,
}

impl Token {
    /// How the log names whoever holds this token.
    pub fn holder(&self) -> String {
        format!("{} ({})", self.actor, self.label)
    }

    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let time = |index| {
            Ok::<_, rusqlite::Error>(row.get::<_, Option<i64>>(index)?.and_then(|it| Timestamp::from_second(it).ok()))
        };
        let created = time(3)?.unwrap_or_default();
        Ok(Self {
            id: row.get(0)?,
            actor: row.get(1)?,
            label: row.get(2)?,
            created,
            last_used: time(4)?,
            revoked: time(5)?,
        })
    }
}

pub struct ActorTokens<'a> {
    pub(super) state: &'a State,
}

impl ActorTokens<'_> {
    /// Creates a token, and returns its id and its secret. The secret can't be retrieved later.
    pub fn create(&self, actor: &str, label: &str) -> Result<(String, String)> {
        let (id, secret) = (format!("t-{}", base::random::hex(4)), format!("ost_{}", base::random::hex(32)));
        let insert = "INSERT INTO tokens (id, digest, actor, label, created) VALUES (?, ?, ?, ?, unixepoch())";
        self.state.durably(|database| database.execute(insert, params![id, digest(&secret), actor, label]))?;
        Ok((id, secret))
    }

    pub fn list(&self) -> Result<Vec<Token>> {
        let database = self.state.database();
        let mut query = database.prepare(&format!("SELECT {COLUMNS} FROM tokens ORDER BY rowid"))?;
        Ok(query.query_map([], Token::from_row)?.collect::<Result<_, _>>()?)
    }

    /// Revokes a token, and returns whether it exists.
    pub fn revoke(&self, id: &str) -> Result<bool> {
        let update = "UPDATE tokens SET revoked = coalesce(revoked, unixepoch()) WHERE id = ?";
        Ok(self.state.durably(|database| database.execute(update, [id]))? > 0)
    }

    /// Finds the revoked token with this secret, so that the log can say who tried to use it.
    pub fn find_revoked(&self, secret: &str) -> Result<Option<Token>> {
        let query = format!("SELECT {COLUMNS} FROM tokens WHERE digest = ? AND revoked IS NOT NULL");
        Ok(self.state.database().query_row(&query, [digest(secret)], Token::from_row).optional()?)
    }

    /// Finds the unrevoked token with this secret. Nothing is cached, so revoking a token takes effect at once.
    pub fn authenticate(&self, secret: &str) -> Result<Option<Token>> {
        self.state.ensure_in_place()?;
        let database = self.state.database();
        let mut query =
            database.prepare_cached(&format!("SELECT {COLUMNS} FROM tokens WHERE digest = ? AND revoked IS NULL"))?;
        let token = query.query_row([digest(secret)], Token::from_row).optional()?;
        let is_recent =
            |used: Timestamp| (Timestamp::now().as_second() - used.as_second()).abs() < LAST_USE_RESOLUTION_SECONDS;
        if let Some(token) = token.as_ref().filter(|token| !token.last_used.is_some_and(is_recent)) {
            database.execute("UPDATE tokens SET last_used = unixepoch() WHERE id = ?", [&token.id])?;
        }
        Ok(token)
    }
}
