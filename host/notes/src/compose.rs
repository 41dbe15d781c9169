//! Turns a tool's arguments into a note's frontmatter and its list of related notes.

use anyhow::{Result, bail, ensure};
use config::parse_span;
use errors::Failure;
use formats::frontmatter;
use formats::frontmatter::spell;
use gate::WsPath;
use jiff::Timestamp;
use record::rules::broken;
use record::stamp::is_host_key;
use serde_json::{Value, json};

use crate::arguments::{FieldChanges, Source};
use crate::marker::unmarked;
use crate::note::{Note, moment};
use crate::{NotebookCall, links};

const MAX_TITLE_CHARS: usize = 200;
const MAX_LINKS: usize = 100;
const MAX_CUSTOM_FIELDS: usize = 100;
/// Keys that have an argument of their own.
const ARGUMENT_KEYS: [&str; 5] = ["type", "title", "description", "tags", "sources"];
const RELATED: &str = "## Related";

/// `text` with the changes made to its frontmatter. Links are in the body, and aren't among them.
pub fn with_fields(text: &str, changes: &FieldChanges) -> Result<String> {
    let one_line = |text: &str| unmarked(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let mut entries: Vec<(&str, Value)> = Vec::new();
    if let Some(title) = changes.title.as_deref().map(one_line) {
        let problem = || broken("title", format!("title must have from 1 to {MAX_TITLE_CHARS} characters"));
        ensure!((1..=MAX_TITLE_CHARS).contains(&title.chars().count()), problem());
        entries.push(("title", title.into()));
    }
    if let Some(description) = changes.description.as_deref().map(one_line) {
        ensure!(!description.is_empty(), broken("description", "description is empty; give one sentence".into()));
        entries.push(("description", description.into()));
    }
    if let Some(tags) = &changes.tags {
        let tags: indexmap::IndexSet<_> = tags.iter().map(|tag| one_line(tag)).collect();
        ensure!(!tags.contains(""), broken("tags", "one of the tags is empty; remove it".into()));
        entries.push(("tags", json!((!tags.is_empty()).then_some(tags))));
    }
    if let Some(sources) = &changes.sources {
        let sources: Vec<_> = sources.iter().map(source).collect::<Result<_>>()?;
        entries.push(("sources", json!((!sources.is_empty()).then_some(sources))));
    }
    entries.extend(changes.stale_after.as_deref().map(stale_after).transpose()?.map(|moment| ("stale_after", moment)));

    let is_reserved = |key: &str| is_host_key(key) || ARGUMENT_KEYS.contains(&&*key.to_lowercase());
    match changes.unknown.keys().next() {
        Some(key) if is_reserved(key) => {
            bail!(broken("forbidden-field", format!("fields can't set `{key}`; leave it out")))
        }
        Some(key) => bail!(Failure::invalid(format!("fields has no `{key}`; put other keys under `custom`"))),
        None => {}
    }
    let too_many = || Failure::invalid(format!("one call sets at most {MAX_CUSTOM_FIELDS} fields"));
    ensure!(changes.custom.as_ref().is_none_or(|custom| custom.len() <= MAX_CUSTOM_FIELDS), too_many());
    for (key, value) in changes.custom.iter().flatten() {
        ensure!(!is_reserved(key), broken("forbidden-field", format!("fields can't set `{key}`; leave it out")));
        let is_expiry = key == "stale_after" && !value.is_null();
        entries.push((key, if is_expiry { stale_after(value.as_str().unwrap_or("?"))? } else { value.clone() }));
    }
    let entries: Vec<_> =
        entries.into_iter().map(|(key, value)| (key, (!value.is_null()).then(|| spell(&value)))).collect();
    Ok(frontmatter::edit(text, &entries).map_err(|cause| broken("yaml", cause))?.text)
}

impl NotebookCall<'_> {
    /// `text` with a closing list of links to `ids`. That replaces a list that is nothing but links to notes.
    pub(super) fn with_links(&self, text: &str, notebook: &str, folder: &WsPath, ids: &[String]) -> Result<String> {
        ensure!(ids.len() <= MAX_LINKS, broken("link", format!("a note takes at most {MAX_LINKS} links")));
        let is_link = |line: &str| {
            let target =
                line.strip_prefix("* [").and_then(|rest| rest.trim_end().strip_suffix(".md)")?.split_once("]("));
            target.is_some_and(|(_, target)| !target.contains([':', ' ', ')']))
        };
        let is_ours = |list: &str| list.lines().all(|line| line.trim().is_empty() || is_link(line));
        let kept =
            text.rsplit_once(&format!("\n{RELATED}")).filter(|(_, list)| is_ours(list)).map_or(text, |(kept, _)| kept);
        let mut list = if ids.is_empty() { "\n".into() } else { format!("\n\n{RELATED}\n\n") };
        for id in ids {
            let (target, bytes) =
                self.fetch(notebook, id).map_err(|cause| broken("link", format!("links: {cause}")))?;
            list += &format!("* {}\n", links::link(folder, &target, &Note::parse(&target, &bytes).summary.title));
        }
        Ok(kept.trim_end_matches(['\r', '\n']).to_owned() + &list.replace('\n', frontmatter::line_end(text)))
    }
}

/// A body as it is stored, from one as it was sent.
pub fn body(given: &str, line_end: &str) -> String {
    format!("{}\n", unmarked(given).replace("\r\n", "\n").trim_matches('\n')).replace('\n', line_end)
}

fn source(given: &Source) -> Result<Value> {
    match given {
        Source::Resource(resource) => Ok(json!({"resource": resource})),
        Source::Described(source) if source.get("resource").is_some_and(Value::is_string) => Ok(json!(source)),
        _ => bail!(Failure::invalid("each of sources must be text, or an object with `resource`")),
    }
}

/// OKF wants a moment, so a date or a span such as `180d` becomes one.
fn stale_after(text: &str) -> Result<Value> {
    match moment(text).or_else(|| Timestamp::now().checked_add(parse_span(text)?).ok()) {
        Some(moment) => Ok(json!(format!("{moment:.0}"))),
        None if text.is_empty() => Ok(Value::Null),
        None => bail!(broken("stale-after", "stale_after must be like 2027-01-31 or 180d".into())),
    }
}
