//! The files that the shell sees. The host judges every operation, so nothing here is a guard.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use bashkit::{DirEntry, FileSystem, FileSystemExt, FileType, Metadata, Result, async_trait};
use openstation_sdk::files as host;

/// Where `which` finds commands. It can't be listed.
pub const PROGRAM_FOLDER: &str = "/usr/bin";
/// A path that never exists, and can't be made.
pub const NOWHERE: &str = "/dev/null/nothing";
const NULL_DEVICE: &str = "/dev/null";
/// What `rg` looks for in every folder.
const IGNORE_FILES: [&str; 4] = [".git", ".gitignore", ".ignore", ".rgignore"];

type Listing = Arc<[(String, host::Metadata)]>;

pub struct Files {
    pub root: PathBuf,
    commands: HashSet<String>,
    /// The folders that were listed since anything last changed. Walks ask again about each entry that they list.
    listings: Mutex<HashMap<PathBuf, Listing>>,
    /// This stays set for the rest of the line, since a pipeline's commands take turns.
    has_run_rg: AtomicBool,
    /// A folder that was moved only in part. The line must then keep none of its changes.
    pub half_moved: OnceLock<PathBuf>,
}

impl Files {
    pub fn new(root: PathBuf, commands: HashSet<String>) -> Self {
        Self {
            root,
            commands,
            listings: Mutex::default(),
            has_run_rg: AtomicBool::new(false),
            half_moved: OnceLock::new(),
        }
    }

    pub fn prepare_for(&self, command: &str) {
        self.has_run_rg.fetch_or(command == "rg", Ordering::Relaxed);
    }

    pub fn forget_listings(&self) {
        self.listings().clear();
    }

    fn listings(&self) -> MutexGuard<'_, HashMap<PathBuf, Listing>> {
        self.listings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn list(&self, folder: &Path) -> io::Result<Listing> {
        if let Some(listing) = self.listings().get(folder) {
            return Ok(listing.clone());
        }
        let listing = Listing::from(host::list_folder(folder)?);
        self.listings().insert(folder.into(), listing.clone());
        Ok(listing)
    }

    fn listed(&self, path: &Path) -> Option<host::Metadata> {
        let (listings, name) = (self.listings(), path.file_name()?.to_str()?);
        let listing = listings.get(path.parent()?)?;
        listing.binary_search_by(|(entry, _)| entry.as_str().cmp(name)).ok().map(|index| listing[index].1)
    }

    /// Answers for the paths that the shell looks at unasked, so that the host has no refusal to log.
    fn system_file(&self, path: &Path) -> Option<io::Result<Vec<u8>>> {
        let not_found = || Err(io::Error::new(ErrorKind::NotFound, "No such file or directory"));
        if self.has_run_rg.load(Ordering::Relaxed) && self.is_absent_ignore_file(path) {
            return Some(not_found());
        }
        if path == NULL_DEVICE {
            return Some(Ok(Vec::new()));
        }
        if path.starts_with(NOWHERE) {
            return Some(not_found());
        }
        let is_program = matches!(path.parent()?.to_str()?, PROGRAM_FOLDER | "/bin" | "/usr/local/bin");
        let name = path.file_name().filter(|_| is_program && !path.starts_with(&self.root))?.to_str()?;
        Some(if self.commands.contains(name) { Ok(format!("exec {name} \"$@\"\n").into()) } else { not_found() })
    }

    fn is_absent_ignore_file(&self, path: &Path) -> bool {
        let is_listed = || path.parent().is_some_and(|folder| self.list(folder).is_ok()) && self.listed(path).is_some();
        path.ends_with(".git/info/exclude") || (IGNORE_FILES.iter().any(|name| path.ends_with(name)) && !is_listed())
    }

    fn metadata(&self, path: &Path) -> io::Result<host::Metadata> {
        match (self.listed(path), self.system_file(path)) {
            (Some(metadata), _) => Ok(metadata),
            (_, Some(content)) => {
                let size = content?.len() as u64;
                Ok(host::Metadata { is_folder: false, is_executable: size > 0, size, modified: 0 })
            }
            (None, None) => host::stat(path),
        }
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.system_file(path).unwrap_or_else(|| host::read(path, u64::MAX))
    }

    fn change(&self, path: &Path, operation: impl FnOnce() -> io::Result<()>) -> Result<()> {
        if path == NULL_DEVICE {
            return Ok(());
        }
        let changed = if path.starts_with(NOWHERE) { self.read(path).map(drop) } else { operation() };
        self.forget_listings();
        // Real tools print the message without its number.
        let without_number = |error: io::Error| {
            io::Error::new(error.kind(), error.to_string().split(" (os error").next().unwrap_or_default().to_owned())
        };
        Ok(changed.map_err(without_number)?)
    }

    /// The record keeps neither modes nor times, so setting them does nothing. It fails wherever writing would.
    fn set_attribute(&self, path: &Path) -> Result<()> {
        if self.metadata(path)?.is_folder {
            return Ok(());
        }
        self.change(path, || File::options().append(true).open(path).map(drop))
    }
}

fn remove(path: &Path, is_recursive: bool) -> io::Result<()> {
    if !host::stat(path)?.is_folder {
        return fs::remove_file(path);
    }
    if is_recursive {
        host::list_folder(path)?.iter().try_for_each(|(name, _)| remove(&path.join(name), true))?;
    }
    fs::remove_dir(path)
}

/// The host renames only files, and only within the workspace or within scratch space.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    if from == to {
        return host::stat(from).map(drop);
    }
    if host::stat(from)?.is_folder {
        if to.starts_with(from) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "cannot move a directory into itself"));
        }
        match fs::create_dir(to) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if !host::list_folder(to)?.is_empty() {
                    return Err(io::Error::new(ErrorKind::DirectoryNotEmpty, "Directory not empty"));
                }
            }
            made => made?,
        }
        host::list_folder(from)?.iter().try_for_each(|(name, _)| rename(&from.join(name), &to.join(name)))?;
        return fs::remove_dir(from);
    }
    // The host takes replacing a file that the call never opened for a conflict.
    let _ = File::open(to);
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            fs::write(to, host::read(from, u64::MAX)?)?;
            fs::remove_file(from)
        }
        renamed => renamed,
    }
}

fn to_metadata(host::Metadata { is_folder, is_executable, size, modified }: host::Metadata) -> Metadata {
    let modified = SystemTime::UNIX_EPOCH + Duration::from_nanos(modified);
    let file_type = if is_folder { FileType::Directory } else { FileType::File };
    let mode = if is_folder || is_executable { 0o755 } else { 0o644 };
    Metadata { file_type, size, mode, modified, created: modified }
}

#[async_trait]
impl FileSystemExt for Files {}

#[async_trait]
impl FileSystem for Files {
    async fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
        Ok(self.read(path)?)
    }

    async fn stat(&self, path: &Path) -> Result<Metadata> {
        Ok(to_metadata(self.metadata(path)?))
    }

    async fn exists(&self, path: &Path) -> Result<bool> {
        // This makes `sed -i` write in place. A rule may cover its file but not a temporary one beside it.
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".bashkit-")) {
            return Err(io::Error::from(ErrorKind::Unsupported).into());
        }
        Ok(self.metadata(path).is_ok())
    }

    async fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        let entry = |(name, metadata): &(String, _)| DirEntry { name: name.clone(), metadata: to_metadata(*metadata) };
        Ok(self.list(path)?.iter().map(entry).collect())
    }

    async fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.change(path, || fs::write(path, content))
    }

    async fn append_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.change(path, || File::options().append(true).create(true).open(path)?.write_all(content))
    }

    async fn mkdir(&self, path: &Path, is_recursive: bool) -> Result<()> {
        self.change(path, || fs::DirBuilder::new().recursive(is_recursive).create(path))
    }

    async fn remove(&self, path: &Path, is_recursive: bool) -> Result<()> {
        self.change(path, || remove(path, is_recursive))
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let (is_folder, was_taken) = (self.metadata(from)?.is_folder, host::stat(to).is_ok());
        let renamed = self.change(to, || rename(from, to));
        if is_folder && renamed.is_err() && !was_taken && host::stat(to).is_ok() {
            self.half_moved.get_or_init(|| from.into());
        }
        renamed
    }

    async fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        self.change(to, || fs::write(to, self.read(from)?))
    }

    async fn chmod(&self, path: &Path, _: u32) -> Result<()> {
        self.set_attribute(path)
    }

    async fn set_modified_time(&self, path: &Path, _: SystemTime) -> Result<()> {
        self.set_attribute(path)
    }

    async fn symlink(&self, _: &Path, _: &Path) -> Result<()> {
        Err(io::Error::new(ErrorKind::Unsupported, "links can't be made in the sandbox").into())
    }

    async fn read_link(&self, path: &Path) -> Result<PathBuf> {
        self.metadata(path)?;
        Err(io::Error::new(ErrorKind::InvalidInput, "Invalid argument").into())
    }
}
