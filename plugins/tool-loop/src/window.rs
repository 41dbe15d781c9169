//! Keeps a request within the model's context, first by dropping the oldest turns and then by shortening tool results.

use std::time::{SystemTime, UNIX_EPOCH};

use openstation_sdk::Result;
use openstation_sdk::executor::{self, PastTurn, Request};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::silent_cut::{self, Baseline, words, words_of_schema, words_of_turn};
use crate::{Model, Setback, Settings};

/// A low estimate for both English and JSON, so token counts err on the high side.
pub const BYTES_PER_TOKEN: usize = 3;
const SHORTEST_RESULT_BYTES: usize = 400;
/// How long a learnt size limit applies. It expires because the server's context may be enlarged.
const LIMIT_LIFETIME_SECONDS: u64 = 3600;
const CUT_MARK: &str = "\n(the rest is left out to fit the model's context)";

/// A limit on request size, learnt from a server that rejected or truncated a larger request.
#[derive(Serialize, Deserialize)]
struct SizeLimit {
    bytes: usize,
    /// Whether tool results must be kept whole. This is set for a server that truncates silently, whose operator never
    /// chose its context size. A turn that doesn't fit should then fail and say so, rather than continue with shortened
    /// results.
    #[serde(default)]
    spares_results: bool,
    server: String,
    until: u64,
}

/// Tracks how much of the conversation can be sent. Sizes are in bytes of JSON.
pub struct Window<'a> {
    history: &'a [PastTurn],
    preamble: usize,
    configured: usize,
    trial_limit: Option<SizeLimit>,
    /// The limit under which a request has succeeded. It is saved in checkpoints, so that later turns aren't rejected.
    learnt_limit: Option<SizeLimit>,
    server: String,
    /// The number of words in the system prompt, the tools and the person's message.
    fixed_words: u64,
    baseline: Baseline,
    /// The baseline from this turn's first request, saved for the next turn. Later requests include reasoning, which
    /// servers leave out once the turn is over.
    first_baseline: Option<Baseline>,
    /// Whether a request has had a picture, and so differed from what the checkpoint holds.
    pub has_had_pictures: bool,
}

impl<'a> Window<'a> {
    pub fn new(request: &'a Request, settings: &Settings) -> Self {
        let server = settings.identity();
        let tools = request.tools.iter().map(|tool| tool.description.len() + tool.input_schema.to_string().len());
        let last_checkpoint = request.history.iter().rev().find_map(|turn| turn.checkpoint.as_ref());
        let learnt_limit = last_checkpoint
            .and_then(|saved| SizeLimit::deserialize(&saved["room"]).ok())
            .filter(|limit| limit.server == server && limit.until > now());
        let last_turn = request.history.last().and_then(|turn| turn.checkpoint.as_ref());
        let baseline = last_turn
            .filter(|saved| saved["server"] == server)
            .and_then(|saved| Baseline::deserialize(&saved["baseline"]).ok())
            .map(|baseline| Baseline { earlier_turns: baseline.earlier_turns + 1, ..baseline })
            .filter(|baseline| baseline.earlier_turns <= request.history.len());
        let tool_words =
            request.tools.iter().map(|tool| words(&tool.description) + words_of_schema(&tool.input_schema));
        Self {
            history: &request.history,
            preamble: request.system.len() + tools.sum::<usize>(),
            configured: (settings.max_input_tokens as usize).saturating_mul(BYTES_PER_TOKEN),
            trial_limit: None,
            learnt_limit,
            server,
            fixed_words: words(&request.system) + words(&request.prompt) + tool_words.sum::<u64>(),
            baseline: baseline.unwrap_or_default(),
            first_baseline: None,
            has_had_pictures: false,
        }
    }

    /// The tokens that the system prompt and the tools take, if that leaves none for the conversation.
    pub fn overfull_preamble(&self) -> Option<usize> {
        (self.preamble >= self.configured).then_some(self.preamble / BYTES_PER_TOKEN)
    }

    pub fn note_success(&mut self) {
        self.learnt_limit = self.trial_limit.take().or(self.learnt_limit.take());
    }

    pub fn save(&self, model: &impl Model) -> Result<()> {
        let mut checkpoint = model.checkpoint();
        checkpoint["room"] = json!(self.learnt_limit);
        checkpoint["server"] = json!(self.server);
        checkpoint["baseline"] = json!(self.first_baseline);
        if self.has_had_pictures {
            checkpoint["hadPictures"] = json!(true);
        }
        executor::checkpoint(&checkpoint)
    }

    /// Fails if `tokens`, the server's count for the last request, shows that it read only part of it.
    pub fn check_count<M: Model>(
        &mut self,
        model: &mut M,
        tokens: u64,
        count_with_padding: impl FnOnce(&mut M) -> Option<u64>,
    ) -> Result<(), Setback> {
        let results: u64 = model.results().map(|result| words(result.as_str().unwrap_or_default())).sum();
        let words = self.fixed_words + self.history.iter().map(words_of_turn).sum::<u64>() + results;
        if silent_cut::is_suspect(tokens, words.saturating_add(self.baseline.surplus), self.size(model) as u64)
            && count_with_padding(model).is_some_and(|padded| silent_cut::is_confirmed(tokens, padded))
        {
            return Err(Setback::SilentlyCut(tokens));
        }
        self.baseline = Baseline { earlier_turns: self.history.len(), surplus: tokens.saturating_sub(words) };
        self.first_baseline.get_or_insert(self.baseline);
        Ok(())
    }

    pub fn fit(&mut self, model: &mut impl Model) {
        self.cut(model, self.size(model).saturating_sub(self.configured), false);
        if let Some(SizeLimit { bytes, spares_results, .. }) = self.learnt_limit {
            self.cut(model, self.size(model).saturating_sub(bytes), spares_results);
        }
    }

    /// Leaves out a third of the conversation. Returns whether there was anything left to cut.
    pub fn shrink(&mut self, model: &mut impl Model) -> bool {
        self.shrink_by_a_third(model, false)
    }

    /// Like `shrink`, but drops only earlier turns and leaves tool results whole.
    pub fn forget_older_turns(&mut self, model: &mut impl Model) -> bool {
        // Leaving out a turn that was withdrawn changes nothing, and isn't worth a request.
        let before = model.body(None);
        while self.shrink_by_a_third(model, true) {
            if model.body(None) != before {
                return true;
            }
        }
        false
    }

    fn shrink_by_a_third(&mut self, model: &mut impl Model, spares_results: bool) -> bool {
        let size = self.size(model);
        let excess = (size - self.preamble) / 3;
        let has_cut = self.cut(model, excess, spares_results);
        if has_cut {
            let (server, until) = (self.server.clone(), now() + LIMIT_LIFETIME_SECONDS);
            self.trial_limit = Some(SizeLimit { bytes: size - excess, spares_results, server, until });
        }
        has_cut
    }

    fn lower_baseline(&mut self, bytes_left_out: usize) {
        self.baseline.surplus = self.baseline.surplus.saturating_sub((bytes_left_out / BYTES_PER_TOKEN) as u64);
    }

    fn size(&self, model: &impl Model) -> usize {
        self.preamble + self.history.iter().map(size_of).sum::<usize>() + model.checkpoint().to_string().len()
    }

    fn cut(&mut self, model: &mut impl Model, excess: usize, spares_results: bool) -> bool {
        let mut left = excess;
        while left > 0
            && let [oldest, rest @ ..] = self.history
        {
            left = left.saturating_sub(size_of(oldest));
            if rest.len() < self.baseline.earlier_turns {
                self.lower_baseline(size_of(oldest));
            }
            self.history = rest;
        }
        for result in model.results().filter(|_| !spares_results) {
            let text = result.as_str().unwrap_or_default();
            let kept = text.len().saturating_sub(left + CUT_MARK.len()).max(SHORTEST_RESULT_BYTES);
            let kept = text.floor_char_boundary(kept);
            if left > 0 && kept + CUT_MARK.len() < text.len() {
                left = left.saturating_sub(text.len() - kept - CUT_MARK.len());
                self.lower_baseline(text.len() - kept);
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
