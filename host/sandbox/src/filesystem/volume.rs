//! What each part of a guest's filesystem implements: the workspace, scratch space, and the parts that are read-only.

use std::sync::Arc;
use std::time::SystemTime;

use cap_std::fs::PermissionsExt;
use gate::{Kind, WsPath};
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};

use super::Fault;
use super::buffer::{Buffer, Quota};
use super::stream::OpenFile;

#[derive(Clone, Copy)]
pub struct Stat {
    pub kind: Kind,
    pub size: u64,
    pub modified: SystemTime,
    pub is_executable: bool,
}

impl Stat {
    /// For a file or a folder that isn't on disk.
    pub fn in_memory(kind: Kind, size: u64) -> Self {
        Self { kind, size, modified: SystemTime::now(), is_executable: false }
    }

    pub fn of(metadata: &cap_std::fs::Metadata) -> Self {
        Self {
            kind: if metadata.is_dir() { Kind::Folder } else { Kind::File },
            size: metadata.len(),
            modified: metadata.modified().map_or(SystemTime::UNIX_EPOCH, |time| time.into_std()),
            is_executable: metadata.permissions().mode() & 0o100 != 0,
        }
    }
}

/// Paths are from the volume's own root. A volume is read-only unless it implements the operations that write.
pub trait Volume {
    fn stat(&self, path: &WsPath) -> Result<Stat, Fault>;

    /// Lists a folder's entries in name order.
    fn list(&self, folder: &WsPath) -> Result<Vec<(WsPath, Stat)>, Fault>;

    fn open_to_read(&self, path: &WsPath) -> Result<OpenFile, Fault>;

    /// Opens a file to read it, or returns `None` for a folder.
    fn open(&self, path: &WsPath) -> Result<Option<OpenFile>, Fault> {
        // Most opens are of a file and succeed. For the rest, `stat` decides what the guest may learn.
        match self.open_to_read(path) {
            Ok(file) => Ok(Some(file)),
            Err(_) if self.stat(path)?.kind == Kind::Folder => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    fn read_whole(&self, path: &WsPath, max_bytes: u64) -> Result<Vec<u8>, Fault> {
        let file = self.open(path)?.ok_or(ErrorCode::IsDirectory)?;
        Ok(file.read_whole(max_bytes).map_err(ErrorCode::from)?.ok_or(ErrorCode::FileTooLarge)?)
    }

    fn open_to_write(&self, _: &WsPath, _: OpenFlags) -> Result<Arc<Buffer>, Fault> {
        Err(ErrorCode::ReadOnly.into())
    }

    fn make_folder(&self, path: &WsPath) -> Result<(), Fault> {
        Err(if self.stat(path).is_ok() { ErrorCode::Exist } else { ErrorCode::ReadOnly }.into())
    }

    fn remove(&self, _: &WsPath, _: Kind) -> Result<(), Fault> {
        Err(ErrorCode::ReadOnly.into())
    }

    fn rename(&self, _from: &WsPath, _to: &WsPath) -> Result<(), Fault> {
        Err(ErrorCode::ReadOnly.into())
    }

    /// Succeeds if the path exists and may be changed.
    fn check_writable(&self, _: &WsPath) -> Result<(), Fault> {
        Err(ErrorCode::ReadOnly.into())
    }
}

pub const NULL_DEVICE: &str = "/dev/null";

/// An empty file. What is written to it counts towards the quota until it is closed, and is then dropped.
pub struct NullDevice<'a>(pub &'a Arc<Quota>);

impl Volume for NullDevice<'_> {
    fn stat(&self, _: &WsPath) -> Result<Stat, Fault> {
        Ok(Stat::in_memory(Kind::File, 0))
    }

    fn list(&self, _: &WsPath) -> Result<Vec<(WsPath, Stat)>, Fault> {
        Err(ErrorCode::NotDirectory.into())
    }

    fn open_to_read(&self, _: &WsPath) -> Result<OpenFile, Fault> {
        Ok(OpenFile::Snapshot(Default::default(), SystemTime::now()))
    }

    fn open_to_write(&self, _: &WsPath, _: OpenFlags) -> Result<Arc<Buffer>, Fault> {
        Ok(Buffer::new(self.0, Vec::new())?)
    }
}

/// The folders that lead to the workspace. Each looks empty, whatever it really holds.
pub struct AboveRoot;

impl Volume for AboveRoot {
    fn stat(&self, _: &WsPath) -> Result<Stat, Fault> {
        Ok(Stat::in_memory(Kind::Folder, 0))
    }

    fn list(&self, _: &WsPath) -> Result<Vec<(WsPath, Stat)>, Fault> {
        Ok(Vec::new())
    }

    fn open_to_read(&self, _: &WsPath) -> Result<OpenFile, Fault> {
        Err(ErrorCode::IsDirectory.into())
    }
}
