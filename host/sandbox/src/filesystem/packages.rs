//! The Python code that only the interpreter sees, and that it can't change: the packages that the operator has added
//! for scripts, or the files of the plugin that it is running.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use cap_std::fs::Dir;
use files::{FileError, Files};
use gate::{Access, Kind, WsPath};
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::Fault;
use super::stream::OpenFile;
use super::volume::{Stat, Volume};

const PLUGIN: &str = "/.plugin";

pub struct Packages {
    /// Where the interpreter finds them.
    pub(super) mount_point: &'static str,
    pub(super) volume: Arc<dyn Volume + Send + Sync>,
}

impl Packages {
    /// If the folder doesn't exist, there are no packages.
    pub fn open(folder: &Path) -> Self {
        let handle = Dir::open_ambient_dir(folder, cap_std::ambient_authority());
        let files = handle.and_then(|handle| Files::new(Arc::new(handle), folder)).ok();
        Self { mount_point: "/site-packages", volume: Arc::new(Installed(files)) }
    }

    pub fn of_plugin(files: Arc<PackedFiles>) -> Self {
        Self { mount_point: PLUGIN, volume: files }
    }

    /// Returns the rest of an absolute path that leads into them.
    pub(super) fn path_inside<'a>(&self, path: &'a str) -> Option<&'a str> {
        // To show an error, Python looks for files such as `<string>`. A plugin would be blamed for trying to read them.
        let placeholder = path.strip_prefix('/').filter(|name| name.starts_with('<') && name.ends_with('>'));
        let inside = Path::new(path).strip_prefix(self.mount_point).ok().and_then(Path::to_str);
        inside.or(placeholder.filter(|_| self.mount_point == PLUGIN))
    }
}

struct Installed(Option<Files>);

impl Installed {
    fn with_files<T>(&self, path: &WsPath, read: impl FnOnce(&Files) -> Result<T, FileError>) -> Result<T, Fault> {
        let files = self.0.as_ref().ok_or(ErrorCode::NoEntry)?;
        read(files).map_err(|error| Fault::from_file_error(Access::Read, path, error))
    }
}

impl Volume for Installed {
    fn stat(&self, path: &WsPath) -> Result<Stat, Fault> {
        self.with_files(path, |files| Ok(Stat::of(&files.metadata(path)?)))
    }

    fn list(&self, folder: &WsPath) -> Result<Vec<(WsPath, Stat)>, Fault> {
        let entries = self.with_files(folder, |files| files.list(folder))?;
        Ok(entries.into_iter().map(|(path, metadata)| (path, Stat::of(&metadata))).collect())
    }

    fn open_to_read(&self, path: &WsPath) -> Result<OpenFile, Fault> {
        self.with_files(path, |files| Ok(OpenFile::OnDisk(Arc::new(files.open(path)?.0.into_std()))))
    }
}

/// A plugin's files, by path. They stay in memory, so that a stranger's paths never reach the disk.
pub struct PackedFiles(pub BTreeMap<String, Bytes>);

impl PackedFiles {
    /// The path from `folder` of each file below it.
    fn below(&self, folder: &WsPath) -> impl Iterator<Item = &str> {
        let start = if folder.is_root() { String::new() } else { format!("{}/", folder.as_str()) };
        self.0.range(start.clone()..).map_while(move |(path, _)| path.strip_prefix(&start))
    }
}

impl Volume for PackedFiles {
    fn stat(&self, path: &WsPath) -> Result<Stat, Fault> {
        let (kind, size) = match self.0.get(path.as_str()) {
            Some(content) => (Kind::File, content.len() as u64),
            None => self.below(path).next().map(|_| (Kind::Folder, 0)).ok_or(ErrorCode::NoEntry)?,
        };
        // Python lists a folder again whenever its time changes.
        Ok(Stat { kind, size, modified: SystemTime::UNIX_EPOCH, is_executable: false })
    }

    fn list(&self, folder: &WsPath) -> Result<Vec<(WsPath, Stat)>, Fault> {
        let mut names = Vec::from_iter(self.below(folder).filter_map(|path| path.split('/').next()));
        names.sort_unstable();
        names.dedup();
        let paths = names.into_iter().filter_map(|name| folder.join(name).ok());
        paths.map(|path| self.stat(&path).map(|stat| (path, stat))).collect()
    }

    fn open_to_read(&self, path: &WsPath) -> Result<OpenFile, Fault> {
        let content = self.0.get(path.as_str()).ok_or(ErrorCode::NoEntry)?;
        Ok(OpenFile::Snapshot(content.clone(), SystemTime::UNIX_EPOCH))
    }
}
