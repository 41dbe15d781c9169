//! A turn: one request from one person, the tool calls that it leads to, and their commit.

mod approval;
mod briefing;
mod exchange;
mod header;
mod hooks;
mod meter;
mod tool_call;
mod trial;

use std::sync::{Arc, Weak};

use anyhow::Result;
pub use approval::{Answer, Question};
use errors::with_fix;
use gate::Refusal;
use indexmap::IndexSet;
use parking_lot::Mutex;
use record::state::{ConversationId, Event};
use record::{Author, Batch, Outcome};
use sandbox::{Call, Listener};

use crate::{Backend, Observer, Principal, Update};

#[derive(Clone)]
pub struct Turn {
    backend: Arc<Backend>,
    principal: Arc<Principal>,
    id: String,
    conversation: Option<ConversationId>,
    batch: Arc<Mutex<Batch>>,
    /// The paths that its calls have changed.
    changed: Arc<Mutex<IndexSet<String>>>,
    observer: Arc<dyn Observer>,
    /// Its clock stops while a person is asked.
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
            id,
        })
    }

    /// The same turn, with the authority that its caller has now.
    async fn renewed(self: &Arc<Self>) -> Result<Arc<Self>> {
        let principal = self.principal.renewed().await?;
        // It is kept under the old rules, and may now come to hold text that those deny.
        if let Some(conversation) = self.conversation.filter(|_| principal.fingerprint != self.principal.fingerprint) {
            self.backend.state.conversations().set_aside(conversation)?;
        }
        Ok(Arc::new(Self { principal, ..Self::clone(self) }))
    }

    /// Commits what the turn changed. Every turn ends with this, however it went.
    /// Returns whether all of it could be.
    pub fn finish(&self) -> bool {
        // Most turns only read, and are spared handing this thread's other work to another.
        if !self.batch.lock().is_started() {
            return true;
        }
        let outcome = tokio::task::block_in_place(|| self.backend.record.commit(&mut self.batch.lock()));
        let is_whole = outcome.warnings.is_empty();
        self.report(outcome);
        is_whole
    }

    /// Commits what a crash or a failed commit left behind.
    pub fn recover(&self) -> Result<()> {
        tokio::task::block_in_place(|| self.backend.record.recover()).map(|outcome| self.report(outcome))
    }

    /// Takes back the conversation's last turn that changed anything, and gives the paths.
    pub(crate) fn undo(&self, conversation: ConversationId) -> Result<Vec<String>> {
        self.observer.before_acting()?;
        let (principal, record) = (&self.principal, &self.backend.record);
        *self.batch.lock() = Batch::new(Author::Undo { asked_by: principal.by.clone() }, None, &principal.setup.config);
        let restored =
            tokio::task::block_in_place(|| record.undo(conversation, &mut self.batch.lock(), principal.rights()))?;
        let paths: Vec<_> = restored.iter().map(ToString::to_string).collect();
        // Otherwise the model would go on believing in its changes.
        let reply = format!("My last changes were undone: {}.", paths.join(", "));
        self.note(Event::Undone { by: self.principal.by.clone(), paths: paths.clone() });
        self.backend.state.conversations().add_turn(conversation, "", "/undo", &reply).map(|_| paths)
    }

    fn report(&self, outcome: Outcome) {
        outcome.notices.iter().for_each(|notice| self.observer.show(Update::Event(notice)));
        for commit in outcome.commits {
            self.note(Event::Commit { id: commit.id, subject: commit.subject });
        }
        for message in outcome.warnings {
            self.note(Event::NotCommitted { message });
        }
    }

    /// For what is about to happen: if it can't be logged, it doesn't.
    fn log(&self, event: Event) -> Result<()> {
        let event = event.fit_for_log()?;
        self.observer.show(Update::Event(&event));
        self.backend.state.events().append(&self.id, &self.principal.name, &event)
    }

    /// For what has already happened.
    fn note(&self, event: Event) {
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
        self.note(Event::Refusal { tool: tool.into(), action: action.clone(), reasons: reasons.clone() });
    }
}
