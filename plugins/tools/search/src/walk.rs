use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use openstation_sdk::{Error, Result};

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
        let metadata =
            fs::metadata(Path::new(".").join(start)).map_err(|error| Error::at_path(start.display(), error))?;
        let _ = if metadata.is_dir() { self.folder(start, &mut visit) } else { visit(start) };
        Ok(())
    }

    fn folder(&mut self, folder: &Path, visit: &mut impl FnMut(&Path) -> ControlFlow<()>) -> ControlFlow<()> {
        let listing = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
        let mut entries: Vec<(PathBuf, fs::FileType)> =
            listing.filter_map(|entry| Some((folder.join(entry.file_name()), entry.file_type().ok()?))).collect();
        entries.sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));

        let depth = self.ignores.len();
        if self.obeys_gitignore
            && let Some((file, _)) = entries.iter().find(|(path, kind)| kind.is_file() && path.ends_with(".gitignore"))
        {
            self.ignores.push(Gitignore::new(file).0);
        }
        for (path, kind) in &entries {
            if self.is_ignored(path, kind.is_dir()) {
                continue;
            }
            if kind.is_dir() {
                self.folder(path, visit)?;
            } else if kind.is_file() {
                visit(path)?;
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
