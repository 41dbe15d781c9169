//! Follows what the CLI spends. Its requests don't pass through the host, but its events give each one's tokens.

use std::sync::Arc;

use anyhow::Result;
use record::state::{EntryId, Tokens};
use serde_json::Value;

use crate::Meter;

const COUNTS: [&str; 4] = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];

/// A whole run of the CLI is one entry in the ledger, which grows.
pub struct Spending {
    meter: Arc<dyn Meter>,
    /// The estimate, until the CLI has shown that it holds our tools and so is about to ask the model.
    unstarted: Option<EntryId>,
    model: String,
    earlier_replies: Tokens,
    /// The id and the counts of the reply that is coming in.
    reply: Option<(Value, [u64; 4])>,
}

impl Spending {
    pub async fn begin(meter: Arc<dyn Meter>, bytes: usize) -> Result<Self> {
        let unstarted = Some(meter.begin(bytes).await?);
        Ok(Self { meter, unstarted, model: String::new(), earlier_replies: Tokens::default(), reply: None })
    }

    /// Fails at the start of a reply that was asked for past a budget, which ends the CLI.
    pub async fn follow(&mut self, event: &Value) -> Result<()> {
        let streamed = &event["event"];
        let message = match event["type"].as_str() {
            Some("system") if event["subtype"] == "init" => {
                self.unstarted = None;
                self.model = format!("{:.200}", event["model"].as_str().unwrap_or_default());
                return Ok(());
            }
            Some("stream_event") if streamed["type"] == "message_start" => &streamed["message"],
            Some("stream_event") if streamed["type"] == "message_delta" => streamed,
            // After a broken stream, the CLI asks again without streaming. It also words its own errors this way.
            Some("assistant") if event["message"]["model"] != "<synthetic>" => &event["message"],
            _ => return Ok(()),
        };
        if !message["usage"].is_object() {
            return Ok(());
        }
        let is_another = |(id, _): &mut (Value, _)| !message["id"].is_null() && *id != message["id"];
        let verdict = match self.reply.take_if(is_another) {
            Some((_, counts)) => {
                self.earlier_replies = self.earlier_replies.plus(Tokens::from_array(counts));
                self.meter.check().await
            }
            None => Ok(()),
        };
        let (_, counts) = self.reply.get_or_insert_with(|| (message["id"].clone(), [0; 4]));
        for (count, key) in counts.iter_mut().zip(COUNTS) {
            *count = message["usage"][key].as_u64().unwrap_or(0).max(*count);
        }
        self.meter.observe(&self.model, self.earlier_replies.plus(Tokens::from_array(*counts)))?;
        Ok(verdict?)
    }
}

impl Drop for Spending {
    fn drop(&mut self) {
        self.unstarted.into_iter().for_each(|request| self.meter.cancel(request));
    }
}
