//! Recognizes the files that the floor keeps private.
//!
//! Private files are recognized by device and inode, so a link `var -> state` hides `state/` too. Copies of `var/` are
//! recognized by their contents.

use std::path::Path;
use std::{fs, io};

use cap_fs_ext::MetadataExt;
use cap_std::fs::{Dir, File, FileExt};
use gate::floor;

/// SQLite stores the definitions of a database's first tables within this many bytes of the start of the file.
const SCHEMA_BYTES: usize = 256 << 10;

pub struct PrivateFiles(Vec<(u64, u64)>);

impl PrivateFiles {
    /// Looks up each private file by its ordinary path, following links even if they leave the workspace.
    pub fn find(root: &Path) -> io::Result<Self> {
        let mut paths = Vec::new();
        for entry in fs::read_dir(root)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
            let fixed = floor::PRIVATE.iter().filter(|private| private.split('/').next() == Some(&name));
            paths.extend(fixed.map(|private| root.join(private)));
            if floor::is_env_variant(&name) {
                paths.push(entry.path());
            }
            // A `.git` file points at the real git folder.
            if name == ".git" && entry.file_type()?.is_file() {
                let text = fs::read_to_string(entry.path())?;
                if let Some(target) = text.strip_prefix("gitdir:") {
                    paths.push(root.join(target.trim()));
                }
            }
        }
        let found = paths.iter().filter_map(|path| fs::metadata(path).ok());
        Ok(Self(found.map(|metadata| (metadata.dev(), metadata.ino())).collect()))
    }

    pub fn includes(&self, metadata: &impl MetadataExt) -> bool {
        self.0.contains(&(metadata.dev(), metadata.ino()))
    }
}

/// Whether the folder `name` in `parent` is a copy of `var/`, or is another workspace's `var/`.
pub fn is_state_folder(parent: &Dir, name: &str) -> bool {
    ["setup.lock", "state.db"].iter().all(|file| parent.symlink_metadata(Path::new(name).join(file)).is_ok())
}

/// Whether a file is a backup of `var/state.db`, under any name.
pub fn is_state_database(file: &File, size: u64) -> bool {
    let read = |length: usize| {
        let mut bytes = vec![0; length.min(size as usize)];
        file.read_exact_at(&mut bytes, 0).map(|()| bytes).unwrap_or_default()
    };
    // A database is a whole number of pages, so checking the size first avoids reading most other files.
    size.is_multiple_of(512)
        && read(16) == b"SQLite format 3\0"
        && memchr::memmem::find(&read(SCHEMA_BYTES), b"CREATE TABLE plugin_state").is_some()
}
