//! Names the parts of a message as IMAP does, and lists them from the server's `BODYSTRUCTURE`.

use async_imap::imap_proto::{BodyParams, BodyStructure, ContentEncoding, MessageSection, SectionPath};
use errors::Failure;

use crate::bindings::mail::Part;
use crate::http::Scrubber;

/// Parses a section's name, which then holds nothing that could change the command. The whole message is `None`.
pub fn parse(section: &str) -> Result<Option<SectionPath>, Failure> {
    let number = |text: &str| text.parse().ok().filter(|number| *number > 0 && !text.starts_with(['+', '0']));
    let (path, within) = match section {
        "" => return Ok(None),
        "HEADER" => return Ok(Some(SectionPath::Full(MessageSection::Header))),
        _ => section.strip_suffix(".HEADER").map_or((section, None), |path| (path, Some(MessageSection::Header))),
    };
    let numbers = path.split('.').map(number).collect::<Option<_>>();
    let advice =
        || Failure::invalid(format!("{section:.100?} is not a section; write one like 2.1, HEADER or 2.HEADER"));
    Ok(Some(SectionPath::Part(numbers.ok_or_else(advice)?, within)))
}

pub fn list(structure: &BodyStructure<'_>, scrubber: &Scrubber) -> Vec<Part> {
    let mut listing = Listing { parts: Vec::new(), scrubber };
    listing.add_body(structure, "", 0);
    listing.parts
}

struct Listing<'a> {
    parts: Vec<Part>,
    scrubber: &'a Scrubber,
}

impl Listing<'_> {
    /// A message's body has the number 1, unless it is a multipart, which has no number of its own.
    fn add_body(&mut self, body: &BodyStructure<'_>, message: &str, depth: u32) {
        match body {
            BodyStructure::Multipart { .. } => self.add(body, message, depth),
            _ => self.add(body, &child(message, 1), depth),
        }
    }

    fn add(&mut self, structure: &BodyStructure<'_>, section: &str, depth: u32) {
        let (common, single) = match structure {
            BodyStructure::Multipart { common, .. } => (common, None),
            BodyStructure::Basic { common, other, .. }
            | BodyStructure::Text { common, other, .. }
            | BodyStructure::Message { common, other, .. } => (common, Some(other)),
        };
        // The library leaves the backslashes of IMAP's quoting in.
        let scrub = |text: &str| self.scrubber.scrub_text(&text.replace("\\\"", "\"").replace("\\\\", "\\"));
        let pairs = |parameters: &BodyParams<'_>| {
            Vec::from_iter(parameters.iter().flatten().map(|(name, value)| (scrub(name).to_lowercase(), scrub(value))))
        };
        let encoding = match single.map(|single| &single.transfer_encoding) {
            None | Some(ContentEncoding::SevenBit) => "7bit",
            Some(ContentEncoding::EightBit) => "8bit",
            Some(ContentEncoding::Binary) => "binary",
            Some(ContentEncoding::Base64) => "base64",
            Some(ContentEncoding::QuotedPrintable) => "quoted-printable",
            Some(ContentEncoding::Other(name)) => name,
        };
        let part = Part {
            section: single.map(|_| section.into()),
            depth,
            media_type: scrub(&format!("{}/{}", common.ty.ty, common.ty.subtype)).to_lowercase(),
            type_parameters: pairs(&common.ty.params),
            disposition: common.disposition.as_ref().map(|it| scrub(&it.ty).to_lowercase()),
            disposition_parameters: common.disposition.as_ref().map(|it| pairs(&it.params)).unwrap_or_default(),
            content_id: single.and_then(|single| single.id.as_deref()).map(scrub),
            encoding: scrub(encoding).to_lowercase(),
            size: single.map_or(0, |single| single.octets),
        };
        self.parts.push(part);
        match structure {
            BodyStructure::Multipart { bodies, .. } => {
                (1..).zip(bodies).for_each(|(number, body)| self.add(body, &child(section, number), depth + 1));
            }
            BodyStructure::Message { body, .. } => self.add_body(body, section, depth + 1),
            _ => {}
        }
    }
}

fn child(section: &str, number: usize) -> String {
    if section.is_empty() { number.to_string() } else { format!("{section}.{number}") }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_section_cannot_change_the_command() {
        assert!(["", "1", "2.10.3", "HEADER", "2.HEADER"].iter().all(|section| super::parse(section).is_ok()));
        for section in ["1]\r\nA DELETE INBOX", "1] BODY[", "0", "+1", "1.", ".HEADER", "1.MIME", "99999999999"] {
            assert!(super::parse(section).is_err(), "{section}");
        }
    }
}
