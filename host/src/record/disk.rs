//! Changes files under `okf/`, each by one atomic step, through a handle on that folder alone.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions};

use crate::gate::{OKF, WsPath};
use crate::workspace::{FileError, Files};

/// One name is enough, since writers take turns. The next write clears one that a crash left.
const SCRATCH: &str = ".openstation.tmp";

pub struct Okf(Arc<Dir>);

impl Okf {
    pub fn open(files: &Files) -> Result<Self, FileError> {
        // Reverting the only commit can take the folder with it.
        tolerate(files.folder(&WsPath::default())?.create_dir(OKF), ErrorKind::AlreadyExists)?;
        files.folder(&WsPath::okf()).map(Self)
    }

    /// Writes the file, or deletes it. Either is on disk when this returns.
    pub fn put(&self, path: &WsPath, content: Option<&[u8]>) -> io::Result<()> {
        let folder = self.make_folder(&path.parent())?;
        tolerate(folder.remove_file(SCRATCH), ErrorKind::NotFound)?;
        match content {
            Some(content) => replace(&folder, path.name(), content).inspect_err(|_| _ = folder.remove_file(SCRATCH))?,
            None => tolerate(folder.remove_file(path.name()), ErrorKind::NotFound)?,
        }
        sync(&folder)
    }

    pub fn make_folder(&self, path: &WsPath) -> io::Result<Dir> {
        let mut parts = path.parts();
        if parts.next() != Some(OKF) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        parts.try_fold(self.0.try_clone()?, |parent, name| {
            match parent.create_dir(name) {
                Ok(()) => sync(&parent)?,
                failed => tolerate(failed, ErrorKind::AlreadyExists)?,
            }
            parent.open_dir_nofollow(name)
        })
    }

    /// A folder that has gained a file since the call looked stays.
    pub fn remove_folder(&self, path: &WsPath) -> io::Result<()> {
        let removed = self.make_folder(&path.parent())?.remove_dir(path.name());
        tolerate(tolerate(removed, ErrorKind::NotFound), ErrorKind::DirectoryNotEmpty)
    }
}

fn replace(folder: &Dir, name: &str, content: &[u8]) -> io::Result<()> {
    let mut file = folder.open_with(SCRATCH, OpenOptions::new().write(true).create_new(true))?;
    if let Ok(existing) = folder.symlink_metadata(name) {
        file.set_permissions(existing.permissions())?;
    }
    file.write_all(content)?;
    file.sync_data()?;
    folder.rename(SCRATCH, folder, name)
}

/// cap-std's folder handles can't be synced, so this opens one that can.
fn sync(folder: &Dir) -> io::Result<()> {
    folder.open(".")?.sync_all()
}

fn tolerate(result: io::Result<()>, kind: ErrorKind) -> io::Result<()> {
    result.or_else(|error| if error.kind() == kind { Ok(()) } else { Err(error) })
}
