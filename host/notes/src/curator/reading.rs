//! What a person reads before acting: notes and other files, lists and links.

use anyhow::{Result, ensure};
use config::MAX_READ_BYTES;
use config::notebook::{NotebookStatus, is_settings};
use errors::Failure;
use files::if_present;
use formats::okf::{has_extension, is_note};
use gate::WsPath;
use pulldown_cmark::LinkType;
use record::version_of;

use super::Curator;
use crate::links::{Found, Reference};
use crate::operations::read;
use crate::{Hit, Note};

/// One version of a note, with the etag that is needed to verify it.
pub struct StoredNote {
    pub path: WsPath,
    pub etag: String,
    pub text: String,
    pub note: Note,
}

impl StoredNote {
    pub fn new(path: &WsPath, bytes: &[u8]) -> Self {
        let (etag, text) = (version_of(bytes), String::from_utf8_lossy(bytes).into());
        Self { path: path.clone(), note: Note::parse(path, bytes), etag, text }
    }
}

/// What a link leads to. A folder leads to its index.
pub enum Reached {
    Page(WsPath),
    Attachment(WsPath),
    /// A folder with no index.
    Folder(WsPath),
}

impl Curator<'_> {
    pub fn show(&self, path: &WsPath) -> Result<StoredNote> {
        ensure!(has_extension(path, "md"), Failure::not_found(format!("{path} is not a note")));
        Ok(StoredNote::new(path, &self.content(path, MAX_READ_BYTES)?))
    }

    /// The content of a file under `okf/`. Names that start with a dot belong to other programs, and aren't shown.
    pub fn content(&self, path: &WsPath, most_bytes: u64) -> Result<Vec<u8>> {
        let absent = || Failure::not_found(format!("there is nothing at {path}"));
        ensure!(path.in_okf().is_some() && !path.parts().any(|name| name.starts_with('.')), absent());
        let read = if_present(self.view.files.read(path, most_bytes));
        Ok(read.map_err(|cause| Failure::invalid(format!("{path} can't be shown: {cause}")))?.ok_or_else(absent)?)
    }

    /// A note's title, or the path of any other file.
    pub fn title(&self, path: &WsPath) -> Result<String> {
        Ok(self.index(|index| index.title_of(path))?.unwrap_or_else(|| path.to_string()))
    }

    pub fn status_of_notebook(&self, slug: &str) -> NotebookStatus {
        self.call().shown_settings(slug).status
    }

    /// Counts the notes that have all of `facets`, up to [`crate::MAX_COUNT`].
    pub fn count(&self, notebook: &str, facets: &[String]) -> Result<u32> {
        let folder = self.call().existing_notebook(notebook)?;
        self.index(|index| index.count_with(&folder, facets))
    }

    pub fn browse(&self, notebook: &str, facets: &[String], after: &str, limit: u32) -> Result<Vec<Hit>> {
        let folder = self.call().existing_notebook(notebook)?;
        self.index(|index| index.browse(&folder, facets, after, limit))
    }

    /// The files in a notebook other than its notes and its settings, in order of path.
    pub fn other_files(&self, notebook: &str) -> Result<Vec<WsPath>> {
        let folder = self.call().existing_notebook(notebook)?;
        let files = self.index(|index| index.stamps_in(&folder))?;
        let paths = files.iter().filter_map(|(path, _)| WsPath::parse(path).ok());
        Ok(paths.filter(|path| !is_note(path) && !is_settings(path)).collect())
    }

    /// Where each link in the note `from` leads, if anywhere.
    pub fn follow(&self, from: &WsPath, links: &[(LinkType, &str)]) -> Result<Vec<Option<Reached>>> {
        let page_in = |folder: &WsPath| {
            let mut pages = ["index.md", "README.md"].into_iter().filter_map(|name| folder.join(name).ok());
            pages.find(|page| self.view.files.metadata(page).is_ok())
        };
        let reach = |found: Found| match found.is_folder.then(|| page_in(&found.path)).flatten() {
            Some(page) => Reached::Page(page),
            None if found.is_folder => Reached::Folder(found.path),
            None if has_extension(&found.path, "md") => Reached::Page(found.path),
            None => Reached::Attachment(found.path),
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
}
