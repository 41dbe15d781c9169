//! Works out who sent a stored message and in which space, which admission needs to know.

use std::time::Duration;

use agent::schedules::command_caller;
use agent::{Caller, Occasion, Sender, TurnedAway};
use anyhow::Result;
use config::{Contact, SCHEDULE};
use errors::Failure;
use record::state::{Event, Incoming, Message};

use super::inbox::space_type;
use super::outbox::RETRY_TIMEOUT;
use super::{ChatService, Stopping, schedules};

/// Long enough to wait out a service's rate limit.
const MEMBERSHIP_TIMEOUT: Duration = Duration::from_secs(70);

impl ChatService {
    /// Builds the message's caller. The space is looked up only for a known sender.
    pub(super) async fn caller(&self, message: &mut Message) -> Result<Result<Caller>, Stopping> {
        let incoming = &mut message.incoming;
        if message.source == SCHEDULE {
            return Ok(Ok(schedules::caller(incoming)));
        }
        if let Some(caller) = incoming.schedule.as_deref().and_then(|it| command_caller(it, &self.live_config)) {
            return Ok(caller);
        }
        let (occasion, timeout) = match &incoming.schedule {
            // Nobody would send a run again, so it waits out an outage.
            Some(schedule) => (Occasion::Run { id: schedule.id }, RETRY_TIMEOUT),
            None => {
                let (space, space_name) = (incoming.space.clone(), incoming.space_name.clone());
                let address = incoming.address.clone().unwrap_or_default();
                (Occasion::Chat { space, space_name, thread: incoming.thread.clone(), address }, MEMBERSHIP_TIMEOUT)
            }
        };
        let contact = Contact { connector: message.source.clone(), handle: incoming.sender.clone() };
        let sender = match self.retry(incoming, timeout, |_| self.sender(&contact)).await? {
            Ok(sender) => sender,
            Err(failure) => return Ok(Err(failure.into())),
        };
        let (by, is_known) = (self.describe(&contact), self.live_config.has_role(&sender));
        if incoming.space.kind.is_none() && is_known {
            let id = incoming.space.id.as_deref().unwrap_or_default();
            match self.retry(incoming, RETRY_TIMEOUT, |connector| async move { connector.look_up(id).await }).await? {
                Ok(place) => (incoming.space.kind, incoming.space_name) = (Some(space_type(place.kind)), place.name),
                // The space's channel entry may restrict it, so a space that can't be looked up isn't routed.
                Err(failure) => return Ok(Err(failure.into())),
            }
        }
        let space_name = if is_known { self.name_for_routing(incoming, &by) } else { Ok(None) };
        let (space, space_title) = (incoming.space.clone(), incoming.space_name.clone());
        Ok(space_name.map(|space_name| Caller { sender, space, space_name, space_title, agent: None, by, occasion }))
    }

    /// Identifies the sender. The chat service is asked whether they are a member only when there is no roster.
    pub(super) async fn sender(&self, contact: &Contact) -> Result<Sender, Failure> {
        let has_roster = self.live_config.setup().configs().all(|config| config.people.is_some());
        if !has_roster && self.connector(&contact.connector)?.is_member(&contact.handle).await? {
            Ok(Sender::Member(contact.clone()))
        } else {
            Ok(Sender::Contact(contact.clone()))
        }
    }

    /// Returns the name by which the configuration refers to the message's space, if any. A name stays tied to the
    /// first space that had it, even if spaces are renamed later.
    fn name_for_routing(&self, incoming: &Incoming, by: &str) -> Result<Option<String>> {
        let (setup, space) = (self.live_config.setup(), &incoming.space);
        let (Some(connector), Some(id)) = (&space.connector, &space.id) else { return Ok(None) };
        let is_in_use = |name: &String| setup.configs().any(|config| config.names_space(space, name));
        if let Some(name) = self.state().space_names().names_of(connector, id)?.into_iter().find(is_in_use) {
            return Ok(Some(name));
        }
        let Some(name) = incoming.space_name.clone().filter(is_in_use) else { return Ok(None) };
        let owner = self.state().space_names().claim(connector, &name, id)?;
        if owner != *id {
            // Refuse rather than fall back to the default agent, whose gate may allow more than the operator intended.
            let reason = format!(
                "it is called {name}, and in the configuration that means {owner}, which had the name first; \
                 if this one is meant, write its id, {id}, there"
            );
            self.log_event(Event::TurnedAway { by: by.into(), via: space.to_string(), reason: reason.clone() });
            return Err(TurnedAway(reason).into());
        }
        Ok(Some(name))
    }
}
