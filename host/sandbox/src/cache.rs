//! Caches compiled code, Python bytecode, tool lists and summaries in the user's cache folder. Every entry can be rebuilt.

use std::fs::{self, File, FileTimes, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use base::file_stamp::FileStamp;
use base::{atomic, own_folder};
use record::version_of;
use rustix::fs::Access;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::code::Code;
use crate::{ListedTool, Summary, cache_pruning};

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// Opens the cache. Compiled code runs unchecked, so this refuses a folder that an agent or another user could
    /// write.
    pub fn open(workspace_root: &Path) -> Result<Self> {
        let fallback = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let base = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|base| base.is_absolute());
        let base = base.or_else(|| Some(std::env::home_dir()?.join(fallback))).context("there is no home folder")?;
        let folder = base.join("openstation");

        let existing = folder.ancestors().find_map(|folder| folder.canonicalize().ok()).unwrap_or_default();
        ensure!(!existing.starts_with(workspace_root), "{} is inside the workspace", folder.display());
        own_folder::ensure(&folder)?;
        Ok(Self { folder })
    }

    /// Returns the cache's folder, or fails if it can't be written. A read-only cache is still used for reading.
    pub fn writable_folder(&self) -> Result<&Path> {
        let access = rustix::fs::access(&self.folder, Access::WRITE_OK);
        access.map(|()| &*self.folder).with_context(|| format!("can't write {}", self.folder.display()))
    }

    pub fn component(
        &self,
        engine: &Engine,
        code: &Code,
        compile: impl Fn() -> Result<Component>,
    ) -> Result<Component> {
        let mut target = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut target);
        let name = format!("{}-{:x}", code.digest(), target.finish());
        let (file, seal_name) = (self.folder.join(format!("{name}.cwasm")), format!("{name}.seal.json"));
        let load = || {
            // Damaged code would load, and could then do anything. The seal is checked instead of a hash, because
            // hashing would take longer than the rest of start-up.
            ensure!(self.read_json(&seal_name) == Some(seal_of(&file)?), "it isn't as it was written");
            // SAFETY: only this user can write the folder, and entries appear whole, by rename, from `compile`.
            #[expect(unsafe_code, reason = "mapping compiled code is what makes a warm start fast")]
            Ok(unsafe { Component::deserialize_file(engine, &file) }?)
        };
        if let Ok(component) = load() {
            // Pruning goes by access time, which some filesystems don't update on a read.
            let _ = File::open(&file).and_then(|it| it.set_times(FileTimes::new().set_accessed(SystemTime::now())));
            cache_pruning::prune_if_due(&self.folder);
            return Ok(component);
        }

        // The lock makes two processes that start together compile only once.
        let _lock = File::create(file.with_extension("lock")).and_then(|lock| lock.lock().map(|()| lock));
        load().or_else(|_| {
            let component = compile()?;
            let stored = self.store(&file, &component.serialize()?).and_then(|()| seal_of(&file));
            if let Ok(new_seal) = &stored {
                self.write_json(&seal_name, new_seal);
            }
            cache_pruning::prune(&self.folder);
            // Prefer the mapped copy: it is shared with other processes, and its unused pages cost nothing.
            Ok(stored.and_then(|_| load()).unwrap_or(component))
        })
    }

    pub fn tools(&self, code: &Code) -> Option<Vec<ListedTool>> {
        self.read_json(&format!("{}.listed.json", code.listing_key()))
    }

    pub fn store_tools(&self, code: &Code, tools: &[ListedTool]) {
        self.write_json(&format!("{}.listed.json", code.listing_key()), &tools);
    }

    pub fn bytecode(&self, key: &str) -> Option<Vec<u8>> {
        let entry = fs::read(self.folder.join(format!("{key}.bytecode"))).ok()?;
        // Damaged bytecode would run, and give wrong results.
        let (digest, packed) = entry.split_at_checked(Sha256::output_size())?;
        (*Sha256::digest(packed) == *digest).then(|| packed.into())
    }

    pub fn store_bytecode(&self, key: &str, packed: &[u8]) {
        let _ = self.store(&self.folder.join(format!("{key}.bytecode")), &[&*Sha256::digest(packed), packed].concat());
    }

    /// Returns the cached summary of `file` if the file hasn't changed, which avoids reading and hashing it. Otherwise
    /// this calls `read`.
    pub fn summary(&self, file: &Path, read: impl Fn() -> Result<Summary, String>) -> Result<Summary, String> {
        let Some(stamp) = FileStamp::of(file) else { return read() };
        let started = SystemTime::now();
        let name = format!("{}.summary.json", version_of(file.as_os_str().as_encoded_bytes()));
        if let Some((cached_stamp, summary)) = self.read_json::<(FileStamp, Summary)>(&name)
            && cached_stamp == stamp
        {
            return Ok(summary);
        }
        let summary = read()?;
        if stamp.had_settled_by(started) {
            self.write_json(&name, &(stamp, &summary));
        }
        Ok(summary)
    }

    fn read_json<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.join(name)).ok()?).ok()
    }

    /// Writes an entry. Errors are ignored, because a missing entry is rebuilt.
    fn write_json(&self, name: &str, value: &impl Serialize) {
        let _ = self.store(&self.folder.join(name), serde_json::json!(value).to_string().as_bytes());
    }

    fn store(&self, file: &Path, bytes: &[u8]) -> Result<()> {
        // The cache may be deleted at any time, so its folder is recreated here with the same private permissions.
        own_folder::ensure(&self.folder)?;
        atomic::write(file, bytes, Some(Permissions::from_mode(0o600)))
    }
}

/// Returns a file's seal: its length and modification time. Unlike a `FileStamp`, a seal stays valid when the cache is
/// copied with its times preserved.
fn seal_of(file: &Path) -> Result<(u64, SystemTime)> {
    let stat = file.metadata()?;
    Ok((stat.len(), stat.modified()?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn damaged_bytecode_isnt_used() {
        let home = tempfile::tempdir().unwrap();
        let cache = super::Cache { folder: home.path().join("cache") };
        cache.store_bytecode("key", b"code");
        assert_eq!(cache.bytecode("key").as_deref(), Some(&b"code"[..]));
        let file = cache.folder.join("key.bytecode");
        std::fs::write(&file, [std::fs::read(&file).unwrap(), b"!".into()].concat()).unwrap();
        assert_eq!(cache.bytecode("key"), None);
    }
}
