//! Lists changed and uncommitted files, including those outside `okf/`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use gate::WsPath;
use git2::{DiffFile, Oid, StatusOptions};

use super::Git;

/// A file's blobs before and after a change, with `None` where there is no file.
pub type Blobs = [Option<Oid>; 2];

impl Git {
    /// Returns the files that differ between two commits, with paths relative to the repository's root.
    pub fn changed_files(&self, old: Option<Oid>, new: Oid) -> Result<Vec<(String, Blobs)>> {
        let [old, new] = [self.tree_of(old)?, self.tree_of(Some(new))?];
        let diff = self.repository.diff_tree_to_tree(old.as_ref(), new.as_ref(), None)?;
        let blob = |file: DiffFile<'_>| file.exists().then(|| file.id());
        let changes = diff.deltas().map(|delta| {
            let name = String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default());
            (name.into_owned(), [blob(delta.old_file()), blob(delta.new_file())])
        });
        Ok(changes.collect())
    }

    pub fn changed_outside_okf(&self, root: &Path, old: Option<Oid>, new: Oid) -> Result<BTreeMap<WsPath, Blobs>> {
        let mut changed = BTreeMap::<_, Blobs>::new();
        for (name, [before, after]) in self.changed_files(old, new)? {
            // A file that becomes a link is listed twice, as removed and as added.
            if let Some(path) = self.path_in(root, &name).filter(|path| path.in_okf().is_none()) {
                let blobs = changed.entry(path).or_default();
                *blobs = [blobs[0].or(before), blobs[1].or(after)];
            }
        }
        Ok(changed)
    }

    /// Converts a path in the repository to a path in the workspace at `root`.
    pub fn path_in(&self, root: &Path, name: &str) -> Option<WsPath> {
        WsPath::parse(self.workdir.join(name).strip_prefix(root).ok()?.to_str()?).ok()
    }

    /// Returns the files that differ from HEAD, at or below these paths in the workspace. Ignored files are left out.
    pub fn uncommitted(&self, root: &Path, places: &[&str]) -> Result<Vec<WsPath>> {
        // If `okf/` is a repository of its own, the rest of the workspace isn't in it.
        let Ok(prefix) = root.strip_prefix(&self.workdir) else { return Ok(Vec::new()) };
        let mut options = StatusOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).disable_pathspec_match(true);
        for place in places {
            options.pathspec(prefix.join(place));
        }
        let statuses = self.repository.statuses(Some(&mut options))?;
        Ok(statuses
            .iter()
            .filter_map(|entry| self.path_in(root, &String::from_utf8_lossy(entry.path_bytes())))
            .collect())
    }
}
