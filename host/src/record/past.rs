//! Reads what git knows of `okf/`. It is ungated, so callers filter it.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::Result;
use git2::{FileMode, Oid, Sort, Tree};

use super::git::Git;
use crate::gate::WsPath;
use crate::workspace::notebook::{NotebookSettings, is_note, notebook_of};
use crate::workspace::{Document, MAX_READ_BYTES};

/// One note's change in one commit. Blobs are `None` where there was no file.
pub struct Revision {
    pub commit: String,
    pub seconds: i64,
    pub author: String,
    pub path: WsPath,
    pub moved_from: Option<WsPath>,
    pub before: Option<String>,
    pub after: Option<String>,
    /// Who had proposed its notebook, if that wasn't approved at the time.
    pub proposer: Option<String>,
}

pub struct Past(pub(super) Git);

type Differences = BTreeMap<WsPath, [Option<Oid>; 2]>;

impl Past {
    pub fn open(root: &Path) -> Result<Self> {
        Git::discover(root).map(Self)
    }

    pub fn head(&self) -> Option<String> {
        self.0.head.map(|id| id.to_string())
    }

    /// Whether HEAD only adds to `earlier`.
    pub fn builds_on(&self, earlier: &str) -> bool {
        let pair = self.0.head.zip(earlier.parse().ok());
        pair.is_some_and(|(head, earlier)| self.0.repository.graph_descendant_of(head, earlier).unwrap_or(false))
    }

    /// Gives `take` each revision since the commit `earlier`, oldest first. A merge adds none of its own.
    pub fn walk(&self, earlier: Option<&str>, mut take: impl FnMut(Revision) -> Result<()>) -> Result<()> {
        let (repository, Some(head)) = (&self.0.repository, self.0.head) else { return Ok(()) };
        let mut walk = repository.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::TIME | Sort::REVERSE)?;
        walk.push(head)?;
        earlier.map(|id| walk.hide(id.parse()?)).transpose()?;
        let mut proposers = BTreeMap::new();
        for id in walk {
            let commit = repository.find_commit(id?)?;
            if commit.parent_count() > 1 {
                continue;
            }
            let [old, new] =
                [commit.parent(0).ok(), Some(commit.clone())].map(|commit| self.okf_tree(commit?.tree().ok()?));
            let mut differences = Differences::new();
            self.compare(&WsPath::okf(), [old.clone(), new.clone()], &mut differences);
            let moves = self.find_moves(&differences);
            let moved: HashSet<_> = moves.values().collect();
            for (path, [before, after]) in differences.iter().filter(|(path, _)| !moved.contains(path)) {
                let moved_from = moves.get(path).cloned();
                let before = moved_from.as_ref().map_or(*before, |from| differences[from][0]);
                let [before, after] = [before, *after].map(|blob| blob.map(|id| id.to_string()));
                let (seconds, author) =
                    (commit.time().seconds(), String::from_utf8_lossy(commit.author().name_bytes()).into());
                let settings = notebook_of(path).and_then(|slug| {
                    let file = Path::new(slug).join(".notebook.yaml");
                    [&new, &old].into_iter().flatten().find_map(|tree| tree.get_path(&file).ok())
                });
                let proposer = settings
                    .and_then(|file| proposers.entry(file.id()).or_insert_with(|| self.proposer(file.id())).clone());
                take(Revision {
                    proposer,
                    commit: commit.id().to_string(),
                    seconds,
                    author,
                    path: path.clone(),
                    moved_from,
                    before,
                    after,
                })?;
            }
        }
        Ok(())
    }

    /// `None` if it is too large to show.
    pub fn content(&self, blob: &str) -> Result<Option<Vec<u8>>> {
        let (size, _) = self.0.repository.odb()?.read_header(blob.parse()?)?;
        let read = || Ok(self.0.repository.find_blob(blob.parse()?)?.content().to_vec());
        (size as u64 <= MAX_READ_BYTES).then(read).transpose()
    }

    fn proposer(&self, settings: Oid) -> Option<String> {
        let text = self.content(&settings.to_string()).ok()??;
        let settings =
            NotebookSettings::parse("", &String::from_utf8_lossy(&text)).ok().filter(|it| it.status.is_private())?;
        Some(settings.created.map(|origin| origin.by).unwrap_or_default())
    }

    /// New paths, each with a removed one that had its body or its file name.
    fn find_moves(&self, differences: &Differences) -> BTreeMap<WsPath, WsPath> {
        let only = |side: usize| {
            differences
                .iter()
                .filter(move |(_, blobs)| blobs[1 - side].is_none())
                .filter_map(move |(path, blobs)| Some((path, blobs[side]?)))
        };
        if only(0).next().is_none() {
            return BTreeMap::new();
        }
        let body = |blob: Oid| {
            let bytes = self.content(&blob.to_string()).ok()??;
            let text = String::from_utf8_lossy(&bytes);
            let body = Document::split(&text).body.trim();
            Some(super::version_of(if body.is_empty() { &bytes } else { body.as_bytes() }))
        };
        let by_body: BTreeMap<_, _> = only(0).filter_map(|(path, blob)| Some((body(blob)?, path))).collect();
        let by_name: BTreeMap<_, _> = only(0).map(|(path, _)| (path.name(), path)).collect();
        let origin = |(path, blob): (&WsPath, Oid)| {
            let from = body(blob).and_then(|body| by_body.get(&body)).or(by_name.get(path.name()))?;
            Some((path.clone(), (*from).clone()))
        };
        only(1).filter_map(origin).collect()
    }

    fn okf_tree<'a>(&'a self, root: Tree<'a>) -> Option<Tree<'a>> {
        match self.0.okf.trim_end_matches('/') {
            "" => Some(root),
            okf => self.0.repository.find_tree(root.get_path(Path::new(okf)).ok()?.id()).ok(),
        }
    }

    /// Skips whatever has the same id on both sides, so a commit costs only the folders that it touched.
    fn compare(&self, folder: &WsPath, trees: [Option<Tree<'_>>; 2], differences: &mut Differences) {
        let mut changed = BTreeMap::<WsPath, [Option<(Oid, i32)>; 2]>::new();
        for (side, tree) in trees.iter().enumerate() {
            for entry in tree.iter().flatten() {
                let other = trees[1 - side]
                    .as_ref()
                    .and_then(|other| other.get_name_bytes(entry.name_bytes()).map(|it| it.id()));
                if other != Some(entry.id())
                    && let Ok(name) = str::from_utf8(entry.name_bytes())
                    && let Some(path) =
                        folder.join(name).ok().filter(|path| path.parent() == *folder && !name.starts_with('.'))
                {
                    changed.entry(path).or_default()[side] = Some((entry.id(), entry.filemode()));
                }
            }
        }
        for (path, sides) in changed {
            let of = |modes: &[FileMode]| {
                sides.map(|side| {
                    side.filter(|(_, mode)| modes.iter().any(|it| i32::from(*it) == *mode)).map(|(id, _)| id)
                })
            };
            let (folders, blobs) = (of(&[FileMode::Tree]), of(&[FileMode::Blob, FileMode::BlobExecutable]));
            if folders != [None, None] {
                self.compare(&path, folders.map(|id| self.0.repository.find_tree(id?).ok()), differences);
            }
            if blobs != [None, None] && is_note(&path) {
                differences.insert(path, blobs);
            }
        }
    }
}
