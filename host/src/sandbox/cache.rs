//! Compiled code, tool lists and summaries, kept in the user's cache folder. Every entry can be made again.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::Engine;
use wasmtime::component::Component;

use super::code::Code;
use super::{Listed, Summary};
use crate::record::version_of;

const SETTLING_TIME: Duration = Duration::from_millis(100);

type Stamp = (u64, u64, u64, i64, i64);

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

    pub fn tools(&self, code: &Code) -> Option<Vec<Listed>> {
        self.fetch(&format!("{}.listed.json", code.digest()))
    }

    pub fn store_tools(&self, code: &Code, tools: &[Listed]) {
        self.keep(&format!("{}.listed.json", code.digest()), &tools);
    }

    /// Spares reading and hashing a file that hasn't changed. No user can set a change time.
    pub fn summary(&self, file: &Path, read: impl Fn() -> Result<Summary, String>) -> Result<Summary, String> {
        let Ok(stat) = file.metadata() else { return read() };
        let stamp = (stat.dev(), stat.ino(), stat.len(), stat.ctime(), stat.ctime_nsec());
        let name = format!("{}.summary.json", version_of(file.as_os_str().as_encoded_bytes()));
        if let Some((_, summary)) = self.fetch(&name).filter(|(known, _): &(Stamp, _)| *known == stamp) {
            return Ok(summary);
        }
        // Another write within the same tick of the clock would leave the stamp as it is.
        let changed = UNIX_EPOCH + Duration::new(stat.ctime().unsigned_abs(), stat.ctime_nsec() as u32);
        let has_settled = changed.elapsed().is_ok_and(|age| age > SETTLING_TIME);
        read().inspect(|summary| {
            if has_settled {
                self.keep(&name, &(stamp, summary))
            }
        })
    }

    fn fetch<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.join(name)).ok()?).ok()
    }

    /// If it can't be kept, it is only made again.
    fn keep(&self, name: &str, value: &impl Serialize) {
        let _ = self.store(&self.folder.join(name), serde_json::json!(value).to_string().as_bytes());
    }

    fn store(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut scratch = tempfile::NamedTempFile::new_in(&self.folder)?;
        scratch.write_all(bytes)?;
        scratch.as_file().sync_data()?;
        scratch.persist(file)?;
        Ok(())
    }
}
