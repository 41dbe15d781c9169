//! Opens workspace files through directory handles, without following links. The caller must check the gate first.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::{DirExt, FollowSymlinks, MetadataExt, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, Metadata, OpenOptions};
use gate::WsPath;
use parking_lot::Mutex;
use unicode_normalization::UnicodeNormalization;

use crate::private::{PrivateFiles, is_state_database, is_state_folder};

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{0} is a symbolic link, and links are never followed; use the real path")]
    Symlink(WsPath),
    #[error("{0} has other hard links, which can't be judged; replace it with a copy")]
    HardLink(WsPath),
    #[error("{0} is another name for var/, .git or a credentials file (the floor, which no rule lifts)")]
    Private(WsPath),
    #[error("{0} is a copy of var/, the platform's own state (the floor, which no rule lifts)")]
    StateCopy(WsPath),
    #[error("{0} is neither a regular file nor a folder")]
    Special(WsPath),
    #[error("it is larger than the limit of {0} bytes")]
    TooLarge(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl FileError {
    pub fn is_refusal(&self) -> bool {
        !matches!(self, Self::TooLarge(_) | Self::Io(_))
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Io(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory))
    }
}

/// Turns "no such file" into `None`.
pub fn if_present<T>(result: Result<T, FileError>) -> Result<Option<T>, FileError> {
    match result {
        Err(error) if error.is_absent() => Ok(None),
        result => result.map(Some),
    }
}

/// A view of the workspace's files. Keep it only briefly, because it looks up the private inodes once, when it is made.
pub struct Files {
    root: Arc<Dir>,
    private: PrivateFiles,
    /// `var/proposed/`, where the record keeps a copy of each hidden notebook's settings.
    proposals: PathBuf,
    /// Caches the last folder that was opened, because a directory walk tends to open many files in one folder.
    last_folder: Mutex<(WsPath, Arc<Dir>)>,
}

impl Files {
    pub fn new(root: Arc<Dir>, root_path: &Path) -> io::Result<Self> {
        let private = PrivateFiles::find(root_path)?;
        let proposals = root_path.join("var/proposed");
        Ok(Self { last_folder: Mutex::new((WsPath::default(), root.clone())), root, private, proposals })
    }

    /// The path of the saved copy of a hidden notebook's settings.
    pub fn proposal_copy(&self, slug: &str) -> PathBuf {
        self.proposals.join(slug)
    }

    /// The saved copy of a notebook's settings, from the last time that it was seen to be hidden.
    pub fn remembered_proposal(&self, slug: &str) -> Option<Vec<u8>> {
        std::fs::read(self.proposal_copy(slug)).ok()
    }

    /// The slugs of the notebooks that have a saved copy of their settings.
    pub fn remembered_proposals(&self) -> Vec<String> {
        let entries = self.proposals.read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|slug| !slug.starts_with('.')).collect()
    }

    pub fn folder(&self, path: &WsPath) -> Result<Arc<Dir>, FileError> {
        let mut last = self.last_folder.lock();
        if last.0 == *path {
            return Ok(last.1.clone());
        }
        let (mut reached, mut folder) = (WsPath::default(), self.root.clone());
        for name in path.parts() {
            reached = reached.join(name).map_err(io::Error::other)?;
            let next = folder.open_dir_nofollow(name).map_err(|error| explain_open_error(&folder, &reached, error))?;
            self.check_entry(&folder, &reached, &next.dir_metadata()?)?;
            folder = Arc::new(next);
        }
        *last = (reached, folder.clone());
        Ok(folder)
    }

    pub fn metadata(&self, path: &WsPath) -> Result<Metadata, FileError> {
        let folder = self.folder(&path.parent())?;
        let metadata = if path.is_root() { folder.dir_metadata()? } else { folder.symlink_metadata(path.name())? };
        self.check_entry(&folder, path, &metadata)?;
        Ok(metadata)
    }

    pub fn open(&self, path: &WsPath) -> Result<(File, Metadata), FileError> {
        let folder = self.folder(&path.parent())?;
        // Non-blocking, so that a pipe is refused instead of waited on.
        let options = OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true).clone();
        let file = folder.open_with(path.name(), &options).map_err(|error| explain_open_error(&folder, path, error))?;
        let metadata = file.metadata()?;
        self.check_entry(&folder, path, &metadata)?;
        if metadata.is_dir() {
            Err(io::Error::from(io::ErrorKind::IsADirectory).into())
        } else if is_state_database(&file, metadata.len()) {
            Err(FileError::StateCopy(path.clone()))
        } else {
            Ok((file, metadata))
        }
    }

    pub fn read(&self, path: &WsPath, max_bytes: u64) -> Result<Vec<u8>, FileError> {
        let (file, metadata) = self.open(path)?;
        if metadata.len() > max_bytes {
            return Err(FileError::TooLarge(max_bytes));
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(max_bytes).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Lists a folder's entries in name order. It leaves out links, special files and private files.
    pub fn list(&self, path: &WsPath) -> Result<Vec<(WsPath, Metadata)>, FileError> {
        let folder = self.folder(path)?;
        let mut entries: Vec<_> = (folder.entries()?.flatten())
            .filter_map(|entry| Some((path.join(entry.file_name().to_str()?).ok()?, entry.metadata().ok()?)))
            .filter(|(path, metadata)| self.check_entry(&folder, path, metadata).is_ok())
            .collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// Spells each part of `path` as it is stored, if that differs only in Unicode form. macOS often stores `é` as two
    /// characters, and people type one.
    pub fn stored_spelling(&self, path: &WsPath) -> WsPath {
        if path.as_str().is_ascii() {
            return path.clone();
        }
        let respell = |folder: WsPath, name: &str| {
            let twin = || {
                let has_two_forms = name.nfc().ne(name.nfd());
                let entries =
                    self.folder(&folder).ok().filter(|it| has_two_forms && it.symlink_metadata(name).is_err())?;
                let names = entries.entries().ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
                names.filter(|stored| !stored.is_ascii() && stored.nfc().eq(name.nfc())).min()
            };
            folder.join(twin().as_deref().unwrap_or(name))
        };
        path.parts().try_fold(WsPath::default(), respell).unwrap_or_else(|_| path.clone())
    }

    fn check_entry(&self, parent: &Dir, path: &WsPath, metadata: &Metadata) -> Result<(), FileError> {
        let problem = match metadata {
            _ if metadata.is_symlink() => FileError::Symlink,
            _ if self.private.includes(metadata) => FileError::Private,
            _ if metadata.is_dir() && !path.is_root() && is_state_folder(parent, path.name()) => FileError::StateCopy,
            _ if metadata.is_dir() => return Ok(()),
            _ if !metadata.is_file() => FileError::Special,
            _ if metadata.nlink() > 1 => FileError::HardLink,
            _ => return Ok(()),
        };
        Err(problem(path.clone()))
    }
}

/// Turns a failure to open a link into `FileError::Symlink`. Systems use different error numbers for that failure, so
/// this checks the file itself.
fn explain_open_error(folder: &Dir, path: &WsPath, error: io::Error) -> FileError {
    match folder.symlink_metadata(path.name()) {
        Ok(metadata) if metadata.is_symlink() => FileError::Symlink(path.clone()),
        _ => error.into(),
    }
}
