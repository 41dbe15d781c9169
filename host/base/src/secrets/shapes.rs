//! Recognizes credentials by their format, including those that the host doesn't hold.

use std::sync::OnceLock;

use memchr::memmem;
use regex::bytes::{Captures, Regex, RegexBuilder};

use super::Finding;

/// These two cues aren't searched for as text. `has_cue` has a special test for each.
const NUMBER_AND_COLON: &str = "00000:";
const URL_AND_AT: &str = "://…@";

/// Each kind of credential, with its cues and its pattern. The pattern is tried only if the text contains one of the
/// cues, in any letter case.
const KINDS: [(&str, &[&str], &str); 16] = [
    ("an OpenStation token", &["ost_"], r"\bost_[0-9a-f]{64}"),
    ("an invitation's code", &["join-"], r"(?i)\bjoin-[0-9a-f]{20}\b"),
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
    ("a Slack webhook", &["hooks.slack.com"], r"hooks\.slack\.com/services/T\w+/B\w+/(?<value>\w{20,})"),
    ("a Telegram bot token", &[NUMBER_AND_COLON], r"[0-9]{5,12}:(?:AA[\w-]{28,}|[A-Z](?<value>[\w-]{30,}))"),
    // `$PASSWORD`, `<password>`, `{password}` and `****` are placeholders, and don't match. Digits followed by a query
    // or by the end of a table cell are a port.
    (
        "a password in a URL",
        &[URL_AND_AT],
        r#"://[^\s:/?#@"'<>]*:(?:[0-9]+|(?:[0-9]+[^\s/@"0-9?#,;|)\]]|[^\s/@"`$<{\[*0-9])[^\s/@"]*)@"#,
    ),
    (
        "an Authorization header",
        &["authorization"],
        r#"(?i)authorization["']?[ \t]*[:=][ \t]*["']?(?:basic|bearer)[ \t]+(?<value>[\w+/=.~-]{16,})"#,
    ),
    ("a Stripe key", &["k_live_"], r"\b[rs]k_live_[A-Za-z0-9]{20,}"),
    ("an access token", &["glpat-", "npm_", "hf_"], r"\b(?:glpat-[\w-]{20,}|(?:npm|hf)_[A-Za-z0-9]{34,})"),
    ("a Google API key", &["aiza"], r"\bAIza[\w-]{35}"),
    ("an API key", &["sk-"], r"\bsk-(?<value>[\w-]{20,})"),
    ("a JSON Web Token", &["eyj"], r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    (
        "a value assigned to a key or password",
        &["key", "passw", "secret", "token"],
        r#"(?i)(?:(?:api|access|secret|private)[_ -]?key|password|passwd|secret|token)["']?[ \t]*[:=][ \t]*["'`]?(?<value>[\w+/=!@#%^&*~-]{16,})"#,
    ),
];

/// Each pattern is compiled on first use, because most text needs none of them.
static PATTERNS: [OnceLock<Regex>; KINDS.len()] = [const { OnceLock::new() }; KINDS.len()];

pub fn find(bytes: &[u8]) -> Vec<Finding<'_>> {
    let lower = bytes.to_ascii_lowercase();
    let mut findings = Vec::new();
    for ((kind, cues, pattern), compiled) in KINDS.into_iter().zip(&PATTERNS) {
        if has_cue(&lower, cues) {
            let regex =
                compiled.get_or_init(|| RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern"));
            let matches = regex.captures_iter(bytes).filter(looks_random).map(|captures| captures.get_match());
            findings.extend(matches.map(|it| Finding { kind: kind.into(), start: it.start(), text: it.as_bytes() }));
        }
    }
    findings
}

/// A quick check for any cue. If it is false, `text` holds no known format, however it is quoted or escaped.
pub fn may_be_in(text: &str) -> bool {
    let lower = text.as_bytes().to_ascii_lowercase();
    KINDS.iter().any(|(_, cues, _)| has_cue(&lower, cues))
}

fn has_cue(lower: &[u8], cues: &[&str]) -> bool {
    cues.iter().any(|cue| match *cue {
        NUMBER_AND_COLON => memchr::memchr_iter(b':', lower)
            .any(|colon| colon >= 5 && lower[colon - 5..colon].iter().all(u8::is_ascii_digit)),
        URL_AND_AT => memmem::find(lower, b"://").is_some_and(|start| lower[start..].contains(&b'@')),
        cue => memmem::find(lower, cue.as_bytes()).is_some(),
    })
}

/// Tells `sk-learn-is-a-python-library` and `token: ANTHROPIC_API_KEY` from real values, by looking
/// for a long run that mixes letters and digits.
fn looks_random(captures: &Captures<'_>) -> bool {
    let is_mixed =
        |run: &[u8]| run.len() >= 12 && run.iter().any(u8::is_ascii_digit) && run.iter().any(u8::is_ascii_alphabetic);
    captures.name("value").is_none_or(|value| value.as_bytes().split(|byte| b"-_".contains(byte)).any(is_mixed))
}
