//! From a stored message to its reply: whether it may run, for whom, and what to say if it fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent::{Agent, Setup, TurnedAway};
use anyhow::Result;
use config::{Contact, SCHEDULE};
use errors::with_fix;
use record::state::{Event, Message, Reply};
use tokio::sync::SemaphorePermit;
use tokio::task::block_in_place;

use super::message_turn::{Logged, MessageTurn};
use super::{ChatService, words};

/// In case it is the message itself that brings the host down.
const MAX_STARTS: u32 = 3;

impl ChatService {
    /// `None` leaves it for the next start.
    pub(super) async fn answer(self: &Arc<Self>, message: &mut Message) -> Result<Option<Reply>> {
        let is_scheduled = message.source == SCHEDULE;
        if message.has_acted || message.starts >= if is_scheduled { 1 } else { MAX_STARTS } {
            let message =
                format!("a turn for {}:{} was cut off, and isn't run again", message.source, message.incoming.sender);
            self.note(Event::TurnFailed { message });
            return Ok(Some(words::INTERRUPTED.into()));
        }
        let (agent, _room) = match self.admit(message).await {
            Some(Ok(admitted)) => admitted,
            Some(Err(reply)) => return Ok(Some(reply)),
            None => return Ok(None),
        };

        self.state().messages().mark_started(message.id)?;
        let (id, incoming) = (message.id, message.incoming.clone());
        let message_turn =
            Arc::new(MessageTurn { service: self.clone(), id, incoming, has_acted: AtomicBool::new(false) });
        Ok(match message_turn.respond(&agent).await {
            Ok(text) if text.trim().is_empty() => Some(if is_scheduled { "" } else { words::NO_REPLY }.into()),
            Ok(text) => Some(text.into()),
            Err(_) if self.overdue.is_cancelled() => None,
            Err(error) => Some(self.failed(&error, message_turn.has_acted.load(Ordering::Relaxed))),
        })
    }

    /// Gives the agent and room for its turn, or else the reply to send in place of one. `None` if told to stop first.
    async fn admit(&self, message: &mut Message) -> Option<Result<(Arc<Agent>, SemaphorePermit<'_>), Reply>> {
        loop {
            let setup = self.sound_setup().await?;
            if message.source != SCHEDULE {
                let contact = Contact { connector: message.source.clone(), handle: message.incoming.sender.clone() };
                if let Some(outcome) = block_in_place(|| self.join(message, &contact)).transpose() {
                    return Some(Err(outcome.unwrap_or_else(|error| self.failed(&error, false))));
                }
            }
            let caller = self.caller(message).await?;
            let room = self.stopping.run_until_cancelled(self.turns.acquire()).await?.ok()?;
            // What was looked up, and what wasn't, depended on the configuration.
            if self.live_config.refresh().await.is_err() || !Arc::ptr_eq(&setup, &self.live_config.setup()) {
                continue;
            }
            return Some(match caller.and_then(|caller| self.live_config.admit(&caller)) {
                Ok(agent) => Ok((agent, room)),
                Err(ref error) if let Some(TurnedAway(reason)) = error.downcast_ref() => {
                    tracing::warn!(space = message.incoming.space.to_string(), reason, "turned away");
                    Err(Reply { text: words::TURNED_AWAY.into(), is_turning_away: true })
                }
                Err(error) => Err(self.failed(&error, false)),
            });
        }
    }

    /// Waits for as long as the configuration, or `.env`, has a mistake. `None` if told to stop first.
    async fn sound_setup(&self) -> Option<Arc<Setup>> {
        loop {
            let mut changes = self.live_config.changes();
            if self.live_config.refresh().await.is_ok() && self.live_config.setup().config.env.problem.is_none() {
                return Some(self.live_config.setup());
            }
            self.stopping.run_until_cancelled(changes.changed()).await?.ok()?;
        }
    }

    fn failed(&self, error: &anyhow::Error, has_acted: bool) -> Reply {
        match error.downcast_ref() {
            Some(Logged(failure)) if failure.code == "forbidden" => return words::REFUSED.into(),
            Some(Logged(failure)) if failure.is_over_budget() => return failure.message.clone().into(),
            Some(_) => {}
            None => self.note(Event::TurnFailed { message: with_fix(error) }),
        }
        if has_acted { words::FAILED_MIDWAY } else { words::FAILED }.into()
    }
}
