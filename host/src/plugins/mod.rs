//! A plugin's life outside a turn: made from a template, built, tested, published, fetched and explained.

pub mod build;
mod canned;
pub mod cases;
mod expected;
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

/// A whole plugin, as one component.
pub struct Artifact {
    pub wasm: Vec<u8>,
    pub summary: Summary,
}

impl Artifact {
    pub fn new(wasm: Vec<u8>) -> Result<Self> {
        Ok(Self { summary: Summary::of(&wasm).map_err(anyhow::Error::msg)?, wasm })
    }

    /// A `.wasm` file, or a folder's component with the `plugin.yaml` that is beside it.
    pub fn read(path: &Path) -> Result<Self> {
        let beside = path.is_dir().then(|| PluginManifest::load(path)).transpose()?;
        let file = beside.as_ref().map_or(path.into(), |(manifest, _)| path.join(&manifest.component));
        let bundle = || match (read_component(&file)?, &beside) {
            (wasm, Some((_, text))) => Self::new(attach_manifest(wasm, text).map_err(anyhow::Error::msg)?),
            (wasm, None) => Self::new(wasm),
        };
        bundle().with_context(|| file.display().to_string())
    }

    /// Its own choice, or else the last word of where it came from.
    pub fn name(&self, source: &Source) -> Result<Name> {
        let own = self.summary.manifest.as_ref().and_then(|manifest| manifest.name.clone());
        own.or(source.last_word().parse().ok()).with_context(|| format!("{source} gives it no name; pass --name"))
    }

    /// A bare component asks for nothing.
    pub fn manifest(&self) -> PluginManifest {
        let bare = || PluginManifest::bare(self.summary.kind, Default::default(), Default::default());
        self.summary.manifest.clone().unwrap_or_else(bare)
    }
}
