//! What is passed on from a reply as it streams in: its text without reasoning, and what it cost.

use model_text::{ReasoningFilter, Visible, generated_bytes};
use openstation_sdk::executor::{self, Usage};
use serde_json::Value;

/// As the host estimates a request.
const BYTES_PER_TOKEN: usize = 4;

#[derive(Default)]
pub struct Incoming {
    pub usage: Option<Usage>,
    /// In US dollars, if the service says.
    pub cost: Option<f64>,
    pub filter: ReasoningFilter,
    generated_bytes: usize,
    is_silent: bool,
}

impl Incoming {
    /// For a reply that nobody should see.
    pub(crate) fn silent() -> Self {
        Self { is_silent: true, ..Self::default() }
    }

    /// Takes note of a fragment's size, in case the service's own count never comes.
    pub fn measure(&mut self, fragment: &Value) {
        self.generated_bytes += generated_bytes(fragment);
    }

    pub fn say(&mut self, text: &str) {
        let visible = self.filter.push(text);
        self.show(visible);
    }

    /// Gives the tokens that the server counted in the request.
    pub(crate) fn finish(mut self, model: &str, is_whole: bool) -> Option<u64> {
        let rest = std::mem::take(&mut self.filter).finish();
        self.show(rest);

        let usage = self.usage.unwrap_or_default();
        // Some servers fill in zeros, which would make every request free.
        let read =
            Some(usage.input.saturating_add(usage.cache_read).saturating_add(usage.cache_write)).filter(|it| *it > 0);
        let estimated_output = self.generated_bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        self.cost.into_iter().for_each(executor::report_cost);
        match read.is_some() && (is_whole || usage.output >= estimated_output) {
            true => executor::report_usage(model, usage),
            false => executor::report_estimate(model, Usage { output: usage.output.max(estimated_output), ..usage }),
        }
        read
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
