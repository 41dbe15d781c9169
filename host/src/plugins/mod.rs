//! Creates, builds, tests, signs, publishes, fetches and describes plugins. Running them is the job of the `sandbox`
//! crate.

pub mod build;
pub mod cases;
mod connector_cases;
mod expected;
pub mod folder;
mod mock_http;
pub mod project;
pub mod registry;
mod requirements;
mod scratch;
pub mod signature;
mod source;
pub mod tags;
pub mod words;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use config::{Name, PluginManifest, read_component};
use sandbox::Summary;
pub use scratch::{Conditions, Scratch};
pub use source::Source;

/// A complete plugin, as a single WebAssembly file.
pub struct Artifact {
    pub wasm: Vec<u8>,
    pub summary: Summary,
    /// The fingerprint of the key whose signature it carries. That signature has been checked.
    pub signer: Option<String>,
    /// If it was put together from a folder whose built file differs from it or is missing, this is that file.
    pub unbuilt_file: Option<PathBuf>,
}

impl Artifact {
    pub fn new(wasm: Vec<u8>) -> Result<Self> {
        let signer = signature::verify(&wasm)?;
        Ok(Self { summary: Summary::of(&wasm).map_err(anyhow::Error::msg)?, wasm, signer, unbuilt_file: None })
    }

    /// Reads a `.wasm` file, or a project's folder as it stands.
    pub async fn read(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return folder::assemble(path).await;
        }
        read_component(path).map_err(Into::into).and_then(Self::new).with_context(|| path.display().to_string())
    }

    /// Returns the name in the plugin's manifest, or else the last part of its source's path.
    pub fn name(&self, source: &Source) -> Result<Name> {
        let own = self.summary.manifest.as_ref().and_then(|manifest| manifest.name.clone());
        own.or(source.file_stem().parse().ok()).with_context(|| format!("{source} gives it no name; pass --name"))
    }

    /// Returns the plugin's manifest. A component without one gets a manifest that requests nothing.
    pub fn manifest(&self) -> PluginManifest {
        let bare = || PluginManifest::bare(self.summary.kind, Default::default(), Default::default());
        self.summary.manifest.clone().unwrap_or_else(bare)
    }
}
