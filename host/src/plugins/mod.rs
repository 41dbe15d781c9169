//! Creates, builds, tests, publishes, fetches and describes plugins. Running them is the job of the `sandbox` crate.

pub mod build;
pub mod cases;
mod expected;
mod mock_http;
pub mod project;
pub mod registry;
mod scratch;
mod source;
pub mod words;

use std::path::Path;

use anyhow::{Context, Result};
use config::{Name, PluginManifest, read_component};
use sandbox::{Summary, attach_manifest};
pub use scratch::Scratch;
pub use source::Source;

/// A complete plugin, as a single WebAssembly component.
pub struct Artifact {
    pub wasm: Vec<u8>,
    pub summary: Summary,
}

impl Artifact {
    pub fn new(wasm: Vec<u8>) -> Result<Self> {
        Ok(Self { summary: Summary::of(&wasm).map_err(anyhow::Error::msg)?, wasm })
    }

    /// Reads a `.wasm` file. Given a folder, it reads the folder's component and embeds its `plugin.yaml`.
    pub fn read(path: &Path) -> Result<Self> {
        let beside = path.is_dir().then(|| PluginManifest::load(path)).transpose()?;
        let file = beside.as_ref().map_or(path.into(), |(manifest, _)| path.join(&manifest.component));
        let bundle = || match (read_component(&file)?, &beside) {
            (wasm, Some((_, text))) => Self::new(attach_manifest(wasm, text).map_err(anyhow::Error::msg)?),
            (wasm, None) => Self::new(wasm),
        };
        bundle().with_context(|| file.display().to_string())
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
