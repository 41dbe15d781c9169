//! Passes a reply on to the host as it streams in: its text without the reasoning, and then its usage and cost.

use model_text::{ReasoningFilter, Visible, generated_bytes};
use openstation_sdk::executor::{self, Usage};
use serde_json::Value;

/// The same ratio that the host uses to estimate a request's tokens.
const BYTES_PER_TOKEN: usize = 4;

#[derive(Default)]
pub struct Incoming {
    pub usage: Option<Usage>,
    /// The cost in US dollars, if the service reports it.
    pub cost: Option<f64>,
    pub filter: ReasoningFilter,
    generated_bytes: usize,
    is_silent: bool,
}

impl Incoming {
    /// Creates an `Incoming` that reports usage but shows no text.
    pub(crate) fn silent() -> Self {
        Self { is_silent: true, ..Self::default() }
    }

    /// Records a fragment's size, so that usage can be estimated if the service never reports it.
    pub fn measure(&mut self, fragment: &Value) {
        self.generated_bytes += generated_bytes(fragment);
    }

    pub fn say(&mut self, text: &str) {
        let visible = self.filter.push(text);
        self.show(visible);
    }

    /// Shows any remaining text and reports the usage. Returns the server's count of input tokens, if it gave one.
    pub(crate) fn finish(mut self, model: &str, is_whole: bool) -> Option<u64> {
        let rest = std::mem::take(&mut self.filter).finish();
        self.show(rest);

        let usage = self.usage.unwrap_or_default();
        let total_input = usage.input.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
        // Some servers report zeros. Treat that as no count, or every request would look free.
        let input_tokens = (total_input > 0).then_some(total_input);
        let estimated_output = self.generated_bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        if let Some(cost) = self.cost {
            executor::report_cost(cost);
        }
        match input_tokens.is_some() && (is_whole || usage.output >= estimated_output) {
            true => executor::report_usage(model, usage),
            false => executor::report_estimate(model, Usage { output: usage.output.max(estimated_output), ..usage }),
        }
        input_tokens
    }

    fn show(&self, visible: Visible) {
        if !self.is_silent {
            if visible.retracts {
                executor::retract();
            }
            executor::say(&visible.text);
        }
    }
}
