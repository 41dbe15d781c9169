//! Turns an operation's arguments into a note's frontmatter and body.

use anyhow::{Result, bail, ensure};
use base::text::single_spaced;
use config::parse_span;
use errors::Failure;
use formats::frontmatter;
use formats::frontmatter::format_value;
use indexmap::IndexSet;
use jiff::Timestamp;
use record::rules::rule_failure;
use record::stamp::is_host_key;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::related::NoteName;
use crate::dates::parse_date;
use crate::marker::unmarked;

const MAX_TITLE_CHARS: usize = 200;
const DEPRECATED: &str = "deprecated";
const MAX_CUSTOM_FIELDS: usize = 100;
/// These keys have an argument of their own, so they can't be set as custom fields.
const ARGUMENT_KEYS: [&str; 5] = ["type", "title", "description", "tags", "sources"];

#[derive(Deserialize, JsonSchema, Default)]
pub struct FieldChanges {
    pub title: Option<String>,
    pub description: Option<String>,
    #[schemars(extend("format" = "comma-separated"))]
    pub tags: Option<Vec<String>>,
    /// Replaces the "Related" list.
    pub links: Option<Vec<NoteName>>,
    pub sources: Option<Vec<Source>>,
    /// A date or `180d`. Empty removes it.
    pub stale_after: Option<String>,
    /// Only `deprecated`.
    pub status: Option<String>,
    #[serde(alias = "successor")]
    pub superseded_by: Option<NoteName>,
    /// Other keys. A null removes one.
    pub custom: Option<Map<String, Value>>,
    /// Unknown keys are kept so that the error can say why each is refused.
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(extend("format" = "usually-text"))]
pub enum Source {
    Resource(String),
    Described(Map<String, Value>),
}

/// Applies the changes to the frontmatter of `text`. The caller applies those that name other notes.
pub fn with_fields(text: &str, changes: &FieldChanges) -> Result<String> {
    // A null removes its key.
    let mut entries: Vec<(&str, Value)> = Vec::new();
    if let Some(title) = changes.title.as_deref().map(one_line) {
        let problem = || rule_failure("title", format!("title must have from 1 to {MAX_TITLE_CHARS} characters"));
        ensure!((1..=MAX_TITLE_CHARS).contains(&title.chars().count()), problem());
        entries.push(("title", title.into()));
    }
    if let Some(description) = changes.description.as_deref().map(one_line) {
        ensure!(!description.is_empty(), rule_failure("description", "description is empty; give one sentence".into()));
        entries.push(("description", description.into()));
    }
    if let Some(tags) = &changes.tags {
        let tags: IndexSet<_> = tags.iter().map(|tag| one_line(tag)).collect();
        ensure!(!tags.contains(""), rule_failure("tags", "one of the tags is empty; remove it".into()));
        entries.push(("tags", if tags.is_empty() { Value::Null } else { json!(tags) }));
    }
    if let Some(sources) = &changes.sources {
        let sources: Vec<_> = sources.iter().map(source).collect::<Result<_>>()?;
        entries.push(("sources", if sources.is_empty() { Value::Null } else { sources.into() }));
    }
    if let Some(expiry) = &changes.stale_after {
        entries.push(("stale_after", stale_after(expiry)?));
    }

    if let Some(status) = changes.status.as_deref().or(changes.superseded_by.as_ref().map(|_| DEPRECATED)) {
        let problem =
            || rule_failure("forbidden-field", format!("fields can't set `status` to anything but {DEPRECATED}"));
        ensure!(status.trim().eq_ignore_ascii_case(DEPRECATED), problem());
        entries.push(("status", DEPRECATED.into()));
    }

    if let Some(key) = changes.unknown.keys().next() {
        check_not_reserved(key)?;
        bail!(Failure::invalid(format!("fields has no `{key}`; put other keys under `custom`")));
    }
    if let Some(custom) = &changes.custom {
        let too_many = || Failure::invalid(format!("one call sets at most {MAX_CUSTOM_FIELDS} fields"));
        ensure!(custom.len() <= MAX_CUSTOM_FIELDS, too_many());
        for (key, value) in custom {
            check_not_reserved(key)?;
            let is_expiry = key == "stale_after" && !value.is_null();
            // A value that isn't text is refused like any other text that isn't a date.
            entries.push((key, if is_expiry { stale_after(value.as_str().unwrap_or("?"))? } else { value.clone() }));
        }
    }
    let as_yaml = |(key, value): (_, Value)| (key, (!value.is_null()).then(|| format_value(&value)));
    let entries: Vec<_> = entries.into_iter().map(as_yaml).collect();
    Ok(frontmatter::edit(text, &entries).map_err(|cause| rule_failure("yaml", cause))?.text)
}

/// Tidies a body that a model sent: no markers, the note's own line ends, and one line end at the end.
pub fn body(given: &str, line_end: &str) -> String {
    format!("{}\n", unmarked(given).replace("\r\n", "\n").trim_matches('\n')).replace('\n', line_end)
}

fn one_line(text: &str) -> String {
    single_spaced(unmarked(text))
}

fn check_not_reserved(key: &str) -> Result<(), Failure> {
    if is_host_key(key) || ARGUMENT_KEYS.contains(&&*key.to_lowercase()) {
        return Err(rule_failure("forbidden-field", format!("fields can't set `{key}`; leave it out")));
    }
    Ok(())
}

fn source(given: &Source) -> Result<Value> {
    match given {
        Source::Resource(resource) => Ok(json!({"resource": resource})),
        Source::Described(source) if source.get("resource").is_some_and(Value::is_string) => Ok(json!(source)),
        _ => bail!(Failure::invalid("each of sources must be text, or an object with `resource`")),
    }
}

/// OKF stores a timestamp, so a date or a span such as `180d` is turned into one.
fn stale_after(text: &str) -> Result<Value> {
    match parse_date(text).or_else(|| Timestamp::now().checked_add(parse_span(text)?).ok()) {
        Some(timestamp) => Ok(json!(format!("{timestamp:.0}"))),
        None if text.is_empty() => Ok(Value::Null),
        None => bail!(rule_failure("stale-after", "stale_after must be like 2027-01-31 or 180d".into())),
    }
}
