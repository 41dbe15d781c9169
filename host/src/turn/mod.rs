//! A turn: one request from one person, the tool calls that it leads to, and their commit.

mod admission;
mod agent;
mod approval;
mod briefing;
mod budgets;
mod connectors;
mod exchange;
mod executors;
mod header;
mod hooks;
mod meter;
mod model_schema;
mod principal;
mod rate;
mod reception;
mod setup;
mod station;
mod tool_call;
mod toolbox;
mod trial;
mod upkeep;

use std::sync::{Arc, Weak};

use anyhow::Result;
use async_trait::async_trait;
use indexmap::IndexSet;
use parking_lot::Mutex;

pub use admission::{Caller, Placement, Sender, TurnedAway};
pub use agent::Agent;
pub use approval::{Answer, Question};
pub use budgets::{Balance, cost};
pub use executors::Executor;
pub use principal::Principal;
pub use rate::Limiter;
pub use reception::{Latest, Reception};
pub use setup::Setup;
pub use station::Station;
pub use upkeep::Upkeep;

use crate::gate::Refusal;
use crate::record::{Author, Batch, Outcome};
use crate::sandbox::{Call, Listener};
use crate::state::{Conversation, Event};
use crate::trouble::with_fix;

/// What happens during a turn, for whoever is watching.
pub enum Update<'a> {
    Text(&'a str),
    /// The text since the last tool call no longer stands.
    Retracted,
    Progress(&'a str),
    Event(&'a Event),
}

#[async_trait]
pub trait Observer: Send + Sync {
    fn show(&self, update: Update<'_>);

    /// Comes before anything that running the turn again would repeat. An error stops it.
    fn before_acting(&self) -> Result<()> {
        Ok(())
    }

    async fn ask(&self, _: &Question<'_>) -> Answer {
        Answer::NobodyThere
    }
}

#[derive(Clone)]
pub struct Turn {
    station: Arc<Station>,
    principal: Arc<Principal>,
    id: String,
    conversation: Option<Conversation>,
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
        conversation: Option<Conversation>,
        observer: &Arc<dyn Observer>,
    ) -> Arc<Self> {
        let id = crate::random::hex(6);
        Arc::new(Self {
            batch: Arc::new(Mutex::new(Batch::new(principal.author(&id), conversation, &principal.setup.config))),
            station: principal.reception.station.clone(),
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
            self.station.state.set_conversation_aside(conversation)?;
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
        let outcome = tokio::task::block_in_place(|| self.station.record.commit(&mut self.batch.lock()));
        let is_whole = outcome.warnings.is_empty();
        self.report(outcome);
        is_whole
    }

    /// Commits what a crash or a failed commit left behind.
    pub fn recover(&self) -> Result<()> {
        tokio::task::block_in_place(|| self.station.record.recover()).map(|outcome| self.report(outcome))
    }

    /// Takes back the conversation's last turn that changed anything, and gives the paths.
    pub fn undo(&self, conversation: Conversation) -> Result<Vec<String>> {
        self.observer.before_acting()?;
        let (principal, record) = (&self.principal, &self.station.record);
        *self.batch.lock() = Batch::new(Author::Undo { asked_by: principal.by.clone() }, None, &principal.setup.config);
        let restored =
            tokio::task::block_in_place(|| record.undo(conversation, &mut self.batch.lock(), principal.rights()))?;
        let paths: Vec<_> = restored.iter().map(ToString::to_string).collect();
        // Otherwise the model would go on believing in its changes.
        let reply = format!("My last changes were undone: {}.", paths.join(", "));
        self.note(Event::Undone { by: self.principal.by.clone(), paths: paths.clone() });
        self.station.state.add_turn(conversation, "", "/undo", &reply).map(|_| paths)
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
        self.station.state.log(&self.id, &self.principal.name, &event)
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

/// Listens to a plugin that is being loaded, outside any turn.
struct Onlooker(Arc<dyn Observer>);

impl Listener for Onlooker {
    fn progress(&self, message: &str) {
        self.0.show(Update::Progress(message));
    }

    fn refused(&self, plugin: &str, refusal: &Refusal) {
        self.progress(&format!("{plugin}: {refusal}"));
    }
}
