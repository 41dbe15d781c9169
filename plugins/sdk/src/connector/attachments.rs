//! Files that come with a message, or go with a reply.

use std::io::{ErrorKind, Read};

use serde_json::Value;

use super::Post;
pub use crate::bindings::file_carrier::exports::openstation::plugin::attachments::OutgoingFile;
use crate::bindings::file_carrier::openstation::plugin::downloads;
use crate::{Error, Result};

const CHUNK_BYTES: usize = 256 << 10;

/// What a connector adds if its service carries files. Name the type in
/// [`export_attachments!`](crate::export_attachments).
pub trait Attachments {
    /// Lists the files of the message with this [`address`](super::Message::address), then those of what it quotes or
    /// follows. The host calls this for every message, and only after admitting the sender.
    fn list_attachments(address: Value) -> Result<Vec<Attachment>>;

    /// Writes the file with this [`Attachment::source`]. The model is told the message of a `rejected` error, and
    /// other errors are retried.
    fn download(source: Value, file: &mut Download) -> Result<()>;

    /// Sends the last part of a reply, with the reply's files.
    fn send_with_files(post: Post, files: Vec<OutgoingFile>) -> Result<()>;
}

/// A file that came with a message.
#[derive(Debug, Clone, Default)]
pub struct Attachment {
    /// A unique id, which must stay the same if the file is listed again.
    pub id: String,
    /// The name that the sender gave it. The host makes it safe.
    pub name: String,
    /// Its size in bytes, if the service says. A file over the host's limit then isn't downloaded at all.
    pub size: Option<u64>,
    /// Any data that [`Attachments::download`] needs.
    pub source: Value,
}

/// The file being downloaded. The host stores it piece by piece, so it needn't fit in the plugin's memory.
pub struct Download(pub(super) ());

impl Download {
    /// Appends to the file. This fails with `limit_exceeded` once the file is over the host's limit.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        downloads::write(bytes).map_err(Error::from_failure)
    }

    /// Appends everything that `source`, such as an HTTP response, has.
    pub fn copy_from(&mut self, mut source: impl Read) -> Result<()> {
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            match source.read(&mut chunk) {
                Ok(0) => return Ok(()),
                Ok(count) => self.write(&chunk[..count])?,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::new("network", format!("the download broke off: {error}"))),
            }
        }
    }
}
