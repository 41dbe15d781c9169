//! Reads what a person would see of a mail. Only the parts that are text are fetched.

use std::collections::{BTreeSet, HashMap};

use mail_parser::{Address, MessageParser, PartType};
use openstation_sdk::mail::{Mailbox, Part};
use openstation_sdk::{Error, Result};

use crate::files::File;
use crate::{calendar, decode, html};

/// These two limit what is fetched for one mail, whose sender may be a stranger.
const MAX_TEXT_BYTES: u32 = 4 << 20;
const MAX_FETCHES: u32 = 100;
/// A mail program shows these as a mark on the mail, not as files.
const SIGNATURES: [&str; 3] =
    ["application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature"];
/// Other renderings of the text, which only some mail programs show.
const RENDERINGS: [&str; 3] = ["text/x-amp-html", "text/watch-html", "text/enriched"];
const SEALED: [&str; 3] = ["application/pkcs7-mime", "application/x-pkcs7-mime", "application/pgp-encrypted"];

const IS_SEALED: &str = "Part of this mail is encrypted or sealed with S/MIME or PGP, and can't be read.";
const IS_TNEF: &str =
    "Outlook packed this mail's files into winmail.dat, which can't be opened. It doesn't when a mail is sent as HTML.";
const HAS_NO_PARTS: &str = "The mail server couldn't list this mail's parts, so any files, invitations, and text past the first 4 MB were left out.";

#[derive(Default)]
pub struct Content {
    /// The mail's body, with what it quotes.
    pub body: String,
    /// Attached mails and invitations.
    pub enclosed: Vec<String>,
    pub files: Vec<File>,
    /// The pictures that are placed in the text. Many are only the logos in signatures.
    pub placed_pictures: Vec<File>,
    /// The parts that hold the text, which become files if the text is too long to show.
    pub text_files: Vec<File>,
    pub is_cut: bool,
    /// What the model is told was left out. No word of it comes from the mail.
    pub notices: BTreeSet<&'static str>,
}

struct Reader<'a> {
    mailbox: &'a Mailbox,
    uid: u32,
    /// The name of each file that HTML can show, by its content id.
    pictures: HashMap<String, String>,
    bytes_left: u32,
    fetches_left: u32,
    content: Content,
}

pub fn not_given(uid: u32) -> Error {
    Error::failed(format!("the server didn't give mail {uid}"))
}

pub fn read(mailbox: &Mailbox, uid: u32) -> Result<Content> {
    let parts = mailbox.parts(uid)?.ok_or_else(|| not_given(uid))?;
    let picture = |part: &Part| Some((part.content_id.as_ref()?.trim_matches(['<', '>']).into(), File::of(part)?.0));
    let (pictures, content) = (parts.iter().filter_map(picture).collect(), Content::default());
    let mut reader = Reader { mailbox, uid, pictures, bytes_left: MAX_TEXT_BYTES, fetches_left: MAX_FETCHES, content };
    let body = reader.read(&parts, true)?;
    Ok(Content { body, ..reader.content })
}

/// Reads what it can of a mail that the server can't describe.
pub fn read_without_parts(mailbox: &Mailbox, uid: u32) -> Result<Content> {
    let raw = mailbox.fetch(uid)?.ok_or_else(|| not_given(uid))?;
    let mail = MessageParser::default().parse(&raw).unwrap_or_default();
    let body = |mail: &mail_parser::Message<'_>| {
        let texts = mail.html_bodies().filter_map(|part| match &part.body {
            PartType::Text(text) => Some(text.to_string()),
            PartType::Html(text) => Some(html::to_text(text, &HashMap::new())),
            _ => None,
        });
        Vec::from_iter(texts).join("\n")
    };
    let attached = mail.attachments().filter_map(|part| part.message());
    let enclosed = attached.map(|mail| heading(mail) + &body(mail)).collect();
    Ok(Content { body: body(&mail), enclosed, notices: [HAS_NO_PARTS].into(), ..Content::default() })
}

impl Reader<'_> {
    /// Returns the text of `tree`, which is a part followed by those inside it. If it isn't `shown`, because another
    /// alternative is, then only its files and invitations count.
    fn read(&mut self, tree: &[Part], is_shown: bool) -> Result<String> {
        let Some((part, inside)) = tree.split_first() else { return Ok(String::new()) };
        let mut children = Vec::from_iter(inside.chunk_by(|_, next| next.depth > part.depth + 1));
        let (mut text, media_type) = (String::new(), &*part.media_type);
        match &part.section {
            None if media_type == "multipart/alternative" => {
                // People see the HTML, and the plain text often lacks its links and tables.
                children.sort_by_key(|child| !child.iter().any(|part| part.media_type == "text/html"));
                for child in children {
                    text += &self.read(child, is_shown && text.trim().is_empty())?;
                }
            }
            None => {
                for child in children {
                    text += &self.read(child, is_shown)?;
                }
            }
            // A server can't see inside an encoded mail, so that is left as a file.
            Some(section) if !inside.is_empty() && !["base64", "quoted-printable"].contains(&&*part.encoding) => {
                let headers = self.fetch(&format!("{section}.HEADER"))?;
                let mail = MessageParser::default().parse_headers(&headers).unwrap_or_default();
                let (place, body) = (self.content.enclosed.len(), self.read(inside, true)?);
                self.content.enclosed.insert(place, heading(&mail) + &body);
            }
            Some(_) if ["text/plain", "text/html"].contains(&media_type) && !is_file(part) => {
                if is_shown {
                    text = self.fetch_text(part)?;
                    if media_type == "text/html" {
                        text = html::to_text(&text, &self.pictures);
                    }
                    text.push('\n');
                }
            }
            Some(_) if media_type == "text/calendar" => {
                let invitation = calendar::describe(&self.fetch_text(part)?);
                if !self.content.enclosed.contains(&invitation) {
                    self.content.enclosed.push(invitation);
                }
                if is_file(part) {
                    self.content.files.extend(self.content.text_files.pop());
                }
            }
            Some(_) if SIGNATURES.contains(&media_type) || (RENDERINGS.contains(&media_type) && !is_shown) => {}
            Some(_) => {
                self.content.notices.extend(SEALED.contains(&media_type).then_some(IS_SEALED));
                self.content.notices.extend(media_type.ends_with("ms-tnef").then_some(IS_TNEF));
                let is_placed = media_type.starts_with("image/")
                    && part.content_id.is_some()
                    && part.disposition.as_deref() != Some("attachment");
                if is_placed { &mut self.content.placed_pictures } else { &mut self.content.files }
                    .extend(File::of(part));
            }
        }
        Ok(text)
    }

    fn fetch_text(&mut self, part: &Part) -> Result<String> {
        self.content.text_files.extend(File::of(part));
        match &part.section {
            Some(section) if part.size > 0 => Ok(decode::text(part, self.fetch(section)?)),
            _ => Ok(String::new()),
        }
    }

    fn fetch(&mut self, section: &str) -> Result<Vec<u8>> {
        if self.bytes_left == 0 || self.fetches_left == 0 {
            self.content.is_cut = true;
            return Ok(Vec::new());
        }
        let bytes = self.mailbox.fetch_section(self.uid, section, 0, self.bytes_left)?;
        let bytes = bytes.ok_or_else(|| not_given(self.uid))?;
        self.fetches_left -= 1;
        self.bytes_left = self.bytes_left.saturating_sub(bytes.len() as u32);
        self.content.is_cut |= self.bytes_left == 0;
        Ok(bytes)
    }
}

fn is_file(part: &Part) -> bool {
    part.disposition.as_deref() == Some("attachment") || decode::file_name(part).is_some()
}

/// The lines that a mail program shows above an attached mail.
fn heading(mail: &mail_parser::Message<'_>) -> String {
    let people = |list: &Address<'_>| {
        let person = |it: &mail_parser::Addr<'_>| match (it.name(), it.address()) {
            (Some(name), Some(address)) => format!("{name} <{address}>"),
            (name, address) => name.or(address).unwrap_or_default().into(),
        };
        Vec::from_iter(list.iter().map(person)).join(", ")
    };
    let fields = [
        ("From", mail.from().map(people)),
        ("Date", mail.date().map(|date| date.to_rfc822())),
        ("Subject", mail.subject().map(Into::into)),
        ("To", mail.to().map(people)),
        ("Cc", mail.cc().map(people)),
    ];
    let lines = fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}\n", value?)));
    format!("An attached mail:\n{}\n", String::from_iter(lines))
}
