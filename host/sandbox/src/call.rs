//! One run of a tool, an executor or a connector: its limits, and what the host noticed while it ran.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use config::Limits;
use errors::Failure;
use files::FileError;
use gate::Refusal;
use parking_lot::Mutex;

use crate::limits::Clock;

/// A plugin that probes in a loop must not fill the log or the terminal.
const MAX_REFUSALS: usize = 32;

/// Whoever started a call, and wants to hear about it as it goes.
pub trait Listener: Send + Sync {
    fn progress(&self, message: &str);
    fn refused(&self, tool: &str, refusal: &Refusal);
}

pub struct Call {
    /// The tool or executor, as the caller knows it.
    pub(super) name: String,
    /// The gate that the plugin's stored state is kept under.
    pub(super) gate_label: String,
    pub(super) limits: Limits,
    pub(super) listener: Arc<dyn Listener>,
    pub(super) clock: Clock,
    refusals: Mutex<Vec<Refusal>>,
    /// What it has met that needs an approval. That ends the run.
    question: Mutex<Option<Refusal>>,
    has_lasting_effect: AtomicBool,
    /// The variable behind the secret that was sent last, which is the one to blame for a refusal.
    pub(super) last_secret: Mutex<Option<String>>,
}

impl Call {
    pub fn new(name: &str, gate_label: &str, limits: Limits, listener: Arc<dyn Listener>) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            gate_label: gate_label.into(),
            limits,
            listener,
            clock: Clock::default(),
            refusals: Mutex::default(),
            question: Mutex::default(),
            has_lasting_effect: AtomicBool::new(false),
            last_secret: Mutex::default(),
        })
    }

    /// Whether it did something that discarding its writes doesn't take back.
    pub fn has_lasting_effect(&self) -> bool {
        self.has_lasting_effect.load(Ordering::Relaxed)
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        self.refusals.lock().clone()
    }

    pub fn question(&self) -> Option<Refusal> {
        self.question.lock().clone()
    }

    /// A tool that runs in the host has no clock, and gets all of a tool's time.
    pub fn time_left(&self) -> Duration {
        self.clock.time_left().unwrap_or(self.limits.tool_time())
    }

    /// Gives back time that the host spent on work of its own.
    pub fn extend_time(&self, by: Duration) {
        self.clock.extend(by);
    }

    /// For a wait that isn't the plugin's doing.
    pub async fn off_the_clock<T>(&self, work: impl Future<Output = T>) -> T {
        self.clock.stopped_for(work).await
    }

    pub fn note_lasting_effect(&self) {
        self.has_lasting_effect.store(true, Ordering::Relaxed);
    }

    /// Reports a refusal, once, and gives the failure for the guest.
    pub fn refuse(&self, refusal: Refusal) -> Failure {
        let failure = Failure::forbidden(&refusal);
        let mut refusals = self.refusals.lock();
        if refusal.needs_approval() {
            self.question.lock().get_or_insert(refusal);
        } else if refusals.len() < MAX_REFUSALS && !refusals.contains(&refusal) {
            self.listener.refused(&self.name, &refusal);
            refusals.push(refusal);
        }
        failure
    }

    /// The guest's view of an error in one of the host's interfaces.
    pub fn report(&self, error: anyhow::Error) -> Failure {
        match error.downcast_ref::<FileError>() {
            Some(cause) if cause.is_refusal() => self.refuse(Refusal::new("open a file", cause)),
            _ => error.downcast().map_or_else(Failure::from, |refusal| self.refuse(refusal)),
        }
    }
}
