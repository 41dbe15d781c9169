//! Making notebooks, moving them between states, and answering proposed types.

use anyhow::{Context, Result, anyhow, ensure};
use config::notebook::NotebookStatus::{Active, Archived, Proposed, Rejected};
use config::notebook::{CreatedBy, NotebookSettings, NotebookStatus, notebook_folders};
use formats::yaml::Step::Key;
use gate::{WsPath, fold};
use record::state::TypeProposal;
use record::{Change, Outcome};
use serde_json::{Value, json};

use super::Curator;
use crate::create::{check_slug, preset_types, with_setting, with_type};
use crate::id;

#[derive(Default, PartialEq)]
pub struct NewNotebook {
    pub name: Option<String>,
    pub description: Option<String>,
    pub scope: Option<String>,
    pub preset: Option<String>,
}

impl Curator<'_> {
    pub fn create(&self, slug: &str, new: NewNotebook) -> Result<Outcome> {
        check_slug(slug)?;
        let (file, text) = self.new_settings(slug, new)?;
        self.change("Create", &file.parent(), |files| {
            let is_taken = notebook_folders(files).iter().any(|folder| fold(folder.name()) == slug);
            ensure!(!is_taken, "there is a notebook {slug} already");
            Ok(vec![(file.clone(), Change::replace(None, Some(text.clone().into())))])
        })
    }

    pub(super) fn new_settings(&self, slug: &str, new: NewNotebook) -> Result<(WsPath, String)> {
        let settings = NotebookSettings {
            name: new.name.unwrap_or(slug.into()),
            description: new.description.unwrap_or_default(),
            scope: new.scope.unwrap_or_default(),
            created: Some(CreatedBy {
                by: self.signature.by.clone(),
                at: self.signature.at.clone(),
                rationale: String::new(),
            }),
            types: new
                .preset
                .as_ref()
                .map(|name| preset_types(&self.config.sharing, name))
                .transpose()?
                .unwrap_or_default(),
            preset: new.preset,
            ..NotebookSettings::default()
        };
        Ok((NotebookSettings::path(slug).map_err(|cause| anyhow!(cause))?, serde_yaml::to_string(&settings)?))
    }

    pub fn approve(&self, slug: &str) -> Result<Outcome> {
        self.move_notebook("Approve", slug, &[Proposed, Rejected], Active, None)
    }

    pub fn reject(&self, slug: &str, reason: &str) -> Result<Outcome> {
        self.move_notebook("Reject", slug, &[Proposed], Rejected, Some(checked_reason(reason)?))
    }

    pub fn archive(&self, slug: &str) -> Result<Outcome> {
        self.move_notebook("Archive", slug, &[Active], Archived, None)
    }

    pub fn restore(&self, slug: &str) -> Result<Outcome> {
        self.move_notebook("Restore", slug, &[Archived], Active, None)
    }

    /// Every open request, notebooks first.
    pub fn pending(&self) -> Result<Vec<Value>> {
        let notebooks = notebook_folders(&self.view.files).into_iter().filter_map(|folder| {
            let it =
                NotebookSettings::load(&self.view.files, folder.name()).ok()?.filter(|it| it.status == Proposed)?;
            let (by, rationale) = it.created.map(|origin| (origin.by, origin.rationale)).unzip();
            Some(json!({
                "kind": "notebook", "notebook": folder.name(), "name": it.name, "by": by, "description": it.description,
                "scope": it.scope, "rationale": rationale, "types": it.types,
            }))
        });
        let types = self.notebooks.state.type_proposals().list()?.into_iter().filter(|it| it.rejection.is_none()).map(|it| {
            json!({
                "kind": "type", "notebook": it.notebook, "name": it.definition.name, "by": it.author,
                "description": it.definition.description, "scope": null, "rationale": it.rationale, "types": [it.definition],
            })
        });
        Ok(notebooks.chain(types).collect())
    }

    pub fn approve_type(&self, slug: &str, name: &str) -> Result<Outcome> {
        let proposal = self.type_proposal(slug, name)?;
        let action = format!("Approve the type {} in", proposal.definition.name);
        let outcome = self.edit_settings(&action, slug, |text| with_type(slug, text, &proposal.definition))?;
        self.notebooks.state.type_proposals().remove(&proposal).map(|()| outcome)
    }

    pub fn reject_type(&self, slug: &str, name: &str, reason: &str) -> Result<()> {
        let proposal =
            TypeProposal { rejection: Some(checked_reason(reason)?.into()), ..self.type_proposal(slug, name)? };
        self.notebooks.state.type_proposals().store(&proposal)?;
        self.log(format!("Reject the type {} in okf/{slug}", proposal.definition.name))
    }

    fn type_proposal(&self, slug: &str, name: &str) -> Result<TypeProposal> {
        let found = self.notebooks.state.type_proposals().list()?.into_iter().find(|it| it.is_for(slug, name));
        found.with_context(|| {
            format!("nobody has proposed the type {name} for {slug}; `notebook pending` lists the requests")
        })
    }

    fn move_notebook(
        &self,
        action: &str,
        slug: &str,
        from: &[NotebookStatus],
        to: NotebookStatus,
        reason: Option<&str>,
    ) -> Result<Outcome> {
        self.edit_settings(action, slug, |text| {
            let status = NotebookSettings::parse(slug, text).map_err(|cause| anyhow!(cause))?.status;
            ensure!(
                from.contains(&status),
                "{slug} is {}, and this is for a notebook that is {}",
                status.name(),
                from[0].name()
            );
            let text = with_setting(slug, text, &[Key("status")], to)?;
            reason.map_or(Ok(text.clone()), |reason| with_setting(slug, &text, &[Key("rejection_reason")], reason))
        })
    }

    fn edit_settings(&self, action: &str, slug: &str, edit: impl Fn(&str) -> Result<String>) -> Result<Outcome> {
        ensure!(!slug.is_empty(), "name a notebook");
        self.call().existing_notebook(slug)?;
        self.change(action, &id::notebook_folder(slug)?, |files| {
            let (file, text) = NotebookSettings::path(slug)
                .and_then(|file| Ok((file, NotebookSettings::text(files, slug)?)))
                .map_err(|cause| anyhow!(cause))?;
            let edited = edit(text.as_deref().unwrap_or_default())?;
            Ok(vec![(file, Change::replace(text.as_deref().map(str::as_bytes), Some(edited.into())))])
        })
    }
}

fn checked_reason(reason: &str) -> Result<&str> {
    Some(reason.trim()).filter(|reason| !reason.is_empty()).context("the reason is empty; tell the author why")
}
