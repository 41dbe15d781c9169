//! From a stored message to its reply: whether it may run, for whom, and what to say if it fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::attendant::{Attendant, Logged};
use super::outbox::PATIENCE;
use super::{Switchboard, schedules, words};
use crate::sandbox::chat::SpaceKind;
use crate::state::{Event, Message, Reply};
use crate::trouble::with_fix;
use crate::turn::{Caller, Sender, TurnedAway};
use crate::workspace::{Contact, SCHEDULE, SpaceType};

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
        let Some(caller) = self.caller(message).await else { return Ok(None) };
        let Some(_room) = self.stopping.run_until_cancelled(self.turns.acquire()).await else { return Ok(None) };
        let agent = match caller.and_then(|caller| self.reception.receive(&caller)) {
            Ok(agent) => agent,
            Err(ref error) if let Some(TurnedAway(reason)) = error.downcast_ref() => {
                tracing::warn!(space = message.letter.space.to_string(), reason, "turned away");
                return Ok(Some(Reply { text: words::TURNED_AWAY.into(), is_turning_away: true }));
            }
            Err(error) => return Ok(Some(self.failed(&error, false))),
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

    /// A space that can't be described isn't routed, since its channel may be what restricts it.
    async fn caller(&self, message: &mut Message) -> Option<Result<Caller>> {
        let letter = &mut message.letter;
        if message.source == SCHEDULE {
            return Some(Ok(schedules::caller(&letter.sender, letter.space.clone(), letter.agent.clone())));
        }
        let contact = Contact { connector: message.source.clone(), handle: letter.sender.clone() };
        if letter.space.kind.is_none() && self.reception.role_of(&contact).is_some() {
            let id = letter.space.id.as_deref().unwrap_or_default();
            match self.persist(letter, PATIENCE, |connector| async move { connector.look_up(id).await }).await? {
                Ok(place) => (letter.space.kind, letter.space_name) = (Some(space_type(place.kind)), place.name),
                Err(failure) => return Some(Err(failure.into())),
            }
        }
        let (by, space, space_name) = (self.describe(&contact), letter.space.clone(), letter.space_name.clone());
        Some(Ok(Caller { sender: Sender::Contact(contact), space, space_name, agent: None, by }))
    }

    fn failed(&self, error: &anyhow::Error, has_acted: bool) -> Reply {
        match error.downcast_ref() {
            Some(Logged(failure)) if failure.code == "forbidden" => return words::REFUSED.into(),
            Some(_) => {}
            None => self.note(Event::TurnFailed { message: with_fix(error) }),
        }
        if has_acted { words::FAILED_MIDWAY } else { words::FAILED }.into()
    }
}

pub fn space_type(kind: SpaceKind) -> SpaceType {
    match kind {
        SpaceKind::Dm => SpaceType::Dm,
        SpaceKind::Channel => SpaceType::Channel,
        SpaceKind::Group => SpaceType::Group,
    }
}
