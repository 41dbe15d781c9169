//! Checks that a request to a webhook comes from someone who knows the secret.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use config::webhook::{BODY, HmacAlgorithm, KeyEncoding, SignatureEncoding, TIMESTAMP};
use config::{Hmac, Secret, Slot, WebhookMethod};
use http::Method;
use http::header::AUTHORIZATION;
use http::request::Parts;
use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

/// Anyone who can reach the webhook can try secrets, so it must be too long to guess.
const MIN_SECRET_CHARS: usize = 12;
/// How far a signed time of sending may be from this machine's.
const MAX_CLOCK_DIFFERENCE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, PartialEq)]
pub enum WebhookRefusal {
    /// No secret is for requests with this method.
    Method,
    /// The text is for the operator.
    Unproven(String),
}

/// What is left to check once a request's head has passed, and its body has been read.
pub struct Proof<'a>(Vec<Signature<'a>>);

struct Signature<'a> {
    variable: &'a str,
    key: hmac::Key,
    given: Vec<u8>,
    /// What is signed before the body, and after it.
    around: (String, String),
    sent: Option<Timestamp>,
}

/// Identifies a signed request, so that a replay can be recognised.
pub struct Signed {
    pub digest: Vec<u8>,
    /// After this, a replay is too old to pass anyway.
    pub expires: Option<Timestamp>,
}

impl<'a> Proof<'a> {
    /// Checks all that doesn't need the body. Every secret for the request's method must be proven.
    pub fn begin(secrets: impl Iterator<Item = &'a Secret>, head: &Parts) -> Result<Self, WebhookRefusal> {
        let method = match head.method {
            Method::POST => WebhookMethod::Post,
            Method::GET => WebhookMethod::Get,
            _ => return Err(WebhookRefusal::Method),
        };
        let checks = secrets.filter_map(|secret| Some((secret, secret.webhook.as_ref()?)));
        let checks = Vec::from_iter(checks.filter(|(_, check)| check.method == method));
        if checks.is_empty() {
            return Err(WebhookRefusal::Method);
        }
        let signatures = checks.into_iter().map(|(secret, check)| {
            let given = in_slot(&secret.slot, head).ok_or_else(|| format!("it has nothing in {}", secret.slot))?;
            match &check.hmac {
                Some(hmac) => Signature::read(secret, hmac, &given, head).map(Some),
                // Digests are compared, so that timing doesn't tell the token's length.
                None => verify_slices_are_equal(&Sha256::digest(given), &Sha256::digest(key_of(secret)?))
                    .map(|()| None)
                    .map_err(|_| format!("its token isn't the value of {}", secret.variable)),
            }
        });
        signatures.filter_map(Result::transpose).collect::<Result<_, _>>().map(Self).map_err(WebhookRefusal::Unproven)
    }

    /// A request that has only a token isn't `Signed`. Whoever could replay it could also write any other.
    pub fn finish(self, body: &[u8]) -> Result<Option<Signed>, WebhookRefusal> {
        let mut signed = None;
        for Signature { variable, key, given, around: (before, after), sent } in self.0 {
            let text = [before.as_bytes(), body, after.as_bytes()].concat();
            hmac::verify(&key, &text, &given)
                .map_err(|_| WebhookRefusal::Unproven(format!("it isn't signed with the value of {variable}")))?;
            let expires = sent.and_then(|sent| sent.checked_add(MAX_CLOCK_DIFFERENCE * 2).ok());
            signed = Some(Signed { digest: Sha256::digest(text).to_vec(), expires });
        }
        Ok(signed)
    }
}

impl<'a> Signature<'a> {
    fn read(secret: &'a Secret, hmac: &Hmac, given: &str, head: &Parts) -> Result<Self, String> {
        let decoded = given.strip_prefix(&hmac.prefix).map(str::trim).and_then(|text| match hmac.encoding {
            SignatureEncoding::Hex => hex::decode(text).ok(),
            SignatureEncoding::Base64 => BASE64_STANDARD.decode(text).ok(),
        });
        let given = decoded.ok_or_else(|| format!("what it has in {} isn't a signature", secret.slot))?;
        let sent = hmac.timestamp.as_deref().map(|header| recent_time(header, head)).transpose()?;
        let signs = hmac.signs.replace(TIMESTAMP, &sent.map(|it| it.as_second().to_string()).unwrap_or_default());
        let (before, after) = signs.split_once(BODY).unwrap_or_default();
        let algorithm = match hmac.algorithm {
            HmacAlgorithm::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            HmacAlgorithm::Sha256 => hmac::HMAC_SHA256,
            HmacAlgorithm::Sha512 => hmac::HMAC_SHA512,
        };
        let key = hmac::Key::new(algorithm, &key_of(secret)?);
        Ok(Self { variable: &secret.variable, key, given, around: (before.into(), after.into()), sent })
    }
}

/// Fails if no request could ever be checked against this secret.
pub fn check_webhook_secret(secret: &Secret) -> Result<(), String> {
    key_of(secret).map(drop)
}

fn key_of(secret: &Secret) -> Result<Vec<u8>, String> {
    let (variable, value) = (&secret.variable, secret.value()?);
    if value.chars().count() < MIN_SECRET_CHARS || !base::secrets::is_distinctive(value) {
        return Err(format!("{variable} could be guessed; use {MIN_SECRET_CHARS} or more random characters"));
    }
    match secret.webhook.as_ref().and_then(|check| check.hmac.as_ref()).map(|hmac| hmac.key) {
        Some(KeyEncoding::Base64) => BASE64_STANDARD
            .decode(value)
            .map_err(|_| format!("{variable} isn't base64; copy it from the service again")),
        _ => Ok(value.into()),
    }
}

fn in_slot(slot: &Slot, head: &Parts) -> Option<String> {
    let credentials = |wanted: &str| {
        let (scheme, rest) = head.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case(wanted).then(|| rest.trim())
    };
    match slot {
        Slot::Bearer => credentials("bearer").map(String::from),
        Slot::Basic => String::from_utf8(BASE64_STANDARD.decode(credentials("basic")?).ok()?).ok(),
        Slot::Header(name) => String::from_utf8(head.headers.get(name)?.as_bytes().into()).ok(),
        Slot::Query(key) => {
            let mut query = url::form_urlencoded::parse(head.uri.query()?.as_bytes());
            query.find(|(own, _)| own == key).map(|(_, value)| value.into())
        }
        Slot::Segment(_) | Slot::Login => None,
    }
}

fn recent_time(header: &str, head: &Parts) -> Result<Timestamp, String> {
    let seconds = head.headers.get(header).and_then(|value| value.to_str().ok()?.parse().ok());
    let sent = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
    sent.filter(|sent| sent.duration_until(Timestamp::now()).abs() <= MAX_CLOCK_DIFFERENCE).ok_or_else(|| {
        format!("its {header} isn't within {} minutes of this machine's clock", MAX_CLOCK_DIFFERENCE.as_mins())
    })
}

#[cfg(test)]
mod tests {
    use config::{SecretEntry, WEBHOOK};
    use serde_json::{Value, json};

    use super::*;

    fn check(mut entry: Value, value: &str, headers: &[(&str, &str)], body: &str) -> Result<(), WebhookRefusal> {
        entry["origin"] = WEBHOOK.into();
        let entry: SecretEntry = serde_json::from_value(entry).unwrap();
        let secret = Secret {
            variable: "SECRET".into(),
            origin: None,
            webhook: entry.webhook_check().unwrap(),
            base_path: String::new(),
            path: None,
            slot: entry.slot,
            value: Some(value.into()),
        };
        let request = headers.iter().fold(http::Request::post("/"), |it, (name, value)| it.header(*name, *value));
        let (head, ()) = request.body(()).unwrap().into_parts();
        Proof::begin([&secret].into_iter(), &head)?.finish(body.as_bytes()).map(drop)
    }

    /// The first row is the test case in GitHub's documentation. The rest were made with `openssl dgst`.
    #[test]
    fn signatures_that_others_made_pass_and_fail_once_the_body_changes() {
        let secret = "It's a Secret to Everybody";
        for (hmac, value, signature) in [
            (
                json!({"prefix": "sha256="}),
                secret,
                "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
            ),
            (json!({"algorithm": "sha1"}), secret, "01dc10d0c83e72ed246219cdd91669667fe2ca59"),
            (
                json!({"prefix": "HMAC ", "encoding": "base64", "key": "base64"}),
                "AAECAwQFBgcICQoLDA0OD/8=",
                "HMAC gIA5wmSJbdF1O0UDZq2exWFkOaB/00yqDX7+aojtHiU=",
            ),
        ] {
            let entry = json!({"slot": "header:X-Signature", "hmac": hmac});
            let outcome = |body| check(entry.clone(), value, &[("x-signature", signature)], body);
            assert_eq!(outcome("Hello, World!"), Ok(()));
            assert!(outcome("Hello, World?").is_err());
        }
    }

    #[test]
    fn a_signed_time_must_be_recent_and_be_the_one_that_was_signed() {
        let (secret, now) = ("a-long-enough-secret", Timestamp::now().as_second());
        let entry =
            json!({"slot": "header:X-Signature", "hmac": {"timestamp": "X-Time", "signs": "v0:{timestamp}:{body}"}});
        let passes = |signed: i64, claimed: i64| {
            let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
            let signature = hex::encode(hmac::sign(&key, format!("v0:{signed}:hello").as_bytes()));
            check(entry.clone(), secret, &[("x-signature", &signature), ("x-time", &claimed.to_string())], "hello")
                .is_ok()
        };
        assert!(passes(now - 200, now - 200));
        assert!(!passes(now - 400, now - 400) && !passes(now + 400, now + 400) && !passes(now - 400, now));
        assert!(!passes(i64::MAX, i64::MAX));
    }

    #[test]
    fn a_token_must_be_whole_and_too_long_to_guess() {
        let passes = |slot, value, given| check(json!({"slot": slot}), value, &[("authorization", given)], "").is_ok();
        assert!(passes("bearer", "a-long-enough-secret", "Bearer a-long-enough-secret"));
        assert!(passes("basic", "user:long-enough", "Basic dXNlcjpsb25nLWVub3VnaA=="));
        assert!(!passes("bearer", "a-long-enough-secret", "Bearer a-long-enough-secre"));
        assert!(!passes("bearer", "a-long-enough-secret", "Bearer "));
        assert!(!passes("bearer", "hunter2", "Bearer hunter2"));
    }
}
