//! The chat side of `serve`, which takes messages from connectors and schedules and replies to each one.

mod answer;
mod approval;
mod files;
mod identity;
mod inbox;
mod joining;
mod listen;
mod message_turn;
mod outbox;
mod personal_schedules;
mod queues;
mod schedules;
mod undo;
mod words;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use agent::{LiveConfig, Observer, RateLimiter, Update};
use anyhow::Result;
use config::Contact;
use errors::with_fix;
use parking_lot::Mutex;
use record::state::{Event, State};
pub use schedules::{caller as scheduled_caller, incoming as scheduled_message};
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The most turns that run at once. Further messages wait.
pub const TURNS_AT_ONCE: u32 = 256;
/// How long running turns may continue after `serve` is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(60);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);

/// The error for work that was abandoned because `serve` is stopping. The next run takes its message up again.
#[derive(Debug, thiserror::Error)]
#[error("`serve` is stopping")]
struct Stopping;

pub struct ChatService {
    live_config: Arc<LiveConfig>,
    observer: Arc<dyn Observer>,
    connectors: Mutex<HashMap<String, listen::RunningConnector>>,
    queues: Mutex<queues::Queues>,
    questions: Mutex<HashMap<String, approval::OpenQuestion>>,
    sender_rates: RateLimiter,
    /// Limits the notices to senders whose messages are being skipped, so that each is told only once a period.
    skip_notices: RateLimiter,
    /// Limits the notices about files that were left out.
    file_notices: RateLimiter,
    turns: Semaphore,
    downloads: Semaphore,
    uploads: Semaphore,
    reloaded: Notify,
    workers: TaskTracker,
    /// Cancelled when `serve` is told to stop. No new work starts after that.
    stopping: CancellationToken,
    /// Cancelled `DRAIN_TIME` after `stopping`. Work that is still running is cut off and left for the next run.
    cut_off: CancellationToken,
}

impl ChatService {
    /// Resumes the messages that the last run left unfinished, and starts listening.
    pub fn open(
        live_config: Arc<LiveConfig>,
        observer: Arc<dyn Observer>,
        stopping: CancellationToken,
    ) -> Result<Arc<Self>> {
        let service = Arc::new(Self {
            live_config,
            observer,
            connectors: Mutex::default(),
            queues: Mutex::default(),
            questions: Mutex::default(),
            sender_rates: RateLimiter::default(),
            skip_notices: RateLimiter::default(),
            turns: Semaphore::new(TURNS_AT_ONCE as usize),
            file_notices: RateLimiter::default(),
            downloads: Semaphore::new(files::DOWNLOADS_AT_ONCE),
            uploads: Semaphore::new(files::UPLOADS_AT_ONCE),
            reloaded: Notify::new(),
            workers: TaskTracker::new(),
            stopping,
            cut_off: CancellationToken::new(),
        });
        // Queue the old messages before any new one can arrive, but start on them only once the connectors exist.
        let queues = service.restore_queues()?;
        service.connect();
        for queue_key in queues {
            service.start_worker(queue_key);
        }
        tokio::spawn(service.stopping.clone().run_until_cancelled_owned(service.clone().run_schedules()));
        tokio::spawn(service.stopping.clone().run_until_cancelled_owned(service.clone().run_personal_schedules()));
        tokio::spawn(service.stopping.clone().run_until_cancelled_owned(service.clone().prune_periodically()));
        Ok(service)
    }

    /// Applies a newly loaded configuration to the connectors and schedules.
    pub fn reconfigure(self: &Arc<Self>) {
        self.connect();
        self.reloaded.notify_one();
    }

    /// Returns once `serve` has been told to stop and the running turns have ended.
    pub async fn drained(&self) {
        self.stopping.cancelled().await;
        self.workers.close();
        if tokio::time::timeout(DRAIN_TIME, self.workers.wait()).await.is_err() {
            tracing::warn!("cutting off the turns still running; the next start takes them up");
            self.cut_off.cancel();
            self.workers.wait().await;
        }
    }

    async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> Result<T, Stopping> {
        self.stopping.run_until_cancelled(work).await.ok_or(Stopping)
    }

    async fn pause(&self, time: Duration) -> Result<(), Stopping> {
        self.unless_stopping(tokio::time::sleep(time)).await
    }

    async fn prune_periodically(self: Arc<Self>) {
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

    /// Logs an event that happens outside any turn.
    fn log_event(&self, event: Event) {
        self.observer.show(Update::Event(&event));
        if let Err(error) = self.state().events().append_outside_turn(&event) {
            tracing::error!(error = with_fix(&error), "the event log can't be written");
        }
    }

    /// Returns the contact's id in the roster, if they have one.
    fn person(&self, contact: &Contact) -> Option<String> {
        Some(self.live_config.setup().config.people.as_ref()?.with_contact(contact)?.id.0.clone())
    }

    /// Returns the contact's name as it appears in the log and in commits.
    fn describe(&self, contact: &Contact) -> String {
        self.person(contact).map_or(contact.to_string(), |id| format!("{id} ({contact})"))
    }
}

/// Returns the wait before the next attempt. It starts at half a second and doubles with each failure.
fn back_off(failures: u32, longest: Duration) -> Duration {
    Duration::from_millis(500).saturating_mul(2_u32.saturating_pow(failures)).min(longest)
}

/// Returns the wait that the service asked for, limited to between a second and an hour.
fn requested_wait(failure: &errors::Failure) -> Option<Duration> {
    Some(Duration::from_secs(failure.details.as_ref()?["retryAfter"].as_u64()?.clamp(1, 3600)))
}
