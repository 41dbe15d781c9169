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
    let path_in = |folder: &WsPath, name: &[u8]| {
        let name = str::from_utf8(name).ok()?;
        let path = folder.join(name).ok().filter(|path| path.parent() == *folder)?;
        (!name.starts_with('.') || is_settings(&path)).then_some(path)
    };
    let changed = changed_below(git, WsPath::okf(), [okf_in(git.tree_of(old)?), okf_in(git.tree_of(new)?)], path_in)?;
    let blobs = changed.into_iter().map(|(path, sides)| (path, sides.blobs()));
    Ok(blobs.filter(|(_, [before, after])| before != after).partition(|(path, _)| is_note(path)))
}

/// Every file and link that differs between two trees, whatever its name, by its path in the repository.
pub fn changed_paths(git: &Git, roots: [Option<Oid>; 2]) -> Result<BTreeMap<PathBuf, Sides>> {
    changed_below(git, PathBuf::new(), roots, |folder, name| Some(folder.join(OsStr::from_bytes(name))))
}

/// The files and links that differ between two trees of the folder `top`. `path_in` joins a name to its folder, or
/// returns `None` to leave it out.
fn changed_below<P: Ord + Clone>(
    git: &Git,
    top: P,
    trees: [Option<Oid>; 2],
    path_in: impl Fn(&P, &[u8]) -> Option<P>,
) -> Result<BTreeMap<P, Sides>> {
    let (mut folders, mut changed) = (vec![(top, trees)], BTreeMap::new());
    while let Some((folder, trees)) = folders.pop() {
        for (name, sides) in changed_entries(git, trees)? {
            let Some(path) = path_in(&folder, &name) else { continue };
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
    let id_and_mode = |entry: &TreeEntry<'_>| (entry.id(), entry.filemode());
    for (side, tree) in trees.iter().enumerate() {
        for entry in tree.iter().flatten() {
            let (name, own) = (entry.name_bytes(), Some(id_and_mode(&entry)));
            let other = trees[1 - side].as_ref().and_then(|other| other.get_name_bytes(name));
            if other.as_ref().map(id_and_mode) != own {
                changed.entry(name.into()).or_insert(Sides([None; 2])).0[side] = own;
            }
        }
    }
    Ok(changed)
}
