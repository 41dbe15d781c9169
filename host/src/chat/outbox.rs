//! Gets a reply to its service, a part at a time, trying again as the service asks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Switchboard, asked_wait, back_off};
use crate::failure::Failure;
use crate::record::version_of;
use crate::sandbox::Connector;
use crate::sandbox::chat::{Post, Purpose};
use crate::state::{Event, Letter, Message, Reply};

pub const PATIENCE: Duration = Duration::from_secs(24 * 3600);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const FINAL: [&str; 2] = ["rejected", "unsupported"];

impl Switchboard {
    /// `None` leaves the rest for the next start. A reply that is given up on stays in the event log.
    pub(super) async fn send_reply(&self, message: &Message, reply: &Reply) -> Result<Option<()>> {
        let letter = &message.letter;
        if letter.space.connector.is_none() || reply.text.is_empty() {
            return Ok(Some(()));
        }
        // Strangers mustn't be able to fill the queue with refusals that can't be sent.
        let (purpose, patience) =
            if reply.is_turning_away { (Purpose::TurnedAway, Duration::ZERO) } else { (Purpose::Reply, PATIENCE) };
        let give_up = |failure: Failure| {
            self.note(Event::Undelivered { to: letter.space.to_string(), reason: failure.message });
            Ok(Some(()))
        };
        let split = |connector: Arc<Connector>| async move { connector.split(&reply.text).await };
        let parts = match self.persist(letter, patience, split).await {
            Some(Ok(parts)) => parts,
            Some(Err(failure)) => return give_up(failure),
            None => return Ok(None),
        };
        for (number, part) in (1..).zip(parts).skip(message.parts_sent as usize) {
            let key = version_of(format!("{} {} {} {number}", message.source, message.key, message.at).as_bytes());
            let post = &post(letter, key, part, purpose.clone());
            match self.persist(letter, patience, |connector| async move { connector.send(post).await }).await {
                Some(Ok(())) => self.state().mark_sent(message.id, number)?,
                Some(Err(failure)) => return give_up(failure),
                None => return Ok(None),
            }
        }
        Ok(Some(()))
    }

    /// Tries until it works, is refused for good, or `patience` is up. `None` if told to stop first.
    pub(super) async fn persist<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        letter: &Letter,
        patience: Duration,
        attempt: impl Fn(Arc<Connector>) -> F,
    ) -> Option<Result<T, Failure>> {
        let (name, started) = (letter.space.connector.as_deref().unwrap_or_default(), Instant::now());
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

pub fn post(letter: &Letter, key: String, part: String, purpose: Purpose) -> Post {
    Post { key, space: letter.space.id.clone().unwrap_or_default(), address: letter.address.clone(), part, purpose }
}
