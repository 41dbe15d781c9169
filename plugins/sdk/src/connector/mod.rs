//! Connectors carry messages between people and agents, over one service.
//!
//! Implement [`Connector`] and name the type in [`export_connector!`](crate::export_connector). The host stores,
//! deduplicates, admits and orders messages, and retries what fails. An error with the code `rejected` isn't
//! retried, and one with `unauthorized` tells the operator which credential to check.

mod attachments;
pub(crate) mod export;
mod webhook;

pub use attachments::{Attachment, Attachments, Download, OutgoingFile};
use serde_json::Value;
pub use webhook::{Webhook, WebhookRequest, WebhookResponse};

use crate::bindings::connector::openstation::plugin::{chat, inbox};
use crate::{Error, Result};

/// The operations that connect the host to one service. Every call except [`Connector::listen`] runs in a new instance
/// of the plugin.
pub trait Connector {
    /// Checks the credentials without sending a message, and returns whose they are. `doctor` shows the result.
    fn check() -> Result<String>;

    /// Calls [`deliver`] for each incoming message, for as long as possible. When this returns, the host calls it
    /// again. A connector that has only a [`Webhook`] leaves it out.
    fn listen() -> Result<()> {
        Err(Error::new("unsupported", "it implements no `listen`, and holds no secret for a webhook"))
    }

    /// Sends one part of a reply.
    fn send(post: Post) -> Result<()>;

    /// Renders Markdown as the parts to send. By default there is one part, which is the unchanged Markdown.
    fn split(markdown: &str) -> Vec<String> {
        vec![markdown.into()]
    }

    /// Describes a space whose message came with no [`Message::place`].
    fn look_up(space: &str) -> Result<Place> {
        Err(Error::new("rejected", format!("nothing is known about the space {space}")))
    }

    /// Returns what was said in the thread before a message. The host calls this only after admitting the sender.
    fn read_thread(_address: Value) -> Result<Option<String>> {
        Ok(None)
    }

    /// Shows a typing indicator. The host calls this every few seconds during a turn, until it returns `false`.
    fn show_typing(_address: Value) -> bool {
        false
    }
}

/// The `type` that an agent's channel can match.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SpaceKind {
    /// One person and the agent.
    Dm,
    /// A named room.
    Channel,
    /// Several people.
    Group,
}

/// What the host needs to know about a space, besides its id, to route a message to an agent.
#[derive(Debug, Clone)]
pub struct Place {
    /// What kind of space it is.
    pub kind: SpaceKind,
    /// A name that a channel's `id` may match in place of the space's id. Never use a name that a stranger could
    /// choose.
    pub name: Option<String>,
}

impl From<SpaceKind> for Place {
    fn from(kind: SpaceKind) -> Self {
        Self { kind, name: None }
    }
}

/// Something that a person said to the agent.
#[derive(Debug, Clone, Default)]
pub struct Message {
    /// A unique id, which must stay the same if the service delivers this message again.
    pub id: String,
    /// The sender's handle, as written in `people.yaml`. Use only a handle that the service has verified.
    pub sender: String,
    /// The id of the channel, chat or correspondent.
    pub space: String,
    /// The kind and name of the space. If this is `None`, the host calls [`Connector::look_up`].
    pub place: Option<Place>,
    /// Identifies the conversation within the space.
    pub thread: String,
    /// What the sender wrote.
    pub text: String,
    /// When the message was sent, in seconds since 1970. Set this only if the time comes from the service. It keeps the
    /// host from mistaking a backlog for a flood of messages.
    pub sent_at: Option<u64>,
    /// What the sender quoted or forwarded.
    pub quoted: Option<String>,
    /// Any data that the connector needs in order to reply. The host passes it back as [`Post::address`].
    pub address: Value,
}

/// One part of an outgoing message.
#[non_exhaustive]
pub struct Post {
    /// An id that stays the same on every attempt to send this part.
    pub key: String,
    /// The id of the space to send to.
    pub space: String,
    /// The [`Message::address`] of the message being answered, or `null` for a schedule's result.
    pub address: Value,
    /// One of the values from [`Connector::split`].
    pub part: String,
    /// Why it is sent.
    pub purpose: Purpose,
}

/// Why something is sent.
#[derive(Debug, PartialEq)]
pub enum Purpose {
    /// An answer, or a schedule's result.
    Reply,
    /// A notice that the sender isn't admitted. Send nothing if answering strangers does harm on this service.
    TurnedAway,
    /// A request for approval. Show two buttons that call [`answer`] with this id. If the service has no buttons, fail
    /// with `unsupported`.
    Question(String),
}

/// Hands a message to the host. Once this returns `Ok`, the message is on disk and may be acknowledged to the service.
///
/// A message that the host can never accept is logged and counts as delivered. An error means that the queue or the
/// disk is full, so try again later.
pub fn deliver(message: Message) -> Result<()> {
    let Message { id, sender, space, place, thread, text, sent_at, quoted, address } = message;
    let (place, address) = (place.map(export::place), address.to_string());
    match inbox::deliver(&chat::Message { id, sender, space, place, thread, text, sent_at, quoted, address }) {
        Err(failure) if failure.code == "invalid" => {
            crate::progress(&format!("skipped a message: {}", failure.message))
        }
        outcome => outcome.map_err(Error::from_failure)?,
    }
    Ok(())
}

/// Reports a button press to the host. `Ok` holds a line to show to everyone. An error means that the press didn't
/// count, and should be shown to the sender only.
pub fn answer(question: &str, sender: &str, approves: bool) -> Result<String> {
    inbox::answer(question, sender, approves).map_err(Error::from_failure)
}
