//! Compiled code and tool lists, kept in the user's cache folder. Every entry can be made again.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::code::Code;
use crate::mcp::ToolInfo;

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// Loading compiled code is running it, so this refuses a folder that an agent or another user could write.
    pub fn open(workspace_root: &Path) -> Result<Self> {
        let fallback = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let base = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|base| base.is_absolute());
        let base = base.or_else(|| Some(std::env::home_dir()?.join(fallback))).context("there is no home folder")?;
        let folder = base.join("openstation");

        let existing = folder.ancestors().find_map(|folder| folder.canonicalize().ok()).unwrap_or_default();
        ensure!(!existing.starts_with(workspace_root), "{} is inside the workspace", folder.display());
        crate::own_folder::ensure(&folder)?;
        Ok(Self { folder })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn component(
        &self,
        engine: &Engine,
        code: &Code,
        compile: impl Fn() -> Result<Component>,
    ) -> Result<Component> {
        let mut target = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut target);
        let file = self.folder.join(format!("{}-{:x}.cwasm", code.digest(), target.finish()));
        // SAFETY: only this user can write the folder, and entries appear whole, by rename, from `compile`.
        #[expect(unsafe_code, reason = "mapping compiled code is what makes a warm start fast")]
        let load = || unsafe { Component::deserialize_file(engine, &file) };
        if let Ok(component) = load() {
            return Ok(component);
        }

        // Two processes that start together compile once.
        let _turn = File::create(file.with_extension("lock")).and_then(|lock| lock.lock().map(|()| lock));
        load().or_else(|_| {
            let component = compile()?;
            // The mapped copy is shared with other processes, and its unused pages cost nothing.
            let mapped = self.store(&file, &component.serialize()?).ok().and_then(|()| load().ok());
            Ok(mapped.unwrap_or(component))
        })
    }

    pub fn tools(&self, code: &Code) -> Option<Vec<ToolInfo>> {
        serde_json::from_slice(&fs::read(self.tools_file(code)).ok()?).ok()
    }

    pub fn store_tools(&self, code: &Code, tools: &[ToolInfo]) -> io::Result<()> {
        self.store(&self.tools_file(code), &serde_json::to_vec(tools)?)
    }

    fn tools_file(&self, code: &Code) -> PathBuf {
        self.folder.join(format!("{}.tools.json", code.digest()))
    }

    fn store(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut scratch = tempfile::NamedTempFile::new_in(&self.folder)?;
        scratch.write_all(bytes)?;
        scratch.as_file().sync_data()?;
        scratch.persist(file)?;
        Ok(())
    }
}
