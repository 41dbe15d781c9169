//! The chat side of `serve`: connectors and schedules put messages in, and each comes out with a reply.

mod answer;
mod approval;
mod attendant;
mod identity;
mod inbox;
mod joining;
mod lanes;
mod listen;
mod outbox;
mod schedules;
mod words;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use schedules::{caller as scheduled_caller, letter as scheduled_letter};

use crate::state::{Event, State};
use crate::trouble::with_fix;
use crate::turn::{Limiter, Observer, Reception, Update};
use crate::workspace::Contact;

/// Conversations past this many wait their turn.
pub const TURNS_AT_ONCE: u32 = 256;
/// How long the turns in hand may go on once `serve` is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(60);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);

pub struct Switchboard {
    reception: Arc<Reception>,
    journal: Arc<dyn Observer>,
    connectors: Mutex<HashMap<String, listen::Listening>>,
    lanes: Mutex<lanes::Lanes>,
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

impl Switchboard {
    /// Takes up what the last run left, and starts listening.
    pub fn open(
        reception: Arc<Reception>,
        journal: Arc<dyn Observer>,
        stopping: CancellationToken,
    ) -> Result<Arc<Self>> {
        let board = Arc::new(Self {
            reception,
            journal,
            connectors: Mutex::default(),
            lanes: Mutex::default(),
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
        let lanes = board.restore_lanes()?;
        board.connect();
        lanes.into_iter().for_each(|lane| board.start_worker(lane));
        tokio::spawn(board.stopping.clone().run_until_cancelled_owned(board.clone().keep_schedules()));
        tokio::spawn(board.stopping.clone().run_until_cancelled_owned(board.clone().keep_pruning()));
        Ok(board)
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
            let keep = self.reception.setup().config.manifest.serve.prune_after.0;
            if let Err(error) = tokio::task::block_in_place(|| self.state().prune(keep)) {
                tracing::error!(error = with_fix(&error), "pruning failed");
            }
            tokio::time::sleep(keep.unwrap_or(PRUNE_EVERY).min(PRUNE_EVERY)).await;
        }
    }

    fn state(&self) -> &State {
        &self.reception.station.state
    }

    /// For what happens outside any turn.
    fn note(&self, event: Event) {
        self.journal.show(Update::Event(&event));
        if let Err(error) = self.state().log_alone(&event) {
            tracing::error!(error = with_fix(&error), "the event log can't be written");
        }
    }

    /// Their id in the roster, if they have one.
    fn person(&self, contact: &Contact) -> Option<String> {
        Some(self.reception.setup().config.people.as_ref()?.with_contact(contact)?.id.0.clone())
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
fn asked_wait(failure: &crate::failure::Failure) -> Option<Duration> {
    Some(Duration::from_secs(failure.details.as_ref()?["retryAfter"].as_u64()?.clamp(1, 3600)))
}
