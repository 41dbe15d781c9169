//! A turn that an executor carries: from a person's message to a stored reply.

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
use crate::{Agent, Executor, Placement, Sender, Turn, Update};

const MAX_PROMPT_BYTES: usize = 256 << 10;
const MAX_REPLY_BYTES: usize = 1 << 20;
/// About 100,000 tokens, which leaves room for the turn itself.
const MAX_HISTORY_BYTES: usize = 400_000;
/// An executor is asked to keep to `limits.steps`, and is held to this many calls for each.
const CALLS_PER_STEP: u32 = 20;
const MAX_PATHS_NAMED: usize = 10;

struct Exchange {
    turn: Arc<Turn>,
    conversation: ConversationId,
    row: i64,
    reply: Mutex<Reply>,
    calls: AtomicU32,
    meter: Arc<Meter>,
}

#[derive(Default)]
struct Reply {
    text: String,
    /// How much of it came before the last tool call, and so can't be retracted.
    firm: usize,
}

impl Turn {
    /// Gives the reply. Ends early once `cancelled` resolves. Either way, what was said and written so far is kept.
    pub(crate) async fn converse(
        self: &Arc<Self>,
        agent: &Agent,
        executor: &Executor,
        prompt: &str,
        cancelled: impl Future,
    ) -> Result<String, Failure> {
        let (state, name) = (&self.backend.state, executor.plugin.name());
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

        let Briefing { system, context } = Briefing::new(&self.backend, agent)?;
        let request = Request {
            history: self.history(conversation, name)?,
            prompt: prompt.into(),
            tools: self.tools_for_model().iter().map(Into::into).collect(),
            max_steps: agent.manifest().limits.steps.get(),
            system,
            context,
        };
        let row = state.conversations().add_turn(conversation, name, prompt, "")?;
        let exchange = Arc::new(Exchange {
            turn: self.clone(),
            conversation,
            row,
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
            // A schedule posts only what the model has to say.
            (Ok(()), Ok(())) if !matches!(agent.caller.sender, Sender::Schedule(_)) => {
                exchange.sum_up_if_silent().map_err(Into::into)
            }
            (Ok(()), outcome) => outcome,
            // The executor did without the request. Its reply is paid for, and the person must still be told.
            (Err(refusal), Ok(())) if refusal.is_over_budget() => {
                sandbox::TurnHost::say(&*exchange, &format!("\n\n{refusal}")).map_err(Into::into)
            }
            (Err(mut refusal), _) => {
                let changes = self.changes_in_words().map(|changes| format!(" Before I stopped, I changed {changes}."));
                refusal.message.extend(changes);
                Err(refusal)
            }
        };

        let reply = std::mem::take(&mut exchange.reply.lock().text);
        state.conversations().update_turn(row, &reply, None)?;
        self.note(match &outcome {
            Ok(()) => Event::Replied { reply: reply.clone() },
            Err(failure) => Event::TurnFailed { message: failure.message.clone() },
        });
        outcome.map(|()| reply)
    }

    fn tools_for_model(&self) -> Vec<ToolInfo> {
        self.principal.offered_tools().map(Tool::for_model).collect()
    }

    /// As Markdown, in which each path stays text.
    fn changes_in_words(&self) -> Option<String> {
        let changed = self.changed.lock();
        let named = changed.iter().take(MAX_PATHS_NAMED).map(|path| format!("`{}`", path.replace(['`', '\n'], "'")));
        let others = changed.len().checked_sub(MAX_PATHS_NAMED).filter(|count| *count > 0);
        let list = Vec::from_iter(named.chain(others.map(|count| format!("and {count} more"))));
        (!list.is_empty()).then(|| list.join(", "))
    }

    /// The most recent whole turns that fit. One whose checkpoint is too large goes as its text alone.
    fn history(&self, conversation: ConversationId, executor: &str) -> Result<Vec<PastTurn>> {
        let mut room = MAX_HISTORY_BYTES;
        let mut history = Vec::new();
        for turn in self
            .backend
            .state
            .conversations()
            .recent_turns(conversation, self.principal.manifest().limits.history_turns)?
        {
            let checkpoint = turn.checkpoint.filter(|json| turn.executor == executor && json.len() <= room);
            let size = checkpoint.as_ref().map_or(turn.prompt.len() + turn.reply.len(), String::len);
            let Some(left) = room.checked_sub(size) else { break };
            room = left;
            history.push(PastTurn { prompt: turn.prompt, reply: turn.reply, checkpoint });
        }
        history.reverse();
        Ok(history)
    }
}

impl Exchange {
    /// Some models say nothing after their last tool call, and the person is left to guess what was done.
    fn sum_up_if_silent(&self) -> Result<()> {
        let is_silent = |Reply { text, firm }: &Reply| text[*firm..].trim().is_empty();
        if self.calls.load(Ordering::Relaxed) == 0 || !is_silent(&self.reply.lock()) {
            return Ok(());
        }
        let summary = match self.turn.changes_in_words() {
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
        // Ids start again if `var/` is deleted, so the gate is named as well.
        format!("{} {}", self.conversation.id(), self.turn.principal.fingerprint)
    }

    fn say(&self, text: &str) -> Result<()> {
        let mut reply = self.reply.lock();
        ensure!(
            reply.text.len() + text.len() <= MAX_REPLY_BYTES,
            Failure::limit_exceeded(format!("said more than {MAX_REPLY_BYTES} bytes"))
        );
        // What follows a tool call is a new paragraph.
        if reply.firm == reply.text.len() && reply.firm > 0 && !text.is_empty() {
            reply.text += "\n\n";
        }
        reply.text += text;
        self.turn.observer.show(Update::Text(text));
        Ok(())
    }

    fn retract(&self) {
        let Reply { text, firm } = &mut *self.reply.lock();
        if text.len() > *firm {
            text.truncate(*firm);
            self.turn.observer.show(Update::Retracted);
        }
    }

    async fn call_tool(self: Arc<Self>, name: &str, arguments: &str) -> Result<ToolOutput, Failure> {
        let most = self.turn.principal.manifest().limits.steps.get().saturating_mul(CALLS_PER_STEP);
        if self.calls.fetch_add(1, Ordering::Relaxed) >= most {
            return Err(Failure::limit_exceeded(format!("this turn has made its {most} tool calls (limits.steps)")));
        }
        {
            let mut reply = self.reply.lock();
            reply.firm = reply.text.len();
        }
        // A turn can be long, and a right that is taken away during it is gone for its next call.
        let turn = self.turn.renewed().await.map_err(|cause| {
            let refusal = Refusal::new(format!("call {name:.200}"), format!("{cause:#}"));
            self.turn.refused(&format!("{name:.200}"), &refusal);
            Failure::forbidden(refusal)
        })?;
        // Text that isn't JSON is logged as it came, and then refused for not being an object.
        turn.call_tool(name, serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into())).await
    }

    fn meter(&self) -> Arc<dyn sandbox::Meter> {
        self.meter.clone()
    }

    fn checkpoint(&self, json: &str) -> Result<()> {
        self.turn.backend.state.conversations().update_turn(self.row, &self.reply.lock().text, Some(json))
    }
}
