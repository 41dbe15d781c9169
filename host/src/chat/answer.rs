//! From a stored message to its reply: whether it may run, for whom, and what to say if it fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use tokio::sync::SemaphorePermit;
use tokio::task::block_in_place;

use super::attendant::{Attendant, Logged};
use super::{Switchboard, words};
use crate::state::{Event, Message, Reply};
use crate::trouble::with_fix;
use crate::turn::{Agent, Setup, TurnedAway};
use crate::workspace::{Contact, SCHEDULE};

/// In case it is the message itself that brings the host down.
const MAX_STARTS: u32 = 3;

impl Switchboard {
    /// `None` leaves it for the next start.
    pub(super) async fn answer(self: &Arc<Self>, message: &mut Message) -> Result<Option<Reply>> {
        let is_scheduled = message.source == SCHEDULE;
        if message.has_acted || message.starts >= if is_scheduled { 1 } else { MAX_STARTS } {
            let message =
                format!("a turn for {}:{} was cut off, and isn't run again", message.source, message.letter.sender);
            self.note(Event::TurnFailed { message });
            return Ok(Some(words::INTERRUPTED.into()));
        }
        let (agent, _room) = match self.admit(message).await {
            Some(Ok(admitted)) => admitted,
            Some(Err(reply)) => return Ok(Some(reply)),
            None => return Ok(None),
        };

        self.state().mark_started(message.id)?;
        let (id, letter) = (message.id, message.letter.clone());
        let attendant = Arc::new(Attendant { board: self.clone(), id, letter, has_acted: AtomicBool::new(false) });
        Ok(match attendant.respond(&agent).await {
            Ok(text) if text.trim().is_empty() => Some(if is_scheduled { "" } else { words::NO_REPLY }.into()),
            Ok(text) => Some(text.into()),
            Err(_) if self.overdue.is_cancelled() => None,
            Err(error) => Some(self.failed(&error, attendant.has_acted.load(Ordering::Relaxed))),
        })
    }

    /// Gives the agent and room for its turn, or else the reply to send in place of one. `None` if told to stop first.
    async fn admit(&self, message: &mut Message) -> Option<Result<(Arc<Agent>, SemaphorePermit<'_>), Reply>> {
        loop {
            let setup = self.sound_setup().await?;
            if message.source != SCHEDULE {
                let contact = Contact { connector: message.source.clone(), handle: message.letter.sender.clone() };
                if let Some(outcome) = block_in_place(|| self.join(message, &contact)).transpose() {
                    return Some(Err(outcome.unwrap_or_else(|error| self.failed(&error, false))));
                }
            }
            let caller = self.caller(message).await?;
            let room = self.stopping.run_until_cancelled(self.turns.acquire()).await?.ok()?;
            // What was looked up, and what wasn't, depended on the configuration.
            if self.reception.refresh().await.is_err() || !Arc::ptr_eq(&setup, &self.reception.setup()) {
                continue;
            }
            return Some(match caller.and_then(|caller| self.reception.receive(&caller)) {
                Ok(agent) => Ok((agent, room)),
                Err(ref error) if let Some(TurnedAway(reason)) = error.downcast_ref() => {
                    tracing::warn!(space = message.letter.space.to_string(), reason, "turned away");
                    Err(Reply { text: words::TURNED_AWAY.into(), is_turning_away: true })
                }
                Err(error) => Err(self.failed(&error, false)),
            });
        }
    }

    /// Waits for as long as the configuration, or `.env`, has a mistake. `None` if told to stop first.
    async fn sound_setup(&self) -> Option<Arc<Setup>> {
        loop {
            let mut changes = self.reception.changes();
            if self.reception.refresh().await.is_ok() && self.reception.setup().config.env.problem.is_none() {
                return Some(self.reception.setup());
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
