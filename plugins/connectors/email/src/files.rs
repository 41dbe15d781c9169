//! A mail's files. They are listed in the message's address, and stay on the server until the host asks for one.

use openstation_sdk::connector::{Attachment, Download};
use openstation_sdk::mail::Part;
use openstation_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::Account;
use crate::decode::{self, Decoder};

const PIECE_BYTES: u32 = 1 << 20;
const MAX_NAME_BYTES: usize = 150;
const MAX_EXTENSION_BYTES: usize = 10;

#[derive(Serialize, Deserialize, Default, Clone, Copy)]
pub struct MailId {
    pub validity: u32,
    pub uid: u32,
}

/// A file's name, section, transfer encoding and size. It is a list in JSON, so that many fit in an address.
#[derive(Serialize, Deserialize, Clone)]
pub struct File(pub String, String, String, u32);

impl File {
    /// Returns `None` for a multipart.
    pub fn of(part: &Part) -> Option<Self> {
        let section = part.section.clone()?;
        let name = decode::file_name(part).map_or_else(|| made_up_name(&part.media_type, &section), shorten);
        Some(Self(name, section, format!("{:.20}", part.encoding), part.size))
    }

    pub fn into_attachment(self, mail: MailId) -> Attachment {
        let Self(name, section, encoding, size) = self;
        // The size is never overestimated, or a file just under the host's limit would be refused. Base64's lines have
        // 64 to 76 characters.
        let size = match &*encoding {
            "base64" => Some(u64::from(size) * 48 / 66),
            "quoted-printable" => None,
            _ => Some(size.into()),
        };
        let id = format!("{}:{}:{section}", mail.validity, mail.uid);
        Attachment { id, name, size, source: serde_json::json!(Source { mail, section, encoding }) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Source {
    mail: MailId,
    section: String,
    encoding: String,
}

pub fn download(account: &Account, source: &Source, file: &mut Download) -> Result<()> {
    let (mailbox, uid) = (account.open()?, source.mail.uid);
    let gone = || Error::new("rejected", "its mail is no longer in the mailbox");
    if mailbox.uid_validity() != source.mail.validity {
        return Err(gone());
    }
    let mut decoder = Decoder::new(&source.encoding);
    // Some servers only estimate a part's size, so a short piece is what marks the end.
    for offset in (0..u32::MAX).step_by(PIECE_BYTES as usize) {
        let Some(piece) = mailbox.fetch_section(uid, &source.section, offset, PIECE_BYTES)? else {
            let is_there = mailbox.uids_from(uid)?.contains(&uid);
            return Err(if is_there { Error::failed("the mail server didn't give it") } else { gone() });
        };
        let is_last = piece.len() < PIECE_BYTES as usize;
        file.write(&decoder.push(piece, is_last))?;
        if is_last {
            break;
        }
    }
    Ok(())
}

fn made_up_name(media_type: &str, section: &str) -> String {
    let (kind, subtype) = media_type.split_once('/').unwrap_or_default();
    let extension = match subtype {
        "plain" => "txt",
        "calendar" => "ics",
        "rfc822" | "global" => "eml",
        "svg+xml" => "svg",
        _ if subtype.len() <= MAX_EXTENSION_BYTES && subtype.chars().all(|c| c.is_ascii_alphanumeric()) => subtype,
        _ => "bin",
    };
    format!("{}-{}.{extension}", if kind == "image" { "picture" } else { "part" }, section.replace('.', "-"))
}

/// The extension is kept, since it says what kind of file this is.
fn shorten(name: String) -> String {
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let extension =
        name.rfind('.').map(|at| &name[at..]).filter(|it| it.len() <= MAX_EXTENSION_BYTES).unwrap_or_default();
    format!("{}{extension}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - extension.len())])
}
