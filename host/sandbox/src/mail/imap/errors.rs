//! Puts the IMAP library's errors in words. Its own messages are debug dumps, which can hold a whole mail as numbers.

use std::io::ErrorKind;

use anyhow::anyhow;
use async_imap::error::Error;

use crate::mail::tls_errors;

const LOST: &str = "the connection to the mail server was lost";

/// The server's answer doesn't follow the protocol. The library then reads no more from the connection.
#[derive(Debug, thiserror::Error)]
#[error("the server's answer can't be read as IMAP")]
pub struct Unreadable;

pub fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::No(dump) | Error::Bad(dump) => anyhow!("the server answered: {}", server_words(&dump)),
        Error::Io(error) if let Some(words) = tls_errors::explain(&error) => anyhow!(words),
        Error::Io(error) if error.raw_os_error().is_some() => anyhow!("{LOST}: {error}"),
        Error::Io(error) if error.to_string().starts_with("status: ") => {
            anyhow!("the server ended the session: {}", server_words(&error.to_string()))
        }
        Error::Io(error) if error.kind() == ErrorKind::Other => Unreadable.into(),
        Error::Io(_) | Error::ConnectionLost => anyhow!(LOST),
        Error::Validate(_) => anyhow!("a name holds a line break; remove it"),
        _ => Unreadable.into(),
    }
}

/// Takes the server's own text out of a dump such as `code: None, info: Some("No such folder")`.
pub fn server_words(dump: &str) -> String {
    let start = ["info: Some(\"", "information: Some(\""].iter().find_map(|label| dump.split_once(label));
    match start.and_then(|(_, rest)| rest.rsplit_once("\")")) {
        // The text isn't shortened, since half of a secret couldn't be masked.
        Some((words, _)) => words.replace("\\\"", "\"").replace("\\\\", "\\"),
        None => "no reason given".into(),
    }
}
