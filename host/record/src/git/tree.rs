//! Reads and edits git's trees by path.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use git2::{FileMode, Oid, Repository, Tree};

use super::Git;

/// Paths from the repository's root, each with its new blob or `None` to delete it.
pub type Edits = BTreeMap<String, Option<Oid>>;

/// Looks up paths in one tree and caches its folders, since libgit2 would parse a large folder's listing again for each
/// path.
pub struct Lookup<'a> {
    repository: &'a Repository,
    folders: HashMap<String, Option<Tree<'a>>>,
}

impl<'a> Lookup<'a> {
    pub fn new(repository: &'a Repository, root: Option<Tree<'a>>) -> Self {
        Self { repository, folders: HashMap::from([(String::new(), root)]) }
    }

    /// The id and mode of what is at `path`, unless that is a folder.
    pub fn file(&mut self, path: &str) -> Option<(Oid, i32)> {
        self.entry(path).filter(|(_, mode)| *mode != i32::from(FileMode::Tree))
    }

    pub fn blob(&mut self, path: &str) -> Option<Oid> {
        self.file(path).map(|(id, _)| id)
    }

    pub fn has(&mut self, path: &str) -> bool {
        self.entry(path).is_some()
    }

    /// Returns the id of the file or folder at `path`.
    pub fn id(&mut self, path: &str) -> Option<Oid> {
        self.entry(path).map(|(id, _)| id)
    }

    /// Whether there is something at `path`, or a file where one of its folders would be.
    pub fn is_taken(&mut self, path: &str) -> bool {
        self.has(path) || path.match_indices('/').any(|(end, _)| self.file(&path[..end]).is_some())
    }

    /// Returns the names of the folders directly inside `folder`.
    pub fn folders_in(&mut self, folder: &str) -> Vec<String> {
        let entries = self.folder(folder).into_iter().flatten().filter(|it| it.filemode() == i32::from(FileMode::Tree));
        entries.map(|entry| String::from_utf8_lossy(entry.name_bytes()).into()).collect()
    }

    fn entry(&mut self, path: &str) -> Option<(Oid, i32)> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        self.folder(folder)?.get_name(name).map(|entry| (entry.id(), entry.filemode()))
    }

    fn folder(&mut self, path: &str) -> Option<&Tree<'a>> {
        if !self.folders.contains_key(path) {
            let tree = self.id(path).and_then(|id| self.repository.find_tree(id).ok());
            self.folders.insert(path.into(), tree);
        }
        self.folders[path].as_ref()
    }
}

impl Git {
    /// Applies `edits` to `base`, and stores the resulting tree.
    pub fn edit_tree(&self, base: Option<Tree<'_>>, edits: &Edits) -> Result<Tree<'_>> {
        // A script that moves stays executable.
        let mut old = Lookup::new(&self.repository, base.clone());
        let removed = edits.iter().filter(|(_, blob)| blob.is_none()).filter_map(|(path, _)| old.file(path));
        let scripts = removed.filter(|(_, mode)| *mode == i32::from(FileMode::BlobExecutable)).map(|(blob, _)| blob);
        let edits = Vec::from_iter(edits.iter().map(|(path, blob)| (path.as_str(), *blob)));
        self.edit_folder(base, &edits, &scripts.collect())
    }

    /// Edits one folder, recursively. libgit2's own tree updater fails when a file becomes a folder, and keeps emptied
    /// folders.
    fn edit_folder(
        &self,
        base: Option<Tree<'_>>,
        edits: &[(&str, Option<Oid>)],
        scripts: &HashSet<Oid>,
    ) -> Result<Tree<'_>> {
        let mut builder = self.repository.treebuilder(base.as_ref())?;
        let mode_of = |name: &str| base.as_ref().and_then(|tree| tree.get_name(name)).map(|entry| entry.filemode());
        let mut folders = BTreeMap::<&str, Vec<_>>::new();
        for &(path, blob) in edits {
            match (path.split_once('/'), blob) {
                (Some((folder, rest)), _) => folders.entry(folder).or_default().push((rest, blob)),
                (None, Some(blob)) => {
                    let executable = i32::from(FileMode::BlobExecutable);
                    let is_executable = mode_of(path).map_or(scripts.contains(&blob), |mode| mode == executable);
                    builder.insert(path, blob, if is_executable { executable } else { FileMode::Blob.into() })?;
                }
                (None, None) if mode_of(path).is_some() => builder.remove(path)?,
                (None, None) => {}
            }
        }
        for (name, edits) in folders {
            let old = builder.get(name)?.and_then(|entry| self.repository.find_tree(entry.id()).ok());
            let was_folder = old.is_some();
            match self.edit_folder(old, &edits, scripts)? {
                tree if !tree.is_empty() => _ = builder.insert(name, tree.id(), FileMode::Tree.into())?,
                _ if was_folder => builder.remove(name)?,
                _ => {}
            }
        }
        Ok(self.repository.find_tree(builder.write()?)?)
    }
}
