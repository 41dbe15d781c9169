//! Files a new note under a name that no other note has.

use access::Need;
use anyhow::{Result, bail};
use config::notebook::NoteType;
use errors::Failure;
use formats::Document;
use formats::frontmatter::format_value;
use gate::{Access, Kind, WsPath};
use record::rules::{Accepted, Violation};
use record::{Generated, Version, rules, version_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::compose::{FieldChanges, Source};
use super::filter::Selection;
use super::kept_files::{KeptFiles, with_paragraph};
use super::related::NoteName;
use super::{compose, related, require_notebook};
use crate::id::Address;
use crate::marker::unmarked;
use crate::{Note, NotebookCall, Operation, SideEffect, id};

/// Each commit rewrites git's listing of the folder, so a folder with this many entries gets no more.
const MAX_FOLDER_ENTRIES: usize = 1000;
const SHORT_BODY_CHARS: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub notebook: String,
    /// One of the notebook's types.
    pub r#type: String,
    /// Short. It names the file.
    pub title: String,
    /// One sentence.
    pub description: String,
    /// Without frontmatter.
    pub body: String,
    #[schemars(extend("format" = "comma-separated"))]
    pub tags: Option<Vec<String>>,
    /// Ids or paths of related notes.
    pub links: Option<Vec<NoteName>>,
    /// URLs, paths or a few words.
    pub sources: Option<Vec<Source>>,
    /// More frontmatter.
    pub fields: Option<Map<String, Value>>,
    /// Paths to keep beside it.
    pub files: Option<Vec<String>>,
}

/// The result of writing or updating a note.
#[derive(Serialize)]
pub struct Written {
    #[serde(flatten)]
    pub address: Address,
    pub path: String,
    pub etag: Version,
    pub status: Option<String>,
    pub generated: Generated,
    /// The files that were kept beside the note.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    pub warnings: Vec<Violation>,
}

impl Written {
    pub(super) fn new(call: &NotebookCall<'_>, path: &WsPath, Accepted { content, warnings }: &Accepted) -> Self {
        let fields = Document::split(&String::from_utf8_lossy(content)).loose_fields();
        Self {
            address: Address::of(path),
            path: path.to_string(),
            etag: version_of(content),
            status: fields.text("status"),
            generated: Generated { outside: record::outside::in_fields(&fields), ..call.generated() },
            files: Vec::new(),
            warnings: warnings.clone(),
        }
    }
}

impl Operation for Write {
    type Output = Written;

    fn run(self, call: &NotebookCall<'_>) -> Result<Written> {
        let view = call.view;
        require_notebook(&self.notebook)?;
        let notebook = call.existing_notebook(&self.notebook)?;
        let settings = rules::check_place(&view.files, &notebook, Kind::Folder, &view.user)?;
        let kind = settings.find_type(&self.r#type);

        let mut warnings = Vec::new();
        let path = free_path(
            call,
            &view.stored_spelling(type_folder(&notebook, kind)?),
            &id::slug(unmarked(&self.title)),
            &mut warnings,
        )?;
        if self.body.trim().chars().count() < SHORT_BODY_CHARS {
            warnings.push(Violation::warning("short-body", "the body is very short; say enough for a newcomer".into()));
        }
        let custom = self.fields.map(lift_custom);
        let has_expiry = custom.as_ref().is_some_and(|fields| fields.contains_key("stale_after"));
        let fields = FieldChanges {
            title: Some(self.title),
            description: Some(self.description),
            tags: self.tags,
            sources: self.sources,
            stale_after: if has_expiry { None } else { kind.and_then(|kind| kind.stale_after.clone()) },
            custom,
            ..FieldChanges::default()
        };
        let type_name = format_value(&json!(kind.map_or(self.r#type.trim(), |kind| &kind.name)));
        let mut kept = KeptFiles::new(call, &path);
        let body = kept.relink(&self.body)?;
        let file_links = kept.missing_links(&self.files.unwrap_or_default(), &body)?;
        let body = compose::body(&with_paragraph(&body, &file_links), "\n");
        let mut text = compose::with_fields(&format!("---\ntype: {type_name}\n---\n\n{body}"), &fields)?;
        // A source may be in scratch space too.
        text = kept.relink(&text)?;
        if let Some(links) = self.links.filter(|links| !links.is_empty()) {
            text = related::with_links(call, &text, &path, &links)?;
        }

        let mut accepted = rules::accept(&settings, &path, None, text.into_bytes(), &call.generated(), &view.user)?;
        accepted.warnings.append(&mut warnings);
        // A warning is only advice, so a fault in the index or the model stops no write.
        accepted.warnings.extend(duplicate_warning(call, &path, &accepted.content).unwrap_or_default());
        let written = kept.stage(Written::new(call, &path, &accepted))?;
        call.staging.stage(SideEffect::Put { path, base: None, content: accepted.content })?;
        Ok(written)
    }
}

fn duplicate_warning(call: &NotebookCall<'_>, path: &WsPath, content: &[u8]) -> Result<Option<Violation>> {
    if !call.view.user.has(Need::Read) || call.notebooks.model().is_none() {
        return Ok(None);
    }
    let mut selection = Selection::unfiltered(call)?;
    let Some(other) = call.note_like(&Note::parse(path, content), |hit| selection.includes(hit))? else {
        return Ok(None);
    };
    record::outside::observe_stored(call.view, &other.path);
    let message = format!("{} already says much the same; consider keeping just one of the two", other.path);
    Ok(Some(Violation::warning("duplicate-content", message)))
}

/// An update takes other keys under `custom`, so models often put them there for a new note too.
pub(super) fn lift_custom(mut fields: Map<String, Value>) -> Map<String, Value> {
    if fields.get("custom").is_some_and(Value::is_object)
        && let Some(Value::Object(custom)) = fields.remove("custom")
    {
        fields.extend(custom);
    }
    fields
}

fn type_folder(notebook: &WsPath, kind: Option<&NoteType>) -> Result<WsPath> {
    match notebook.join(kind.and_then(|kind| kind.dir.as_deref()).unwrap_or_default()) {
        Ok(folder) if folder == *notebook || folder.below(notebook).is_some() => Ok(folder),
        _ => bail!(Failure::invalid(format!("{notebook}/.notebook.yaml: `dir` leaves the notebook"))),
    }
}

fn free_path(call: &NotebookCall<'_>, folder: &WsPath, slug: &str, warnings: &mut Vec<Violation>) -> Result<WsPath> {
    let suffix = if rules::instructs_coding_agents(&format!("{slug}.md")) { "-note" } else { "" };
    let folder = folder_with_room(call, folder)?;
    let path = call.view.stored_spelling(folder.join(&format!("{slug}{suffix}.md"))?);
    call.view.check(Access::Write, &path, Kind::File)?;
    if !call.staging.is_staged(&path) && call.view.files.metadata(&path).is_err_and(|error| error.is_absent()) {
        return Ok(path);
    }
    warnings.push(Violation::warning("duplicate-title", format!("{path} has much the same title")));
    // The ending is random, so that writers who race for one title don't collide a second time.
    let path = folder.join(&format!("{slug}{suffix}-{}.md", base::random::hex(3)))?;
    call.view.check(Access::Write, &path, Kind::File)?;
    Ok(path)
}

/// Returns the folder or, once it is full, a subfolder for this month.
fn folder_with_room(call: &NotebookCall<'_>, folder: &WsPath) -> Result<WsPath> {
    let is_full = |folder: &WsPath| {
        let entries = call.view.files.folder(folder).ok().and_then(|folder| folder.entries().ok());
        entries.is_some_and(|mut entries| entries.nth(MAX_FOLDER_ENTRIES - 1).is_some())
    };
    let month = &call.generated().at[.."2027-01".len()];
    let (mut choice, mut part) = (folder.clone(), 1);
    while is_full(&choice) {
        choice = folder.join(&if part == 1 { month.into() } else { format!("{month}-part{part}") })?;
        part += 1;
    }
    Ok(choice)
}
