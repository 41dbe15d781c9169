//! Changes files under `okf/`, each by one atomic step, through a handle on that folder alone.
//!
//! People save without taking our lock. So a file is never renamed over: it is swapped with its replacement, and
//! looked at once it is out of everyone's reach. If a save got in first, it is swapped back.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, OpenOptions};
use files::{FileError, Files, if_present};
use gate::{OKF, WsPath};
use rustix::fs::{RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::merge::merge;
use crate::open_writers::has_writer;
use crate::rules::MAX_FILE_BYTES;

/// One name is enough, since writers take turns.
const SCRATCH: &str = ".openstation.tmp";
/// Long enough for a save to finish, and short enough that a file left open holds up no other write.
const WRITER_PATIENCE: Duration = Duration::from_millis(300);
const MERGE_ATTEMPTS: usize = 20;

pub struct Okf(Arc<Dir>);

#[derive(Debug, thiserror::Error)]
pub enum PutError {
    #[error("someone saved it at the same moment; try again")]
    Overtaken,
    #[error("another program has it open for writing; try again once that has closed it")]
    InUse,
    #[error("a git command is changing the files just now, and could overwrite it; try again")]
    GitAtWork,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Okf {
    pub fn open(files: &Files) -> Result<Self, FileError> {
        // Reverting the only commit can take the folder with it.
        tolerate(files.folder(&WsPath::default())?.create_dir(OKF), ErrorKind::AlreadyExists)?;
        files.folder(&WsPath::okf()).map(Self)
    }

    /// Writes the file, or deletes it, provided that it is still `before`. Either is on disk when this returns.
    pub fn put(&self, path: &WsPath, before: Option<&[u8]>, after: Option<&[u8]>) -> Result<(), PutError> {
        let (folder, name) = (self.make_folder(&path.parent())?, path.name());
        tolerate(folder.remove_file(SCRATCH), ErrorKind::NotFound)?;
        let prepare = || {
            after.map(|content| write_scratch(&folder, name, content)).transpose()?;
            match before {
                Some(before) => ensure_holds(&folder, name, before),
                None => rename_to_free_name(&folder, SCRATCH, &folder, name).map_err(blame_a_save),
            }
        };
        prepare().inspect_err(|_| _ = folder.remove_file(SCRATCH))?;
        match before {
            Some(before) => self.swap(&folder, path, before, after),
            None => Ok(sync(&folder)?),
        }
    }

    /// Makes the change from `base` to `wanted` in the file as it is by now. False if that conflicts.
    pub fn merge_in(&self, path: &WsPath, base: &[u8], wanted: &[u8]) -> io::Result<bool> {
        let folder = self.make_folder(&path.parent())?;
        for _ in 0..MERGE_ATTEMPTS {
            let Ok(now) = read(&folder, path.name()) else { break };
            let Some(merged) = merge(path, base, &now, wanted) else { break };
            match self.put(path, Some(&now), Some(&merged)) {
                Err(PutError::Overtaken) => {}
                Err(PutError::InUse | PutError::GitAtWork) => break,
                Err(PutError::Io(error)) => return Err(error),
                Ok(()) => return Ok(true),
            }
        }
        Ok(false)
    }

    /// A crash can leave a person's save under the scratch name. Unless `is_ours`, it gets a name that they will see.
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

    /// Trades the file for the scratch file, or for nothing if there is no `after`.
    fn swap(&self, folder: &Dir, path: &WsPath, before: &[u8], after: Option<&[u8]>) -> Result<(), PutError> {
        let name = path.name();
        match if after.is_some() { exchange(folder, name) } else { folder.rename(name, folder, SCRATCH) } {
            // Where the filesystem can't swap, the look just before has to do.
            Err(error) if is_unsupported(&error) => {
                return Ok(folder.rename(SCRATCH, folder, name).and_then(|()| sync(folder))?);
            }
            swapped => swapped.inspect_err(|_| _ = folder.remove_file(SCRATCH)).map_err(blame_a_save)?,
        }
        // The second look catches a program that had found the old file, and hadn't yet opened it.
        let look = || ensure_holds(folder, SCRATCH, before);
        let refusal = match look().and_then(|()| Ok(sync(folder)?)).and_then(|()| look()) {
            // `git clean` may have taken the old file, and then there is nothing to put back.
            Err(refusal) if folder.symlink_metadata(SCRATCH).is_ok() => refusal,
            _ => return Ok(tolerate(folder.remove_file(SCRATCH), ErrorKind::NotFound)?),
        };

        // The same inode goes back, so a program that has it open goes on writing to the right file.
        if rename_to_free_name(folder, SCRATCH, folder, name).is_err() {
            let _ = exchange(folder, name).and_then(|()| sync(folder));
            self.fold_in_scratch(folder, path, after.unwrap_or_default())?;
        }
        sync(folder)?;
        Err(refusal)
    }

    /// While our version stood in for the file, another save may have landed on it.
    fn fold_in_scratch(&self, folder: &Dir, path: &WsPath, ours: &[u8]) -> io::Result<()> {
        if ensure_holds(folder, SCRATCH, ours).is_ok() {
            return tolerate(folder.remove_file(SCRATCH), ErrorKind::NotFound);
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

fn keep_scratch(folder: &Dir, beside: &WsPath) -> io::Result<String> {
    let extension = beside.name().rsplit_once('.').map_or("txt", |(_, extension)| extension);
    let name = format!("saved-by-hand-{}.{extension:.16}", base::random::hex(4));
    folder.rename(SCRATCH, folder, &name).map(|()| name)
}

/// Fails unless the file has these bytes, and nobody is about to add to them.
fn ensure_holds(folder: &Dir, name: &str, expected: &[u8]) -> Result<(), PutError> {
    let (file, started) = (open(folder, name).map_err(blame_a_save)?, Instant::now());
    while has_writer(&file) {
        if started.elapsed() > WRITER_PATIENCE {
            return Err(PutError::InUse);
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    let mut found = Vec::with_capacity(expected.len() + 1);
    file.take(expected.len() as u64 + 1).read_to_end(&mut found)?;
    if found == expected { Ok(()) } else { Err(PutError::Overtaken) }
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

/// NFS and some FUSE filesystems take no flags with a rename.
fn is_unsupported(error: &io::Error) -> bool {
    Errno::from_io_error(error).is_some_and(|code| [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&code))
}

/// A file that has just come or gone is someone else's doing.
fn blame_a_save(error: io::Error) -> PutError {
    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) {
        PutError::Overtaken
    } else {
        error.into()
    }
}

/// cap-std's folder handles can't be synced, so this opens one that can.
fn sync(folder: &Dir) -> io::Result<()> {
    folder.open(".")?.sync_all()
}

fn tolerate(result: io::Result<()>, kind: ErrorKind) -> io::Result<()> {
    result.or_else(|error| if error.kind() == kind { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Scene {
        _scratch: tempfile::TempDir,
        okf: Okf,
        path: WsPath,
    }

    /// `okf/a.txt` holds `text`.
    fn scene(text: &str) -> Scene {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Dir::open_ambient_dir(&scratch, cap_std::ambient_authority()).unwrap();
        folder.write("a.txt", text).unwrap();
        Scene { _scratch: scratch, okf: Okf(folder.into()), path: WsPath::parse("okf/a.txt").unwrap() }
    }

    impl Scene {
        fn texts(&self) -> Vec<String> {
            let names = self.okf.0.entries().unwrap().map(|entry| entry.unwrap().file_name());
            let mut texts: Vec<_> = names.map(|name| self.okf.0.read_to_string(name).unwrap()).collect();
            texts.sort();
            texts
        }
    }

    #[test]
    fn a_file_that_is_not_as_expected_stays() {
        let scene = scene("saved");
        for (before, after) in [(Some("old"), Some("new")), (Some("save"), None), (None, Some("new"))] {
            let put = scene.okf.put(&scene.path, before.map(str::as_bytes), after.map(str::as_bytes));
            assert!(matches!(put, Err(PutError::Overtaken)));
            assert_eq!(scene.texts(), ["saved"]);
        }
    }

    #[test]
    fn a_save_that_lands_after_the_last_look_is_put_back() {
        for after in [Some(&b"new"[..]), None] {
            let scene = scene("saved");
            after.inspect(|content| write_scratch(&scene.okf.0, "a.txt", content).unwrap());
            assert!(matches!(scene.okf.swap(&scene.okf.0, &scene.path, b"old", after), Err(PutError::Overtaken)));
            assert_eq!(scene.texts(), ["saved"]);
        }
    }

    #[test]
    fn a_second_save_that_lands_on_our_version_is_merged_or_kept_beside_it() {
        for (second, texts) in [
            ("old\nagent\nsecond\n", &["old\nfirst\nsecond\n"][..]),
            ("old\nedited\n", &["old\nedited\n", "old\nfirst\n"]),
        ] {
            let scene = scene("old\nfirst\n");
            write_scratch(&scene.okf.0, "a.txt", second.as_bytes()).unwrap();
            assert!(scene.okf.swap(&scene.okf.0, &scene.path, b"old\n", Some(b"old\nagent\n")).is_err());
            assert_eq!(scene.texts(), texts);
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_program_that_has_the_file_open_goes_on_writing_to_it() {
        let scene = scene("old");
        let mut typist = scene.okf.0.open_with("a.txt", OpenOptions::new().append(true)).unwrap();
        assert!(matches!(scene.okf.put(&scene.path, Some(b"old"), Some(b"new")), Err(PutError::InUse)));
        write_scratch(&scene.okf.0, "a.txt", b"new").unwrap();
        assert!(matches!(scene.okf.swap(&scene.okf.0, &scene.path, b"old", Some(b"new")), Err(PutError::InUse)));
        typist.write_all(b", and more").unwrap();
        assert_eq!(scene.texts(), ["old, and more"]);
    }
}
