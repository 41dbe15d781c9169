use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::note::{Note, moment};
use super::{Notebooks, id, links};
use crate::failure::Failure;
use crate::gate::{Access, Kind, WsPath};
use crate::record::rules::{self, Violation, broken};
use crate::record::{Generated, is_host_key, version_of};
use crate::workspace::View;

const MAX_TITLE_CHARS: usize = 200;
const MAX_LINKS: usize = 100;
/// Keys that have an argument of their own.
const ARGUMENT_KEYS: [&str; 5] = ["type", "title", "description", "tags", "sources"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    notebook: String,
    r#type: String,
    title: String,
    description: String,
    body: String,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default)]
    links: Vec<String>,
    #[serde(default)]
    sources: Vec<Value>,
    #[serde(default)]
    fields: Map<String, Value>,
}

/// A note that has passed the record's rules, for the caller to stage.
pub struct Draft {
    pub path: WsPath,
    pub content: Vec<u8>,
    pub result: Value,
}

impl Notebooks {
    /// `is_staged` tells which names the same call has already taken.
    pub fn draft(
        &self,
        view: &View,
        mut write: Write,
        generated: &Generated,
        is_staged: impl Fn(&WsPath) -> bool,
    ) -> Result<Draft> {
        ensure!(!write.notebook.is_empty(), Failure::invalid("notebook is empty; name a folder under okf/"));
        ensure!(write.links.len() <= MAX_LINKS, broken("link", format!("a note takes at most {MAX_LINKS} links")));
        let notebook = super::existing_notebook(view, &write.notebook)?;
        let slug = id::slug(&write.title);
        let settings = rules::check_place(&view.files, &notebook.join(&slug)?)?;
        let mut folder = notebook.clone();
        if let Some(kind) = settings.find_type(&write.r#type) {
            write.r#type = kind.name.clone();
            let inside = notebook.join(&kind.dir).ok().filter(|dir| *dir == notebook || dir.below(&notebook).is_some());
            folder = inside
                .ok_or_else(|| Failure::invalid(format!("{notebook}/.notebook.yaml: `dir` leaves the notebook")))?;
        }

        // A random suffix, so that writers racing for one title don't collide a second time.
        let mut path = folder.join(&format!("{slug}.md"))?;
        view.check(Access::Write, &path, Kind::File)?;
        let mut warnings = Vec::new();
        if is_staged(&path) || !view.files.metadata(&path).is_err_and(|error| error.is_absent()) {
            warnings.push(Violation::warning("duplicate-title", format!("{path} has much the same title")));
            path = folder.join(&format!("{slug}-{}.md", crate::random::hex(3)))?;
            view.check(Access::Write, &path, Kind::File)?;
        }

        let mut text =
            format!("---\n{}---\n\n{}\n", frontmatter(&write)?, write.body.replace("\r\n", "\n").trim_matches('\n'));
        if !write.links.is_empty() {
            text += "\n## Related\n\n";
        }
        for id in &write.links {
            let (target, bytes) =
                self.fetch(view, &write.notebook, id).map_err(|cause| broken("link", format!("links: {cause}")))?;
            text += &format!("* {}\n", links::link(&folder, &target, &Note::parse(&target, &bytes).summary.title));
        }
        let content = rules::accept(&settings, &path, None, text.into_bytes(), generated)?.content;

        let (notebook, id) = id::address_of(&path);
        let result = json!({
            "notebook": notebook,
            "id": id,
            "path": path.as_str(),
            "etag": version_of(&content),
            "status": "draft",
            "generated": generated,
            "warnings": warnings,
        });
        Ok(Draft { path, content, result })
    }
}

fn frontmatter(write: &Write) -> Result<String> {
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (title, description) = (one_line(&write.title), one_line(&write.description));
    let tags: indexmap::IndexSet<_> = write.tags.iter().map(|tag| one_line(tag)).collect();
    ensure!(
        (1..=MAX_TITLE_CHARS).contains(&title.chars().count()),
        broken("title", format!("title must have from 1 to {MAX_TITLE_CHARS} characters"))
    );
    ensure!(!description.is_empty(), broken("description", "description is empty; give one sentence".into()));
    ensure!(!tags.contains(""), broken("tags", "one of the tags is empty; remove it".into()));

    let mut entries =
        vec![("type", json!(write.r#type.trim())), ("title", json!(title)), ("description", json!(description))];
    if !tags.is_empty() {
        entries.push(("tags", json!(tags)));
    }
    if !write.sources.is_empty() {
        entries.push(("sources", write.sources.iter().map(source).collect::<Result<_>>()?));
    }
    for (key, value) in &write.fields {
        if is_host_key(key) || ARGUMENT_KEYS.contains(&key.to_lowercase().as_str()) {
            bail!(broken("forbidden-field", format!("fields can't set `{key}`; leave it out")));
        }
        entries.push((key, if key == "stale_after" { stale_after(value)? } else { value.clone() }));
    }
    Ok(entries.into_iter().map(|(key, value)| entry(key, &value)).collect())
}

/// Values are written as JSON, which every YAML reader takes the same way: `no` stays a word, not `false`.
fn entry(key: &str, value: &Value) -> String {
    let is_word = key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let is_keyword =
        ["y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&key.to_lowercase().as_str());
    let line = if is_word && !is_keyword { format!("{key}: {value}\n") } else { format!("{}: {value}\n", json!(key)) };
    // JSON lets these through bare, and YAML doesn't.
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", c as u32)
        }
        _ => c.into(),
    };
    line.chars().map(escape).collect()
}

fn source(given: &Value) -> Result<Value> {
    match given {
        Value::String(resource) => Ok(json!({"resource": resource})),
        _ if given["resource"].is_string() => Ok(given.clone()),
        _ => bail!(Failure::invalid("each of sources must be text, or an object with `resource`")),
    }
}

/// OKF wants a moment, so a date or a number of days such as `180d` becomes one.
fn stale_after(given: &Value) -> Result<Value> {
    let text = given.as_str().unwrap_or_default();
    let in_days = || {
        let hours = 24 * i64::from(text.strip_suffix('d')?.parse::<u16>().ok()?);
        jiff::Timestamp::now().checked_add(jiff::SignedDuration::from_hours(hours)).ok()
    };
    match moment(text).or_else(in_days) {
        Some(moment) => Ok(json!(format!("{moment:.0}"))),
        None => bail!(broken("stale-after", format!("stale_after: {given} is not like 2027-01-31 or 180d"))),
    }
}
