//! Changes files under `okf/`. Each change is one atomic step, made through a handle that can reach only that folder.
//!
//! People save without taking our lock, so renaming over a file could lose a save. Instead, the file is swapped with
//! its replacement, and checked once it is under a scratch name that no other program uses. If it turns out to have
//! been saved meanwhile, it is swapped back.

mod many;

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, OpenOptions, Permissions};
use files::{FileError, Files, if_present};
use gate::{OKF, WsPath};
use rustix::fs::{RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::merge::merge;
use crate::open_writers::has_writer;
use crate::rules::MAX_FILE_BYTES;

/// The name of the scratch file. One name is enough, since only one writer holds the record's lock at a time.
const SCRATCH: &str = ".openstation.tmp";
/// How long to wait for another program to close a file. This is long enough for a save to finish, and short enough
/// that a file left open doesn't hold up other writes.
const WRITER_TIMEOUT: Duration = Duration::from_millis(300);
const MERGE_ATTEMPTS: usize = 20;

/// An open handle on the `okf/` folder.
pub struct OkfFolder {
    folder: Arc<Dir>,
    /// While many files are written at once, this folder holds their new content, and syncing waits until the end.
    prepared: Option<Dir>,
}

#[derive(Debug, thiserror::Error)]
pub enum PutError {
    #[error("someone saved it at the same moment; try again")]
    ChangedMeanwhile,
    #[error("another program has it open for writing; try again once that has closed it")]
    InUse,
    #[error("a git command is changing the files just now, and could overwrite it; try again")]
    GitIsWriting,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl OkfFolder {
    pub fn open(files: &Files) -> Result<Self, FileError> {
        // The folder may be missing, since reverting the only commit can remove it.
        ignore_error_kind(files.folder(&WsPath::default())?.create_dir(OKF), ErrorKind::AlreadyExists)?;
        Ok(Self { folder: files.folder(&WsPath::okf())?, prepared: None })
    }

    /// Writes or deletes the file, provided that it still holds `before`. The change is synced to disk when this
    /// returns.
    pub fn put(&self, path: &WsPath, before: Option<&[u8]>, after: Option<&[u8]>) -> Result<(), PutError> {
        let (folder, name) = (self.make_folder(&path.parent())?, path.name());
        ignore_error_kind(folder.remove_file(SCRATCH), ErrorKind::NotFound)?;
        let prepare = || {
            if let Some(content) = after
                && !self.take_prepared(path, &folder)
            {
                write_scratch(&folder, name, content)?;
            }
            match before {
                Some(before) => ensure_holds(&folder, name, before),
                None => rename_to_free_name(&folder, SCRATCH, &folder, name).map_err(to_put_error),
            }
        };
        prepare().inspect_err(|_| _ = folder.remove_file(SCRATCH))?;
        match before {
            Some(before) => self.swap(&folder, path, before, after),
            None => Ok(self.sync(&folder)?),
        }
    }

    /// Merges the change from `base` to `wanted` into the file's current content. Returns false if there is a conflict,
    /// or if the file can't be read or stays busy.
    pub fn merge_in(&self, path: &WsPath, base: &[u8], wanted: &[u8]) -> io::Result<bool> {
        let folder = self.make_folder(&path.parent())?;
        for _ in 0..MERGE_ATTEMPTS {
            let Ok(now) = read(&folder, path.name()) else { break };
            let Some(merged) = merge(path, base, &now, wanted) else { break };
            match self.put(path, Some(&now), Some(&merged)) {
                Err(PutError::ChangedMeanwhile) => {}
                Err(PutError::InUse | PutError::GitIsWriting) => break,
                Err(PutError::Io(error)) => return Err(error),
                Ok(()) => return Ok(true),
            }
        }
        Ok(false)
    }

    /// Removes the scratch file next to `beside`. A crash can leave a person's save under the scratch name, so content
    /// that `is_ours` doesn't recognise is renamed to a visible name instead.
    pub fn clear_scratch(
        &self,
        files: &Files,
        beside: &WsPath,
        is_ours: impl Fn(&[u8]) -> bool,
    ) -> Result<(), FileError> {
        let Some(folder) = if_present(files.folder(&beside.parent()))? else { return Ok(()) };
        match read(&folder, SCRATCH) {
            Ok(bytes) if !is_ours(&bytes) => keep_scratch(&folder, beside).map(drop)?,
            _ => _ = folder.remove_file(SCRATCH),
        }
        Ok(())
    }

    pub fn permissions_of(&self, file: &WsPath) -> io::Result<Permissions> {
        Ok(self.make_folder(&file.parent())?.symlink_metadata(file.name())?.permissions())
    }

    pub fn set_permissions(&self, file: &WsPath, permissions: Permissions) -> io::Result<()> {
        open(&self.make_folder(&file.parent())?, file.name())?.set_permissions(permissions)
    }

    /// Renames a whole folder, unless something has the new name.
    pub fn move_folder(&self, from: &WsPath, to: &WsPath) -> io::Result<()> {
        let (source, target) = (self.make_folder(&from.parent())?, self.make_folder(&to.parent())?);
        rename_to_free_name(&source, from.name(), &target, to.name())?;
        sync(&target)
    }

    pub fn make_folder(&self, path: &WsPath) -> io::Result<Dir> {
        let mut parts = path.parts();
        if parts.next() != Some(OKF) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        parts.try_fold(self.folder.try_clone()?, |parent, name| {
            match parent.create_dir(name) {
                Ok(()) => self.sync(&parent)?,
                failed => ignore_error_kind(failed, ErrorKind::AlreadyExists)?,
            }
            parent.open_dir_nofollow(name)
        })
    }

    /// Removes an empty folder. If the folder has gained a file since the caller checked, it stays.
    pub fn remove_folder(&self, path: &WsPath) -> io::Result<()> {
        let removed = self.make_folder(&path.parent())?.remove_dir(path.name());
        ignore_error_kind(ignore_error_kind(removed, ErrorKind::NotFound), ErrorKind::DirectoryNotEmpty)
    }

    fn sync(&self, folder: &Dir) -> io::Result<()> {
        if self.prepared.is_some() { Ok(()) } else { sync(folder) }
    }

    /// Swaps the file with the scratch file or, if there is no `after`, moves it to the scratch name. Puts the file
    /// back if it no longer holds `before`.
    fn swap(&self, folder: &Dir, path: &WsPath, before: &[u8], after: Option<&[u8]>) -> Result<(), PutError> {
        let name = path.name();
        let swapped = if after.is_some() { exchange(folder, name) } else { folder.rename(name, folder, SCRATCH) };
        match swapped {
            // If the filesystem can't swap files, rely on the check that `put` has just made.
            Err(error) if is_unsupported(&error) => {
                return Ok(folder.rename(SCRATCH, folder, name).and_then(|()| sync(folder))?);
            }
            swapped => swapped.inspect_err(|_| _ = folder.remove_file(SCRATCH)).map_err(to_put_error)?,
        }
        // The second check catches a program that had looked up the old file but hadn't yet opened it.
        let check_old_file = || ensure_holds(folder, SCRATCH, before);
        let refusal = match check_old_file().and_then(|()| Ok(self.sync(folder)?)).and_then(|()| check_old_file()) {
            // `git clean` may have deleted the old file, and then there is nothing to put back.
            Err(refusal) if folder.symlink_metadata(SCRATCH).is_ok() => refusal,
            _ => return Ok(ignore_error_kind(folder.remove_file(SCRATCH), ErrorKind::NotFound)?),
        };

        // The same inode goes back, so a program that has it open goes on writing to the right file.
        if rename_to_free_name(folder, SCRATCH, folder, name).is_err() {
            let _ = exchange(folder, name).and_then(|()| sync(folder));
            self.recover_save_from_scratch(folder, path, after.unwrap_or_default())?;
        }
        sync(folder)?;
        Err(refusal)
    }

    /// Disposes of our version after it has been swapped back out. A person may have saved over it while it was in
    /// place. Such a save is merged into the file or, failing that, kept next to it.
    fn recover_save_from_scratch(&self, folder: &Dir, path: &WsPath, ours: &[u8]) -> io::Result<()> {
        if ensure_holds(folder, SCRATCH, ours).is_ok() {
            return ignore_error_kind(folder.remove_file(SCRATCH), ErrorKind::NotFound);
        }
        let copy = keep_scratch(folder, path)?;
        let saved = read(folder, &copy)?;
        if self.merge_in(path, ours, &saved)? && ensure_holds(folder, &copy, &saved).is_ok() {
            folder.remove_file(&copy)?;
        }
        Ok(())
    }
}

fn write_scratch(folder: &Dir, name: &str, content: &[u8]) -> io::Result<()> {
    let mut file = folder.open_with(SCRATCH, OpenOptions::new().write(true).create_new(true))?;
    if let Ok(existing) = folder.symlink_metadata(name) {
        file.set_permissions(existing.permissions())?;
    }
    file.write_all(content)?;
    file.sync_data()
}

/// Renames the scratch file to a name that a person will notice, and returns that name.
fn keep_scratch(folder: &Dir, beside: &WsPath) -> io::Result<String> {
    let extension = beside.name().rsplit_once('.').map_or("txt", |(_, extension)| extension);
    let name = format!("saved-by-hand-{}.{extension:.16}", base::random::hex(4));
    folder.rename(SCRATCH, folder, &name).map(|()| name)
}

/// Fails unless the file holds exactly `expected` and no program has it open for writing.
fn ensure_holds(folder: &Dir, name: &str, expected: &[u8]) -> Result<(), PutError> {
    let (file, started) = (open(folder, name).map_err(to_put_error)?, Instant::now());
    while has_writer(&file) {
        if started.elapsed() > WRITER_TIMEOUT {
            return Err(PutError::InUse);
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    let mut found = Vec::with_capacity(expected.len() + 1);
    file.take(expected.len() as u64 + 1).read_to_end(&mut found)?;
    if found == expected { Ok(()) } else { Err(PutError::ChangedMeanwhile) }
}

fn open(folder: &Dir, name: &str) -> io::Result<File> {
    folder.open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))
}

fn read(folder: &Dir, name: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(folder, name)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn exchange(folder: &Dir, name: &str) -> io::Result<()> {
    Ok(renameat_with(folder, SCRATCH, folder, name, RenameFlags::EXCHANGE)?)
}

fn rename_to_free_name(source: &Dir, from: &str, target: &Dir, to: &str) -> io::Result<()> {
    match renameat_with(source, from, target, to, RenameFlags::NOREPLACE).map_err(io::Error::from) {
        Err(error) if is_unsupported(&error) => match target.symlink_metadata(to) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => source.rename(from, target, to),
        },
        renamed => renamed,
    }
}

/// Whether a rename failed because of its flags, which NFS and some FUSE filesystems don't support.
fn is_unsupported(error: &io::Error) -> bool {
    Errno::from_io_error(error).is_some_and(|code| [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&code))
}

/// Treats a file that has unexpectedly appeared or disappeared as someone else's change.
fn to_put_error(error: io::Error) -> PutError {
    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) {
        PutError::ChangedMeanwhile
    } else {
        error.into()
    }
}

/// cap-std's folder handles can't be synced, so this opens one that can.
fn sync(folder: &Dir) -> io::Result<()> {
    folder.open(".")?.sync_all()
}

fn ignore_error_kind(result: io::Result<()>, kind: ErrorKind) -> io::Result<()> {
    result.or_else(|error| if error.kind() == kind { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Fixture {
        _scratch: tempfile::TempDir,
        okf: OkfFolder,
        path: WsPath,
    }

    /// Creates a folder in which `okf/a.txt` holds `text`.
    fn fixture(text: &str) -> Fixture {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Dir::open_ambient_dir(&scratch, cap_std::ambient_authority()).unwrap();
        folder.write("a.txt", text).unwrap();
        Fixture {
            _scratch: scratch,
            okf: OkfFolder { folder: folder.into(), prepared: None },
            path: WsPath::parse("okf/a.txt").unwrap(),
        }
    }

    impl Fixture {
        fn texts(&self) -> Vec<String> {
            let names = self.okf.folder.entries().unwrap().map(|entry| entry.unwrap().file_name());
            let mut texts: Vec<_> = names.map(|name| self.okf.folder.read_to_string(name).unwrap()).collect();
            texts.sort();
            texts
        }
    }

    #[test]
    fn a_file_that_is_not_as_expected_stays() {
        let fixture = fixture("saved");
        for (before, after) in [(Some("old"), Some("new")), (Some("save"), None), (None, Some("new"))] {
            let put = fixture.okf.put(&fixture.path, before.map(str::as_bytes), after.map(str::as_bytes));
            assert!(matches!(put, Err(PutError::ChangedMeanwhile)));
            assert_eq!(fixture.texts(), ["saved"]);
        }
    }

    #[test]
    fn a_save_that_lands_after_the_last_look_is_put_back() {
        for after in [Some(&b"new"[..]), None] {
            let fixture = fixture("saved");
            after.inspect(|content| write_scratch(&fixture.okf.folder, "a.txt", content).unwrap());
            assert!(matches!(
                fixture.okf.swap(&fixture.okf.folder, &fixture.path, b"old", after),
                Err(PutError::ChangedMeanwhile)
            ));
            assert_eq!(fixture.texts(), ["saved"]);
        }
    }

    #[test]
    fn a_second_save_that_lands_on_our_version_is_merged_or_kept_beside_it() {
        for (second, texts) in [
            ("old\nagent\nsecond\n", &["old\nfirst\nsecond\n"][..]),
            ("old\nedited\n", &["old\nedited\n", "old\nfirst\n"]),
        ] {
            let fixture = fixture("old\nfirst\n");
            write_scratch(&fixture.okf.folder, "a.txt", second.as_bytes()).unwrap();
            assert!(fixture.okf.swap(&fixture.okf.folder, &fixture.path, b"old\n", Some(b"old\nagent\n")).is_err());
            assert_eq!(fixture.texts(), texts);
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_program_that_has_the_file_open_goes_on_writing_to_it() {
        let fixture = fixture("old");
        let mut editor = fixture.okf.folder.open_with("a.txt", OpenOptions::new().append(true)).unwrap();
        assert!(matches!(fixture.okf.put(&fixture.path, Some(b"old"), Some(b"new")), Err(PutError::InUse)));
        write_scratch(&fixture.okf.folder, "a.txt", b"new").unwrap();
        assert!(matches!(
            fixture.okf.swap(&fixture.okf.folder, &fixture.path, b"old", Some(b"new")),
            Err(PutError::InUse)
        ));
        editor.write_all(b", and more").unwrap();
        assert_eq!(fixture.texts(), ["old, and more"]);
    }
}
