//! Creates notebooks, changes their status, and answers agents' proposals.

use anyhow::{Context, Result, anyhow, ensure};
use config::notebook::NotebookStatus::{Active, Archived, Proposed, Rejected};
use config::notebook::{CreatedBy, NoteType, NotebookSettings, NotebookStatus, notebook_folders};
use formats::yaml::Step::Key;
use gate::{WsPath, fold};
use record::state::TypeProposal;
use record::{Change, Outcome, version_of};
use serde::Serialize;

use super::Curator;
use crate::id;
use crate::operations::create::{check_slug, preset_types, with_setting, with_type};

#[derive(Default, PartialEq)]
pub struct NewNotebook {
    pub name: Option<String>,
    pub description: Option<String>,
    pub scope: Option<String>,
    pub preset: Option<String>,
}

/// A notebook or a type that an agent has proposed, and that nobody has answered.
#[derive(Serialize)]
pub struct Request {
    pub kind: RequestKind,
    pub notebook: String,
    pub name: String,
    pub by: Option<String>,
    pub description: String,
    pub scope: Option<String>,
    pub rationale: Option<String>,
    pub types: Vec<NoteType>,
    /// Pass this to [`Curator::for_version`], to answer only the request as it is here.
    #[serde(skip)]
    pub version: String,
}

pub struct Notebook {
    pub folder: WsPath,
    /// The settings, or what is wrong with them.
    pub settings: Result<NotebookSettings, String>,
    /// Pass this to [`Curator::for_version`], to act only on the notebook as it is here.
    pub version: String,
}

#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum RequestKind {
    Notebook,
    Type,
}

impl RequestKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Notebook => "notebook",
            Self::Type => "type",
        }
    }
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
            types: match &new.preset {
                Some(preset) => preset_types(&self.config.sharing, preset)?,
                None => Vec::new(),
            },
            preset: new.preset,
            ..NotebookSettings::default()
        };
        Ok((settings_file(slug)?, serde_yaml::to_string(&settings)?))
    }

    pub fn approve(&self, slug: &str) -> Result<Outcome> {
        self.change_status("Approve", slug, &[Proposed, Rejected], Active, None)
    }

    pub fn reject(&self, slug: &str, reason: &str) -> Result<Outcome> {
        self.change_status("Reject", slug, &[Proposed], Rejected, Some(checked_reason(reason)?))
    }

    pub fn archive(&self, slug: &str) -> Result<Outcome> {
        self.change_status("Archive", slug, &[Active], Archived, None)
    }

    pub fn restore(&self, slug: &str) -> Result<Outcome> {
        self.change_status("Restore", slug, &[Archived], Active, None)
    }

    pub fn notebook_folders(&self) -> Vec<WsPath> {
        notebook_folders(&self.view.files)
    }

    pub fn notebooks(&self) -> Result<Vec<Notebook>> {
        let describe = |folder: WsPath| {
            let text = NotebookSettings::text(&self.view.files, folder.name());
            let stored = text.as_ref().ok().and_then(Option::as_deref);
            let parsed = stored.map(|text| NotebookSettings::parse(folder.name(), text)).transpose();
            let settings = text.as_ref().map_err(Clone::clone).and(parsed).map(Option::unwrap_or_default);
            let version = self.notebook_version(&folder, stored.unwrap_or_default(), &settings)?;
            Ok(Notebook { folder, settings, version })
        };
        self.notebook_folders().into_iter().map(describe).collect()
    }

    /// Every open request, notebooks first.
    pub fn pending(&self) -> Result<Vec<Request>> {
        let mut requests = Vec::new();
        for Notebook { folder, settings, version } in self.notebooks()? {
            if let Ok(settings) = settings
                && settings.status == Proposed
            {
                let (by, rationale) = settings.created.map(|created| (created.by, created.rationale)).unzip();
                requests.push(Request {
                    kind: RequestKind::Notebook,
                    notebook: folder.name().into(),
                    name: settings.name,
                    by,
                    description: settings.description,
                    scope: Some(settings.scope),
                    rationale,
                    types: settings.types,
                    version,
                });
            }
        }
        let proposals = self.notebooks.state.type_proposals().list()?;
        for proposal in proposals.into_iter().filter(|proposal| proposal.rejection.is_none()) {
            requests.push(Request {
                version: proposal_version(&proposal)?,
                kind: RequestKind::Type,
                notebook: proposal.notebook,
                name: proposal.definition.name.clone(),
                by: Some(proposal.author),
                description: proposal.definition.description.clone(),
                scope: None,
                rationale: Some(proposal.rationale),
                types: vec![proposal.definition],
            });
        }
        Ok(requests)
    }

    pub fn approve_type(&self, slug: &str, name: &str) -> Result<Outcome> {
        let proposal = self.type_proposal(slug, name)?;
        let action = format!("Approve the type {} in", proposal.definition.name);
        let outcome = self.edit_settings(&action, slug, |text| with_type(slug, text, &proposal.definition))?;
        self.notebooks.state.type_proposals().remove(&proposal)?;
        Ok(outcome)
    }

    pub fn reject_type(&self, slug: &str, name: &str, reason: &str) -> Result<()> {
        let proposal =
            TypeProposal { rejection: Some(checked_reason(reason)?.into()), ..self.type_proposal(slug, name)? };
        self.notebooks.state.type_proposals().store(&proposal)?;
        self.log(format!("Reject the type {} in okf/{slug}", proposal.definition.name), [slug])
    }

    fn type_proposal(&self, slug: &str, name: &str) -> Result<TypeProposal> {
        let found = self.notebooks.state.type_proposals().list()?.into_iter().find(|it| it.is_for(slug, name));
        self.check_shown("the proposal", || found.as_ref().map_or(Ok("answered".into()), proposal_version))?;
        found.with_context(|| {
            format!("nobody has proposed the type {name} for {slug}; `notebook pending` lists the requests")
        })
    }

    /// Approving a notebook shows its files to everyone, so until then they are part of its version.
    fn notebook_version(
        &self,
        folder: &WsPath,
        text: &str,
        settings: &Result<NotebookSettings, String>,
    ) -> Result<String> {
        let files = match settings {
            Ok(settings) if settings.status.is_private() => self.index(|index| index.stamps_in(folder))?,
            _ => Vec::new(),
        };
        Ok(version_of(&serde_json::to_vec(&(text, files))?))
    }

    fn change_status(
        &self,
        action: &str,
        slug: &str,
        from: &[NotebookStatus],
        to: NotebookStatus,
        reason: Option<&str>,
    ) -> Result<Outcome> {
        self.edit_settings(action, slug, |text| {
            let (folder, settings) = (id::notebook_folder(slug)?, NotebookSettings::parse(slug, text));
            self.check_shown(&folder, || self.notebook_version(&folder, text, &settings))?;
            let status = settings.map_err(|cause| anyhow!(cause))?.status;
            ensure!(
                from.contains(&status),
                "{slug} is {}, and this is for a notebook that is {}",
                status.name(),
                from[0].name()
            );
            let text = with_setting(slug, text, &[Key("status")], to)?;
            match reason {
                Some(reason) => with_setting(slug, &text, &[Key("rejection_reason")], reason),
                None => Ok(text),
            }
        })
    }

    fn edit_settings(&self, action: &str, slug: &str, edit: impl Fn(&str) -> Result<String>) -> Result<Outcome> {
        ensure!(!slug.is_empty(), "name a notebook");
        self.call().existing_notebook(slug)?;
        self.change(action, &id::notebook_folder(slug)?, |files| {
            let file = settings_file(slug)?;
            let text = NotebookSettings::text(files, slug).map_err(|cause| anyhow!(cause))?;
            let edited = edit(text.as_deref().unwrap_or_default())?;
            Ok(vec![(file, Change::replace(text.as_deref().map(str::as_bytes), Some(edited.into())))])
        })
    }
}

pub(super) fn settings_file(slug: &str) -> Result<WsPath> {
    NotebookSettings::path(slug).map_err(|cause| anyhow!(cause))
}

fn proposal_version(TypeProposal { author, definition, rationale, rejection, .. }: &TypeProposal) -> Result<String> {
    Ok(version_of(&serde_json::to_vec(&(author, definition, rationale, rejection))?))
}

fn checked_reason(reason: &str) -> Result<&str> {
    ensure!(!reason.trim().is_empty(), "the reason is empty; tell the author why");
    Ok(reason.trim())
}
