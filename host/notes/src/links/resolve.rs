//! Says which file a link leads to. A notebook plays the part of an Obsidian vault, and letter case and Unicode form
//! are ignored.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use formats::okf::notebook_of;
use gate::{WsPath, fold};

use super::{Rearrangement, Reference, Style, key_of};
use crate::index::Index;
use crate::index::links::Lookup;

/// How a link reached its file.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Route {
    FromOwnFolder,
    FromNotebook,
    /// From the root of a bundle that lies inside a notebook. Its path has this many parts.
    FromBundle(usize),
    FromOkf,
    /// GitHub starts a path with a leading slash at the repository's root.
    FromWorkspace,
    /// The link gives the file's name, or the last parts of its path.
    ByName,
    ByAlias,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub path: WsPath,
    pub is_folder: bool,
    pub(super) route: Route,
}

/// What to look files up by, and the key.
type Question = (Lookup, String);

pub struct Resolver<'a> {
    pub(super) index: &'a Index,
    is_visible: &'a dyn Fn(&WsPath) -> bool,
    /// If given, links are resolved as they will be once this has been made.
    rearrangement: Option<&'a Rearrangement>,
    answers: RefCell<HashMap<Question, Rc<[WsPath]>>>,
}

impl<'a> Resolver<'a> {
    /// A file that isn't visible is treated as absent, so that no result reveals it.
    pub fn new(index: &'a Index, is_visible: &'a dyn Fn(&WsPath) -> bool) -> Self {
        Self { index, is_visible, rearrangement: None, answers: RefCell::default() }
    }

    pub(super) fn after(self, rearrangement: &'a Rearrangement) -> Self {
        Self { rearrangement: Some(rearrangement), ..self }
    }

    pub fn resolve(&self, from: &WsPath, reference: &Reference) -> Result<Option<Found>> {
        use Route::*;
        let Reference { style, target } = reference;
        let routes: &[Route] = match (style, target.starts_with('/')) {
            _ if reference.is_relative() => &[FromOwnFolder],
            (Style::Canvas, _) => &[FromNotebook],
            (Style::Wiki, true) => &[FromNotebook, FromOkf],
            (_, true) => &[FromOkf, FromNotebook, FromWorkspace],
            (Style::Wiki, false) if target.contains('/') => &[FromNotebook, ByName, FromOkf, ByAlias],
            (Style::Wiki, false) => &[FromNotebook, ByName, ByAlias],
            (Style::Url, false) => &[FromOwnFolder, FromNotebook, ByName],
            (Style::Path, false) => &[FromOwnFolder, FromNotebook, FromWorkspace],
        };
        let depths = (3..from.parts().count()).rev().filter(|_| target.starts_with('/'));
        let routes = Vec::from_iter(routes.iter().copied().chain(depths.map(FromBundle)));
        let target = target.trim_start_matches('/');
        let with_extension = format!("{target}.md");
        let spellings: &[&str] = match style {
            _ if target.is_empty() || target.ends_with('/') => &[],
            Style::Path | Style::Canvas => &[target],
            Style::Wiki if !target.contains('.') => &[&with_extension],
            Style::Wiki | Style::Url => &[target, &with_extension],
        };
        for route in routes {
            for spelling in spellings {
                if let Some(path) = self.file_by(route, from, spelling)? {
                    return Ok(Some(Found { path, is_folder: false, route }));
                }
            }
            if *style == Style::Url
                && let Some(folder) = route.start(from).and_then(|start| start.join(target).ok())
                && let Some(path) = self.folder_at(&folder)?
            {
                return Ok(Some(Found { path, is_folder: true, route }));
            }
        }
        Ok(None)
    }

    /// The visible files that link to `path`, in order.
    pub fn backlinks(&self, path: &WsPath) -> Result<Vec<WsPath>> {
        let mut sources = Vec::new();
        for key in [key_of(path.name())].into_iter().chain(self.index.aliases_of(path)?) {
            for (source, reference) in self.index.links_with(&key)? {
                if self.resolve(&source, &reference)?.is_some_and(|it| it.path == *path) && (self.is_visible)(&source) {
                    sources.push(source);
                }
            }
        }
        sources.sort();
        sources.dedup();
        Ok(sources)
    }

    /// Whether `path` is the only file of its name in its notebook, among those that `count`.
    pub(super) fn has_unique_name(&self, path: &WsPath, counts: impl Fn(&WsPath) -> bool) -> Result<bool> {
        let named = self.look_up(Lookup::Name, key_of(path.name()))?;
        Ok(!named.iter().any(|other| other != path && notebook_of(other) == notebook_of(path) && counts(other)))
    }

    fn file_by(&self, route: Route, from: &WsPath, spelling: &str) -> Result<Option<WsPath>> {
        let candidates = match route.start(from).map(|start| start.join(spelling)) {
            Some(Ok(path)) => {
                let found = self.look_up(Lookup::Path, fold(path.as_str()))?;
                return Ok(found.iter().find(|it| **it == path).or(found.first()).cloned());
            }
            Some(Err(_)) => return Ok(None),
            None if route == Route::ByAlias => self.look_up(Lookup::Alias, key_of(spelling))?,
            None => self.look_up(Lookup::Name, key_of(spelling.rsplit('/').next().unwrap_or_default()))?,
        };
        let (notebook, folder, ending) = (notebook_folder(from), from.parent(), format!("/{}", fold(spelling)));
        let is_meant = |path: &&WsPath| {
            let has_ending = |inside| route == Route::ByAlias || format!("/{}", fold(inside)).ends_with(&ending);
            path.below(&notebook).is_some_and(has_ending)
        };
        // Obsidian prefers a file in or below the note's own folder, and then the shortest path.
        let rank = |path: &&WsPath| (path.below(&folder).is_none(), path.as_str().chars().count(), (*path).clone());
        Ok(candidates.iter().filter(is_meant).min_by_key(rank).cloned())
    }

    /// A folder exists if there is a visible file below it, as in git.
    fn folder_at(&self, folder: &WsPath) -> Result<Option<WsPath>> {
        let folded = fold(folder.as_str());
        let stays =
            |path: &WsPath| (self.is_visible)(path) && !self.rearrangement.is_some_and(|it| it.takes_away(path));
        let arrival = || self.rearrangement?.arrival_below(&folded).cloned();
        let inside = self.index.first_file_below(&folded, stays)?.or_else(arrival);
        Ok(inside.and_then(|file| first_parts(&file, folder.parts().count())))
    }

    fn look_up(&self, lookup: Lookup, key: String) -> Result<Rc<[WsPath]>> {
        let question = (lookup, key);
        if let Some(known) = self.answers.borrow().get(&question) {
            return Ok(known.clone());
        }
        let mut paths = self.index.files_by(lookup, &question.1)?;
        paths.retain(self.is_visible);
        if let Some(rearrangement) = self.rearrangement {
            rearrangement.apply_to(lookup, &question.1, &mut paths);
        }
        Ok(self.answers.borrow_mut().entry(question).or_insert(paths.into()).clone())
    }
}

impl Route {
    /// The folder that a path starts from, for a link in the file `from`.
    pub(super) fn start(self, from: &WsPath) -> Option<WsPath> {
        match self {
            Self::FromOwnFolder => Some(from.parent()),
            Self::FromNotebook => Some(notebook_folder(from)),
            Self::FromBundle(depth) => first_parts(&from.parent(), depth),
            Self::FromOkf => Some(WsPath::okf()),
            Self::FromWorkspace => Some(WsPath::default()),
            Self::ByName | Self::ByAlias => None,
        }
    }
}

fn first_parts(path: &WsPath, count: usize) -> Option<WsPath> {
    WsPath::parse(&Vec::from_iter(path.parts().take(count)).join("/")).ok()
}

/// For a file directly under `okf/`, this is `okf/`.
fn notebook_folder(file: &WsPath) -> WsPath {
    notebook_of(file).and_then(|slug| WsPath::okf().join(slug).ok()).unwrap_or_else(WsPath::okf)
}
