//! Produces the reply to a stored message: admits the sender, runs the turn, and chooses what to say if it fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent::{Agent, Setup, TurnedAway};
use anyhow::Result;
use config::{Contact, SCHEDULE};
use errors::with_fix;
use record::state::{Event, Message, Reply};
use tokio::sync::SemaphorePermit;
use tokio::task::block_in_place;

use super::message_turn::{LoggedFailure, MessageTurn};
use super::{ChatService, words};

/// How often a message's turn may be started. There is a limit in case the message itself crashes the host.
const MAX_STARTS: u32 = 3;

impl ChatService {
    /// Returns the reply to a message, or `None` if `serve` is stopping, which leaves the message for the next run.
    pub(super) async fn answer(self: &Arc<Self>, message: &mut Message) -> Result<Option<Reply>> {
        let is_scheduled = message.source == SCHEDULE;
        let max_starts = if is_scheduled { 1 } else { MAX_STARTS };
        if message.has_acted || message.starts >= max_starts {
            let message =
                format!("a turn for {}:{} was cut off, and isn't run again", message.source, message.incoming.sender);
            self.log_event(Event::TurnFailed { message });
            return Ok(Some(words::INTERRUPTED.into()));
        }
        let (agent, _permit) = match self.admit(message).await {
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
            Err(_) if self.cut_off.is_cancelled() => None,
            Err(error) => Some(self.failure_reply(&error, message_turn.has_acted.load(Ordering::Relaxed))),
        })
    }

    /// Returns the agent and a permit to run its turn, or else the reply to send instead of running one. Returns `None`
    /// if `serve` is stopping.
    async fn admit(&self, message: &mut Message) -> Option<Result<(Arc<Agent>, SemaphorePermit<'_>), Reply>> {
        loop {
            let setup = self.wait_for_valid_setup().await?;
            if message.source != SCHEDULE {
                let contact = Contact { connector: message.source.clone(), handle: message.incoming.sender.clone() };
                match block_in_place(|| self.join(message, &contact)) {
                    Ok(None) => {}
                    Ok(Some(reply)) => return Some(Err(reply)),
                    Err(error) => return Some(Err(self.failure_reply(&error, false))),
                }
            }
            let caller = self.caller(message).await?;
            let permit = self.stopping.run_until_cancelled(self.turns.acquire()).await?.ok()?;
            // The lookups above depended on the configuration, so start again if it has changed.
            if self.live_config.refresh().await.is_err() || !Arc::ptr_eq(&setup, &self.live_config.setup()) {
                continue;
            }
            return Some(match caller.and_then(|caller| self.live_config.admit(&caller)) {
                Ok(agent) => Ok((agent, permit)),
                Err(ref error) if let Some(TurnedAway(reason)) = error.downcast_ref() => {
                    tracing::warn!(space = message.incoming.space.to_string(), reason, "turned away");
                    Err(Reply { text: words::TURNED_AWAY.into(), is_refusal: true })
                }
                Err(error) => Err(self.failure_reply(&error, false)),
            });
        }
    }

    /// Waits until neither the configuration nor `.env` has a mistake. Returns `None` if `serve` is stopping.
    async fn wait_for_valid_setup(&self) -> Option<Arc<Setup>> {
        loop {
            let mut changes = self.live_config.changes();
            if self.live_config.refresh().await.is_ok() && self.live_config.setup().config.env.problem.is_none() {
                return Some(self.live_config.setup());
            }
            self.stopping.run_until_cancelled(changes.changed()).await?.ok()?;
        }
    }

    fn failure_reply(&self, error: &anyhow::Error, has_acted: bool) -> Reply {
        match error.downcast_ref() {
            Some(LoggedFailure(failure)) if failure.code == "forbidden" => return words::REFUSED.into(),
            Some(LoggedFailure(failure)) if failure.is_over_budget() => return failure.message.clone().into(),
            Some(_) => {}
            None => self.log_event(Event::TurnFailed { message: with_fix(error) }),
        }
        if has_acted { words::FAILED_MIDWAY } else { words::FAILED }.into()
    }
}
