//! Remembers the signed requests that each webhook has taken, so that a replay is recognised.

use anyhow::Result;
use jiff::Timestamp;

use super::State;

pub struct WebhookRequests<'a> {
    pub(super) state: &'a State,
}

impl WebhookRequests<'_> {
    pub fn contains(&self, connector: &str, digest: &[u8]) -> Result<bool> {
        let query = "SELECT 1 FROM webhook_requests WHERE connector = ? AND digest = ?";
        Ok(self.state.database().prepare_cached(query)?.exists((connector, digest))?)
    }

    pub fn add(&self, connector: &str, digest: &[u8], expires: Option<Timestamp>) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO webhook_requests (connector, digest, expires) VALUES (?, ?, ?)";
        let values = (connector, digest, expires.map(Timestamp::as_second));
        self.state.durably(|database| database.execute(insert, values).map(drop))
    }
}
