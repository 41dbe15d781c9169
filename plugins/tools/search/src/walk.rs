use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use openstation_sdk::{Error, Result, files};
use unicode_normalization::UnicodeNormalization;

/// Visits files in name order. It opens only entries that a folder listing showed, so the host has nothing to refuse.
pub struct Walk {
    obeys_gitignore: bool,
    ignores: Vec<Gitignore>,
}

impl Walk {
    pub fn new(obeys_gitignore: bool) -> Self {
        Self { obeys_gitignore, ignores: Vec::new() }
    }

    /// `start` is a file or a folder, and empty for the workspace root.
    pub fn run(&mut self, start: &Path, mut visit: impl FnMut(&Path) -> ControlFlow<()>) -> Result<()> {
        let metadata = files::stat(start).map_err(|error| Error::at_path(start.display(), error))?;
        let _ = if metadata.is_folder { self.folder(start, &mut visit) } else { visit(start) };
        Ok(())
    }

    fn folder(&mut self, folder: &Path, visit: &mut impl FnMut(&Path) -> ControlFlow<()>) -> ControlFlow<()> {
        let entries = files::list_folder(folder).unwrap_or_default();
        let depth = self.ignores.len();
        if self.obeys_gitignore && entries.iter().any(|(name, metadata)| name == ".gitignore" && !metadata.is_folder) {
            self.ignores.push(Gitignore::new(folder.join(".gitignore")).0);
        }
        for (name, metadata) in entries {
            let path = folder.join(name);
            if !self.is_ignored(&path, metadata.is_folder) {
                if metadata.is_folder { self.folder(&path, visit)? } else { visit(&path)? }
            }
        }
        self.ignores.truncate(depth);
        ControlFlow::Continue(())
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.ignores.iter().rev().map(|ignore| ignore.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// Converts a caller's `path` argument to a path without `.` components, which would appear in every result.
pub fn start_of(path: Option<&str>) -> PathBuf {
    Path::new(path.unwrap_or_default()).iter().filter(|part| *part != ".").collect()
}

/// A name or a pattern in Unicode's composed form. macOS often stores `é` as two characters, and people type one.
pub fn composed(name: impl AsRef<Path>) -> String {
    let name = name.as_ref().to_string_lossy();
    if name.is_ascii() { name.into() } else { name.nfc().collect() }
}
