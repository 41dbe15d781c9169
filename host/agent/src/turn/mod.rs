//! A turn: one request from one person, the tool calls that it leads to, and their commit.

mod approval;
mod briefing;
mod exchange;
mod exposure;
mod header;
mod hooks;
mod large_files;
mod links;
mod meter;
mod prompt;
mod send_guard;
mod tool_call;
mod trial;
mod undo;
mod unsaved;

use std::sync::{Arc, Weak};

use anyhow::Result;
pub use approval::{Answer, Question};
use errors::with_fix;
use gate::Refusal;
use indexmap::IndexSet;
use parking_lot::Mutex;
pub use prompt::Prompt;
use record::state::{ConversationId, Event, StoredScratch};
use record::{Batch, Outcome};
use sandbox::{Call, Listener};
pub(crate) use send_guard::CallGuard;
use serde_json::json;
pub use undo::Undone;

use crate::principal::PrincipalKind;
use crate::{Backend, Observer, Principal, Update};

#[derive(Clone)]
pub struct Turn {
    backend: Arc<Backend>,
    principal: Arc<Principal>,
    id: String,
    conversation: Option<ConversationId>,
    /// Where what the model has read is recorded. That is the conversation, unless a client runs the model.
    model_memory: Option<ConversationId>,
    batch: Arc<Mutex<Batch>>,
    /// The paths that its calls have changed.
    changed: Arc<Mutex<IndexSet<String>>>,
    observer: Arc<dyn Observer>,
    /// The executor's call, whose clock is paused while a person is asked for approval.
    executor_call: Arc<Mutex<Weak<Call>>>,
}

impl Turn {
    pub fn start(
        principal: &Arc<Principal>,
        conversation: Option<ConversationId>,
        observer: &Arc<dyn Observer>,
    ) -> Arc<Self> {
        let id = base::random::hex(6);
        Arc::new(Self {
            batch: Arc::new(Mutex::new(Batch::new(principal.author(&id), conversation, &principal.setup.config))),
            backend: principal.live_config.backend.clone(),
            principal: principal.clone(),
            changed: Arc::default(),
            executor_call: Arc::default(),
            observer: observer.clone(),
            conversation,
            model_memory: conversation,
            id,
        })
    }

    /// Says that `client` runs the model. An edit to the gate starts a new conversation, but such a model still has
    /// all that it has read.
    pub fn for_client(self: Arc<Self>, client: &str) -> Result<Arc<Self>> {
        let model_memory = Some(self.backend.state.conversations().resume(&json!(["client", client]).to_string())?);
        Ok(Arc::new(Self { model_memory, ..Arc::unwrap_or_clone(self) }))
    }

    /// Returns the same turn with the caller's current permissions.
    async fn refreshed(self: &Arc<Self>) -> Result<Arc<Self>> {
        let principal = self.principal.refreshed().await?;
        // The conversation is stored under the old rules, and may now receive text that they deny, so it must never be
        // resumed.
        if let Some(conversation) = self.conversation
            && principal.fingerprint != self.principal.fingerprint
        {
            self.backend.state.conversations().retire(conversation)?;
        }
        Ok(Arc::new(Self { principal, ..Self::clone(self) }))
    }

    /// The caller's scratch space. It may hold a copy of anything that they can read, so a conversation has one for each
    /// person and each set of rules.
    pub(crate) fn scratch(&self) -> StoredScratch {
        let Principal { name, by, fingerprint, kind, .. } = &*self.principal;
        let sender = match kind {
            PrincipalKind::Agent { caller, .. } => format!("{:?}", caller.sender),
            PrincipalKind::Actor { token, .. } => token.id.clone(),
        };
        let owner = json!([self.conversation.map(ConversationId::id), name, by, sender, fingerprint]).to_string();
        StoredScratch { state: self.backend.state.clone(), owner, conversation: self.conversation }
    }

    /// Commits what the turn changed, and returns whether everything was committed. Call this at the end of every turn,
    /// even one that failed.
    pub fn finish(&self) -> bool {
        // Most turns only read. Returning early saves them the cost of `block_in_place`.
        if !self.batch.lock().is_started() {
            return true;
        }
        let outcome = tokio::task::block_in_place(|| self.backend.record.commit(&mut self.batch.lock()));
        let is_fully_committed = outcome.warnings.is_empty();
        self.report(outcome);
        is_fully_committed
    }

    /// Commits what a crash or a failed commit left behind.
    pub fn recover(&self) -> Result<()> {
        tokio::task::block_in_place(|| self.backend.record.recover()).map(|outcome| self.report(outcome))
    }

    fn report(&self, outcome: Outcome) {
        outcome.notices.iter().for_each(|notice| self.observer.show(Update::Event(notice)));
        for commit in outcome.commits {
            self.log_or_warn(Event::Commit { id: commit.id, subject: commit.subject });
        }
        for message in outcome.warnings {
            self.log_or_warn(Event::NotCommitted { message });
        }
    }

    /// Shows and logs an event. Use this before an action that must not happen unless it is logged.
    fn log(&self, event: Event) -> Result<()> {
        let event = event.redacted_and_truncated()?;
        self.observer.show(Update::Event(&event));
        self.backend.state.events().append(&self.id, &self.principal.name, &event)
    }

    /// Logs an event that has already happened. A failure to log it is only shown to the observer.
    fn log_or_warn(&self, event: Event) {
        if let Err(error) = self.log(event) {
            self.observer.show(Update::Progress(&format!("the event log can't be written: {}", with_fix(&error))));
        }
    }
}

impl Listener for Turn {
    fn progress(&self, message: &str) {
        self.observer.show(Update::Progress(message));
    }

    fn refused(&self, tool: &str, Refusal { action, reasons, .. }: &Refusal) {
        self.log_or_warn(Event::Refusal { tool: tool.into(), action: action.clone(), reasons: reasons.clone() });
    }
}
