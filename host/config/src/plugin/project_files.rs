//! Tells the files that are part of a plugin's project from the others in its folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use walkdir::{DirEntry, WalkDir};

pub const GITIGNORE: &str = ".gitignore";

/// Walks the author's own part of a project: nothing hidden, and no virtual environment or build output.
pub fn own_entries(folder: &Path) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        let is_others = ["__pycache__", "node_modules"].contains(&&*name)
            || (name == "target" && entry.depth() == 1 && !entry.path().join("__init__.py").exists())
            || entry.path().join("pyvenv.cfg").exists();
        !(name.starts_with('.') || is_others)
    })
}

/// The `.gitignore` files inside a project. Those above it aren't read, since other copies of the project lack them.
pub struct GitIgnored<'a> {
    folder: &'a Path,
    by_folder: HashMap<PathBuf, Gitignore>,
}

impl<'a> GitIgnored<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, by_folder: HashMap::new() }
    }

    /// `path` is from the project's folder. The nearest file that says anything about it decides.
    pub fn contains(&mut self, path: &Path) -> bool {
        let is_folder = self.folder.join(path).is_dir();
        let verdict = path.ancestors().skip(1).find_map(|parent| {
            let rules = self.by_folder.entry(parent.into()).or_insert_with(|| {
                let file = self.folder.join(parent).join(GITIGNORE);
                if file.is_file() { Gitignore::new(file).0 } else { Gitignore::empty() }
            });
            let found = rules.matched_path_or_any_parents(path.strip_prefix(parent).ok()?, is_folder);
            (!found.is_none()).then(|| found.is_ignore())
        });
        verdict.unwrap_or(false)
    }
}
