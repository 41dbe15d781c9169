//! Puts a secret into the one slot that it is bound to, and keeps it out of what comes back.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, RANGE};
use http::{HeaderMap, HeaderValue};
use memchr::memmem;

use crate::workspace::{Secret, Slot};

/// Anything shorter is a placeholder such as `none`, and blanking it would garble ordinary text.
pub const MIN_SCRUBBED_BYTES: usize = 8;

/// Returns the scrubber for the response. The error never holds a value.
pub fn place(secrets: &[Secret], request: &mut reqwest::Request) -> Result<Scrubber, String> {
    let mut spellings = Vec::new();
    let url = request.url().clone();
    for secret in secrets.iter().filter(|secret| secret.origin.covers(&url)) {
        let variable = &secret.variable;
        let value =
            secret.value.as_deref().ok_or_else(|| format!("{variable} is not set; export it or put it in .env"))?;
        let encoded = BASE64_STANDARD.encode(value);
        let header = match &secret.slot {
            Slot::Bearer => Some((AUTHORIZATION, format!("Bearer {value}"))),
            Slot::Basic => Some((AUTHORIZATION, format!("Basic {encoded}"))),
            Slot::Header(name) => Some((name.clone(), value.into())),
            Slot::Query(key) => {
                let others: Vec<_> = request.url().query_pairs().into_owned().filter(|(name, _)| name != key).collect();
                request.url_mut().query_pairs_mut().clear().extend_pairs(others).append_pair(key, value);
                None
            }
        };
        if let Some((name, text)) = header {
            let mut text =
                HeaderValue::try_from(text).map_err(|_| format!("{variable} holds a character that a header can't"))?;
            text.set_sensitive(true);
            request.headers_mut().insert(name, text);
        }
        // Compressed or in slices, an echo of the secret would go unrecognised.
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        request.headers_mut().remove(RANGE);

        if value.len() >= MIN_SCRUBBED_BYTES {
            let password = value.split_once(':').map(|(_, password)| password).filter(|_| secret.slot == Slot::Basic);
            spellings.extend([value.into(), encoded, url::form_urlencoded::byte_serialize(value.as_bytes()).collect()]);
            spellings.extend(password.filter(|password| password.len() >= MIN_SCRUBBED_BYTES).map(str::to_owned));
        }
    }
    Ok(Scrubber { spellings, held: Vec::new() })
}

/// Blanks secrets in a stream, however it is cut into chunks. Lengths don't change.
pub struct Scrubber {
    spellings: Vec<String>,
    /// The end of the last chunk, where it could be the start of a secret.
    held: Vec<u8>,
}

impl Scrubber {
    pub fn headers(&self, mut headers: HeaderMap) -> Result<HeaderMap, &'static str> {
        if !self.spellings.is_empty() && headers.get_all(CONTENT_ENCODING).iter().any(|encoding| encoding != "identity")
        {
            return Err("the response is compressed, so it can't be checked for the secret");
        }
        for value in headers.values_mut() {
            let mut bytes = value.as_bytes().to_vec();
            self.blank(&mut bytes);
            *value = HeaderValue::from_bytes(&bytes).map_err(|_| "the response has a malformed header")?;
        }
        Ok(headers)
    }

    pub fn push(&mut self, chunk: &[u8]) -> Bytes {
        let mut bytes = [&self.held, chunk].concat();
        self.blank(&mut bytes);
        let unfinished =
            |spelling: &String| (1..spelling.len()).rev().find(|&end| bytes.ends_with(&spelling.as_bytes()[..end]));
        let held = self.spellings.iter().filter_map(unfinished).max().unwrap_or(0);
        self.held = bytes.split_off(bytes.len() - held);
        bytes.into()
    }

    pub fn finish(self) -> Bytes {
        self.held.into()
    }

    fn blank(&self, bytes: &mut [u8]) {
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
