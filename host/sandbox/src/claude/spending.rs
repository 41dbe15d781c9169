//! Tracks what the CLI spends. Its requests don't pass through the host, but its events give each request's tokens.

use std::sync::Arc;

use anyhow::Result;
use record::state::{EntryId, Tokens};
use serde_json::Value;

use crate::Meter;

const TOKEN_KEYS: [&str; 4] =
    ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];

/// Records a whole run of the CLI as one ledger entry, which grows with each reply.
pub struct Spending {
    meter: Arc<dyn Meter>,
    /// The estimated entry, which is cancelled if the CLI ends before it can have sent a request. This is cleared once
    /// the CLI has listed the host's tools, since it is then about to ask the model.
    cancellable_entry: Option<EntryId>,
    model: String,
    earlier_replies: Tokens,
    /// The id and the token counts of the reply that is being received.
    reply: Option<(Value, [u64; 4])>,
}

impl Spending {
    pub async fn begin(meter: Arc<dyn Meter>, bytes: usize) -> Result<Self> {
        let cancellable_entry = Some(meter.begin(bytes).await?);
        Ok(Self { meter, cancellable_entry, model: String::new(), earlier_replies: Tokens::default(), reply: None })
    }

    /// Adds an event's tokens to the ledger. Fails if a new reply starts after a budget is used up, which ends the CLI.
    pub async fn record_event(&mut self, event: &Value) -> Result<()> {
        let streamed = &event["event"];
        let message = match event["type"].as_str() {
            Some("system") if event["subtype"] == "init" => {
                self.cancellable_entry = None;
                self.model = format!("{:.200}", event["model"].as_str().unwrap_or_default());
                return Ok(());
            }
            Some("stream_event") if streamed["type"] == "message_start" => &streamed["message"],
            Some("stream_event") if streamed["type"] == "message_delta" => streamed,
            // After a broken stream, the CLI asks again without streaming. Its own errors also come as `assistant`
            // events, from the model `<synthetic>`.
            Some("assistant") if event["message"]["model"] != "<synthetic>" => &event["message"],
            _ => return Ok(()),
        };
        if !message["usage"].is_object() {
            return Ok(());
        }
        let is_new_reply = |(id, _): &mut (Value, _)| !message["id"].is_null() && *id != message["id"];
        let budget_check = match self.reply.take_if(is_new_reply) {
            Some((_, counts)) => {
                self.earlier_replies = self.earlier_replies.plus(Tokens::from_array(counts));
                self.meter.check().await
            }
            None => Ok(()),
        };
        let (_, counts) = self.reply.get_or_insert_with(|| (message["id"].clone(), [0; 4]));
        for (count, key) in counts.iter_mut().zip(TOKEN_KEYS) {
            *count = message["usage"][key].as_u64().unwrap_or(0).max(*count);
        }
        self.meter.observe(&self.model, self.earlier_replies.plus(Tokens::from_array(*counts)))?;
        Ok(budget_check?)
    }
}

impl Drop for Spending {
    fn drop(&mut self) {
        if let Some(entry) = self.cancellable_entry {
            self.meter.cancel(entry);
        }
    }
}
