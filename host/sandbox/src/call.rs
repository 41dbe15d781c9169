//! One run of a tool, an executor or a connector: its limits, and what the host noticed while it ran.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use config::Limits;
use errors::Failure;
use files::FileError;
use gate::Refusal;
use parking_lot::Mutex;

use crate::ReplyFile;
use crate::limits::Clock;

/// A plugin that probes in a loop must not fill the log or the terminal.
const MAX_REFUSALS: usize = 32;

/// Receives a call's progress messages and refusals as they happen.
pub trait Listener: Send + Sync {
    fn progress(&self, message: &str);
    fn refused(&self, tool: &str, refusal: &Refusal);
}

pub struct Call {
    /// The name of the tool or executor, as the caller knows it.
    pub(super) name: String,
    /// The gate that the plugin's stored state is kept under.
    pub(super) gate_label: String,
    pub(super) limits: Limits,
    pub(super) listener: Arc<dyn Listener>,
    pub(super) clock: Clock,
    refusals: Mutex<Vec<Refusal>>,
    /// The first action that needed an approval. Such an action ends the run.
    pending_approval: Mutex<Option<Refusal>>,
    has_lasting_effect: AtomicBool,
    pub(super) reply_files: Mutex<Vec<ReplyFile>>,
    /// The environment variable of the secret that was sent last. It is named in the error if a server rejects the
    /// credential.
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
            pending_approval: Mutex::default(),
            has_lasting_effect: AtomicBool::new(false),
            reply_files: Mutex::default(),
            last_secret: Mutex::default(),
        })
    }

    /// Whether the call did something that discarding its writes doesn't undo, such as sending a request.
    pub fn has_lasting_effect(&self) -> bool {
        self.has_lasting_effect.load(Ordering::Relaxed)
    }

    /// Takes the files that the call has attached to the reply.
    pub fn take_reply_files(&self) -> Vec<ReplyFile> {
        std::mem::take(&mut self.reply_files.lock())
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        self.refusals.lock().clone()
    }

    pub fn pending_approval(&self) -> Option<Refusal> {
        self.pending_approval.lock().clone()
    }

    /// Returns the time that the call has left. A tool that runs in the host has no running clock, so it gets the full
    /// time limit for a tool.
    pub fn time_left(&self) -> Duration {
        self.clock.time_left().unwrap_or(self.limits.tool_time())
    }

    /// Gives back time that the host spent on work of its own.
    pub fn extend_time(&self, by: Duration) {
        self.clock.extend(by);
    }

    /// Runs `work` without counting its time against the call. Use this for a wait that the plugin didn't cause.
    pub async fn with_clock_paused<T>(&self, work: impl Future<Output = T>) -> T {
        self.clock.paused_during(work).await
    }

    pub fn mark_lasting_effect(&self) {
        self.has_lasting_effect.store(true, Ordering::Relaxed);
    }

    /// Records a refusal, and returns the failure to give the guest. A refusal that needs an approval becomes the
    /// pending approval. Any other is reported to the listener, once.
    pub fn refuse(&self, refusal: Refusal) -> Failure {
        let failure = Failure::forbidden(&refusal);
        let mut refusals = self.refusals.lock();
        if refusal.needs_approval() {
            self.pending_approval.lock().get_or_insert(refusal);
        } else if refusals.len() < MAX_REFUSALS && !refusals.contains(&refusal) {
            self.listener.refused(&self.name, &refusal);
            refusals.push(refusal);
        }
        failure
    }

    /// Converts an error from a host interface into the failure to give the guest. If the error is a refusal, it is
    /// also recorded.
    pub fn report(&self, error: anyhow::Error) -> Failure {
        if let Some(cause) = error.downcast_ref::<FileError>()
            && cause.is_refusal()
        {
            return self.refuse(Refusal::new("open a file", cause));
        }
        match error.downcast::<Refusal>() {
            Ok(refusal) => self.refuse(refusal),
            Err(error) => Failure::from(error),
        }
    }
}
