//! Which components are committed in built form, and whether they match their sources.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// Records each component's source digest as of its last build.
const STAMPS: &str = "host/builtin/sources.json";

/// What every Rust component is built from, besides its own folder.
const RUST_INPUTS: [&str; 8] = [
    "wit",
    "plugins/sdk",
    "plugins/chat-text",
    "plugins/model-text",
    "plugins/notebook-api",
    "plugins/tool-loop",
    "plugins/Cargo.toml",
    "plugins/Cargo.lock",
];

pub struct Component {
    pub name: String,
    /// Its folder, from the repository root.
    pub source: PathBuf,
    /// The folder that its built form is committed in.
    pub destination: &'static str,
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is two folders down")
}

pub fn components() -> Result<Vec<Component>> {
    let python = Component { name: "python".into(), source: "plugins/python".into(), destination: "host/builtin" };
    let mut components = vec![python];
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

    pub fn is_stale(&self) -> Result<bool> {
        Ok(stamps()?.get(&self.name) != Some(&self.source_digest()?))
    }

    pub fn mark_fresh(&self) -> Result<()> {
        let mut stamps = stamps()?;
        stamps.insert(self.name.clone(), self.source_digest()?);
        Ok(fs::write(repository().join(STAMPS), serde_json::to_string_pretty(&stamps)? + "\n")?)
    }

    fn source_digest(&self) -> Result<String> {
        let shared = RUST_INPUTS.iter().filter(|_| !self.is_python()).map(Path::new);
        let mut digest = Sha256::new();
        for input in shared.chain([self.source.as_path()]) {
            let walk = WalkDir::new(repository().join(input)).sort_by_file_name().into_iter();
            for entry in walk.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with(['.', '_'])) {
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

fn stamps() -> Result<BTreeMap<String, String>> {
    serde_json::from_slice(&fs::read(repository().join(STAMPS))?).context(STAMPS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn committed_components_match_their_sources() {
        let components = super::components().unwrap();
        let stale: Vec<_> = components.iter().filter(|it| it.is_stale().unwrap()).map(|it| &it.name).collect();
        assert!(components.len() > 1);
        assert!(stale.is_empty(), "{stale:?} changed since they were built; run `cargo xtask`");
    }
}
