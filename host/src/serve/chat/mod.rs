//! The chat side of `serve`: connectors and schedules put messages in, and each comes out with a reply.

mod answer;
mod approval;
mod identity;
mod inbox;
mod joining;
mod listen;
mod message_turn;
mod outbox;
mod queues;
mod schedules;
mod words;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use agent::{Limiter, LiveConfig, Observer, Update};
use anyhow::Result;
use config::Contact;
use errors::with_fix;
use parking_lot::Mutex;
use record::state::{Event, State};
pub use schedules::{caller as scheduled_caller, incoming as scheduled_message};
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Conversations past this many wait their turn.
pub const TURNS_AT_ONCE: u32 = 256;
/// How long the turns in hand may go on once `serve` is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(60);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);

pub struct ChatService {
    live_config: Arc<LiveConfig>,
    journal: Arc<dyn Observer>,
    connectors: Mutex<HashMap<String, listen::Listening>>,
    queues: Mutex<queues::Queues>,
    questions: Mutex<HashMap<String, approval::Open>>,
    senders: Limiter,
    /// Those over their rate, who are told so once.
    warned: Limiter,
    turns: Semaphore,
    reloaded: Notify,
    workers: TaskTracker,
    /// Nothing new is begun after this.
    stopping: CancellationToken,
    /// What is still going is cut off, and left for the next start.
    overdue: CancellationToken,
}

impl ChatService {
    /// Takes up what the last run left, and starts listening.
    pub fn open(
        live_config: Arc<LiveConfig>,
        journal: Arc<dyn Observer>,
        stopping: CancellationToken,
    ) -> Result<Arc<Self>> {
        let service = Arc::new(Self {
            live_config,
            journal,
            connectors: Mutex::default(),
            queues: Mutex::default(),
            questions: Mutex::default(),
            senders: Limiter::default(),
            warned: Limiter::default(),
            turns: Semaphore::new(TURNS_AT_ONCE as usize),
            reloaded: Notify::new(),
            workers: TaskTracker::new(),
            stopping,
            overdue: CancellationToken::new(),
        });
        // Old messages go into their lanes before a new one can, and are taken once there are connectors.
        let queues = service.restore_queues()?;
        service.connect();
        queues.into_iter().for_each(|queue_key| service.start_worker(queue_key));
        tokio::spawn(service.stopping.clone().run_until_cancelled_owned(service.clone().keep_schedules()));
        tokio::spawn(service.stopping.clone().run_until_cancelled_owned(service.clone().keep_pruning()));
        Ok(service)
    }

    /// Follows a configuration that has just been put in force.
    pub fn reconfigure(self: &Arc<Self>) {
        self.connect();
        self.reloaded.notify_one();
    }

    /// Returns once it has been told to stop, and the turns in hand are over.
    pub async fn drained(&self) {
        self.stopping.cancelled().await;
        self.workers.close();
        if tokio::time::timeout(DRAIN_TIME, self.workers.wait()).await.is_err() {
            tracing::warn!("cutting off the turns still running; the next start takes them up");
            self.overdue.cancel();
            self.workers.wait().await;
        }
    }

    async fn keep_pruning(self: Arc<Self>) {
        loop {
            let keep = self.live_config.setup().config.manifest.serve.prune_after.0;
            if let Err(error) = tokio::task::block_in_place(|| record::state::prune(self.state(), keep)) {
                tracing::error!(error = with_fix(&error), "pruning failed");
            }
            tokio::time::sleep(keep.unwrap_or(PRUNE_EVERY).min(PRUNE_EVERY)).await;
        }
    }

    fn state(&self) -> &State {
        &self.live_config.backend.state
    }

    /// For what happens outside any turn.
    fn note(&self, event: Event) {
        self.journal.show(Update::Event(&event));
        if let Err(error) = self.state().events().append_outside_turn(&event) {
            tracing::error!(error = with_fix(&error), "the event log can't be written");
        }
    }

    /// Their id in the roster, if they have one.
    fn person(&self, contact: &Contact) -> Option<String> {
        Some(self.live_config.setup().config.people.as_ref()?.with_contact(contact)?.id.0.clone())
    }

    /// As the log and commits have them.
    fn describe(&self, contact: &Contact) -> String {
        self.person(contact).map_or(contact.to_string(), |id| format!("{id} ({contact})"))
    }
}

/// Doubles from half a second.
fn back_off(failures: u32, longest: Duration) -> Duration {
    Duration::from_millis(500).saturating_mul(2_u32.saturating_pow(failures)).min(longest)
}

/// The wait that a service asked for, within reason.
fn asked_wait(failure: &errors::Failure) -> Option<Duration> {
    Some(Duration::from_secs(failure.details.as_ref()?["retryAfter"].as_u64()?.clamp(1, 3600)))
}
