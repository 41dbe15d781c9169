//! Writes many files with two syncs in all. One at a time, each file takes two, and a move can rewrite thousands.

use std::io::{self, Write};

use anyhow::{Context, Result};
use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use gate::WsPath;

use super::{OkfFolder, SCRATCH};
use crate::state::FileChange;
use crate::version_of;

/// The folder in `okf/` where each file's new content waits until all of it is safely on disk.
const PREPARED: &str = ".openstation.prepared";
/// Syncing a whole filesystem also waits for other programs' writes, so it is worth it only from this many files.
const MANY: usize = 32;

impl OkfFolder {
    /// Makes the changes in order, and counts in `made` those that succeeded.
    pub fn put_each(&self, changes: &[FileChange], made: &mut usize) -> Result<()> {
        let is_many = changes.len() >= MANY && cfg!(target_os = "linux");
        // If the content can't be prepared, the files are written one at a time, which reports any lasting fault.
        let writer =
            Self { folder: self.folder.clone(), prepared: is_many.then(|| self.prepare(changes).ok()).flatten() };
        let written = changes.iter().try_for_each(|FileChange { path, before, after }| {
            writer.put(path, before.as_deref(), after.as_deref()).with_context(|| format!("can't write {path}"))?;
            *made += 1;
            Ok(())
        });
        if is_many {
            self.clear_prepared();
        }
        let synced = writer.prepared.map_or(Ok(()), |_| sync_filesystem(&self.folder));
        written.and(synced.context("can't sync okf/ to its disk"))
    }

    pub fn clear_prepared(&self) {
        let _ = self.folder.remove_dir_all(PREPARED);
    }

    /// Makes the content that was prepared for `path` the scratch file in its `folder`. Returns whether there was any.
    pub(super) fn take_prepared(&self, path: &WsPath, folder: &Dir) -> bool {
        let Some(prepared) = &self.prepared else { return false };
        let name = prepared_name(path);
        let keep_mode = |existing: cap_std::fs::Metadata| prepared.set_permissions(&name, existing.permissions());
        folder.symlink_metadata(path.name()).map_or(Ok(()), keep_mode).is_ok()
            && prepared.rename(&name, folder, SCRATCH).is_ok()
    }

    fn prepare(&self, changes: &[FileChange]) -> io::Result<Dir> {
        self.clear_prepared();
        self.folder.create_dir(PREPARED)?;
        let prepared = self.folder.open_dir_nofollow(PREPARED)?;
        // This keeps the folder out of any `git add -A` that a person runs meanwhile.
        prepared.write(".gitignore", "*\n")?;
        for FileChange { path, after, .. } in changes {
            if let Some(content) = after {
                prepared.create(prepared_name(path))?.write_all(content)?;
            }
        }
        sync_filesystem(&prepared).map(|()| prepared)
    }
}

fn prepared_name(path: &WsPath) -> String {
    version_of(path.as_str().as_bytes())
}

#[cfg(target_os = "linux")]
fn sync_filesystem(folder: &Dir) -> io::Result<()> {
    Ok(rustix::fs::syncfs(folder.open(".")?)?)
}

#[cfg(not(target_os = "linux"))]
fn sync_filesystem(_: &Dir) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
