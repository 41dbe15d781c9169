//! What a person reads before acting: the notes that are due, lists, a note's links and its past.

use anyhow::{Result, ensure};
use config::MAX_READ_BYTES;
use config::notebook::{NotebookSettings, NotebookStatus, notebook_folders};
use errors::Failure;
use files::if_present;
use formats::okf::has_extension;
use gate::WsPath;
use pulldown_cmark::LinkType;
use record::stamp::{Verification, without_host_keys};
use record::state::FileChange;
use record::{Past, PastCommit, Revision, diff, version_of};

use super::Curator;
use crate::call::TimeLimit;
use crate::index::Index;
use crate::index::query::Query;
use crate::links::{Found, Reference};
use crate::operations::history::{change_of, diff_of};
use crate::operations::read;
use crate::operations::search::MAX_QUERY_BYTES;
use crate::{Hit, MAX_COUNT, Note};

/// A verified version is looked for among this many of a note's latest revisions.
const MAX_LOOK_BACK: usize = 50;

/// One version of a note, with the etag that is needed to verify it.
pub struct StoredNote {
    pub path: WsPath,
    pub etag: String,
    pub text: String,
    pub note: Note,
}

impl StoredNote {
    pub(super) fn new(path: &WsPath, bytes: &[u8]) -> Self {
        let (etag, text) = (version_of(bytes), String::from_utf8_lossy(bytes).into());
        Self { path: path.clone(), note: Note::parse(path, bytes), etag, text }
    }
}

/// What a link leads to. A folder leads to its index.
pub enum Reached {
    Page(WsPath),
    /// An attachment, or a folder with no index.
    Other(WsPath),
}

pub struct PastChange {
    /// Pass this as `before` to get the next page.
    pub seq: i64,
    pub verb: &'static str,
    pub revision: Revision,
    pub diff: Option<String>,
}

impl Curator<'_> {
    pub fn show(&self, path: &WsPath) -> Result<StoredNote> {
        let absent = || Failure::not_found(format!("there is no note at {path}"));
        ensure!(path.in_okf().is_some() && has_extension(path, "md"), absent());
        let bytes = if_present(self.view.files.read(path, MAX_READ_BYTES))?.ok_or_else(absent)?;
        Ok(StoredNote::new(path, &bytes))
    }

    /// The notes in active notebooks that are due for review. Pass a note's position as `before` for the next page.
    pub fn due(&self, before: (i64, i64), limit: u32) -> Result<Vec<(WsPath, (i64, i64))>> {
        let closed = self.closed_notebooks();
        self.index(|index| index.due(&closed, before, limit))
    }

    /// Counts the notes that are due, and the deletions that wait for an answer.
    pub fn count_due(&self) -> Result<u32> {
        let closed = self.closed_notebooks();
        let deletions = match Past::open(&self.notebooks.root) {
            Ok(past) => self.open_deletions(&past, MAX_COUNT as usize)?.len() as u32,
            Err(_) => 0,
        };
        Ok(deletions + self.index(|index| index.count_due(&closed))?)
    }

    pub fn notebooks(&self) -> Vec<(WsPath, NotebookSettings)> {
        let call = self.call();
        notebook_folders(&self.view.files)
            .into_iter()
            .map(|folder| (folder.clone(), call.shown_settings(folder.name())))
            .collect()
    }

    pub fn count_in(&self, folder: &WsPath) -> Result<u32> {
        self.index(|index| index.count_in(folder))
    }

    pub fn browse(&self, notebook: &str, facets: &[String], after: &str, limit: u32) -> Result<Vec<Hit>> {
        let folder = self.call().existing_notebook(notebook)?;
        self.index(|index| index.browse(&folder, facets, after, limit))
    }

    /// Returns the best hits first, each with a snippet in which `mark` stands on either side of every match.
    pub fn search(
        &self,
        words: &str,
        notebook: &str,
        facets: &[String],
        limit: usize,
        mark: &str,
    ) -> Result<Vec<(Hit, String)>> {
        ensure!(
            words.len() <= MAX_QUERY_BYTES,
            Failure::invalid(format!("the search is over {MAX_QUERY_BYTES} bytes; shorten it"))
        );
        let folder = self.call().existing_notebook(notebook)?;
        let Some(query) = Query::parse(words) else { return Ok(Vec::new()) };
        let accept = |hit: &Hit| {
            let own = hit.summary.facets();
            hit.path.below(&folder).is_some() && facets.iter().all(|facet| own.contains(facet))
        };
        self.index(|index| index.search(&query, limit, mark, &TimeLimit::none(), accept))
    }

    /// Where each link in the note `from` leads, if anywhere.
    pub fn follow(&self, from: &WsPath, links: &[(LinkType, &str)]) -> Result<Vec<Option<Reached>>> {
        let page_in = |folder: &WsPath| {
            let mut pages = ["index.md", "README.md"].into_iter().filter_map(|name| folder.join(name).ok());
            pages.find(|page| self.view.files.metadata(page).is_ok())
        };
        let reach = |found: Found| match found.is_folder.then(|| page_in(&found.path)).flatten() {
            Some(page) => Reached::Page(page),
            None if !found.is_folder && has_extension(&found.path, "md") => Reached::Page(found.path),
            None => Reached::Other(found.path),
        };
        self.call().with_links(|resolver| {
            let follow = |&(link_type, destination)| match Reference::parse(link_type, destination) {
                Some(reference) if reference.target.is_empty() => Ok(Some(Reached::Page(from.clone()))),
                Some(reference) => Ok(resolver.resolve(from, &reference)?.map(reach)),
                None => Ok(None),
            };
            links.iter().map(follow).collect()
        })
    }

    pub fn backlinks(&self, path: &WsPath) -> Result<Vec<WsPath>> {
        let mut sources = self.call().with_links(|resolver| resolver.backlinks(path))?;
        sources.retain(|source| has_extension(source, "md"));
        Ok(sources)
    }

    pub fn successor(&self, shown: &StoredNote) -> Result<Option<WsPath>> {
        self.call().with_links(|resolver| read::successor(resolver, &shown.path, &shown.note.fields))
    }

    /// Lists one note's changes with their diffs, or every note's without. The newest comes first.
    pub fn changes(&self, path: Option<&WsPath>, before: i64, limit: usize) -> Result<Vec<PastChange>> {
        let Ok(past) = Past::open(&self.notebooks.root) else { return Ok(Vec::new()) };
        let revisions = self.notebooks.with_history(&self.view.files, Some(&past), |index| match path {
            Some(path) => index.revisions_of(path, before).take(limit).collect(),
            None => index.revisions_before(before, limit),
        })?;
        let change = |(seq, revision): (i64, Revision)| {
            let diff = if path.is_some() { diff_of(&past, &revision)? } else { None };
            Ok(PastChange { seq, verb: change_of(&revision), revision, diff })
        };
        revisions.into_iter().map(change).collect()
    }

    pub fn commit(&self, id: &str) -> Result<PastCommit> {
        Past::open(&self.notebooks.root)?.commit(id)
    }

    /// The diff from the last version that a person verified, leaving out the keys that the host sets.
    pub fn since_verified(&self, shown: &StoredNote) -> Result<Option<String>> {
        if shown.note.summary.verification == Verification::Verified {
            return Ok(None);
        }
        let Ok(past) = Past::open(&self.notebooks.root) else { return Ok(None) };
        let old = self
            .notebooks
            .with_history(&self.view.files, Some(&past), |it| it.last_verified(&past, &shown.path, MAX_LOOK_BACK))?;
        Ok(old.map(|old| {
            let [before, after] =
                [&*String::from_utf8_lossy(&old), &*shown.text].map(|text| Some(without_host_keys(text).into()));
            diff::of_file(&FileChange { path: shown.path.clone(), before, after }, diff::TIMEOUT / 20)
        }))
    }

    /// The names of the notebooks that aren't active, as a JSON list for SQLite.
    fn closed_notebooks(&self) -> String {
        let closed = self.notebooks().into_iter().filter(|(_, settings)| settings.status != NotebookStatus::Active);
        serde_json::Value::from_iter(closed.map(|(folder, _)| folder.name().to_owned())).to_string()
    }

    fn index<T>(&self, query: impl FnMut(&Index) -> Result<T>) -> Result<T> {
        self.notebooks.with_index(&self.view.files, query)
    }
}
