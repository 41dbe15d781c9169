//! Takes a connector's message in: checked, counted and on disk before the connector hears back.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use jiff::Timestamp;

use super::attendant::abridge;
use super::{Switchboard, words};
use crate::failure::Failure;
use crate::sandbox::{Inbox, chat};
use crate::state::{Arrival, Event, Lane, Letter, Reply};
use crate::turn::Sender;
use crate::workspace::{Contact, Rate, Space, SpaceType};

const MAX_TEXT_BYTES: usize = 200 << 10;
/// So that one thread whose replies can't be sent doesn't use up the queue.
const MAX_IN_LANE: usize = 100;
const MAX_ID_BYTES: usize = 1 << 10;
const MAX_ADDRESS_BYTES: usize = 16 << 10;

/// One connector's way in. The name is the host's, so no connector speaks for another's contacts.
pub struct Door {
    pub board: Arc<Switchboard>,
    pub connector: String,
}

#[async_trait]
impl Inbox for Door {
    fn deliver(&self, message: chat::Message) -> Result<()> {
        let (board, source) = (&self.board, self.connector.clone());
        let contact = self.check(&message)?;
        if board.state().has_message(&source, &message.id)? {
            return Ok(());
        }
        let lane = Lane { source, name: serde_json::json!([message.space, message.thread]).to_string() };
        let refusal = self.refusal(&message, &contact, &lane)?;
        let once = Rate { count: 1, ..board.reception.setup().config.manifest.serve.rate_per_sender };
        if let Some((words::TOO_FAST | words::BEHIND, reason)) = refusal
            && board.warned.take(&contact.to_string(), once).is_err()
        {
            tracing::warn!(by = contact.to_string(), reason, "dropped a message");
            return Ok(());
        }

        let chat::Message { id, space, place, thread, text, quoted, address, .. } = message;
        let (kind, space_name) = place.map(|place| (space_type(place.kind), place.name)).unzip();
        let space = Space { connector: Some(self.connector.clone()), kind, id: Some(space) };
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
            is_turning_away: !board.reception.knows(&Sender::Contact(contact.clone())),
        });
        let arrival = Arrival { key: id, lane, letter, reply };
        board.state().store_message(&arrival)?.into_iter().for_each(|id| board.enqueue(id, &arrival.lane));
        Ok(())
    }

    async fn answer(&self, question: &str, sender: &str, approves: bool) -> Result<String> {
        let contact = Contact::new(&self.connector, sender).ok().filter(|_| sender.len() <= MAX_ID_BYTES);
        self.board.settle(question, &contact.ok_or(Failure::invalid(words::NOT_AN_APPROVER))?, approves).await
    }
}

impl Door {
    /// What to tell the sender in place of a turn, and what to log. An error leaves it with the service.
    fn refusal(
        &self,
        message: &chat::Message,
        contact: &Contact,
        lane: &Lane,
    ) -> Result<Option<(&'static str, &'static str)>> {
        const FULL: &str = "the queue is full (serve.queue)";
        let (setup, (in_lane, in_all)) = (self.board.reception.setup(), self.board.lanes.lock().load(lane));
        let (queue, rate) = (setup.config.manifest.serve.queue.get(), setup.config.manifest.serve.rate_per_sender);
        // Up to twice the limit there is room for a message that only needs telling so.
        ensure!(in_all < queue.saturating_mul(2), Failure::limit_exceeded(FULL));
        let now = Timestamp::now().as_second().unsigned_abs();
        let is_backlog = message.sent_at.is_some_and(|sent| now.saturating_sub(sent) > rate.period.as_secs());
        Ok(if !is_backlog && self.board.senders.take(&contact.to_string(), rate).is_err() {
            Some((words::TOO_FAST, "they are over serve.ratePerSender"))
        } else if in_lane >= MAX_IN_LANE {
            Some((words::BEHIND, "too many messages are waiting in that thread"))
        } else if in_all >= queue {
            Some((words::TOO_BUSY, FULL))
        } else {
            (message.text.len() > MAX_TEXT_BYTES).then_some((words::TOO_LONG, "the message is too long"))
        })
    }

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

pub fn space_type(kind: chat::SpaceKind) -> SpaceType {
    match kind {
        chat::SpaceKind::Dm => SpaceType::Dm,
        chat::SpaceKind::Channel => SpaceType::Channel,
        chat::SpaceKind::Group => SpaceType::Group,
    }
}
