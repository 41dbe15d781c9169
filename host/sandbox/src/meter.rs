//! What the sandbox tells the host about an executor's requests, so that budgets don't depend on the plugin.

use anyhow::Result;
use async_trait::async_trait;
use errors::Failure;
use record::state::{EntryId, Tokens};

#[async_trait]
pub trait Meter: Send + Sync {
    /// Fails once a budget is used up.
    async fn check(&self) -> Result<(), Failure>;
    /// Like `check`, and also records an estimate for a request of this size that is about to be sent.
    async fn begin(&self, bytes: usize) -> Result<EntryId, Failure>;
    /// Removes the estimate for a request that the service rejected or never received.
    fn cancel(&self, request: EntryId);
    /// Records the tokens that the host itself has seen the last request use so far.
    fn observe(&self, model: &str, tokens: Tokens) -> Result<()>;
    /// Records the cost that the plugin reports for the last request. This and `mark_estimated` are called before
    /// `report`.
    fn report_cost(&self, usd: f64);
    fn mark_estimated(&self);
    /// Records the tokens that the plugin reports for the last request, which completes that request.
    fn report(&self, model: &str, tokens: Tokens) -> Result<()>;
}
