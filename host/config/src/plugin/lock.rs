//! `.openstation/plugins.lock`: where each added plugin came from, and the bytes that were agreed to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ConfigError, Name, Workspace};

pub const LOCK: &str = ".openstation/plugins.lock";
/// The folder that holds the pinned components. It is kept out of git.
pub const STORE: &str = ".openstation/plugins";

#[derive(Deserialize, Serialize, Default, Clone)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    pub plugins: BTreeMap<Name, Pin>,
}

#[derive(Deserialize, Serialize, Clone, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub source: String,
    pub sha256: String,
    /// The fingerprint of the key that signed it. Every upgrade must be signed by the same key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signer: Option<String>,
}

impl Lock {
    pub fn load(workspace: &Workspace) -> Result<Self, ConfigError> {
        let Some(text) = workspace.optional_config_text(LOCK)? else { return Ok(Self::default()) };
        let damaged =
            |cause: String| ConfigError::in_file(LOCK, format!("{cause}; restore it from git, or mend the JSON"));
        let lock: Self = serde_json::from_str(&text).map_err(|cause| damaged(cause.to_string()))?;
        // The digest becomes part of a file name, so it must not hold anything else.
        let is_digest =
            |text: &str| text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        match lock.plugins.iter().find(|(_, pin)| !is_digest(&pin.sha256)) {
            Some((name, _)) => {
                Err(damaged(format!("plugins.{name}.sha256 is not 64 hexadecimal digits in lower case")))
            }
            None => Ok(lock),
        }
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }
}

impl Pin {
    /// The component's path from the workspace root. The name includes the digest, so an upgrade doesn't replace the
    /// file that a running `serve` uses.
    pub fn file(&self, name: &str) -> String {
        format!("{STORE}/{name}-{:.16}.wasm", self.sha256)
    }
}
