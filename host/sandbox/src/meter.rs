//! What the sandbox tells the host about an executor's requests, so that budgets don't depend on the plugin.

use anyhow::Result;
use async_trait::async_trait;
use errors::Failure;
use record::state::{EntryId, Tokens};

#[async_trait]
pub trait Meter: Send + Sync {
    /// Fails once a budget is used up.
    async fn check(&self) -> Result<(), Failure>;
    /// The same, for a request of this size that is about to be sent.
    async fn begin(&self, bytes: usize) -> Result<EntryId, Failure>;
    /// The service turned the request down, or never got it.
    fn cancel(&self, request: EntryId);
    /// What the last request has taken so far, as the host has seen it.
    fn observe(&self, model: &str, tokens: Tokens) -> Result<()>;
    /// The plugin's word on the last request's cost. This and `mark_estimated` come before `report`.
    fn report_cost(&self, usd: f64);
    fn mark_estimated(&self);
    /// The plugin's word on the last request, which ends it.
    fn report(&self, model: &str, tokens: Tokens) -> Result<()>;
}
