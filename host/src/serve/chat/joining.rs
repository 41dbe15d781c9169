//! Adds the sender of an invitation code to the roster. No model sees the message with the code.

use agent::Sender;
use anyhow::Result;
use config::{Config, ConfigEdit, Contact, Name};
use record::state::{Event, Invitation, Message, Reply, invitation_code_in};

use super::{ChatService, words};

impl ChatService {
    /// Handles a message that contains an invitation code. Returns `None` for an ordinary message.
    pub(super) fn join(&self, message: &Message, contact: &Contact) -> Result<Option<Reply>> {
        let Some(code) = invitation_code_in(&message.incoming.text) else { return Ok(None) };
        let workspace = &self.live_config.backend.workspace;
        // The config_edit holds a lock, so if two people send the same code, only the first finds it.
        let mut config_edit = ConfigEdit::begin(workspace)?;
        let (people, invitation) = (Config::load(workspace)?.people, self.state().invitations().find(&code)?);
        let index = invitation.as_ref().and_then(|it| people.as_ref()?.index_of(&it.person));
        let listed_role = index.zip(people.as_ref()).and_then(|(index, people)| people.members[index].role.clone());
        // The roster may have changed since the invitation was made, and the code must not grant more than was
        // intended.
        let is_still_valid = |it: &Invitation| match &it.role {
            _ if it.starts_roster => people.is_none(),
            Some(role) => listed_role.as_deref().is_none_or(|listed| listed == role),
            None => index.is_some(),
        };
        let Some(Invitation { person, role, .. }) = invitation.filter(is_still_valid) else {
            return Ok(self.refuse_code(message, contact));
        };
        if people.as_ref().is_some_and(|people| people.with_contact(contact).is_some()) {
            return Ok(Some(words::ALREADY_JOINED.into()));
        }

        let role: Name = match listed_role {
            Some(role) => role,
            None => role.unwrap_or_default().parse().map_err(anyhow::Error::msg)?,
        };
        match index.zip(people.as_ref()) {
            Some((index, people)) => config_edit.add_contact(people, index, contact)?,
            None => config_edit.add_person(&person, &role, std::slice::from_ref(contact))?,
        }
        Config::load(workspace)
            .map_err(|error| error.with_heading(&format!("{person} couldn't join, as it would mean this")))?;
        self.state().invitations().cancel(&person)?;
        config_edit.commit();
        self.log_event(Event::Joined { by: contact.to_string(), id: person, role: role.to_string() });
        Ok(Some(words::JOINED.into()))
    }

    /// Refuses a bad code, unless the sender is already admitted. They may be quoting an old code, as an email reply
    /// does.
    fn refuse_code(&self, message: &Message, contact: &Contact) -> Option<Reply> {
        if self.live_config.has_role(&Sender::Contact(contact.clone())) {
            return None;
        }
        let reason = "their invitation is unknown, used or expired; make another with `members invite`".into();
        self.log_event(Event::TurnedAway { by: contact.to_string(), via: message.incoming.space.to_string(), reason });
        Some(Reply { text: words::BAD_CODE.into(), is_refusal: true })
    }
}
