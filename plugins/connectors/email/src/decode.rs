//! Undoes a part's encodings: its transfer encoding, its character set, and those of its file name.

use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::charsets::map::charset_decoder;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::{MessageParser, MimeHeaders};
use openstation_sdk::mail::Part;

/// Decodes a transfer encoding piece by piece.
pub struct Decoder<'a> {
    encoding: &'a str,
    /// The end of the last piece, which can't be decoded without the next.
    pending: Vec<u8>,
}

impl<'a> Decoder<'a> {
    pub fn new(encoding: &'a str) -> Self {
        Self { encoding, pending: Vec::new() }
    }

    pub fn push(&mut self, piece: Vec<u8>, is_last: bool) -> Vec<u8> {
        match self.encoding {
            "base64" => {
                for byte in piece {
                    match byte {
                        // The host masks a secret with stars. `Kioq` is three stars in base64.
                        b'*' => self.pending.push(b"Kioq"[self.pending.len() % 4]),
                        b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'+' | b'/' | b'=' => self.pending.push(byte),
                        _ => {}
                    }
                }
                base64_decode(&self.take(self.pending.len() / 4 * 4, is_last)).unwrap_or_default()
            }
            "quoted-printable" => {
                self.pending.extend(piece);
                let last = |wanted| self.pending.iter().rposition(|byte| *byte == wanted);
                let end = last(b'\n').map(|at| at + 1).or(last(b'=').filter(|at| *at > 0));
                let lines = self.take(end.unwrap_or(self.pending.len()), is_last);
                // A line with a stray `=` is kept as it is.
                let decode = |line: &[u8]| quoted_printable_decode(line).unwrap_or_else(|| line.into());
                lines.split_inclusive(|byte| *byte == b'\n').flat_map(decode).collect()
            }
            _ => piece,
        }
    }

    fn take(&mut self, end: usize, is_last: bool) -> Vec<u8> {
        let rest = if is_last { Vec::new() } else { self.pending.split_off(end) };
        std::mem::replace(&mut self.pending, rest)
    }
}

pub fn text(part: &Part, encoded: Vec<u8>) -> String {
    let bytes = Decoder::new(&part.encoding).push(encoded, true);
    let charset = part.type_parameters.iter().find(|(name, _)| name == "charset");
    match charset.and_then(|(_, charset)| charset_decoder(charset.as_bytes())) {
        Some(decode) => decode(&bytes),
        None => String::from_utf8_lossy(&bytes).into(),
    }
}

/// The parameters are written as headers again, so that the parser joins and decodes them as RFC 2231 and 2047 say.
pub fn file_name(part: &Part) -> Option<String> {
    let write = |parameters: &[(String, String)], wanted: &str| {
        let is_wanted = |name: &str| name.trim_end_matches(|c: char| c == '*' || c.is_ascii_digit()) == wanted;
        let quote = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ");
        let named = parameters.iter().filter(|(name, _)| is_wanted(name));
        String::from_iter(named.map(|(name, value)| format!("; {name}=\"{}\"", quote(value))))
    };
    let headers = format!(
        "Content-Type: a/b{}\r\nContent-Disposition: attachment{}\r\n\r\n",
        write(&part.type_parameters, "name"),
        write(&part.disposition_parameters, "filename")
    );
    let parsed = MessageParser::default().parse_headers(&headers)?;
    // An encoded name can hold a line break, which would end the quote that shows the name.
    parsed
        .attachment_name()
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(|name| name.replace(char::is_control, " "))
}
