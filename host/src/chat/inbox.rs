//! Takes a connector's message in: checked, counted and on disk before the connector hears back.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::answer::space_type;
use super::attendant::abridge;
use super::{Switchboard, words};
use crate::failure::Failure;
use crate::sandbox::{Inbox, chat};
use crate::state::{Arrival, Event, Letter, Reply};
use crate::workspace::{Contact, Rate, Space};

const MAX_TEXT_BYTES: usize = 200 << 10;
const MAX_ID_BYTES: usize = 1 << 10;
const MAX_ADDRESS_BYTES: usize = 16 << 10;

/// One connector's way in. The name is the host's, so no connector speaks for another's contacts.
pub struct Door {
    pub board: Arc<Switchboard>,
    pub connector: String,
}

impl Inbox for Door {
    fn deliver(&self, message: chat::Message) -> Result<()> {
        let (board, source) = (&self.board, self.connector.clone());
        let contact = self.check(&message)?;
        if board.state().has_message(&source, &message.id)? {
            return Ok(());
        }
        let (limits, in_hand) = (&board.reception.setup().config.manifest.serve, board.lanes.lock().count);
        // Up to twice the limit there is room for a message that only needs telling so.
        let is_hopeless = in_hand >= limits.queue.get().saturating_mul(2);
        ensure!(!is_hopeless, Failure::limit_exceeded("the queue is full (serve.queue)"));

        let chat::Message { id, space, place, thread, text, quoted, address, .. } = message;
        let (kind, space_name) = place.map(|place| (space_type(place.kind), place.name)).unzip();
        let space = Space { connector: Some(source.clone()), kind, id: Some(space) };
        let (sender, rate) = (contact.to_string(), limits.rate_per_sender);
        let refusal = if board.senders.take(&sender, rate).is_err() {
            if board.warned.take(&sender, Rate { count: 1, ..rate }).is_err() {
                return Ok(());
            }
            Some((words::TOO_FAST, "they are over serve.ratePerSender"))
        } else if in_hand >= limits.queue.get() {
            Some((words::TOO_BUSY, "the queue is full (serve.queue)"))
        } else {
            (text.len() > MAX_TEXT_BYTES).then_some((words::TOO_LONG, "the message is too long"))
        };

        let lane = serde_json::json!([source, space.id, thread]).to_string();
        let (sender, space_name, address) = (contact.handle.clone(), space_name.flatten(), Some(address));
        let mut letter = Letter { sender, space, space_name, thread, address, ..Letter::default() };
        match refusal {
            Some((_, reason)) => {
                let (by, via) = (board.describe(&contact), letter.space.to_string());
                board.note(Event::TurnedAway { by, via, reason: reason.into() });
            }
            None => (letter.text, letter.quoted) = (text, quoted.as_deref().map(abridge)),
        }
        let reply = refusal.map(|(words, _)| Reply {
            text: words.into(),
            is_turning_away: board.reception.role_of(&contact).is_none(),
        });
        let arrival = Arrival { source, key: id, lane, letter, reply };
        board.state().store_message(&arrival)?.into_iter().for_each(|id| board.enqueue(id, &arrival.lane));
        Ok(())
    }

    fn answer(&self, question: &str, sender: &str, approves: bool) -> Result<String> {
        let contact = Contact::new(&self.connector, sender).ok().filter(|_| sender.len() <= MAX_ID_BYTES);
        self.board.settle(question, &contact.ok_or(Failure::invalid(words::NOT_AN_APPROVER))?, approves)
    }
}

impl Door {
    fn check(&self, message: &chat::Message) -> Result<Contact, Failure> {
        let name = message.place.as_ref().and_then(|place| place.name.as_deref()).unwrap_or_default();
        let ids = [&*message.id, &message.sender, &message.space, &message.thread, name];
        let is_plain = |id: &&str| id.len() <= MAX_ID_BYTES && !id.contains(char::is_control);
        if message.id.is_empty() || message.space.is_empty() || !ids.iter().all(is_plain) {
            return Err(Failure::invalid(format!(
                "it needs an id and a space, and ids are one line of up to {MAX_ID_BYTES} bytes"
            )));
        }
        if message.address.len() > MAX_ADDRESS_BYTES {
            return Err(Failure::invalid(format!("its address is over {MAX_ADDRESS_BYTES} bytes")));
        }
        Contact::new(&self.connector, &message.sender).map_err(Failure::invalid)
    }
}
