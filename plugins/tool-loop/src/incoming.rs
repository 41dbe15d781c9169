//! What is passed on from a reply as it streams in: its text without reasoning, and what it cost.

use model_text::ReasoningFilter;
use openstation_sdk::executor::{self, Usage};

#[derive(Default)]
pub struct Incoming {
    pub usage: Option<Usage>,
    /// In US dollars, if the service says.
    pub cost: Option<f64>,
    filter: ReasoningFilter,
    is_silent: bool,
}

impl Incoming {
    /// For a reply that nobody should see.
    pub(crate) fn silent() -> Self {
        Self { is_silent: true, ..Self::default() }
    }

    pub fn say(&mut self, text: &str) {
        let visible = self.filter.push(text);
        if !self.is_silent {
            if visible.retracts {
                executor::retract();
            }
            executor::say(&visible.text);
        }
    }

    /// Gives the tokens that the server counted in the request.
    pub(crate) fn finish(self, model: &str) -> Option<u64> {
        if !self.is_silent {
            executor::say(&self.filter.finish());
        }
        // Some servers fill in zeros, which would make every request free. The host then makes an estimate.
        let usage = self.usage?;
        let read = usage.input.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
        if read == 0 && usage.output == 0 {
            return None;
        }
        self.cost.into_iter().for_each(executor::report_cost);
        executor::report_usage(model, usage);
        Some(read)
    }
}
