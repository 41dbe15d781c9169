//! A notebook's settings, `okf/<slug>/.notebook.yaml`. A folder without the file has the defaults.

use files::{Files, if_present};
use formats::yaml;
use gate::WsPath;
use serde::{Deserialize, Serialize};

use crate::MAX_CONFIG_BYTES;

#[derive(Deserialize, Serialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NotebookSettings {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// What belongs in it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub scope: String,
    pub status: NotebookStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<CreatedBy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejection_reason: Option<String>,
    /// Where its types came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preset: Option<String>,
    /// Accept types that aren't listed, as a notebook with none listed does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub any_type: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<NoteType>,
}

// A model reads these doc comments too, in the schema of the tool that creates a notebook.
#[derive(Deserialize, Serialize, schemars::JsonSchema, Default, Clone)]
#[serde(deny_unknown_fields)]
pub struct NoteType {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// Their subfolder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
    /// Keys allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required: Option<Vec<String>>,
    /// A span such as `180d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale_after: Option<String>,
}

#[derive(Deserialize, Serialize, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CreatedBy {
    pub by: String,
    pub at: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rationale: String,
}

#[derive(Deserialize, Serialize, Default, PartialEq, Clone, Copy)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum NotebookStatus {
    #[default]
    Active,
    Archived,
    Proposed,
    Rejected,
}

impl NotebookStatus {
    pub fn name(self) -> &'static str {
        ["active", "archived", "proposed", "rejected"][self as usize]
    }

    /// Whether the notebook is hidden from agents and actors other than its creator.
    pub fn is_private(self) -> bool {
        matches!(self, Self::Proposed | Self::Rejected)
    }
}

impl NotebookSettings {
    pub const FILE: &str = ".notebook.yaml";

    pub fn path(slug: &str) -> Result<WsPath, String> {
        WsPath::okf().join(&format!("{slug}/{}", Self::FILE)).map_err(|cause| cause.to_string())
    }

    /// `None` if the notebook has no settings file. The error names the file.
    pub fn load(files: &Files, slug: &str) -> Result<Option<Self>, String> {
        Self::text(files, slug)?.map(|text| Self::parse(slug, &text)).transpose()
    }

    /// Reads the text of the settings file. If a proposed notebook has lost the file, for example to `git revert`, this
    /// returns the saved copy, so that the notebook stays hidden.
    pub fn text(files: &Files, slug: &str) -> Result<Option<String>, String> {
        let path = Self::path(slug)?;
        let bytes = if_present(files.read(&path, MAX_CONFIG_BYTES)).map_err(|cause| format!("{path}: {cause}"))?;
        let folder_exists = || is_settings(&path) && files.folder(&path.parent()).is_ok();
        let remembered = || files.remembered_proposal(path.parent().name()).filter(|_| folder_exists());
        let Some(bytes) = bytes.or_else(remembered) else { return Ok(None) };
        String::from_utf8(bytes).map(Some).map_err(|_| format!("{path}: it is not UTF-8; save it as UTF-8"))
    }

    pub fn parse(slug: &str, text: &str) -> Result<Self, String> {
        yaml::parse(text).map_err(|cause| format!("okf/{slug}/.notebook.yaml: {cause}"))
    }

    /// Whether `other` is a version of this notebook, and not a different notebook that reused its slug. They count as
    /// the same if they have the same creator.
    pub fn is_same_notebook(&self, other: &Self) -> bool {
        self.created.as_ref().map(|origin| &origin.by) == other.created.as_ref().map(|origin| &origin.by)
    }

    pub fn takes_any_type(&self) -> bool {
        self.types.is_empty() || self.any_type
    }

    pub fn find_type(&self, name: &str) -> Option<&NoteType> {
        self.types.iter().find(|kind| kind.name.to_lowercase() == name.trim().to_lowercase())
    }
}

/// Lists the folders directly under `okf/`, including notebooks that are hidden from some callers.
pub fn notebook_folders(files: &Files) -> Vec<WsPath> {
    let entries = files.list(&WsPath::okf()).unwrap_or_default().into_iter();
    entries
        .filter(|(path, metadata)| metadata.is_dir() && !path.name().starts_with('.'))
        .map(|(path, _)| path)
        .collect()
}

/// Whether this is a notebook's settings file.
pub fn is_settings(path: &WsPath) -> bool {
    path.name() == NotebookSettings::FILE && path.parent().parent() == WsPath::okf()
}
