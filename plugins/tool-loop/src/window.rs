//! Keeps a request within the model's context: whole turns go first, then the ends of tool results.

use openstation_sdk::Result;
use openstation_sdk::executor::{self, PastTurn, Request};

use crate::Model;

/// Cautious for English and for JSON.
const BYTES_PER_TOKEN: usize = 3;
const SHORTEST_RESULT_BYTES: usize = 400;
const CUT_MARK: &str = "\n(the rest is left out to fit the model's context)";

/// Sizes are in bytes of JSON.
pub struct Window<'a> {
    history: &'a [PastTurn],
    preamble: usize,
    configured: usize,
    /// What the server's refusals have shown. Checkpoints carry it, so that later turns aren't refused.
    learnt: Option<usize>,
}

impl<'a> Window<'a> {
    pub fn new(request: &'a Request, input_tokens: u32) -> Self {
        let tools = request.tools.iter().map(|tool| tool.description.len() + tool.input_schema.to_string().len());
        let last_checkpoint = request.history.iter().rev().find_map(|turn| turn.checkpoint.as_ref());
        Self {
            history: &request.history,
            preamble: request.system.len() + tools.sum::<usize>(),
            configured: (input_tokens as usize).saturating_mul(BYTES_PER_TOKEN),
            learnt: last_checkpoint.and_then(|saved| saved["room"].as_u64()?.try_into().ok()),
        }
    }

    pub fn save(&self, model: &impl Model) -> Result<()> {
        let mut checkpoint = model.checkpoint();
        checkpoint["room"] = self.learnt.into();
        executor::checkpoint(&checkpoint)
    }

    pub fn fit(&mut self, model: &mut impl Model) {
        let room = self.configured.min(self.learnt.unwrap_or(usize::MAX));
        self.cut(model, self.size(model).saturating_sub(room));
    }

    /// Leaves out a third of the conversation. Returns whether there was anything left to cut.
    pub fn shrink(&mut self, model: &mut impl Model) -> bool {
        let size = self.size(model);
        let excess = (size - self.preamble) / 3;
        let has_cut = self.cut(model, excess);
        if has_cut {
            self.learnt = Some(size - excess);
        }
        has_cut
    }

    fn size(&self, model: &impl Model) -> usize {
        self.preamble + self.history.iter().map(size_of).sum::<usize>() + model.checkpoint().to_string().len()
    }

    fn cut(&mut self, model: &mut impl Model, excess: usize) -> bool {
        let mut left = excess;
        while let ([oldest, rest @ ..], 1..) = (self.history, left) {
            left = left.saturating_sub(size_of(oldest));
            self.history = rest;
        }
        for result in model.results() {
            let text = result.as_str().unwrap_or_default();
            let kept = text.len().saturating_sub(left + CUT_MARK.len()).max(SHORTEST_RESULT_BYTES);
            let kept = text.floor_char_boundary(kept);
            if left > 0 && kept + CUT_MARK.len() < text.len() {
                left = left.saturating_sub(text.len() - kept - CUT_MARK.len());
                *result = [&text[..kept], CUT_MARK].concat().into();
            }
        }
        if left < excess {
            model.recall(self.history);
        }
        left < excess
    }
}

fn size_of(turn: &PastTurn) -> usize {
    turn.checkpoint.as_ref().map_or(turn.prompt.len() + turn.reply.len(), |saved| saved.to_string().len())
}
