//! Creates notebooks and types, or proposes them to a person.

use std::ops::RangeInclusive;

use access::Need;
use anyhow::{Context, Result, bail, ensure};
use base::suggest::did_you_mean;
use config::notebook::{CreatedBy, NoteType, NotebookSettings, NotebookStatus, notebook_folders};
use config::presets::{MAX_TYPES, check_types};
use config::{Creation, Sharing};
use errors::Failure;
use formats::yaml;
use formats::yaml::Step;
use gate::{Access, Kind, WsPath, fold};
use record::rules::Violation;
use record::state::TypeProposal;
use record::{Version, rules, version_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::require_notebook;
use crate::text::query::subject_words;
use crate::{NotebookCall, Operation, SideEffect, id};

/// Two texts are similar when they share this fraction of their subject words.
const SIMILARITY: f64 = 0.6;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateNotebook {
    /// As in `team-ops`.
    pub slug: String,
    pub name: String,
    /// 40 to 300 characters.
    pub description: String,
    /// What belongs in it.
    pub scope: String,
    /// Why no other will do.
    pub rationale: String,
    /// From `presets_list`. Or give `types`.
    pub preset: Option<String>,
    /// Each has `name`, `description`, and maybe `dir`, `fields`, `required`, `stale_after`.
    #[schemars(extend("format" = "as-described"))]
    pub types: Option<Vec<NoteType>>,
    // The refusal of a similar notebook explains this.
    pub confirm_distinct: Option<bool>,
}

#[derive(Serialize)]
pub struct CreatedNotebook {
    pub status: &'static str,
    pub slug: String,
    pub path_in_root: String,
    pub warnings: Vec<Violation>,
}

impl Operation for CreateNotebook {
    type Output = CreatedNotebook;

    fn run(self, call: &NotebookCall<'_>) -> Result<CreatedNotebook> {
        let (user, slug) = (&call.view.user, self.slug);
        check_slug(&slug)?;
        let types = match (&self.preset, self.types) {
            (Some(preset), None) => preset_types(&user.sharing, preset)?,
            (None, Some(types)) => {
                check_types(&types).map_err(Failure::invalid)?;
                types
            }
            _ => bail!(Failure::invalid("give either preset, such as `core`, or types")),
        };
        let is_direct = user.creation == Creation::Direct;
        let settings = NotebookSettings {
            name: checked_line("name", &self.name, 3..=80)?,
            description: checked_line("description", &self.description, 40..=300)?,
            scope: checked_line("scope", &self.scope, 1..=1000)?,
            status: if is_direct { NotebookStatus::Active } else { NotebookStatus::Proposed },
            created: Some(CreatedBy {
                by: user.key.clone(),
                at: call.generated().at,
                rationale: checked_line("rationale", &self.rationale, 1..=1000)?,
            }),
            preset: self.preset,
            types,
            ..NotebookSettings::default()
        };

        let path = NotebookSettings::path(&slug).map_err(Failure::invalid)?;
        let base = check_slug_is_free(call, &slug)?;
        call.view.check(Access::Write, &path, Kind::File)?;
        let candidates = similar_notebooks(call, &slug, &settings);
        if !candidates.is_empty() && self.confirm_distinct != Some(true) {
            let message =
                "a similar notebook exists or has been proposed; use it, or repeat this with confirm_distinct";
            bail!(Failure::similar_exists(message).with_details(json!({"candidates": candidates})));
        }
        let path_in_root = path.parent().to_string();
        call.staging.stage(SideEffect::Settings { path, base, text: serde_yaml::to_string(&settings)? })?;
        let status = if is_direct { "created" } else { "proposed" };
        Ok(CreatedNotebook { status, slug, path_in_root, warnings: Vec::new() })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DefineType {
    pub notebook: String,
    pub name: String,
    pub description: String,
    /// Keys allowed.
    pub fields: Option<Vec<String>>,
    pub required: Option<Vec<String>>,
    /// As in `180d`.
    pub stale_after: Option<String>,
    /// Why no other will do.
    pub rationale: Option<String>,
}

#[derive(Serialize)]
pub struct DefinedType {
    pub status: &'static str,
    pub notebook: String,
    pub name: String,
    pub warnings: Vec<Violation>,
}

impl Operation for DefineType {
    type Output = DefinedType;

    fn run(self, call: &NotebookCall<'_>) -> Result<DefinedType> {
        let (view, slug) = (call.view, self.notebook);
        require_notebook(&slug)?;
        let settings = rules::check_place(&view.files, &call.existing_notebook(&slug)?, Kind::Folder, &view.user)?;
        let path = NotebookSettings::path(&slug).map_err(Failure::invalid)?;
        view.check(Access::Write, &path, Kind::File)?;
        let has_type_folders = settings.types.iter().any(|kind| kind.dir.is_some());
        let definition = NoteType {
            name: self.name.trim().into(),
            description: checked_line("description", &self.description, 1..=300)?,
            dir: has_type_folders.then(|| id::slug(&self.name).chars().take(16).collect()),
            fields: self.fields,
            required: self.required,
            stale_after: self.stale_after,
        };
        let stored = NotebookSettings::text(&view.files, &slug).map_err(Failure::invalid)?;
        let text = with_type(&slug, stored.as_deref().unwrap_or_default(), &definition)?;
        rules::check_secrets(&path, stored.as_deref().map(str::as_bytes), text.as_bytes()).map_err(Failure::from)?;

        let name = definition.name.clone();
        // A type that is added to a proposed notebook is approved along with the notebook.
        let status = if view.user.creation == Creation::Direct || settings.status == NotebookStatus::Proposed {
            let base = stored.map(|text| version_of(text.as_bytes()));
            call.staging.stage(SideEffect::Settings { path, base, text })?;
            "defined"
        } else {
            let Some(rationale) = self.rationale else {
                bail!(Failure::invalid("a person must approve this type, so give a rationale"));
            };
            let rationale = checked_line("rationale", &rationale, 1..=1000)?;
            rules::check_secrets(&path, None, rationale.as_bytes()).map_err(Failure::from)?;
            let (notebook, author) = (slug.clone(), view.user.key.clone());
            let proposal = TypeProposal { notebook, author, definition, rationale, rejection: None };
            call.staging.stage(SideEffect::Propose(proposal))?;
            "proposed"
        };
        Ok(DefinedType { status, notebook: slug, name, warnings: Vec::new() })
    }
}

/// Callers may reuse the slug of their own rejected proposal. This then returns the version of its settings.
fn check_slug_is_free(call: &NotebookCall<'_>, slug: &str) -> Result<Option<Version>> {
    let view = call.view;
    if !view.hides(slug) {
        view.check(Access::Write, &id::notebook_folder(slug)?, Kind::Folder)?;
    }
    let entries = view.files.list(&WsPath::okf()).unwrap_or_default();
    let Some((taken, _)) = entries.iter().find(|(path, _)| fold(path.name()) == slug) else { return Ok(None) };
    let text = NotebookSettings::text(&view.files, taken.name()).ok().flatten().unwrap_or_default();
    let existing = NotebookSettings::parse(slug, &text).unwrap_or_default();
    let status = existing.status.name();
    if !view.user.created(&existing) {
        bail!(Failure::conflict(format!("the slug {slug} is taken, by a notebook that is {status}; choose another")));
    }
    if existing.status != NotebookStatus::Rejected {
        bail!(Failure::conflict(format!("you made {slug} already, and it is {status}")));
    }
    Ok(Some(version_of(text.as_bytes())))
}

/// Someone else's proposal counts too, but only its status is shown.
fn similar_notebooks(call: &NotebookCall<'_>, slug: &str, new: &NotebookSettings) -> Vec<Value> {
    let view = call.view;
    let mut similar = Vec::new();
    for folder in notebook_folders(&view.files) {
        let other = folder.name();
        let is_hidden = view.hides(other);
        let settings = if is_hidden {
            NotebookSettings::load(&view.files, other).ok().flatten()
        } else {
            view.can_read(&folder, Kind::Folder).then(|| call.shown_settings(other))
        };
        let Some(NotebookSettings { status, name, description, scope, .. }) = settings else { continue };
        let pairs = [(slug, other), (&new.name, &name), (&new.description, &description), (&new.scope, &scope)];
        if status == NotebookStatus::Rejected || !pairs.into_iter().any(are_similar) {
            continue;
        }
        similar.push(if is_hidden || !view.user.has(Need::Read) {
            json!({"status": status})
        } else {
            call.observe_settings(other);
            json!({"status": status, "slug": other, "name": name, "description": description, "scope": scope})
        });
    }
    similar
}

fn are_similar((a, b): (&str, &str)) -> bool {
    let (a, b) = (subject_words(a), subject_words(b));
    !a.is_empty() && a.intersection(&b).count() as f64 >= SIMILARITY * a.union(&b).count() as f64
}

/// Adds a type to the text of a settings file, and leaves the rest of the text as it was.
pub fn with_type(slug: &str, text: &str, kind: &NoteType) -> Result<String> {
    let settings = NotebookSettings::parse(slug, text).map_err(Failure::invalid)?;
    check_types(std::slice::from_ref(kind)).map_err(Failure::invalid)?;
    ensure!(
        settings.find_type(&kind.name).is_none(),
        Failure::conflict(format!("{slug} has the type {} already", kind.name))
    );
    ensure!(
        settings.types.len() < MAX_TYPES,
        Failure::limit_exceeded(format!("{slug} has {MAX_TYPES} types, the most allowed"))
    );
    // A notebook with no types accepts any, and must go on doing so once it has its first.
    let text =
        if settings.types.is_empty() { with_setting(slug, text, &[Step::Key("any_type")], true)? } else { text.into() };
    with_setting(slug, &text, &[Step::Key("types"), Step::End], kind)
}

pub fn with_setting(slug: &str, text: &str, path: &[Step], value: impl serde::Serialize) -> Result<String> {
    let edited = yaml::insert(text, path, &serde_yaml::to_value(value)?);
    edited.with_context(|| {
        format!("okf/{slug}/.notebook.yaml is laid out in a way that can't be edited safely; a person must edit it")
    })
}

pub fn preset_types(sharing: &Sharing, name: &str) -> Result<Vec<NoteType>, Failure> {
    if let Some(preset) = sharing.presets.iter().find(|preset| preset.name.eq_ignore_ascii_case(name.trim())) {
        return Ok(preset.types.clone());
    }
    let advice = did_you_mean(name, sharing.presets.iter().map(|preset| preset.name.as_str()));
    Err(Failure::invalid(format!("there is no preset `{name}`{advice}")))
}

pub fn check_slug(slug: &str) -> Result<(), Failure> {
    let tidy = id::slug(slug);
    if slug == tidy || slug == tidy.replace('-', "_") {
        return Ok(());
    }
    let most = id::MAX_SLUG_CHARS;
    Err(Failure::invalid(format!("slug takes up to {most} lower-case letters, digits and `-`, as in {tidy}")))
}

/// Puts `text` on one line, and checks that its number of characters is in `range`.
fn checked_line(field: &str, text: &str, range: RangeInclusive<usize>) -> Result<String, Failure> {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    if !range.contains(&line.chars().count()) {
        let (least, most) = range.into_inner();
        return Err(Failure::invalid(format!("{field} must have from {least} to {most} characters")));
    }
    Ok(line)
}
