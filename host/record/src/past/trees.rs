//! Finds what differs between two of git's trees. Unlike libgit2's diff, this reads only the folders that changed.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use config::notebook::is_settings;
use formats::okf::is_note;
use gate::WsPath;
use git2::{FileMode, Oid, Tree, TreeEntry};

use crate::git::Git;

/// Each file that differs between two commits, with its blob in each of them.
pub type Differences = BTreeMap<WsPath, [Option<Oid>; 2]>;

/// One name's id and mode in each of two trees.
pub struct Sides([Option<(Oid, i32)>; 2]);

impl Sides {
    pub fn blobs(&self) -> [Option<Oid>; 2] {
        self.ids_with_mode(&[FileMode::Blob, FileMode::BlobExecutable])
    }

    /// Whether it is a symbolic link or a submodule on either side.
    pub fn has_link(&self) -> bool {
        self.ids_with_mode(&[FileMode::Link, FileMode::Commit]) != [None, None]
    }

    fn folders(&self) -> [Option<Oid>; 2] {
        self.ids_with_mode(&[FileMode::Tree])
    }

    fn ids_with_mode(&self, modes: &[FileMode]) -> [Option<Oid>; 2] {
        self.0.map(|side| side.filter(|(_, mode)| modes.iter().any(|it| i32::from(*it) == *mode)).map(|(id, _)| id))
    }
}

/// The notes that differ between two commits.
pub fn differences(git: &Git, commits: [Option<Oid>; 2]) -> Result<Differences> {
    differences_by_kind(git, commits).map(|(notes, _)| notes)
}

/// The notes that differ between two commits, and the other files in `okf/` that do.
pub fn differences_by_kind(git: &Git, [old, new]: [Option<Oid>; 2]) -> Result<(Differences, Differences)> {
    let okf_in = |root: Option<Tree<'_>>| match git.okf.trim_end_matches('/') {
        "" => Some(root?.id()),
        okf => root?
            .get_path(Path::new(okf))
            .ok()
            .filter(|it| it.filemode() == i32::from(FileMode::Tree))
            .map(|it| it.id()),
    };
    let mut folders = vec![(WsPath::okf(), [okf_in(git.tree_of(old)?), okf_in(git.tree_of(new)?)])];
    let mut differences = Differences::new();
    while let Some((folder, trees)) = folders.pop() {
        for (name, sides) in changed_entries(git, trees)? {
            if let Ok(name) = str::from_utf8(&name)
                && let Some(path) = folder.join(name).ok().filter(|path| path.parent() == folder)
                && (!name.starts_with('.') || is_settings(&path))
            {
                if sides.folders() != [None, None] {
                    folders.push((path.clone(), sides.folders()));
                }
                let [before, after] = sides.blobs();
                if before != after {
                    differences.insert(path, [before, after]);
                }
            }
        }
    }
    Ok(differences.into_iter().partition(|(path, _)| is_note(path)))
}

/// Every file and link that differs between two trees, whatever its name, by its path in the repository.
pub fn changed_paths(git: &Git, roots: [Option<Oid>; 2]) -> Result<BTreeMap<PathBuf, Sides>> {
    let (mut folders, mut changed) = (vec![(PathBuf::new(), roots)], BTreeMap::new());
    while let Some((folder, trees)) = folders.pop() {
        for (name, sides) in changed_entries(git, trees)? {
            let path = folder.join(OsStr::from_bytes(&name));
            if sides.folders() != [None, None] {
                folders.push((path.clone(), sides.folders()));
            }
            if sides.blobs() != [None, None] || sides.has_link() {
                changed.insert(path, sides);
            }
        }
    }
    Ok(changed)
}

/// The names in one folder that differ between its two trees.
fn changed_entries(git: &Git, trees: [Option<Oid>; 2]) -> Result<BTreeMap<Vec<u8>, Sides>> {
    let [old, new] = trees.map(|id| id.map(|id| git.repository.find_tree(id)).transpose());
    let (trees, mut changed) = ([old?, new?], BTreeMap::new());
    let id_and_mode = |entry: TreeEntry<'_>| (entry.id(), entry.filemode());
    for entry in trees.iter().flatten().flatten() {
        let name = entry.name_bytes();
        let sides = trees.each_ref().map(|tree| tree.as_ref()?.get_name_bytes(name).map(id_and_mode));
        if sides[0] != sides[1] {
            changed.insert(name.into(), Sides(sides));
        }
    }
    Ok(changed)
}
