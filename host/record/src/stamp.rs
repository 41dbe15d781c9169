//! Sets and reads the frontmatter keys that belong to the host: `generated`, `status` and `verified`.

use access::is_person_key;
use formats::frontmatter::{Edited, edit, format_value};
use formats::okf::DEFAULT_TYPE;
use formats::{Document, Fields};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Generated, outside, version_of};

const HOST_KEYS: [&str; 3] = ["status", "generated", "verified"];
const DIGEST_PREFIX: &str = "sha256:";

/// This key in `generated` says that the agent left the note deprecated, which hides it from searches.
const DEPRECATION_FLAG: &str = "deprecated";

/// Marks a note as an agent's work. `previous` is the frontmatter of the version that it replaces.
pub fn stamp(text: &str, previous: Option<&Fields>, generated: &Generated) -> Result<Edited, String> {
    let given = Document::split(text).fields()?;
    let [by, at] = [&generated.by, &generated.at].map(|text| format_value(&json!(text)));
    let is_deprecated = [&given].into_iter().chain(previous).any(|fields| Status::of(fields) == Status::Deprecated);
    let (status, flag) = match is_deprecated {
        true => (("status", Some("deprecated".into())), format!(", {DEPRECATION_FLAG}: true")),
        false => (status_change(previous, "draft"), String::new()),
    };
    let mark = match &outside::joined(&generated.outside, &previous.map(outside::in_fields).unwrap_or_default())[..] {
        [] => String::new(),
        origins => format!(", {}: {}", outside::KEY, format_value(&json!(origins))),
    };
    let generated = format!("{{ by: {by}, at: {at}{flag}{mark} }}");
    let mut changes = vec![status, ("generated", Some(generated)), ("verified", None)];
    if !given.0.contains_key("type") {
        changes.insert(
            0,
            ("type", Some(given.text("type").map_or(DEFAULT_TYPE.into(), |kind| format_value(&json!(kind))))),
        );
    }
    edit(text, &changes)
}

/// Whether an agent left the note deprecated, and no person has set its status since.
pub fn is_deprecated_by_agent(fields: &Fields) -> bool {
    Status::of(fields) == Status::Deprecated && fields.get("generated").is_some_and(|it| it[DEPRECATION_FLAG] == true)
}

/// Sets the status that a person chose, which also answers an agent's deprecation.
pub fn mark(text: &str, status: &str) -> Result<String, String> {
    let mut changes = vec![("status", Some(status.into()))];
    changes.extend(generated_change(&Document::split(text).fields()?, DEPRECATION_FLAG, None));
    Ok(keep_verified(text.as_bytes(), edit(text, &changes)?.text))
}

/// The edit that sets or removes one key in `generated`, unless that would change nothing.
pub(super) fn generated_change(
    fields: &Fields,
    key: &str,
    value: Option<Value>,
) -> Option<(&'static str, Option<String>)> {
    let mut generated = match fields.get("generated").and_then(|it| serde_json::to_value(it).ok()) {
        Some(Value::Object(generated)) => generated,
        _ => Default::default(),
    };
    let old = match value.clone() {
        Some(value) => generated.insert(key.into(), value),
        None => generated.shift_remove(key),
    };
    (old != value).then(|| ("generated", Some(format_value(&generated.into()))))
}

/// Carries a verification over to `after`, which the host made from `before` without changing what the note says.
pub fn keep_verified(before: &[u8], after: String) -> String {
    let before = String::from_utf8_lossy(before);
    let old = Document::split(&before).frontmatter.filter(|block| block.yaml.contains(DIGEST_PREFIX));
    let (Some(_), Some(block)) = (old, Document::split(&after).frontmatter) else { return after };
    let marks = block.entries().into_iter().find(|(key, _)| *key == Some("verified"));
    let Some((_, marks)) = marks else { return after };
    // A mark that was for some other text doesn't hold the old digest, and so it stays out of date.
    after.replacen(marks, &marks.replace(&digest(&before), &digest(&after)), 1)
}

/// Removes `generated` and `verified` from a Markdown file that isn't a note, and keeps its previous `status`. Such a
/// file gets no stamp, so an agent could otherwise claim any author or verification in it.
pub fn without_claims(text: &str, previous: Option<&Fields>) -> Result<String, String> {
    let document = Document::split(text);
    match document.frontmatter {
        // Some readers take `----` or `---yaml` for the start of frontmatter.
        None if document.body.trim_start().starts_with("---") => {
            Err("it starts like frontmatter; make that line just `---`, or remove it".into())
        }
        None => Ok(text.into()),
        Some(_) => {
            let status = previous.and_then(status_entry).unwrap_or(("status", None));
            edit(text, &[status, ("generated", None), ("verified", None)]).map(|edited| edited.text)
        }
    }
}

/// Marks a note as verified by a person, with a digest of the text. It then no longer counts as text from outside.
pub fn verify(text: &str, person: &Generated) -> Result<Edited, String> {
    let fields = Document::split(text).fields()?;
    // These come before the digest is taken, since they change the text that it covers.
    let mut changes = vec![status_change(Some(&fields), "stable")];
    changes.extend(generated_change(&fields, outside::KEY, None));
    let text = edit(text, &changes)?.text;
    let others = marks(&fields).iter().filter(|mark| mark["by"].as_str().is_some_and(|by| by != person.by));
    let own = json!({"by": person.by, "at": person.at, "digest": digest(&text)});
    let marks = others.filter_map(|mark| serde_json::to_value(mark).ok()).chain([own]).collect();
    edit(&text, &[("verified", Some(format_value(&marks)))])
}

/// Returns the marks under `verified`. A single mark is treated as a list of one.
pub(super) fn marks(fields: &Fields) -> &[serde_yaml::Value] {
    let Some(value) = fields.get("verified").filter(|value| !value.is_null()) else { return &[] };
    match value.as_sequence() {
        Some(marks) => marks.as_slice(),
        None => std::slice::from_ref(value),
    }
}

/// What a `status` means to the host. If both sides of a merge changed it, the later variant in this list wins.
#[derive(PartialEq, PartialOrd, Clone, Copy)]
pub enum Status {
    /// The OKF note format also treats a note with no status as stable.
    Stable,
    Draft,
    /// Any status other than the three that OKF defines, such as `in-progress`. The host never changes it.
    Custom,
    Deprecated,
}

impl Status {
    pub fn of(fields: &Fields) -> Self {
        let is_list_or_map = fields.get("status").is_some_and(|value| value.is_sequence() || value.is_mapping());
        match fields.text("status").map(|text| text.to_lowercase()).as_deref() {
            None if is_list_or_map => Self::Custom,
            None | Some("stable") => Self::Stable,
            Some("draft") => Self::Draft,
            Some("deprecated") => Self::Deprecated,
            Some(_) => Self::Custom,
        }
    }
}

/// The edit that sets `status`, unless a person has deprecated the note or given it a status of their own.
fn status_change<'a>(previous: Option<&'a Fields>, status: &str) -> (&'a str, Option<String>) {
    let kept = previous.and_then(|fields| match Status::of(fields) {
        Status::Custom => status_entry(fields),
        Status::Deprecated => Some(("status", Some("deprecated".into()))),
        Status::Stable | Status::Draft => None,
    });
    kept.unwrap_or(("status", Some(status.into())))
}

/// The edit that gives a note the `status` of `fields`, with its key in the same letter case.
pub(super) fn status_entry(fields: &Fields) -> Option<(&str, Option<String>)> {
    let value = fields.get("status")?;
    let mut entries = fields.0.iter().filter(|(_, it)| *it == value).filter_map(|(key, _)| key.as_str());
    let spelling = match value.as_str() {
        Some(word @ ("draft" | "stable" | "deprecated")) => word.into(),
        _ => format_value(&serde_json::to_value(value).ok()?),
    };
    Some((entries.find(|key| key.eq_ignore_ascii_case("status"))?, Some(spelling)))
}

pub fn is_host_key(key: &str) -> bool {
    HOST_KEYS.iter().any(|name| name.eq_ignore_ascii_case(key))
}

/// Returns the note's text without the keys that the host writes.
pub fn without_host_keys(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let document = Document::split(&text);
    let entries = document.frontmatter.iter().flat_map(|block| block.entries());
    let kept: String = entries.filter(|(key, _)| !key.is_some_and(is_host_key)).map(|(_, entry)| entry).collect();
    format!("{kept}---\n{}", document.body)
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Verification {
    Unverified,
    Verified,
    /// A person verified the note, but its text has changed since.
    ChangedSince,
    /// The note has a mark from another tool, which doesn't say what text was verified.
    Unconfirmed,
}

pub fn verification(text: &str, fields: &Fields) -> Verification {
    let marks = marks(fields);
    let by_people = marks.iter().filter(|mark| mark["by"].as_str().is_some_and(is_person_key));
    let digests: Vec<_> = by_people.filter_map(|mark| mark["digest"].as_str()).collect();
    if marks.is_empty() {
        Verification::Unverified
    } else if digests.is_empty() {
        Verification::Unconfirmed
    } else if digests.contains(&digest(text).as_str()) {
        Verification::Verified
    } else {
        Verification::ChangedSince
    }
}

/// Hashes the note without its `verified` and `status` keys. Line endings are normalised, so that the digest is the
/// same in every clone.
fn digest(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let document = Document::split(&text);
    let entries = document.frontmatter.iter().flat_map(|block| block.entries());
    let kept: String =
        entries.filter(|(key, _)| !matches!(key, Some("verified" | "status"))).map(|(_, entry)| entry).collect();
    format!("{DIGEST_PREFIX}{}", version_of(format!("{kept}---\n{}", document.body).as_bytes()))
}
