//! The Python packages that the operator has added. Only the interpreter sees them, and it can't change them.

use std::path::Path;
use std::sync::Arc;

use cap_std::fs::Dir;
use files::{FileError, Files};
use gate::{Access, WsPath};
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::Fault;
use super::stream::OpenFile;
use super::volume::{Stat, Volume};

/// Where the interpreter finds them.
pub const PACKAGES: &str = "/site-packages";

pub struct Packages(Option<Files>);

impl Packages {
    /// If the folder doesn't exist, there are no packages.
    pub fn open(folder: &Path) -> Self {
        let handle = Dir::open_ambient_dir(folder, cap_std::ambient_authority());
        Self(handle.and_then(|handle| Files::new(Arc::new(handle), folder)).ok())
    }

    fn with_files<T>(&self, path: &WsPath, read: impl FnOnce(&Files) -> Result<T, FileError>) -> Result<T, Fault> {
        let files = self.0.as_ref().ok_or(ErrorCode::NoEntry)?;
        read(files).map_err(|error| Fault::from_file_error(Access::Read, path, error))
    }
}

impl Volume for Packages {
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
