//! Adds each secret to the one part of a request that it is bound to, and masks secrets in responses.

use base::secrets::spellings;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use config::{Secret, Slot};
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, RANGE};
use http::{HeaderMap, HeaderValue};
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const NOT_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b':').remove(b'-').remove(b'_').remove(b'.');

/// Adds to `request` the secrets that are meant for its URL, and returns them. The error never contains a secret's
/// value.
pub fn place<'a>(secrets: &'a [Secret], request: &mut reqwest::Request) -> Result<Vec<&'a Secret>, String> {
    let mut placed: Vec<_> = secrets.iter().filter(|it| it.slot != Slot::Login && it.is_for(request.url())).collect();
    if placed.iter().any(|secret| secret.path.is_some()) {
        placed.retain(|secret| secret.path.is_some());
    }
    for secret in &placed {
        let value = secret.value()?;
        let header = match &secret.slot {
            Slot::Bearer => Some((AUTHORIZATION, format!("Bearer {value}"))),
            Slot::Basic => Some((AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(value)))),
            Slot::Header(name) => Some((name.clone(), value.into())),
            Slot::Query(key) => {
                let others: Vec<_> = request.url().query_pairs().into_owned().filter(|(name, _)| name != key).collect();
                request.url_mut().query_pairs_mut().clear().extend_pairs(others).append_pair(key, value);
                None
            }
            Slot::Segment(word) => {
                let start = format!("{}/{word}", secret.base_path);
                if let Some(rest) = request.url().path().strip_prefix(&start).filter(|rest| rest.starts_with('/')) {
                    let path = format!("{start}{}{rest}", utf8_percent_encode(value, NOT_IN_SEGMENT));
                    request.url_mut().set_path(&path);
                }
                None
            }
            Slot::Login => None,
        };
        if let Some((name, text)) = header {
            let mut text = HeaderValue::try_from(text)
                .map_err(|_| format!("{} holds a character that a header can't", secret.variable))?;
            text.set_sensitive(true);
            request.headers_mut().insert(name, text);
        }
        // The scrubber wouldn't recognise a secret in a response that is compressed or split into ranges.
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        request.headers_mut().remove(RANGE);
    }
    Ok(placed)
}

/// Masks secrets in a stream, even if they span chunks. Masking doesn't change the stream's length.
pub struct Scrubber {
    spellings: Vec<String>,
    /// The end of the last chunk, which is held back because it could be the start of a secret.
    held: Vec<u8>,
}

impl Scrubber {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let mut all = Vec::new();
        for secret in secrets {
            let Some(value) = secret.value.as_deref() else { continue };
            all.extend(spellings(value));
            // A server may echo the secret as it was sent, and encode that again.
            match secret.slot {
                Slot::Basic => {
                    all.extend(spellings(&BASE64_STANDARD.encode(value)));
                    all.extend(value.split_once(':').into_iter().flat_map(|(_, password)| spellings(password)));
                }
                Slot::Segment(_) => all.extend(spellings(&utf8_percent_encode(value, NOT_IN_SEGMENT).to_string())),
                Slot::Query(_) => {
                    all.extend(spellings(&String::from_iter(url::form_urlencoded::byte_serialize(value.as_bytes()))));
                }
                _ => {}
            }
        }
        Self { spellings: all, held: Vec::new() }
    }

    pub fn scrub_bytes(&self, bytes: impl Into<Vec<u8>>) -> Vec<u8> {
        let mut bytes = bytes.into();
        self.mask(&mut bytes);
        bytes
    }

    pub fn scrub_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.scrub_bytes(text)).into()
    }

    pub fn scrub_headers(&self, mut headers: HeaderMap) -> Result<HeaderMap, &'static str> {
        if !self.spellings.is_empty() && headers.get_all(CONTENT_ENCODING).iter().any(|encoding| encoding != "identity")
        {
            return Err("the response is compressed, so it can't be checked for the secret");
        }
        for value in headers.values_mut() {
            *value = HeaderValue::from_bytes(&self.scrub_bytes(value.as_bytes()))
                .map_err(|_| "the response has a malformed header")?;
        }
        Ok(headers)
    }

    pub fn push(&mut self, chunk: &[u8]) -> Bytes {
        let mut bytes = [&self.held, chunk].concat();
        self.mask(&mut bytes);
        let partial_match_len =
            |spelling: &String| (1..spelling.len()).rev().find(|&end| bytes.ends_with(&spelling.as_bytes()[..end]));
        let held = self.spellings.iter().filter_map(partial_match_len).max().unwrap_or(0);
        self.held = bytes.split_off(bytes.len() - held);
        bytes.into()
    }

    pub fn finish(self) -> Bytes {
        self.held.into()
    }

    fn mask(&self, bytes: &mut [u8]) {
        for spelling in &self.spellings {
            for start in memmem::find_iter(bytes, spelling).collect::<Vec<_>>() {
                bytes[start..start + spelling.len()].fill(b'*');
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_secret_is_blanked_wherever_the_chunks_fall() {
        let text = b"sk-sk-abcdefgh and sk-abc";
        for size in 1..=text.len() {
            let mut scrubber = super::Scrubber { spellings: vec!["sk-abcdefgh".into()], held: Vec::new() };
            let mut clean: Vec<u8> = text.chunks(size).flat_map(|chunk| scrubber.push(chunk)).collect();
            clean.extend(scrubber.finish());
            assert_eq!(clean, b"sk-*********** and sk-abc", "in chunks of {size}");
        }
    }
}
