//! New notebooks and new types, made at once or proposed to a person.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use base::suggest::did_you_mean;
use config::notebook::{CreatedBy, NoteType, NotebookSettings, NotebookStatus, notebook_folders};
use config::presets::{MAX_TYPES, check_types};
use config::{Creation, Sharing};
use errors::Failure;
use formats::yaml;
use formats::yaml::Step;
use gate::{Access, Kind, WsPath, fold};
use record::state::TypeProposal;
use record::{rules, version_of};
use serde_json::{Value, json};

use crate::arguments::{Create, DefineType};
use crate::query::subject_words;
use crate::{NotebookCall, Operation, SideEffect, id};

/// The share of two texts' subject words that makes them alike.
const LIKENESS: f64 = 0.6;

impl Operation for Create {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.create(self)
    }
}

impl Operation for DefineType {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.define_type(self)
    }
}

impl NotebookCall<'_> {
    pub(super) fn create(&self, create: Create) -> Result<Value> {
        let (user, slug) = (&self.view.user, &create.slug);
        check_slug(slug)?;
        let types = match (&create.preset, &create.types) {
            (Some(preset), None) => preset_types(&user.sharing, preset)?,
            (None, Some(types)) => check_types(types).map(|()| types.clone()).map_err(Failure::invalid)?,
            _ => bail!(Failure::invalid("give either preset, such as `core`, or types")),
        };
        let is_direct = user.creation == Creation::Direct;
        let settings = NotebookSettings {
            name: sized("name", &create.name, 3..=80)?,
            description: sized("description", &create.description, 40..=300)?,
            scope: sized("scope", &create.scope, 1..=1000)?,
            status: if is_direct { NotebookStatus::Active } else { NotebookStatus::Proposed },
            created: Some(CreatedBy {
                by: user.key.clone(),
                at: self.generated.at.clone(),
                rationale: sized("rationale", &create.rationale, 1..=1000)?,
            }),
            preset: create.preset,
            types,
            ..NotebookSettings::default()
        };

        let (path, base) = (NotebookSettings::path(slug).map_err(Failure::invalid)?, self.claim(slug)?);
        self.view.check(Access::Write, &path, Kind::File)?;
        let candidates = self.similar_to(slug, &settings);
        if !candidates.is_empty() && create.confirm_distinct != Some(true) {
            let message =
                "a similar notebook exists or has been proposed; use it, or repeat this with confirm_distinct";
            bail!(Failure::similar_exists(message).with_details(json!({"candidates": candidates})));
        }
        let status = if is_direct { "created" } else { "proposed" };
        let result = json!({"status": status, "slug": slug, "path_in_root": path.parent().as_str(), "warnings": []});
        self.staging.stage(SideEffect::Settings { path, base, text: serde_yaml::to_string(&settings)? })?;
        Ok(result)
    }

    pub(super) fn define_type(&self, define: DefineType) -> Result<Value> {
        let (view, slug) = (self.view, &define.notebook);
        ensure!(!slug.is_empty(), Failure::invalid("notebook is empty; name a folder under okf/"));
        let settings = rules::check_place(&view.files, &self.existing_notebook(slug)?, Kind::Folder, &view.user)?;
        let path = NotebookSettings::path(slug).map_err(Failure::invalid)?;
        view.check(Access::Write, &path, Kind::File)?;
        let definition = NoteType {
            name: define.name.trim().into(),
            description: sized("description", &define.description, 1..=300)?,
            dir: settings
                .types
                .iter()
                .any(|kind| kind.dir.is_some())
                .then(|| id::slug(&define.name).chars().take(16).collect()),
            fields: define.fields,
            required: define.required,
            stale_after: define.stale_after,
        };
        let stored = NotebookSettings::text(&view.files, slug).map_err(Failure::invalid)?;
        let text = with_type(slug, stored.as_deref().unwrap_or_default(), &definition)?;
        rules::check_secrets(&path, stored.as_deref().map(str::as_bytes), text.as_bytes()).map_err(Failure::from)?;

        // What is added to one's own proposal is approved along with it.
        let is_direct = view.user.creation == Creation::Direct || settings.status == NotebookStatus::Proposed;
        let status = if is_direct { "defined" } else { "proposed" };
        let result = json!({"status": status, "notebook": slug, "name": definition.name, "warnings": []});
        let effect = match is_direct {
            true => SideEffect::Settings { path, base: stored.map(|text| version_of(text.as_bytes())), text },
            false => {
                let unexplained = || Failure::invalid("a person must approve this type, so give a rationale");
                let rationale = sized("rationale", &define.rationale.ok_or_else(unexplained)?, 1..=1000)?;
                rules::check_secrets(&path, None, rationale.as_bytes()).map_err(Failure::from)?;
                let (notebook, author) = (slug.clone(), view.user.key.clone());
                SideEffect::Propose(TypeProposal { notebook, author, definition, rationale, rejection: None })
            }
        };
        self.staging.stage(effect)?;
        Ok(result)
    }

    /// A slug is free, or else is the caller's own rejected proposal, whose settings' version this gives.
    fn claim(&self, slug: &str) -> Result<Option<String>> {
        let (files, user) = (&self.view.files, &self.view.user);
        if !self.view.hides(slug) {
            self.view.check(Access::Write, &id::notebook_folder(slug)?, Kind::Folder)?;
        }
        let entries = files.list(&WsPath::okf()).unwrap_or_default();
        let Some((taken, _)) = entries.iter().find(|(path, _)| fold(path.name()) == slug) else { return Ok(None) };
        let text = NotebookSettings::text(files, taken.name()).ok().flatten().unwrap_or_default();
        match NotebookSettings::parse(slug, &text).unwrap_or_default() {
            old if old.status == NotebookStatus::Rejected && user.created(&old) => {
                Ok(Some(version_of(text.as_bytes())))
            }
            old if user.created(&old) => {
                bail!(Failure::conflict(format!("you made {slug} already, and it is {}", old.status.name())))
            }
            old => bail!(Failure::conflict(format!(
                "the slug {slug} is taken, by a notebook that is {}; choose another",
                old.status.name()
            ))),
        }
    }

    /// Of someone else's proposal, only the status shows.
    fn similar_to(&self, slug: &str, new: &NotebookSettings) -> Vec<Value> {
        let candidate = |folder: WsPath| {
            let (other, is_hidden) = (folder.name(), self.view.hides(folder.name()));
            let old = match is_hidden {
                true => NotebookSettings::load(&self.view.files, other).ok()??,
                false => self.view.can_read(&folder, Kind::Folder).then(|| self.shown_settings(other))?,
            };
            let pairs =
                [(slug, other), (&new.name, &old.name), (&new.description, &old.description), (&new.scope, &old.scope)];
            let is_similar = old.status != NotebookStatus::Rejected && pairs.into_iter().any(are_alike);
            is_similar.then(|| match is_hidden || !self.view.user.has(access::Need::Read) {
                true => json!({"status": old.status}),
                false => json!({"status": old.status, "slug": other, "name": old.name, "description": old.description, "scope": old.scope}),
            })
        };
        notebook_folders(&self.view.files).into_iter().filter_map(candidate).collect()
    }
}

fn are_alike((a, b): (&str, &str)) -> bool {
    let (a, b) = (subject_words(a), subject_words(b));
    !a.is_empty() && a.intersection(&b).count() as f64 >= LIKENESS * a.union(&b).count() as f64
}

/// A settings file's text, with one more type and all else as it was.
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
    // A first type mustn't shut out all the others.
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
    let preset = sharing.presets.iter().find(|preset| preset.name.eq_ignore_ascii_case(name.trim()));
    let advice = || did_you_mean(name, sharing.presets.iter().map(|preset| preset.name.as_str()));
    preset
        .map(|preset| preset.types.clone())
        .ok_or_else(|| Failure::invalid(format!("there is no preset `{name}`{}", advice())))
}

pub fn check_slug(slug: &str) -> Result<(), Failure> {
    match slug == id::slug(slug) || slug == id::slug(slug).replace('-', "_") {
        true => Ok(()),
        false => Err(Failure::invalid(format!(
            "slug takes up to {} lower-case letters, digits and `-`, as in {}",
            id::MAX_SLUG_CHARS,
            id::slug(slug)
        ))),
    }
}

fn sized(field: &str, text: &str, range: RangeInclusive<usize>) -> Result<String, Failure> {
    let text = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    match range.contains(&text.chars().count()) {
        true => Ok(text),
        false => {
            Err(Failure::invalid(format!("{field} must have from {} to {} characters", range.start(), range.end())))
        }
    }
}
