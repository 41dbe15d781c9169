//! Sends a reply to its chat service, one part at a time, and retries after failures.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use errors::Failure;
use record::state::{Event, Incoming, Message, Reply};
use record::version_of;
use sandbox::Connector;
use sandbox::chat::{Post, Purpose};

use super::{ChatService, Stopping, back_off, requested_wait};

/// How long a call to a chat service is normally retried for.
pub const RETRY_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// The failure codes for which retrying can't help.
const PERMANENT_FAILURES: [&str; 2] = ["rejected", "unsupported"];

impl ChatService {
    /// Sends the parts of a reply that haven't been sent yet. A reply that can't be delivered is recorded in the event
    /// log.
    pub(super) async fn send_reply(&self, message: &Message, reply: &Reply) -> Result<()> {
        let incoming = &message.incoming;
        if incoming.space.connector.is_none() || reply.text.is_empty() {
            return Ok(());
        }
        // A refusal isn't retried, so that strangers can't fill the queue with refusals that can't be sent.
        let (purpose, timeout) =
            if reply.is_refusal { (Purpose::TurnedAway, Duration::ZERO) } else { (Purpose::Reply, RETRY_TIMEOUT) };
        let give_up = |failure: Failure| {
            self.log_event(Event::Undelivered { to: incoming.space.to_string(), reason: failure.message });
            Ok(())
        };
        let split = |connector: Arc<Connector>| async move { connector.split(&reply.text).await };
        let parts = match self.retry(incoming, timeout, split).await? {
            Ok(parts) => parts,
            Err(failure) => return give_up(failure),
        };
        for (number, part) in (1..).zip(parts).skip(message.parts_sent as usize) {
            let key = version_of(format!("{} {} {} {number}", message.source, message.key, message.at).as_bytes());
            let post = &post(incoming, key, part, purpose.clone());
            match self.retry(incoming, timeout, |connector| async move { connector.send(post).await }).await? {
                Ok(()) => self.state().messages().mark_sent(message.id, number)?,
                Err(failure) => return give_up(failure),
            }
        }
        Ok(())
    }

    /// Repeats `attempt` until it succeeds, fails permanently, or runs out of `timeout`.
    pub(super) async fn retry<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        incoming: &Incoming,
        timeout: Duration,
        attempt: impl Fn(Arc<Connector>) -> F,
    ) -> Result<Result<T, Failure>, Stopping> {
        let (name, started) = (incoming.space.connector.as_deref().unwrap_or_default(), Instant::now());
        let mut failures = 0;
        loop {
            // The connector is looked up for each attempt, because a reload may have given it a working token.
            let failure = match async { attempt(self.connector(name)?).await }.await {
                Err(failure) if !PERMANENT_FAILURES.contains(&&*failure.code) => failure,
                outcome => return Ok(outcome),
            };
            let wait = requested_wait(&failure).unwrap_or(back_off(failures, LONGEST_WAIT));
            if started.elapsed() + wait > timeout {
                return Ok(Err(failure));
            }
            tracing::warn!(connector = name, error = failure.message, seconds = wait.as_secs_f32(), "trying again");
            self.pause(wait).await?;
            failures += 1;
        }
    }
}

pub fn post(incoming: &Incoming, key: String, part: String, purpose: Purpose) -> Post {
    Post { key, space: incoming.space.id.clone().unwrap_or_default(), address: incoming.address.clone(), part, purpose }
}
