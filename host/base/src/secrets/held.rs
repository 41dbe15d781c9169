//! Remembers the credentials that this process has been given, so that they are found whatever they look like.
//!
//! The list lasts as long as the process, so a key is still redacted after a new configuration replaces it.

use std::collections::{BTreeMap, VecDeque};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use memchr::memmem;
use parking_lot::{Mutex, RwLock};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Finding;

/// Dummy keys that the guides for local model servers tell people to use.
const PLACEHOLDERS: [&str; 8] =
    ["anything", "llama.cpp", "lm-studio", "lmstudio", "no-key", "not-needed", "placeholder", "sk-no-key-required"];

/// Maps each spelling of a secret to the name of the variable that holds the secret.
static HELD: RwLock<BTreeMap<String, String>> = RwLock::new(BTreeMap::new());

/// Registers `value` as a secret for the rest of the process's life.
pub fn hold(variable: &str, value: &str) {
    if !HELD.read().contains_key(value) {
        HELD.write().extend(spellings(value).into_iter().map(|spelling| (spelling, variable.into())));
    }
}

/// Registers a secret that is replaced every hour or so. Only the last few values of `name` are kept, or the list would
/// grow, and every search with it, for as long as the process runs.
pub fn hold_renewed(name: &str, value: &str) {
    const KEPT: usize = 3;
    static RECENT: Mutex<BTreeMap<String, VecDeque<String>>> = Mutex::new(BTreeMap::new());
    let mut recent = RECENT.lock();
    let values = recent.entry(name.into()).or_default();
    if values.iter().any(|known| known == value) {
        return;
    }
    hold(name, value);
    values.push_back(value.into());
    if values.len() > KEPT {
        let mut held = HELD.write();
        values.pop_front().iter().flat_map(|oldest| spellings(oldest)).for_each(|spelling| _ = held.remove(&spelling));
    }
}

/// Finds only the credentials that this process holds.
pub fn find(bytes: &[u8]) -> Vec<Finding<'_>> {
    let mut findings = Vec::new();
    for (spelling, variable) in HELD.read().iter() {
        findings.extend(memmem::find_iter(bytes, spelling).map(|start| Finding {
            kind: format!("the value of {variable}").into(),
            start,
            text: &bytes[start..start + spelling.len()],
        }));
    }
    findings
}

/// Whether `value` is unusual enough to redact. A short word such as `none` or `ollama` is a placeholder, and redacting
/// it would garble ordinary text.
pub fn is_distinctive(value: &str) -> bool {
    let has = |wanted: fn(char) -> bool| value.contains(wanted);
    !PLACEHOLDERS.iter().any(|placeholder| placeholder.eq_ignore_ascii_case(value))
        && (value.len() >= 8 || (value.len() >= 5 && has(char::is_alphabetic) && has(|c| !c.is_alphabetic())))
}

/// The encodings in which a program might print a secret, longest first. It is empty if the value isn't distinctive.
pub fn spellings(value: &str) -> Vec<String> {
    if !is_distinctive(value) {
        return Vec::new();
    }
    let json = serde_json::Value::from(value).to_string();
    let json = &json[1..json.len() - 1];
    // URL encoders differ on whether they escape `-`, `_`, `.` and `~`.
    let in_url = utf8_percent_encode(value, NON_ALPHANUMERIC).to_string();
    let in_url_minimal = in_url.replace("%2D", "-").replace("%5F", "_").replace("%2E", ".").replace("%7E", "~");
    let mut spellings = vec![
        value.into(),
        json.into(),
        json.replace('/', "\\/"),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
        in_url_minimal,
        in_url,
        hex::encode(value),
        hex::encode_upper(value),
    ];
    for encoded in [BASE64_STANDARD.encode(value)].into_iter().chain((0..3).map(|offset| base64_core(value, offset))) {
        spellings.extend([encoded.replace('+', "-").replace('/', "_"), encoded]);
    }
    spellings.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
    spellings.dedup();
    spellings
}

/// The base64 characters that depend only on `value`, when it starts `offset` bytes into a three-byte group.
fn base64_core(value: &str, offset: usize) -> String {
    let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
    encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6].into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_placeholder_is_no_secret() {
        assert!(["none", "ollama", "lm-studio", "Not-Needed"].iter().all(|value| spellings(value).is_empty()));
    }

    #[test]
    fn only_the_last_values_of_a_renewed_secret_are_kept() {
        let tokens = Vec::from_iter((0..5).map(|number| format!("{number}-renewed-token-{number}")));
        tokens.iter().for_each(|token| hold_renewed("a token", token));
        let found = Vec::from_iter(tokens.iter().map(|token| !find(token.as_bytes()).is_empty()));
        assert_eq!(found, [false, false, true, true, true]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_secret_is_known_in_base64_whatever_is_around_it(before in ".{0,7}", value in ".{8,30}", after in ".{0,4}") {
            let encoded = BASE64_STANDARD.encode(format!("{before}{value}{after}"));
            let longest = spellings(&value).into_iter().find(|spelling| encoded.contains(spelling));
            prop_assert!(longest.is_some_and(|spelling| spelling.len() + 2 >= value.len() * 4 / 3));
        }
    }
}
