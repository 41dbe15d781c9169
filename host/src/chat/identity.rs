//! Who a stored message is from and where it was said, as admission needs to know them.

use std::time::Duration;

use anyhow::Result;

use super::inbox::space_type;
use super::outbox::PATIENCE;
use super::{Switchboard, schedules};
use crate::failure::Failure;
use crate::state::{Event, Letter, Message};
use crate::turn::{Caller, Sender, TurnedAway};
use crate::workspace::{Contact, SCHEDULE};

/// Long enough to wait out a service's rate limit.
const MEMBERSHIP_PATIENCE: Duration = Duration::from_secs(70);

impl Switchboard {
    /// A stranger's space isn't looked up. `None` if told to stop first.
    pub(super) async fn caller(&self, message: &mut Message) -> Option<Result<Caller>> {
        let letter = &mut message.letter;
        if message.source == SCHEDULE {
            return Some(Ok(schedules::caller(letter)));
        }
        let contact = Contact { connector: message.source.clone(), handle: letter.sender.clone() };
        let sender = match self.persist(letter, MEMBERSHIP_PATIENCE, |_| self.sender(&contact)).await? {
            Ok(sender) => sender,
            Err(failure) => return Some(Err(failure.into())),
        };
        let (by, is_known) = (self.describe(&contact), self.reception.knows(&sender));
        if letter.space.kind.is_none() && is_known {
            let id = letter.space.id.as_deref().unwrap_or_default();
            match self.persist(letter, PATIENCE, |connector| async move { connector.look_up(id).await }).await? {
                Ok(place) => (letter.space.kind, letter.space_name) = (Some(space_type(place.kind)), place.name),
                // Its channel may be what restricts it, so a space that can't be described isn't routed.
                Err(failure) => return Some(Err(failure.into())),
            }
        }
        let space_name = if is_known { self.name_for_routing(letter, &by) } else { Ok(None) };
        let (space, space_title) = (letter.space.clone(), letter.space_name.clone());
        Some(space_name.map(|space_name| Caller { sender, space, space_name, space_title, agent: None, by }))
    }

    /// The service is asked only while there is no roster to say.
    pub(super) async fn sender(&self, contact: &Contact) -> Result<Sender, Failure> {
        let has_roster = self.reception.setup().configs().all(|config| config.people.is_some());
        match !has_roster && self.connector(&contact.connector)?.is_member(&contact.handle).await? {
            true => Ok(Sender::Member(contact.clone())),
            false => Ok(Sender::Contact(contact.clone())),
        }
    }

    /// A name in the configuration stays with the space that first had it, whatever either is called later.
    fn name_for_routing(&self, letter: &Letter, by: &str) -> Result<Option<String>> {
        let (setup, space) = (self.reception.setup(), &letter.space);
        let (Some(connector), Some(id)) = (&space.connector, &space.id) else { return Ok(None) };
        let is_in_use = |name: &String| setup.configs().any(|config| config.names_space(space, name));
        if let Some(name) = self.state().names_of_space(connector, id)?.into_iter().find(is_in_use) {
            return Ok(Some(name));
        }
        let Some(name) = letter.space_name.clone().filter(is_in_use) else { return Ok(None) };
        let owner = self.state().tie_space_name(connector, &name, id)?;
        if owner != *id {
            // The default agent's gate may be wider than the one that the operator meant for this name.
            let reason = format!(
                "it is called {name}, and in the configuration that means {owner}, which had the name first; \
                 if this one is meant, write its id, {id}, there"
            );
            self.note(Event::TurnedAway { by: by.into(), via: space.to_string(), reason: reason.clone() });
            Err(TurnedAway(reason))?;
        }
        Ok(Some(name))
    }
}
