//! Which components are committed in built form, and whether they match their sources.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// Records what each component was last built from, and what came out.
const STAMPS: &str = "host/builtin/sources.json";

/// What every Rust component is built from, besides its own folder.
const RUST_INPUTS: [&str; 8] = [
    "wit",
    "plugins/sdk",
    "plugins/chat-files",
    "plugins/chat-text",
    "plugins/model-text",
    "plugins/tool-loop",
    "plugins/Cargo.toml",
    "plugins/Cargo.lock",
];

/// The decoder uses none of our libraries, and is slow to build.
const DECODER_INPUTS: [&str; 3] = ["wit", "plugins/Cargo.toml", "plugins/Cargo.lock"];

#[derive(Serialize, Deserialize, PartialEq)]
struct Stamp {
    source: String,
    /// A digest of the compressed component, and of the copy of its `plugin.yaml` if it has one.
    built: String,
}

pub struct Component {
    pub name: String,
    /// The component's source folder, relative to the repository root.
    pub source: PathBuf,
    /// The folder that its built form is committed in.
    pub destination: &'static str,
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is two folders down")
}

pub fn components() -> Result<Vec<Component>> {
    let python = Component { name: "python".into(), source: "plugins/python".into(), destination: "host/builtin" };
    let decoder = Component { name: "decoder".into(), source: "plugins/decoder".into(), destination: "host/builtin" };
    let mut components = vec![python, decoder];
    for (family, destination) in [
        ("plugins/tools", "host/builtin"),
        ("plugins/executors", "host/builtin"),
        ("plugins/connectors", "host/builtin"),
        ("plugins/fixtures", "tests/fixtures"),
    ] {
        for entry in fs::read_dir(repository().join(family))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if repository().join(family).join(&name).join("Cargo.toml").exists() {
                components.push(Component { source: Path::new(family).join(&name), name, destination });
            }
        }
    }
    Ok(components)
}

impl Component {
    pub fn is_python(&self) -> bool {
        self.name == "python"
    }

    /// Where its built form is committed, with this extension.
    pub fn built_file(&self, extension: &str) -> PathBuf {
        repository().join(self.destination).join(&self.name).with_extension(extension)
    }

    /// Whether its source or its built form has changed since it was last built.
    pub fn is_stale(&self) -> Result<bool> {
        Ok(stamps()?.get(&self.name) != Some(&self.stamp()?))
    }

    pub fn mark_fresh(&self) -> Result<()> {
        let (mut stamps, components) = (stamps()?, components()?);
        stamps.retain(|name, _| components.iter().any(|component| component.name == *name));
        stamps.insert(self.name.clone(), self.stamp()?);
        Ok(fs::write(repository().join(STAMPS), serde_json::to_string_pretty(&stamps)? + "\n")?)
    }

    fn stamp(&self) -> Result<Stamp> {
        let mut built = Sha256::new();
        for file in ["wasm.zst", "yaml"].map(|extension| self.built_file(extension)) {
            if file.exists() {
                built.update(Sha256::digest(fs::read(file)?));
            }
        }
        Ok(Stamp { source: self.source_digest()?, built: hex::encode(built.finalize()) })
    }

    fn source_digest(&self) -> Result<String> {
        let shared = match self.name.as_str() {
            // Its own WIT names the released version that it is built against, and that never changes.
            "python" => &[][..],
            "decoder" => &DECODER_INPUTS,
            _ => &RUST_INPUTS,
        };
        let mut digest = Sha256::new();
        for input in shared.iter().map(Path::new).chain([self.source.as_path()]) {
            let walk = WalkDir::new(repository().join(input)).sort_by_file_name().into_iter();
            for entry in walk.filter_entry(|entry| {
                !entry.file_name().to_string_lossy().starts_with('.') && entry.file_name() != "__pycache__"
            }) {
                let entry = entry?;
                if entry.file_type().is_file() {
                    digest.update(entry.path().strip_prefix(repository())?.to_string_lossy().as_bytes());
                    digest.update(Sha256::digest(fs::read(entry.path())?));
                }
            }
        }
        Ok(hex::encode(digest.finalize()))
    }
}

fn stamps() -> Result<BTreeMap<String, Stamp>> {
    serde_json::from_slice(&fs::read(repository().join(STAMPS))?).context(STAMPS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_committed_component_is_what_was_last_built_from_its_source() {
        let components = super::components().unwrap();
        let stale: Vec<_> = components.iter().filter(|it| it.is_stale().unwrap()).map(|it| &it.name).collect();
        assert!(components.len() > 1);
        assert!(stale.is_empty(), "the source or the built form of {stale:?} has changed; run `cargo xtask`");
    }
}
