//! One caller's conversation with one agent, wherever it takes place.

use std::sync::Arc;

use anyhow::Result;
use errors::Failure;
use mcp::ToolOutput;
use record::state::ConversationId;
use serde_json::Value;

use crate::{Agent, Attachments, Executor, Observer, Prompt, Turn, Undone};

/// A series of turns. Each reply, tool call or undo is one turn, which commits its changes even if it fails.
pub struct Conversation<'a> {
    agent: &'a Agent,
    id: ConversationId,
    observer: Arc<dyn Observer>,
}

impl<'a> Conversation<'a> {
    /// Continues the latest conversation in `thread`, or starts one if there is none. `thread` can be any name.
    pub fn resume(agent: &'a Agent, thread: &str, observer: &Arc<dyn Observer>) -> Result<Self> {
        let id = agent.backend().state.conversations().resume(&agent.conversation_key(thread))?;
        Ok(Self { agent, id, observer: observer.clone() })
    }

    /// Starts a conversation with no history. From now on, `resume` returns this conversation for `thread`.
    pub fn start(agent: &'a Agent, thread: &str, observer: &Arc<dyn Observer>) -> Result<Self> {
        let id = agent.backend().state.conversations().start(&agent.conversation_key(thread))?;
        Ok(Self { agent, id, observer: observer.clone() })
    }

    /// Starts the conversation for a run of a schedule that reports to `thread`. The thread's own conversation goes on.
    pub fn start_run(agent: &'a Agent, thread: &str, schedule: i64, observer: &Arc<dyn Observer>) -> Result<Self> {
        let id =
            agent.backend().state.conversations().start(&format!("{} {schedule}", agent.conversation_key(thread)))?;
        Ok(Self { agent, id, observer: observer.clone() })
    }

    /// Returns the conversation of a schedule's run, if that had the latest turn in `thread`.
    pub fn latest_run(agent: &'a Agent, thread: &str, observer: &Arc<dyn Observer>) -> Result<Option<Self>> {
        let id = agent.backend().state.conversations().latest_beside(&agent.conversation_key(thread))?;
        Ok(id.map(|id| Self { agent, id, observer: observer.clone() }))
    }

    pub fn count_turns(&self) -> Result<u32> {
        self.agent.backend().state.conversations().count_turns(self.id)
    }

    /// Starts to take in the files of a message that came over `connector`.
    pub fn attachments(&self, connector: &str) -> Attachments {
        Attachments::new(self.start_turn().scratch(), connector)
    }

    /// Returns the agent's reply. The turn ends early once `cancelled` resolves, and keeps what it has said and
    /// written.
    pub async fn reply_to(
        &self,
        prompt: &Prompt,
        executor: &Executor,
        cancelled: impl Future,
    ) -> Result<String, Failure> {
        let turn = self.start_turn();
        let reply = turn.converse(self.agent, executor, prompt, cancelled).await;
        turn.finish();
        reply
    }

    /// Calls one tool as a turn of its own.
    pub async fn call_tool(&self, name: &str, arguments: Value) -> Result<ToolOutput, Failure> {
        self.start_turn().call_and_finish(name, arguments).await
    }

    /// Like `call_tool`, for a client that runs its own model.
    pub async fn call_tool_for(&self, client: &str, name: &str, arguments: Value) -> Result<ToolOutput, Failure> {
        self.start_turn().for_client(client)?.call_and_finish(name, arguments).await
    }

    /// Undoes the last turn that changed anything.
    pub fn undo(&self) -> Result<Undone> {
        let turn = self.start_turn();
        let undone = turn.undo(self.id);
        turn.finish();
        undone
    }

    fn start_turn(&self) -> Arc<Turn> {
        Turn::start(&self.agent.principal, Some(self.id), &self.observer)
    }
}
