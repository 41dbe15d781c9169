//! A notebook's settings, `okf/<slug>/.notebook.yaml`. A folder without the file has the defaults.

use serde::{Deserialize, Serialize};

use super::{Files, MAX_CONFIG_BYTES, Standing, if_present, yaml};
use crate::gate::{Kind, WsPath};
use crate::notebook_api::NoteType;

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
    pub created: Option<Origin>,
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

#[derive(Deserialize, Serialize, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Origin {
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

    /// Whether it is its author's alone.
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

    /// A proposal that has lost its settings, as to a `git revert`, still has the ones that it was last seen with.
    pub fn text(files: &Files, slug: &str) -> Result<Option<String>, String> {
        let path = Self::path(slug)?;
        let bytes = if_present(files.read(&path, MAX_CONFIG_BYTES)).map_err(|cause| format!("{path}: {cause}"))?;
        let is_there = || is_settings(&path) && files.folder(&path.parent()).is_ok();
        let remembered = || files.remembered_proposal(path.parent().name()).filter(|_| is_there());
        bytes
            .or_else(remembered)
            .map(String::from_utf8)
            .transpose()
            .map_err(|_| format!("{path}: it is not UTF-8; save it as UTF-8"))
    }

    pub fn parse(slug: &str, text: &str) -> Result<Self, String> {
        yaml::parse(text).map_err(|cause| format!("okf/{slug}/.notebook.yaml: {cause}"))
    }

    /// Whether it is someone else's proposal. Settings that may say so and can't be read count as one.
    pub fn is_hidden_from(files: &Files, slug: &str, standing: &Standing) -> bool {
        // This is asked on every call, and most notebooks need no parsing.
        let may_be_private =
            |text: &str| ["proposed", "rejected", "\\"].iter().any(|cue| text.to_lowercase().contains(cue));
        let is_hidden = || match Self::text(files, slug) {
            Ok(text) => text.is_some_and(|text| {
                may_be_private(&text) && !Self::parse(slug, &text).is_ok_and(|it| it.is_open_to(standing))
            }),
            // A folder that won't open is refused for its own reason.
            Err(_) => WsPath::okf().join(slug).is_ok_and(|folder| files.folder(&folder).is_ok()),
        };
        !slug.is_empty() && !standing.is_person() && is_hidden()
    }

    fn is_open_to(&self, standing: &Standing) -> bool {
        !self.status.is_private() || standing.is_person() || self.is_by(standing)
    }

    pub fn is_by(&self, standing: &Standing) -> bool {
        self.created.as_ref().is_some_and(|origin| origin.by == standing.key)
    }

    /// Whether `other` is this notebook at another time, and not one that took its slug.
    pub fn is_same_notebook(&self, other: &Self) -> bool {
        self.created.as_ref().map(|origin| &origin.by) == other.created.as_ref().map(|origin| &origin.by)
    }

    pub fn find_type(&self, name: &str) -> Option<&NoteType> {
        self.types.iter().find(|kind| kind.name.to_lowercase() == name.trim().to_lowercase())
    }
}

/// The folders directly under `okf/`, whoever may see them.
pub fn notebook_folders(files: &Files) -> Vec<WsPath> {
    let entries = files.list(&WsPath::okf()).unwrap_or_default().into_iter();
    entries
        .filter(|(path, metadata)| metadata.is_dir() && !path.name().starts_with('.'))
        .map(|(path, _)| path)
        .collect()
}

/// The notebook that a file lies in. One directly under `okf/` is in none.
pub fn notebook_of(path: &WsPath) -> Option<&str> {
    path.in_okf()?.split_once('/').map(|(slug, _)| slug)
}

/// The notebook that a path lies in or, if it is a folder, may be.
pub fn notebook_at(path: &WsPath, kind: Kind) -> Option<&str> {
    notebook_of(path).or(path.in_okf().filter(|_| kind == Kind::Folder))
}

/// Whether this is a notebook's settings file.
pub fn is_settings(path: &WsPath) -> bool {
    path.name() == NotebookSettings::FILE && path.parent().parent() == WsPath::okf()
}

/// Whether OKF takes this file for a note: Markdown, and not a folder's index or log.
pub fn is_note(path: &WsPath) -> bool {
    has_extension(path, "md") && !["index.md", "log.md"].contains(&path.name())
}

/// Whether editors and code hosts would show its frontmatter, be it a note or not.
pub fn is_markdown(path: &WsPath) -> bool {
    ["md", "markdown", "mdown", "mdx", "mkd"].iter().any(|extension| has_extension(path, extension))
}

fn has_extension(path: &WsPath, wanted: &str) -> bool {
    path.name().rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case(wanted))
}
