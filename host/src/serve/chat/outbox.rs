//! Gets a reply to its service, a part at a time, trying again as the service asks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use errors::Failure;
use record::state::{Event, Incoming, Message, Reply};
use record::version_of;
use sandbox::Connector;
use sandbox::chat::{Post, Purpose};

use super::{ChatService, asked_wait, back_off};

pub const PATIENCE: Duration = Duration::from_secs(24 * 3600);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const FINAL: [&str; 2] = ["rejected", "unsupported"];

impl ChatService {
    /// `None` leaves the rest for the next start. A reply that is given up on stays in the event log.
    pub(super) async fn send_reply(&self, message: &Message, reply: &Reply) -> Result<Option<()>> {
        let incoming = &message.incoming;
        if incoming.space.connector.is_none() || reply.text.is_empty() {
            return Ok(Some(()));
        }
        // Strangers mustn't be able to fill the queue with refusals that can't be sent.
        let (purpose, patience) =
            if reply.is_turning_away { (Purpose::TurnedAway, Duration::ZERO) } else { (Purpose::Reply, PATIENCE) };
        let give_up = |failure: Failure| {
            self.note(Event::Undelivered { to: incoming.space.to_string(), reason: failure.message });
            Ok(Some(()))
        };
        let split = |connector: Arc<Connector>| async move { connector.split(&reply.text).await };
        let parts = match self.persist(incoming, patience, split).await {
            Some(Ok(parts)) => parts,
            Some(Err(failure)) => return give_up(failure),
            None => return Ok(None),
        };
        for (number, part) in (1..).zip(parts).skip(message.parts_sent as usize) {
            let key = version_of(format!("{} {} {} {number}", message.source, message.key, message.at).as_bytes());
            let post = &post(incoming, key, part, purpose.clone());
            match self.persist(incoming, patience, |connector| async move { connector.send(post).await }).await {
                Some(Ok(())) => self.state().messages().mark_sent(message.id, number)?,
                Some(Err(failure)) => return give_up(failure),
                None => return Ok(None),
            }
        }
        Ok(Some(()))
    }

    /// Tries until it works, is refused for good, or `patience` is up. `None` if told to stop first.
    pub(super) async fn persist<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        incoming: &Incoming,
        patience: Duration,
        attempt: impl Fn(Arc<Connector>) -> F,
    ) -> Option<Result<T, Failure>> {
        let (name, started) = (incoming.space.connector.as_deref().unwrap_or_default(), Instant::now());
        let mut failures = 0;
        loop {
            // Looked up each time, since a reload may bring a better token.
            let failure = match async { attempt(self.connector(name)?).await }.await {
                Err(failure) if !FINAL.contains(&&*failure.code) => failure,
                outcome => return Some(outcome),
            };
            let wait = asked_wait(&failure).unwrap_or(back_off(failures, LONGEST_WAIT));
            if started.elapsed() + wait > patience {
                return Some(Err(failure));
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
