//! Runs a turn through an executor, from a person's message to the stored reply.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use errors::Failure;
use gate::Refusal;
use mcp::{ToolInfo, ToolOutput};
use parking_lot::Mutex;
use record::state::{ConversationId, Event};
use sandbox::{self, Call, Listener, PastTurn, Request};

use crate::tools::Tool;
use crate::turn::briefing::Briefing;
use crate::turn::meter::Meter;
use crate::{Agent, Executor, Placement, Prompt, Sender, Turn, Update};

const MAX_PROMPT_BYTES: usize = 256 << 10;
const MAX_REPLY_BYTES: usize = 1 << 20;
/// This is about 100,000 tokens, which leaves room for the turn itself.
const MAX_HISTORY_BYTES: usize = 400_000;
/// An executor is only asked to keep to `limits.steps`. The host enforces a total of this many tool calls per step.
const CALLS_PER_STEP: u32 = 20;
const MAX_PATHS_NAMED: usize = 10;

/// The host's side of one executor run. It collects the reply, and makes the executor's tool calls.
struct Exchange {
    turn: Arc<Turn>,
    conversation: ConversationId,
    turn_row: i64,
    reply: Mutex<Reply>,
    calls: AtomicU32,
    meter: Arc<Meter>,
}

#[derive(Default)]
struct Reply {
    text: String,
    /// The length of the text that came before the last tool call, and so can't be retracted.
    final_len: usize,
}

impl Turn {
    /// Runs the executor on `message`, and returns the reply. The turn ends early once `cancelled` resolves, and keeps
    /// what it has said and written so far.
    pub(crate) async fn converse(
        self: &Arc<Self>,
        agent: &Agent,
        executor: &Executor,
        message: &Prompt,
        cancelled: impl Future,
    ) -> Result<String, Failure> {
        let (state, name) = (&self.backend.state, executor.plugin.name());
        let prompt = &*message.for_model();
        if prompt.len() > MAX_PROMPT_BYTES {
            return Err(Failure::limit_exceeded(format!(
                "the message is over {MAX_PROMPT_BYTES} bytes; send it in parts"
            )));
        }
        let conversation = self.conversation.ok_or_else(|| Failure::failed("this turn belongs to no conversation"))?;
        let Placement { space, role, profile, gate, .. } = &agent.placement;
        let [role, profile, gate] = [role, profile, gate].map(|choice| choice.name.to_string());
        let (by, via) = (agent.caller.by.clone(), space.clone());
        self.log(Event::Asked { by, via, role, profile, gate, executor: name.into(), prompt: prompt.into() })?;
        self.observe_prompt(conversation, message)?;

        let Briefing { system, context } = Briefing::new(&self.backend, agent, message)?;
        let request = Request {
            history: self.history(conversation, name)?,
            prompt: prompt.into(),
            tools: self.tools_for_model().iter().map(Into::into).collect(),
            max_steps: agent.manifest().limits.steps.get(),
            system,
            context,
        };
        let turn_row = state.conversations().add_turn(conversation, name, prompt, "")?;
        let exchange = Arc::new(Exchange {
            turn: self.clone(),
            conversation,
            turn_row,
            reply: Mutex::default(),
            calls: AtomicU32::new(0),
            meter: Meter::new(self, agent, executor),
        });
        let call = Call::new(name, &agent.placement.gate.name, agent.manifest().limits, self.clone());
        *self.executor_call.lock() = Arc::downgrade(&call);
        let outcome = tokio::select! {
            biased;
            _ = cancelled => Err(Failure::failed("the turn was cancelled")),
            outcome = self.backend.sandbox.run_turn(&executor.plugin, &call, exchange.clone(), &request) => outcome,
        };

        let outcome = match (exchange.meter.close(outcome.is_ok()), outcome) {
            // A schedule posts only the model's own words, so it gets no summary.
            (Ok(()), Ok(())) if !matches!(agent.caller.sender, Sender::Schedule(_)) => {
                exchange.summarise_if_silent().map_err(Into::into)
            }
            (Ok(()), outcome) => outcome,
            // The executor finished although a request was refused. Its reply is already paid for, so keep it, and tell
            // the person about the budget.
            (Err(refusal), Ok(())) if refusal.is_over_budget() => {
                sandbox::TurnHost::say(&*exchange, &format!("\n\n{refusal}")).map_err(Into::into)
            }
            (Err(mut refusal), _) => {
                let changes = self.describe_changes().map(|changes| format!(" Before I stopped, I changed {changes}."));
                refusal.message.extend(changes);
                Err(refusal)
            }
        };

        let reply = std::mem::take(&mut exchange.reply.lock().text);
        state.conversations().update_turn(turn_row, &reply, None)?;
        self.log_or_warn(match &outcome {
            Ok(()) => Event::Replied { reply: reply.clone() },
            Err(failure) => Event::TurnFailed { message: failure.message.clone(), code: Some(failure.code.clone()) },
        });
        outcome.map(|()| reply)
    }

    fn tools_for_model(&self) -> Vec<ToolInfo> {
        Tool::for_model(self.principal.offered_tools())
    }

    /// Lists the changed paths as Markdown, or returns `None` if there are none. Each path is in a code span, so that
    /// it can't be read as markup.
    fn describe_changes(&self) -> Option<String> {
        let changed = self.changed.lock();
        if changed.is_empty() {
            return None;
        }
        let named = changed.iter().take(MAX_PATHS_NAMED).map(|path| format!("`{}`", path.replace(['`', '\n'], "'")));
        let mut list = Vec::from_iter(named);
        if changed.len() > MAX_PATHS_NAMED {
            let count = changed.len() - MAX_PATHS_NAMED;
            list.push(format!("and {count} more"));
        }
        Some(list.join(", "))
    }

    /// Returns the most recent turns that fit in `MAX_HISTORY_BYTES`, oldest first. A turn's checkpoint is left out if
    /// it is too large, or if another executor wrote it.
    fn history(&self, conversation: ConversationId, executor: &str) -> Result<Vec<PastTurn>> {
        let mut bytes_left = MAX_HISTORY_BYTES;
        let mut history = Vec::new();
        let max_turns = self.principal.manifest().limits.history_turns;
        for turn in self.backend.state.conversations().recent_turns(conversation, max_turns)? {
            let checkpoint = turn.checkpoint.filter(|json| turn.executor == executor && json.len() <= bytes_left);
            let size = checkpoint.as_ref().map_or(turn.prompt.len() + turn.reply.len(), String::len);
            let Some(left) = bytes_left.checked_sub(size) else { break };
            bytes_left = left;
            history.push(PastTurn { prompt: turn.prompt, reply: turn.reply, checkpoint });
        }
        history.reverse();
        Ok(history)
    }
}

impl Exchange {
    /// Adds a summary if the model said nothing after its last tool call, so that the person needn't guess what was
    /// done.
    fn summarise_if_silent(&self) -> Result<()> {
        let is_silent = |Reply { text, final_len }: &Reply| text[*final_len..].trim().is_empty();
        if self.calls.load(Ordering::Relaxed) == 0 || !is_silent(&self.reply.lock()) {
            return Ok(());
        }
        let summary = match self.turn.describe_changes() {
            Some(changes) => format!("I changed {changes}."),
            None => "I used my tools, and changed no files.".into(),
        };
        sandbox::TurnHost::say(self, &summary)
    }
}

#[async_trait]
impl sandbox::TurnHost for Exchange {
    fn tools(&self) -> Vec<ToolInfo> {
        self.turn.tools_for_model()
    }

    fn conversation(&self) -> String {
        // Ids are reused if `var/` is deleted, so the gate's fingerprint is included as well.
        format!("{} {}", self.conversation.id(), self.turn.principal.fingerprint)
    }

    fn say(&self, text: &str) -> Result<()> {
        let mut reply = self.reply.lock();
        ensure!(
            reply.text.len() + text.len() <= MAX_REPLY_BYTES,
            Failure::limit_exceeded(format!("said more than {MAX_REPLY_BYTES} bytes"))
        );
        // What follows a tool call is a new paragraph.
        if reply.final_len == reply.text.len() && reply.final_len > 0 && !text.is_empty() {
            reply.text += "\n\n";
        }
        reply.text += text;
        self.turn.observer.show(Update::Text(text));
        Ok(())
    }

    fn retract(&self) {
        let Reply { text, final_len } = &mut *self.reply.lock();
        if text.len() > *final_len {
            text.truncate(*final_len);
            self.turn.observer.show(Update::Retracted);
        }
    }

    async fn call_tool(self: Arc<Self>, name: &str, arguments: &str) -> Result<ToolOutput, Failure> {
        let max_calls = self.turn.principal.manifest().limits.steps.get().saturating_mul(CALLS_PER_STEP);
        if self.calls.fetch_add(1, Ordering::Relaxed) >= max_calls {
            return Err(Failure::limit_exceeded(format!(
                "this turn has made its {max_calls} tool calls (limits.steps)"
            )));
        }
        {
            let mut reply = self.reply.lock();
            reply.final_len = reply.text.len();
        }
        // A turn can be long, so a permission that is removed during the turn must be gone by its next call.
        let turn = self.turn.refreshed().await.map_err(|cause| {
            let refusal = Refusal::new(format!("call {name:.200}"), format!("{cause:#}"));
            self.turn.refused(&format!("{name:.200}"), &refusal);
            Failure::forbidden(refusal)
        })?;
        // Text that isn't JSON is logged as it came, and then refused for not being an object.
        let outcome = turn.call_tool(name, serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into())).await;
        outcome.inspect(|output| self.meter.note_pictures_in(output))
    }

    fn meter(&self) -> Arc<dyn sandbox::Meter> {
        self.meter.clone()
    }

    fn checkpoint(&self, json: &str) -> Result<()> {
        self.turn.backend.state.conversations().update_turn(self.turn_row, &self.reply.lock().text, Some(json))
    }
}
