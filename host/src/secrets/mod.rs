//! The secret rule: text that looks like a credential stays out of the record and the log.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::bytes::{Captures, Regex, RegexBuilder};
use serde_json::Value;

/// Each kind, the text that must be present for it (in any case), and its pattern.
const KINDS: [(&str, &[&str], &str); 9] = [
    ("an OpenStation token", &["ost_"], r"\bost_[0-9a-f]{64}"),
    (
        "a private key",
        &["-----begin"],
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\[rn]|[\w-]+: .*)*[A-Za-z0-9+/]{20}[A-Za-z0-9+/=\s\\]*",
    ),
    ("an AWS key", &["akia", "asia"], r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    (
        "a GitHub token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,})",
    ),
    ("a Slack token", &["xox", "xapp-"], r"\b(?:xox[abeprs]|xapp)-[0-9]+-[A-Za-z0-9-]{10,}"),
    ("a Google API key", &["aiza"], r"\bAIza[\w-]{35}"),
    ("an API key", &["sk-"], r"\bsk-(?<value>[\w-]{20,})"),
    ("a JSON Web Token", &["eyj"], r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    (
        "a value assigned to a key or password",
        &["key", "passw", "secret", "token"],
        r#"(?i)(?:(?:api|access|secret|private)[_ -]?key|password|passwd|secret|token)["']?[ \t]*[:=][ \t]*["'`]?(?<value>[\w+/=!@#%^&*~-]{16,})"#,
    ),
];

/// Compiled one by one on first need, since most text calls for none of them.
static PATTERNS: [OnceLock<Regex>; KINDS.len()] = [const { OnceLock::new() }; KINDS.len()];

pub struct Finding<'a> {
    pub kind: &'static str,
    pub start: usize,
    pub text: &'a [u8],
}

/// Everything in `bytes` that looks like a secret, in order.
pub fn find(bytes: &[u8]) -> Vec<Finding<'_>> {
    let lower = bytes.to_ascii_lowercase();
    let mut findings = Vec::new();
    for ((kind, cues, pattern), compiled) in KINDS.into_iter().zip(&PATTERNS) {
        if cues.iter().any(|cue| memchr::memmem::find(&lower, cue.as_bytes()).is_some()) {
            let regex =
                compiled.get_or_init(|| RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern"));
            let matches = regex.captures_iter(bytes).filter(looks_random).map(|captures| captures.get_match());
            findings.extend(matches.map(|found| Finding { kind, start: found.start(), text: found.as_bytes() }));
        }
    }
    findings.sort_by_key(|finding| finding.start);
    findings
}

/// Tells `sk-learn-is-a-python-library` and `token: ANTHROPIC_API_KEY` from real values, by looking
/// for a long run that mixes letters and digits.
fn looks_random(captures: &Captures<'_>) -> bool {
    let is_mixed =
        |run: &[u8]| run.len() >= 12 && run.iter().any(u8::is_ascii_digit) && run.iter().any(u8::is_ascii_alphabetic);
    captures.name("value").is_none_or(|value| value.as_bytes().split(|byte| b"-_".contains(byte)).any(is_mixed))
}

/// A value is judged with its key, as the two would stand in frontmatter.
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

/// False only if no part of `text` can be a secret, however it is quoted or escaped.
pub fn may_hold_one(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    KINDS.iter().flat_map(|(_, cues, _)| *cues).any(|cue| lower.contains(cue))
}

pub fn redact(text: &str) -> Cow<'_, str> {
    let findings = find(text.as_bytes());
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
