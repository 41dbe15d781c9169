//! Receives a connector's messages. Each is checked, counted against the limits and stored before it is acknowledged.

use std::sync::Arc;

use agent::Sender;
use anyhow::{Result, ensure};
use async_trait::async_trait;
use config::{Contact, Rate, Space, SpaceType};
use errors::Failure;
use jiff::Timestamp;
use record::state::{Event, Incoming, NewMessage, QueueKey, Reply};
use sandbox::{Inbox, chat};

use super::message_turn::abridge;
use super::{ChatService, words};

const MAX_TEXT_BYTES: usize = 200 << 10;
/// This limit keeps one thread whose replies can't be sent from using up all of `serve.queue`.
const MAX_IN_ONE_QUEUE: usize = 100;
const MAX_ID_BYTES: usize = 1 << 10;
const MAX_ADDRESS_BYTES: usize = 16 << 10;

/// The inbox of one connector. The host supplies the name, so a connector can't speak for another's contacts.
pub struct ConnectorInbox {
    pub service: Arc<ChatService>,
    pub connector: String,
    /// Whether the service is waiting for an answer, and can be told to send a message again.
    pub is_for_webhook: bool,
}

#[async_trait]
impl Inbox for ConnectorInbox {
    fn deliver(&self, message: chat::Message) -> Result<()> {
        let (service, source) = (&self.service, self.connector.clone());
        let contact = self.check(&message)?;
        if service.state().messages().contains(&source, &message.id)? {
            return Ok(());
        }
        let queue_key = QueueKey { source, name: serde_json::json!([message.space, message.thread]).to_string() };
        let refusal = self.refusal(&message, &contact, &queue_key)?;
        if let Some((words::TOO_FAST | words::QUEUE_FULL | words::TOO_BUSY, reason)) = refusal {
            ensure!(!self.is_for_webhook, Failure::limit_exceeded(reason));
        }
        let once = Rate { count: 1, ..service.live_config.setup().config.manifest.serve.rate_per_sender };
        if let Some((words::TOO_FAST | words::QUEUE_FULL, reason)) = refusal
            && service.skip_notices.take(&contact.to_string(), once).is_err()
        {
            tracing::warn!(by = contact.to_string(), reason, "dropped a message");
            return Ok(());
        }

        let chat::Message { id, space, place, thread, text, quoted, address, .. } = message;
        let (kind, space_name) = place.map(|place| (space_type(place.kind), place.name)).unzip();
        let space = Space { connector: Some(self.connector.clone()), kind, id: Some(space) };
        let (sender, space_name, address) = (contact.handle.clone(), space_name.flatten(), Some(address));
        let mut incoming = Incoming { sender, space, space_name, thread, address, ..Incoming::default() };
        match refusal {
            Some((_, reason)) => {
                let (by, via) = (service.describe(&contact), incoming.space.to_string());
                service.log_event(Event::TurnedAway { by, via, reason: reason.into() });
            }
            None => (incoming.text, incoming.quoted) = (text, quoted.as_deref().map(abridge)),
        }
        let reply = refusal.map(|(words, _)| Reply {
            text: words.into(),
            is_refusal: !service.live_config.has_role(&Sender::Contact(contact.clone())),
        });
        let arrival = NewMessage { key: id, queue_key, incoming, reply };
        if let Some(id) = service.state().messages().store(&arrival)? {
            service.enqueue(id, &arrival.queue_key);
        }
        Ok(())
    }

    async fn answer(&self, question: &str, sender: &str, approves: bool) -> Result<String> {
        let contact = Contact::new(&self.connector, sender).ok().filter(|_| sender.len() <= MAX_ID_BYTES);
        self.service
            .answer_question(question, &contact.ok_or(Failure::invalid(words::NOT_AN_APPROVER))?, approves)
            .await
    }
}

impl ConnectorInbox {
    /// If the message is over a limit, returns what to tell the sender and what to log. An error means that the message
    /// isn't stored at all, and stays with the chat service.
    fn refusal(
        &self,
        message: &chat::Message,
        contact: &Contact,
        queue_key: &QueueKey,
    ) -> Result<Option<(&'static str, &'static str)>> {
        const FULL: &str = "the queue is full (serve.queue)";
        let setup = self.service.live_config.setup();
        let (in_queue, in_all) = self.service.queues.lock().counts(queue_key);
        let queue = setup.config.manifest.serve.queue.get();
        let rate = setup.config.manifest.serve.rate_per_sender;
        // Up to twice the limit, a message is still stored so that its sender can be told that it was skipped.
        ensure!(in_all < queue.saturating_mul(2), Failure::limit_exceeded(FULL));
        let now = Timestamp::now().as_second().unsigned_abs();
        let is_backlog = message.sent_at.is_some_and(|sent| now.saturating_sub(sent) > rate.period.as_secs());
        Ok(if !is_backlog && self.service.sender_rates.take(&contact.to_string(), rate).is_err() {
            Some((words::TOO_FAST, "they are over serve.ratePerSender"))
        } else if in_queue >= MAX_IN_ONE_QUEUE {
            Some((words::QUEUE_FULL, "too many messages are waiting in that thread"))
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
