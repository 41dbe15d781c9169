//! Keeps a request within the model's context: whole turns go first, then the ends of tool results.

use std::time::{SystemTime, UNIX_EPOCH};

use openstation_sdk::Result;
use openstation_sdk::executor::{self, PastTurn, Request};
use serde_json::{Value, json};

use crate::Model;

/// Cautious for English and for JSON.
const BYTES_PER_TOKEN: usize = 3;
const SHORTEST_RESULT_BYTES: usize = 400;
/// How long a server's refusal is believed. Its context may be enlarged.
const MEMORY_SECONDS: u64 = 3600;
const CUT_MARK: &str = "\n(the rest is left out to fit the model's context)";

/// Sizes are in bytes of JSON.
pub struct Window<'a> {
    history: &'a [PastTurn],
    preamble: usize,
    configured: usize,
    /// The size that refusals have brought this turn down to.
    trying: Option<usize>,
    /// Such a size, once a request has got through at it. Checkpoints carry it, so later turns aren't refused.
    learnt: Value,
    server: String,
}

impl<'a> Window<'a> {
    pub fn new(request: &'a Request, input_tokens: u32, server: String) -> Self {
        let tools = request.tools.iter().map(|tool| tool.description.len() + tool.input_schema.to_string().len());
        let last_checkpoint = request.history.iter().rev().find_map(|turn| turn.checkpoint.as_ref());
        let is_current = |room: &&Value| room["server"] == server && room["until"].as_u64() > Some(now());
        let learnt = last_checkpoint.map(|saved| &saved["room"]).filter(is_current).cloned().unwrap_or_default();
        Self {
            history: &request.history,
            preamble: request.system.len() + tools.sum::<usize>(),
            configured: (input_tokens as usize).saturating_mul(BYTES_PER_TOKEN),
            trying: None,
            learnt,
            server,
        }
    }

    /// The tokens that the system prompt and the tools take, if that leaves none for the conversation.
    pub fn overfull_preamble(&self) -> Option<usize> {
        (self.preamble >= self.configured).then_some(self.preamble / BYTES_PER_TOKEN)
    }

    pub fn note_success(&mut self) {
        if let Some(bytes) = self.trying.take() {
            self.learnt = json!({"bytes": bytes, "server": self.server, "until": now() + MEMORY_SECONDS});
        }
    }

    pub fn save(&self, model: &impl Model) -> Result<()> {
        let mut checkpoint = model.checkpoint();
        checkpoint["room"] = self.learnt.clone();
        executor::checkpoint(&checkpoint)
    }

    pub fn fit(&mut self, model: &mut impl Model) {
        let learnt = self.learnt["bytes"].as_u64().and_then(|bytes| bytes.try_into().ok());
        let room = self.configured.min(learnt.unwrap_or(usize::MAX));
        self.cut(model, self.size(model).saturating_sub(room));
    }

    /// Leaves out a third of the conversation. Returns whether there was anything left to cut.
    pub fn shrink(&mut self, model: &mut impl Model) -> bool {
        let size = self.size(model);
        let excess = (size - self.preamble) / 3;
        let has_cut = self.cut(model, excess);
        if has_cut {
            self.trying = Some(size - excess);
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

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
