//! Connectors carry messages between people and agents, over one service.
//!
//! Implement [`Connector`] and name the type in [`export_connector!`](crate::export_connector). The host stores,
//! deduplicates, admits and orders messages, and retries what fails. An error with the code `rejected` isn't
//! retried, and one with `unauthorized` tells the operator which credential to check.

pub(crate) mod export;

use serde_json::Value;

use crate::bindings::connector::openstation::plugin::{chat, inbox};
use crate::{Error, Result};

/// A service's side of a conversation. Each call but [`Connector::listen`] runs in a new instance.
pub trait Connector {
    /// Tries the credentials, sending no message, and says whose they are. `doctor` shows the result.
    fn check() -> Result<String>;

    /// Calls [`deliver`] for each message, for as long as it can. The host starts it again when it ends.
    fn listen() -> Result<()>;

    /// Sends one part of a reply.
    fn send(post: Post) -> Result<()>;

    /// Renders Markdown as the parts to send. By default it goes whole, as it is.
    fn split(markdown: &str) -> Vec<String> {
        vec![markdown.into()]
    }

    /// Describes a space whose message came with no [`Message::place`].
    fn look_up(space: &str) -> Result<Place> {
        Err(Error::new("rejected", format!("nothing is known about the space {space}")))
    }

    /// What was said before a message. It is called once the sender is admitted.
    fn read_thread(_address: Value) -> Result<Option<String>> {
        Ok(None)
    }

    /// Called every few seconds during a turn, until it gives `false`.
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

/// What routes need to know about a space, besides its id.
#[derive(Debug, Clone)]
pub struct Place {
    /// What kind of space it is.
    pub kind: SpaceKind,
    /// A second word that a channel's `id` may match. Give none that a stranger could choose.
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
    /// The same each time that the service delivers this message, and never another's.
    pub id: String,
    /// Their handle, as `people.yaml` has it. Give only one that the service vouches for.
    pub sender: String,
    /// The id of the channel, chat or correspondent.
    pub space: String,
    /// Without it, the host calls [`Connector::look_up`].
    pub place: Option<Place>,
    /// Which conversation within the space.
    pub thread: String,
    /// What they said.
    pub text: String,
    /// Seconds since 1970, if the service vouches for it. A backlog then isn't taken for a flood.
    pub sent_at: Option<u64>,
    /// What they quoted or forwarded.
    pub quoted: Option<String>,
    /// Whatever a reply will need. It comes back as [`Post::address`].
    pub address: Value,
}

/// One part of something to say.
#[non_exhaustive]
pub struct Post {
    /// The same each time that this part is tried.
    pub key: String,
    /// Where it goes.
    pub space: String,
    /// That of the message being answered, or `null` for a schedule's result.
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
    /// The sender isn't admitted. Where answering strangers does harm, send nothing.
    TurnedAway,
    /// It needs two buttons that call [`answer`] with this id. Without buttons, fail with `unsupported`.
    Question(String),
}

/// Hands a message to the host. Once this returns `Ok`, it is on disk and may be acknowledged.
///
/// One that can never be taken is logged and counts as delivered. An error means "later": the queue is
/// full, or the disk is.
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

/// Passes on a button press. `Ok` has a line for everyone; an error is for the sender, whose press didn't count.
pub fn answer(question: &str, sender: &str, approves: bool) -> Result<String> {
    inbox::answer(question, sender, approves).map_err(Error::from_failure)
}
