//! `.openstation/model.lock`: the sentence model that notes are searched with, and the bytes that were agreed to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{ConfigError, Workspace};

pub const MODEL_LOCK: &str = ".openstation/model.lock";

#[derive(Deserialize, Serialize, Clone)]
#[serde(deny_unknown_fields)]
pub struct ModelLock {
    /// A model on the hub, as `owner/name`, or the name of the folder that it was copied from.
    pub source: String,
    /// Its commit on the hub. A model from a folder has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The digest of each of its files.
    pub sha256: BTreeMap<String, String>,
}

impl ModelLock {
    pub fn load(workspace: &Workspace) -> Result<Option<Self>, ConfigError> {
        let parse = |text: String| serde_json::from_str(&text);
        workspace.optional_config_text(MODEL_LOCK)?.map(parse).transpose().map_err(|cause| {
            ConfigError::in_file(
                MODEL_LOCK,
                format!("{cause}; restore it from git, or run `embed` with a model's name"),
            )
        })
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    /// It depends only on the files, so the same model from another place has the same id.
    pub fn id(&self) -> String {
        hex::encode(Sha256::digest(serde_json::json!(self.sha256).to_string()))
    }
}
