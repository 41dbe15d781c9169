//! The floor's private files, known by device and inode, so that `var -> state` hides `state/` too.

use std::path::Path;
use std::{fs, io};

use cap_fs_ext::MetadataExt;

use crate::gate::floor;

pub struct PrivateFiles(Vec<(u64, u64)>);

impl PrivateFiles {
    /// Looks each one up by its ambient path, following links wherever they lead.
    pub fn survey(root: &Path) -> io::Result<Self> {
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
                paths.extend(fs::read_to_string(entry.path())?.strip_prefix("gitdir:").map(|to| root.join(to.trim())));
            }
        }
        let found = paths.iter().filter_map(|path| fs::metadata(path).ok());
        Ok(Self(found.map(|metadata| (metadata.dev(), metadata.ino())).collect()))
    }

    pub fn includes(&self, metadata: &impl MetadataExt) -> bool {
        self.0.contains(&(metadata.dev(), metadata.ino()))
    }
}
