//! IMAP and SMTP, for connectors. The host supplies the password or token; `wit/network.wit` lists the URL schemes.

use crate::bindings::connector::openstation::plugin::mail as host;
pub use crate::bindings::connector::openstation::plugin::mail::Part;
use crate::{Error, Result};

/// One IMAP folder, read-only.
pub struct Mailbox(host::Mailbox);

impl Mailbox {
    /// Logs in and opens a folder.
    pub fn open(url: &str, user: &str, folder: &str) -> Result<Self> {
        host::Mailbox::open(url, user, folder).map(Self).map_err(Error::from_failure)
    }

    /// The folder's `UIDVALIDITY`. If this value changes, any uids saved earlier are no longer valid.
    pub fn uid_validity(&self) -> u32 {
        self.0.position().uid_validity
    }

    /// The lowest uid that mail arriving after [`Mailbox::open`] can have.
    pub fn uid_next(&self) -> u32 {
        self.0.position().uid_next
    }

    /// The uids from `first` on, in order.
    pub fn uids_from(&self, first: u32) -> Result<Vec<u32>> {
        self.0.uids_from(first).map_err(Error::from_failure)
    }

    /// Returns a message's first 4 MiB, or `None` if the message is gone or the server can't provide it right now.
    pub fn fetch(&self, uid: u32) -> Result<Option<Vec<u8>>> {
        self.0.fetch(uid).map_err(Error::from_failure)
    }

    /// Lists a message's parts without fetching them. Each is followed by the parts inside it.
    ///
    /// If the server's description can't be read, this fails with `unsupported`, and the folder must be opened again.
    pub fn parts(&self, uid: u32) -> Result<Option<Vec<Part>>> {
        self.0.parts(uid).map_err(Error::from_failure)
    }

    /// Returns up to `length` bytes of a section, and at most 4 MiB, still in their transfer encoding. A section is a
    /// [`Part::section`], `HEADER`, an attached message's `2.HEADER`, or an empty string for the whole message.
    pub fn fetch_section(&self, uid: u32, section: &str, offset: u32, length: u32) -> Result<Option<Vec<u8>>> {
        self.0.fetch_section(uid, section, offset, length).map_err(Error::from_failure)
    }

    /// Blocks until there may be new mail.
    pub fn wait(&self) -> Result<()> {
        self.0.wait().map_err(Error::from_failure)
    }
}

/// Sends a complete message over SMTP. With no recipients, this only checks the login.
pub fn send(url: &str, user: &str, sender: &str, recipients: &[String], message: &[u8]) -> Result<()> {
    host::send(url, user, sender, recipients, message).map_err(Error::from_failure)
}
