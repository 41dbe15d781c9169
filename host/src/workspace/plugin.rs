//! A plugin's own `plugin.yaml`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::grant::Capabilities;
use super::manifest::Settings;
use super::{ConfigError, MAX_CONFIG_BYTES, Workspace};
use crate::gate::OKF;

/// Larger than a component with a whole interpreter in it.
const MAX_COMPONENT_BYTES: u64 = 128 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginManifest {
    pub kind: PluginKind,
    #[serde(default)]
    pub description: String,
    /// From the plugin's folder.
    #[serde(default = "default_component")]
    component: PathBuf,
    /// Every setting that it takes, with its default.
    #[serde(default)]
    pub settings: Settings,
    #[serde(default)]
    pub requests: Capabilities,
}

fn default_component() -> PathBuf {
    "plugin.wasm".into()
}

#[derive(Deserialize, Clone, Copy, PartialEq, Debug)]
#[serde(rename_all = "lowercase")]
pub enum PluginKind {
    Tool,
    Executor,
    Connector,
}

impl PluginManifest {
    pub fn parse(file: &str, text: &str) -> Result<Self, ConfigError> {
        super::yaml::parse(text).map_err(|cause| ConfigError::in_file(file, cause))
    }

    /// Reads the manifest and the component from a folder that the operator named.
    pub fn load(workspace: &Workspace, folder: &Path) -> Result<(Self, Vec<u8>), ConfigError> {
        let read = |name: &Path, most_bytes| {
            let file = folder.join(name);
            read_ambient(workspace, &file, most_bytes).map_err(|cause| ConfigError::in_file(file.display(), cause))
        };
        let text = read("plugin.yaml".as_ref(), MAX_CONFIG_BYTES)?;
        let manifest = Self::parse(&folder.join("plugin.yaml").to_string_lossy(), &String::from_utf8_lossy(&text))?;
        let component = read(&manifest.component, MAX_COMPONENT_BYTES)?;
        Ok((manifest, component))
    }
}

fn read_ambient(workspace: &Workspace, file: &Path, most_bytes: u64) -> io::Result<Vec<u8>> {
    let file = workspace.root().join(file).canonicalize()?;
    if file.starts_with(workspace.root().join(OKF)) {
        return Err(io::Error::other("agents can write under okf/, so no plugin loads from there; move it"));
    }
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > most_bytes {
        return Err(io::Error::other(format!("it must be a file of at most {most_bytes} bytes")));
    }
    let mut bytes = Vec::new();
    File::open(file)?.take(most_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}
