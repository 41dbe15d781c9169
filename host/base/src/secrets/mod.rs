//! Finds and redacts credentials, to keep them out of the record and the log.
//!
//! `shapes` recognizes a credential by its format, and `held` recognizes the values that the host was given.

mod held;
mod shapes;

use std::borrow::Cow;

pub use held::{find as find_held, hold, hold_renewed, is_distinctive, spellings};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub struct Finding<'a> {
    /// A phrase such as "an AWS key". Messages put it after the words "what looks like".
    pub kind: Cow<'static, str>,
    pub start: usize,
    pub text: &'a [u8],
}

/// Everything in `bytes` that is a secret or looks like one, in order.
pub fn find(bytes: &[u8]) -> Vec<Finding<'_>> {
    let mut findings = held::find(bytes);
    findings.extend(shapes::find(bytes));
    findings.sort_by_key(|finding| finding.start);
    findings
}

/// Hashes a token or code that the host issued. The host stores the hash in place of the secret.
pub fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

/// Redacts every key and string. A value is also checked as `key: value`, so that a key such as `password` marks it as
/// a secret.
pub fn redact_json(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(redacted) = redact(text) {
                *text = redacted;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(redact_json),
        Value::Object(fields) => {
            for (key, mut value) in std::mem::take(fields) {
                redact_json(&mut value);
                if let Some(text) = value.as_str()
                    && let Some(finding) = find(format!("{key}: {text}").as_bytes()).first()
                {
                    value = format!("[{}]", finding.kind).into();
                }
                fields.insert(redact(&key).into(), value);
            }
        }
        _ => {}
    }
}

/// A quick check for secrets in JSON text. It can give a false positive, but never a false negative.
pub fn may_contain_secret(json: &str) -> bool {
    shapes::may_be_in(json) || !held::find(json.as_bytes()).is_empty()
}

/// Replaces each secret with its kind in brackets, such as `[an AWS key]`.
pub fn redact(text: &str) -> Cow<'_, str> {
    replace(text, find(text.as_bytes()))
}

/// Redacts only the secrets that the host holds. This is for tool results, where text that merely looks like a secret
/// stays, because the gate has allowed it to be read.
pub fn redact_held(text: &mut String) {
    let mut findings = held::find(text.as_bytes());
    findings.sort_by_key(|finding| finding.start);
    if let Cow::Owned(redacted) = replace(text, findings) {
        *text = redacted;
    }
}

pub fn redact_held_in_json(value: &mut Value) {
    match value {
        Value::String(text) => redact_held(text),
        Value::Array(items) => items.iter_mut().for_each(redact_held_in_json),
        Value::Object(fields) => fields.values_mut().for_each(redact_held_in_json),
        _ => {}
    }
}

/// `findings` are in order, and may overlap.
fn replace<'a>(text: &'a str, findings: Vec<Finding<'_>>) -> Cow<'a, str> {
    if findings.is_empty() {
        return text.into();
    }
    let (mut redacted, mut copied) = (Vec::new(), 0);
    for finding in findings {
        if finding.start >= copied {
            redacted.extend(&text.as_bytes()[copied..finding.start]);
            redacted.extend(format!("[{}]", finding.kind).bytes());
        }
        copied = copied.max(finding.start + finding.text.len());
    }
    redacted.extend(&text.as_bytes()[copied..]);
    String::from_utf8_lossy(&redacted).into_owned().into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_credential_is_told_from_text_that_only_speaks_of_one() {
        let bot = format!("123456789:AA{}", "x-y_z".repeat(7));
        let secret = [
            bot.clone(),
            format!("https://api.telegram.org/bot{bot}/getMe"),
            "postgres://user:password@host/db".into(),
            "postgres://user:1234@host".into(),
            "postgres://user:12ab,c@host".into(),
            "redis://:p%40ss@cache:6379".into(),
            format!("curl -H 'Authorization: Bearer {}'", "a1".repeat(10)),
        ];
        let harmless = [
            "postgres://user@host:5432/db and kim@example.com",
            "postgres://user:$PASSWORD@host postgres://user:<password>@host https://a:****@host",
            "https://example.com:8080/@kim https://example.com?to=a:b@c ssh://git@host:22/repo",
            "http://localhost:8080?email=kim@example.com https://a.example:8443,kim@example.com |http://db:5432|kim@a.b|",
            "at 2026-12-30T06:39:55Z, order 12345:Something-that-is-a-long-hyphenated-title",
            "Authorization: Bearer YOUR_TOKEN_GOES_HERE",
        ];
        secret
            .iter()
            .for_each(|text| assert!(super::may_contain_secret(text) && super::redact(text) != **text, "{text}"));
        harmless.iter().for_each(|text| assert_eq!(super::redact(text), *text));
    }
}
