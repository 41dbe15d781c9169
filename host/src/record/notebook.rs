//! A notebook's settings, `okf/<slug>/.notebook.yaml`. A folder without the file has the defaults.

use serde::Deserialize;

use crate::gate::WsPath;
use crate::workspace::{Files, MAX_CONFIG_BYTES, if_present, yaml};

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct NotebookSettings {
    pub name: String,
    pub description: String,
    pub scope: String,
    pub status: NotebookStatus,
    /// Empty allows any type.
    pub types: Vec<NoteType>,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum NotebookStatus {
    #[default]
    Active,
    Archived,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoteType {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// The subfolder that new notes of this type go in.
    #[serde(default)]
    pub dir: String,
    /// Frontmatter keys that such a note must have.
    #[serde(default)]
    pub required: Vec<String>,
}

impl NotebookSettings {
    pub fn path(slug: &str) -> Result<WsPath, String> {
        WsPath::okf().join(&format!("{slug}/.notebook.yaml")).map_err(|cause| cause.to_string())
    }

    /// `None` if the notebook has no settings file. The error names the file.
    pub fn load(files: &Files, slug: &str) -> Result<Option<Self>, String> {
        let path = Self::path(slug)?;
        let bytes = if_present(files.read(&path, MAX_CONFIG_BYTES)).map_err(|cause| format!("{path}: {cause}"))?;
        let parse =
            |bytes: Vec<u8>| yaml::parse(&String::from_utf8_lossy(&bytes)).map_err(|cause| format!("{path}: {cause}"));
        bytes.map(parse).transpose()
    }

    pub fn find_type(&self, name: &str) -> Option<&NoteType> {
        self.types.iter().find(|kind| kind.name.to_lowercase() == name.trim().to_lowercase())
    }
}

/// The notebook that a path lies in. A file directly under `okf/` is in none.
pub fn notebook_of(path: &WsPath) -> Option<&str> {
    path.in_okf()?.split_once('/').map(|(slug, _)| slug)
}

/// Whether OKF takes this file for a note: Markdown, and not a folder's index or log.
pub fn is_note(path: &WsPath) -> bool {
    let name = path.name();
    let is_markdown = name.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("md"));
    is_markdown && name != "index.md" && name != "log.md"
}
