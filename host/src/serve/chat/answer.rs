//! Produces the reply to a stored message: admits the sender, runs the turn, and chooses what to say if it fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent::{Agent, Setup, TurnedAway};
use anyhow::{Result, bail};
use config::{Contact, SCHEDULE};
use errors::with_fix;
use record::state::{Event, Message, Reply};
use tokio::sync::SemaphorePermit;
use tokio::task::block_in_place;

use super::message_turn::{LoggedFailure, MessageTurn};
use super::{ChatService, Stopping, personal_schedules, words};

/// How often a message's turn may be started. There is a limit in case the message itself crashes the host.
const MAX_STARTS: u32 = 3;

enum Admission<'a> {
    /// The agent that answers, and a permit to run its turn.
    Run(Arc<Agent>, SemaphorePermit<'a>),
    ReplyInstead(Reply),
}

impl ChatService {
    pub(super) async fn answer(self: &Arc<Self>, message: &mut Message) -> Result<Reply> {
        let is_scheduled = message.source == SCHEDULE;
        let max_starts = if is_scheduled { 1 } else { MAX_STARTS };
        let heading = |message: &Message| message.incoming.schedule.as_deref().map(personal_schedules::heading);
        if message.has_acted || message.starts >= max_starts {
            let (source, sender) = (&message.source, &message.incoming.sender);
            let cut_off = format!("a turn for {source}:{sender} was cut off, and isn't run again");
            self.log_event(Event::TurnFailed { message: cut_off, code: None });
            return Ok((heading(message).unwrap_or_default() + words::INTERRUPTED).into());
        }
        let (agent, _permit) = match self.admit(message).await? {
            Admission::Run(agent, permit) => (agent, permit),
            Admission::ReplyInstead(reply) => return Ok(reply),
        };

        let heading = heading(message).unwrap_or_default();
        self.state().messages().mark_started(message.id)?;
        let (id, incoming) = (message.id, message.incoming.clone());
        let message_turn =
            Arc::new(MessageTurn { service: self.clone(), id, incoming, has_acted: AtomicBool::new(false) });
        let mut reply: Reply = match message_turn.respond(&agent).await {
            Ok(text) if text.trim().is_empty() => if is_scheduled { "" } else { words::NO_REPLY }.into(),
            Ok(text) => text.into(),
            Err(error) if self.cut_off.is_cancelled() || error.is::<Stopping>() => bail!(Stopping),
            Err(error) => self.failure_reply(&error, message_turn.has_acted.load(Ordering::Relaxed)),
        };
        reply.text.insert_str(0, &heading);
        Ok(reply)
    }

    async fn admit(&self, message: &mut Message) -> Result<Admission<'_>> {
        let delivered = (message.incoming.space.clone(), message.incoming.space_name.clone());
        loop {
            // A schedule keeps the space as it was delivered, so that each of its runs looks the space up again.
            (message.incoming.space, message.incoming.space_name) = delivered.clone();
            let setup = self.wait_for_valid_setup().await?;
            if message.source != SCHEDULE && message.incoming.schedule.is_none() {
                let contact = Contact { connector: message.source.clone(), handle: message.incoming.sender.clone() };
                match block_in_place(|| self.join(message, &contact)) {
                    Ok(None) => {}
                    Ok(Some(reply)) => return Ok(Admission::ReplyInstead(reply)),
                    Err(error) => return Ok(Admission::ReplyInstead(self.failure_reply(&error, false))),
                }
            }
            let caller = self.caller(message).await?;
            let permit = self.unless_stopping(self.turns.acquire()).await?.map_err(|_| Stopping)?;
            // The lookups above depended on the configuration, so start again if it has changed.
            if self.live_config.refresh().await.is_err() || !Arc::ptr_eq(&setup, &self.live_config.setup()) {
                continue;
            }
            let schedule = message.incoming.schedule.as_deref();
            if let Some(schedule) = schedule
                && self.cancel_if_left(schedule, caller.as_ref().ok())?
            {
                return Ok(Admission::ReplyInstead("".into()));
            }
            return Ok(match caller.and_then(|caller| self.live_config.admit(&caller)) {
                Ok(agent) => match schedule.and_then(|schedule| self.reply_without_turn(schedule, &agent)) {
                    Some(reply) => Admission::ReplyInstead(reply),
                    None => Admission::Run(agent, permit),
                },
                Err(error) if schedule.is_some() && error.is::<TurnedAway>() => {
                    Admission::ReplyInstead(words::SCHEDULE_REFUSED.into())
                }
                Err(error) if schedule.is_some() => {
                    self.log_event(Event::TurnFailed { message: with_fix(&error), code: None });
                    Admission::ReplyInstead(words::SCHEDULE_FAILED.into())
                }
                Err(ref error) if let Some(TurnedAway(reason)) = error.downcast_ref() => {
                    tracing::warn!(space = message.incoming.space.to_string(), reason, "turned away");
                    Admission::ReplyInstead(Reply { text: words::TURNED_AWAY.into(), is_refusal: true })
                }
                Err(error) => Admission::ReplyInstead(self.failure_reply(&error, false)),
            });
        }
    }

    /// Waits until neither the configuration nor `.env` has a mistake.
    async fn wait_for_valid_setup(&self) -> Result<Arc<Setup>, Stopping> {
        loop {
            let mut changes = self.live_config.changes();
            if self.live_config.refresh().await.is_ok() && self.live_config.setup().config.env.problem.is_none() {
                return Ok(self.live_config.setup());
            }
            self.unless_stopping(changes.changed()).await?.map_err(|_| Stopping)?;
        }
    }

    fn failure_reply(&self, error: &anyhow::Error, has_acted: bool) -> Reply {
        match error.downcast_ref() {
            Some(LoggedFailure(failure)) if failure.code == "forbidden" => return words::REFUSED.into(),
            Some(LoggedFailure(failure)) if failure.is_over_budget() => return failure.message.clone().into(),
            Some(_) => {}
            None => self.log_event(Event::TurnFailed { message: with_fix(error), code: None }),
        }
        if has_acted { words::FAILED_MIDWAY } else { words::FAILED }.into()
    }
}
