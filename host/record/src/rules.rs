//! The rules that every agent's change must pass, whichever tool made it.

use access::NotebookUser;
use base::secrets;
use base::secrets::Finding;
use base::suggest::did_you_mean;
use config::notebook::{NotebookSettings, NotebookStatus};
use errors::Failure;
use files::Files;
use formats::okf::{DEFAULT_TYPE, is_markdown, is_note, notebook_at, notebook_of};
use formats::template::{has_placeholder, is_in_templates_folder, is_template};
use formats::{Document, Fields, frontmatter};
use gate::{Kind, WsPath, fold};
use serde::Serialize;
use serde_json::json;
use serde_yaml::Value;

use crate::stamp::Status;
use crate::{Generated, stamp};

pub(crate) const MAX_NAME_BYTES: usize = 255;
/// The size limit for a file that isn't a note, such as an index or an attachment.
pub const MAX_FILE_BYTES: usize = 25 << 20;
/// No larger file is searched for links or names, or shown as a diff.
pub const MAX_TEXT_BYTES: usize = 4 << 20;
/// The most that one move or deletion may cover, since the journal keeps a copy of it all.
pub const MAX_MOVED_BYTES: u64 = 256 << 20;
/// Files that coding agents load as instructions. They are compared in lower case, since a clone may be on a filesystem
/// that ignores case. Names that start with a dot aren't listed, because all of those are refused.
const INSTRUCTION_FILES: [&str; 12] = [
    "agent.md",
    "agents.md",
    "agents.local.md",
    "agents.override.md",
    "claude.md",
    "claude.local.md",
    "crush.md",
    "gemini.md",
    "opencode.json",
    "opencode.jsonc",
    "qwen.md",
    "warp.md",
];

#[derive(Serialize, Clone)]
pub struct Violation {
    pub rule: &'static str,
    pub level: &'static str,
    pub message: String,
}

impl Violation {
    pub fn error(rule: &'static str, message: String) -> Self {
        Self { rule, level: "error", message }
    }

    pub fn warning(rule: &'static str, message: String) -> Self {
        Self { rule, level: "warning", message }
    }
}

/// The failure for a write that breaks `rule`.
pub fn rule_failure(rule: &'static str, message: String) -> Failure {
    Violation::error(rule, message).into()
}

impl From<Violation> for Failure {
    fn from(violation: Violation) -> Self {
        Self::invalid(&violation.message).with_details(json!({"violations": [violation]}))
    }
}

pub struct Accepted {
    pub content: Vec<u8>,
    pub warnings: Vec<Violation>,
}

/// Checks that an agent may create, change or remove what is at `path`, and returns its notebook's settings.
pub fn check_place(files: &Files, path: &WsPath, kind: Kind, user: &NotebookUser) -> Result<NotebookSettings, Failure> {
    let inside =
        path.in_okf().ok_or_else(|| Failure::forbidden(format!("{path}: nothing outside okf/ is writable")))?;
    if let Some(finding) = secrets::find(inside.as_bytes()).first() {
        return Err(rule_failure(
            "secret",
            format!("a file's name holds what looks like {}; leave it out", finding.kind),
        ));
    }
    if inside.split('/').any(|name| name.starts_with('.')) {
        return Err(rule_failure(
            "name",
            format!("{path}: agents can't write or remove a name that starts with a dot"),
        ));
    }
    if inside.contains(|c: char| c.is_control() || c == '\\') {
        return Err(rule_failure("name", format!("{inside:?}: a name can't hold a control character or a backslash")));
    }
    if path.parts().any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(rule_failure("name", format!("{path}: a name can't be over {MAX_NAME_BYTES} bytes; shorten it")));
    }
    if kind == Kind::File && instructs_coding_agents(path.name()) {
        let cause = "coding agents obey a file with this name, so only a person may change it; use another name";
        return Err(rule_failure("name", format!("{path}: {cause}")));
    }
    let Some(slug) = notebook_at(path, kind) else { return Ok(NotebookSettings::default()) };
    let settings = NotebookSettings::load(files, slug)
        .map_err(|cause| {
            rule_failure("settings", format!("{cause}; this notebook takes no writes until a person fixes that"))
        })?
        .unwrap_or_default();
    match settings.status {
        NotebookStatus::Active => Ok(settings),
        NotebookStatus::Proposed if user.created(&settings) => Ok(settings),
        status => Err(Failure::forbidden(format!("{path}: the notebook {slug} is {}", status.name()))),
    }
}

/// Whether a coding agent that works in the folder would load a file of this name as instructions or settings.
pub fn instructs_coding_agents(name: &str) -> bool {
    // Windows ignores dots and spaces at the end of a name.
    INSTRUCTION_FILES.contains(&fold(name).trim_end_matches(['.', ' ']))
}

/// Checks a file's new content, and returns the content to store. Passing the result in again leaves it unchanged.
pub fn accept(
    settings: &NotebookSettings,
    path: &WsPath,
    before: Option<&[u8]>,
    content: Vec<u8>,
    generated: &Generated,
    user: &NotebookUser,
) -> Result<Accepted, Failure> {
    check_size(path, &content, user)?;
    check_secrets(path, before, &content)?;
    if !is_markdown(path) {
        return Ok(Accepted { content, warnings: Vec::new() });
    }
    let text =
        str::from_utf8(&content).map_err(|_| rule_failure("utf8", format!("{path}: a note must be UTF-8 text")))?;
    let may_be_template = match before {
        Some(bytes) => is_template(path, &String::from_utf8_lossy(bytes)),
        None => is_in_templates_folder(path) && has_placeholder(text),
    };
    if may_be_template && is_template(path, text) {
        return Ok(Accepted { content, warnings: Vec::new() });
    }
    let previous = before.map(|bytes| Document::split(&String::from_utf8_lossy(bytes)).loose_fields());
    let bad_yaml = |cause| rule_failure("yaml", format!("{path}: {cause}"));
    if !is_note(path) {
        let kept = stamp::without_claims(text, previous.as_ref()).map_err(bad_yaml)?;
        let message = format!("{path} is not a note, so `generated`, `status` and `verified` weren't stored");
        let warnings = (kept.trim_start() != text.trim_start()).then(|| Violation::warning("host-keys", message));
        return Ok(Accepted { content: kept.into_bytes(), warnings: Vec::from_iter(warnings) });
    }
    let stamped = stamp::stamp(text, previous.as_ref(), generated).map_err(bad_yaml)?;
    check_field_secrets(path, previous.as_ref(), &stamped.fields)?;
    check_size(path, stamped.text.as_bytes(), user)?;
    check_type(settings, path, &stamped.fields, previous.as_ref())?;

    let mut warnings = Vec::new();
    let given = Document::split(text).loose_fields();
    let status_of = |fields: &Fields| fields.text("status").map(|status| status.to_lowercase());
    let is_as_given = |fields: &Fields| status_of(fields) == status_of(&given);
    if given.text("status").is_some() && !is_as_given(&stamped.fields) && !previous.as_ref().is_some_and(is_as_given) {
        let message =
            format!("only a person sets a `status` other than deprecated, so {path} doesn't have the one given");
        warnings.push(Violation::warning("status-ignored", message));
    }
    if let Some(previous) = previous {
        if previous.get("verified").is_some() {
            warnings.push(Violation::warning("verified-reset", format!("{path} is no longer marked as verified")));
        }
        if status_of(&previous).is_some_and(|status| status == "stable") && Status::of(&stamped.fields) == Status::Draft
        {
            warnings.push(Violation::warning("status-reset", format!("{path} is a draft again")));
        }
    }
    Ok(Accepted { content: stamped.text.into_bytes(), warnings })
}

/// Whether a file can be moved unchanged. A file that becomes a note, or stops being a note, is checked as new text.
pub fn is_same_kind(from: &WsPath, to: &WsPath) -> bool {
    (is_note(from), is_markdown(from)) == (is_note(to), is_markdown(to))
}

/// A template isn't stamped, so one that a move turns into an ordinary note is checked as new text.
pub fn stops_being_template(from: &WsPath, to: &WsPath, content: &[u8]) -> bool {
    let text = String::from_utf8_lossy(content);
    is_note(to) && is_template(from, &text) && !is_template(to, &text)
}

/// Checks that a moved note's type fits its new notebook. Nothing else needs checking, since a move keeps the text.
pub fn check_move(settings: &NotebookSettings, from: &WsPath, to: &WsPath, content: &[u8]) -> Result<(), Violation> {
    if !is_note(to) || notebook_of(from) == notebook_of(to) {
        return Ok(());
    }
    let text = String::from_utf8_lossy(content);
    let fields = Document::split(&text).loose_fields();
    let name = fields.text("type").unwrap_or(DEFAULT_TYPE.into());
    if is_template(to, &text) { Ok(()) } else { check_named_type(settings, to, &name, &fields, false) }
}

/// Like `check_type`, for a note that a person may have written. It needs no `type` where any type is accepted.
pub fn check_stored_type(settings: &NotebookSettings, path: &WsPath, fields: &Fields) -> Result<(), Violation> {
    match fields.text("type") {
        None if settings.takes_any_type() => Ok(()),
        None => {
            let names = Vec::from_iter(settings.types.iter().map(|kind| kind.name.as_str())).join(", ");
            Err(Violation::error("type", format!("{path}: its frontmatter has no `type`; add one of {names}")))
        }
        Some(name) => check_named_type(settings, path, &name, fields, false),
    }
}

/// Returns `before` followed by `addition`. In a note, the addition is converted to the note's line endings.
pub fn appended(path: &WsPath, before: &[u8], addition: &[u8]) -> Vec<u8> {
    match (str::from_utf8(before), str::from_utf8(addition)) {
        (Ok(note), Ok(addition)) if is_note(path) && !note.is_empty() => {
            [note, &addition.replace("\r\n", "\n").replace('\n', frontmatter::line_end(note))].concat().into_bytes()
        }
        _ => [before, addition].concat(),
    }
}

pub fn check_size(path: &WsPath, content: &[u8], user: &NotebookUser) -> Result<(), Violation> {
    let limit = if is_note(path) { user.sharing.limits.max_concept_bytes.get() } else { MAX_FILE_BYTES };
    match content.len() {
        size if size > limit => {
            Err(Violation::error("size", format!("{path} would be {size} bytes, over the limit of {limit}; split it")))
        }
        _ => Ok(()),
    }
}

/// Finds the first secret in `content` that isn't in `before`. A secret that a person put in the file doesn't stop an
/// agent from editing the rest.
fn first_new_secret<'a>(before: &[u8], content: &'a [u8]) -> Option<Finding<'a>> {
    let findings = secrets::find(content);
    if findings.is_empty() {
        return None;
    }
    let known: std::collections::HashSet<_> = secrets::find(before).iter().map(|it| it.text).collect();
    findings.into_iter().find(|finding| !known.contains(finding.text))
}

pub fn check_secrets(path: &WsPath, before: Option<&[u8]>, content: &[u8]) -> Result<(), Violation> {
    let Some(finding) = first_new_secret(before.unwrap_or_default(), content) else { return Ok(()) };
    let line = 1 + memchr::memchr_iter(b'\n', &content[..finding.start]).count();
    Err(secret_violation(path, &format!("line {line}"), &finding))
}

/// Checks the parsed frontmatter for new secrets, since YAML quotes and escapes can hide a secret in the raw text.
pub fn check_field_secrets(path: &WsPath, before: Option<&Fields>, fields: &Fields) -> Result<(), Violation> {
    fn to_plain_text(key: &str, value: &Value) -> String {
        match value {
            Value::String(text) => format!("{key}: {text}\n"),
            Value::Sequence(items) => items.iter().map(|item| to_plain_text(key, item)).collect(),
            Value::Mapping(entries) => {
                entries.iter().map(|(key, value)| to_plain_text(key.as_str().unwrap_or_default(), value)).collect()
            }
            _ => format!("{key}\n"),
        }
    }
    let text_of = |fields: &Fields| to_plain_text("", &fields.0.clone().into());
    let before = before.map(text_of).unwrap_or_default();
    let now = text_of(fields);
    match first_new_secret(before.as_bytes(), now.as_bytes()) {
        Some(finding) => Err(secret_violation(path, "the frontmatter", &finding)),
        None => Ok(()),
    }
}

fn secret_violation(path: &WsPath, place: &str, finding: &Finding<'_>) -> Violation {
    Violation::error(
        "secret",
        format!("{path}: {place} holds what looks like {}; say where it is kept instead", finding.kind),
    )
}

/// Checks that the notebook allows the note's type, and that the note has the fields which the type requires. A note
/// may keep a type that it already had, even if the notebook doesn't list it.
pub fn check_type(
    settings: &NotebookSettings,
    path: &WsPath,
    fields: &Fields,
    previous: Option<&Fields>,
) -> Result<(), Violation> {
    let name = fields.0.get("type").and_then(|kind| kind.as_str()).filter(|name| !name.trim().is_empty());
    let Some(name) = name else {
        // People's notes have other things under this key, such as a list.
        let is_unchanged = previous.is_some_and(|previous| previous.get("type") == fields.get("type"));
        let violation = Violation::error("type", format!("{path}: `type` must be a word or two, such as Note"));
        return if is_unchanged { Ok(()) } else { Err(violation) };
    };
    let is_unchanged = previous.is_some_and(|previous| previous.text("type").as_deref() == Some(name.trim()));
    check_named_type(settings, path, name, fields, is_unchanged)
}

fn check_named_type(
    settings: &NotebookSettings,
    path: &WsPath,
    name: &str,
    fields: &Fields,
    is_unchanged: bool,
) -> Result<(), Violation> {
    if settings.find_type(name).is_none() && (settings.takes_any_type() || is_unchanged) {
        return Ok(());
    }
    let kind = settings.find_type(name).ok_or_else(|| {
        let advice = did_you_mean(name, settings.types.iter().map(|kind| kind.name.as_str()));
        Violation::error("type", format!("{path}: this notebook has no type `{name}`{advice}"))
    })?;
    match kind.required.iter().flatten().find(|key| fields.get(key).is_none_or(|value| value.is_null())) {
        Some(key) => {
            Err(Violation::error("required-field", format!("{path}: a {} needs `{key}` in its frontmatter", kind.name)))
        }
        None => Ok(()),
    }
}
