//! What an operation runs with: one caller's view of the notebooks, and somewhere to leave its changes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use access::{Need, View};
use anyhow::{Context, Result, bail};
use base::suggest::{did_you_mean, nearest};
use config::MAX_READ_BYTES;
use config::notebook::{NotebookSettings, notebook_folders};
use errors::Failure;
use files::if_present;
use gate::{Access, Kind, WsPath};
use record::state::TypeProposal;
use record::{Change, Generated, Version, outside, rules};
use serde::Serialize;
use serde_json::Value;

use crate::index::Index;
use crate::index::links::Lookup;
use crate::links::Resolver;
use crate::marker::Marker;
use crate::{Notebooks, id, links, tools, truncation};

/// One thing that can be asked of the notebooks. The type that implements it holds the arguments.
pub trait Operation {
    type Output: Serialize;

    fn run(self, call: &NotebookCall<'_>) -> Result<Self::Output>;
}

/// Collects an operation's side effects. No operation writes a file itself.
pub trait Staging {
    /// Whether the same call has already written this path.
    fn is_staged(&self, path: &WsPath) -> bool;

    fn stage(&self, effect: SideEffect) -> Result<(), Failure>;

    /// Reads a file that the caller named, which may be in scratch space.
    fn read_file(&self, path: &str) -> Result<NamedFile> {
        bail!(Failure::invalid(format!("{path} can't be read from here; only an agent's call can keep a file")))
    }
}

pub struct NamedFile {
    /// Where it is, unless that is in scratch space.
    pub in_workspace: Option<WsPath>,
    pub bytes: Vec<u8>,
}

/// What an operation leaves for the caller to stage. The record checks it again when it is applied.
pub enum SideEffect {
    /// The caller has been shown this version of a note.
    Read(WsPath, Version),
    /// Replaces the version `base` of a file, or creates the file if there is no `base`.
    Put {
        path: WsPath,
        base: Option<Version>,
        content: Vec<u8>,
    },
    Append {
        path: WsPath,
        before: Vec<u8>,
        addition: Vec<u8>,
    },
    /// Writes a notebook's settings file.
    Settings {
        path: WsPath,
        base: Option<Version>,
        text: String,
    },
    /// Changes that belong together, and may be many.
    Edits(Edits),
    Propose(TypeProposal),
    /// A comment thread has been changed already. Discarding the call won't take that back.
    ChangedThread,
}

#[derive(Default)]
pub struct Edits {
    pub changes: BTreeMap<WsPath, Change>,
    /// Maps the new path of each moved file to its old path.
    pub moves: BTreeMap<WsPath, WsPath>,
}

pub struct NotebookCall<'a> {
    pub(crate) notebooks: &'a Notebooks,
    pub(crate) view: &'a View,
    generated: &'a Generated,
    pub(crate) staging: &'a dyn Staging,
    pub(crate) marker: Marker,
    /// Nothing interrupts the host's own code, so long loops check this.
    deadline: Option<Instant>,
    indexing_time_at_start: Duration,
}

impl<'a> NotebookCall<'a> {
    pub fn new(
        notebooks: &'a Notebooks,
        view: &'a View,
        generated: &'a Generated,
        staging: &'a dyn Staging,
        time_left: Option<Duration>,
    ) -> Self {
        Self {
            notebooks,
            view,
            generated,
            staging,
            marker: Marker::for_reader(&view.user),
            deadline: time_left.map(|time| Instant::now() + time),
            indexing_time_at_start: notebooks.indexing_time(),
        }
    }

    /// The time spent on indexing during this call. The first indexing of a large workspace outlasts any call, so the
    /// caller isn't charged for it.
    pub fn indexing_time(&self) -> Duration {
        self.notebooks.indexing_time() - self.indexing_time_at_start
    }

    /// What a note that is written now gets as its `generated`.
    pub(crate) fn generated(&self) -> Generated {
        self.generated.after(&self.view.exposure)
    }

    /// A result as JSON. An agent's is cut to the size that a tool may return, and a person's is whole.
    pub(crate) fn to_json(&self, result: impl Serialize) -> Result<Value> {
        let result = serde_json::to_value(result)?;
        if self.view.user.is_person() {
            return Ok(result);
        }
        let result = truncation::fit(result);
        self.observe_notes_in(&result);
        Ok(result)
    }

    /// Call this once the index is up to date, since indexing moves the deadline.
    pub(crate) fn time_limit(&self) -> TimeLimit {
        TimeLimit(self.deadline.map(|deadline| deadline + self.indexing_time()))
    }

    pub(crate) fn with_index<T>(&self, query: impl FnMut(&Index) -> Result<T>) -> Result<T> {
        self.notebooks.with_index(&self.view.files, query)
    }

    pub(crate) fn can_read(&self, file: &WsPath) -> bool {
        self.view.can_read(file, Kind::File)
    }

    /// Runs `query` on the links between the files that the caller can read.
    pub(crate) fn with_links<T>(&self, mut query: impl FnMut(&Resolver<'_>) -> Result<T>) -> Result<T> {
        self.with_index(|index| query(&Resolver::new(index, &|path| self.can_read(path))))
    }

    /// Checks that the caller may change what is at `path`, and returns its notebook's settings. A person may change
    /// anything, as they could in an editor.
    pub(crate) fn check_writable(&self, path: &WsPath, kind: Kind) -> Result<NotebookSettings> {
        if self.view.user.is_person() {
            return Ok(NotebookSettings::default());
        }
        self.view.check(Access::Write, path, kind)?;
        Ok(rules::check_place(&self.view.files, path, kind, &self.view.user)?)
    }

    /// The path of a note, spelt as it is stored.
    pub(crate) fn path_of(&self, notebook: &str, id: &str) -> Result<WsPath, Failure> {
        Ok(self.view.stored_spelling(id::path_of(notebook, id)?))
    }

    pub(crate) fn visible_notebooks(&self) -> Vec<WsPath> {
        let mut folders = notebook_folders(&self.view.files);
        folders.retain(|folder| self.view.can_read(folder, Kind::Folder));
        folders
    }

    /// The folder of a notebook that the caller can see. The empty name stands for all of `okf/`.
    pub(crate) fn existing_notebook(&self, notebook: &str) -> Result<WsPath> {
        let folder = self.view.stored_spelling(id::notebook_folder(notebook)?);
        if !self.view.hides(folder.in_okf().unwrap_or_default()) {
            self.view.check(Access::Read, &folder, Kind::Folder)?;
            match self.view.files.folder(&folder) {
                Err(error) if !error.is_absent() => bail!(error),
                Err(_) if !notebook.is_empty() => {}
                _ => return Ok(folder),
            }
        }
        let known = if self.view.user.has(Need::Read) { self.visible_notebooks() } else { Vec::new() };
        let advice = did_you_mean(notebook, known.iter().map(WsPath::name));
        bail!(Failure::not_found(format!("there is no notebook `{notebook}`{advice}")))
    }

    /// A notebook's settings, for showing. They are the defaults if the file is absent, broken or denied,
    /// so don't use them to decide whether a write is allowed.
    pub(crate) fn shown_settings(&self, slug: &str) -> NotebookSettings {
        let stored = NotebookSettings::load(&self.view.files, slug).ok().flatten().unwrap_or_default();
        if NotebookSettings::path(slug).is_ok_and(|file| self.can_read(&file)) {
            stored
        } else {
            NotebookSettings { status: stored.status, ..NotebookSettings::default() }
        }
    }

    /// A note's path and bytes, or an error that suggests the note that was probably meant.
    pub(crate) fn fetch(&self, notebook: &str, id: &str) -> Result<(WsPath, Vec<u8>)> {
        let path = self.path_of(notebook, id)?;
        if !self.view.hides(id::address_of(&path).0) {
            self.view.check(Access::Read, &path, Kind::File)?;
            let read = if_present(self.view.files.read(&path, MAX_READ_BYTES));
            if let Some(bytes) = read.with_context(|| format!("can't read {path}"))? {
                outside::observe(self.view, &path, &bytes);
                return Ok((path, bytes));
            }
        }
        let folder = self.existing_notebook(notebook)?;
        let (_, wanted) = id::address_of(&path);
        let advice = match self.nearest_id(&folder, &path)? {
            Some(near) => {
                outside::observe_stored(self.view, &self.path_of(notebook, &near)?);
                format!("did you mean `{near}`?")
            }
            None if self.view.user.is_person() => "look for it with `search`".into(),
            None => format!("look for it with {}", tools::SEARCH.name),
        };
        bail!(Failure::not_found(format!("{folder} has no note `{wanted}`; {advice}")))
    }

    /// The id of the note in `folder` that was probably meant by the `absent` one.
    fn nearest_id(&self, folder: &WsPath, absent: &WsPath) -> Result<Option<String>> {
        if !self.view.user.has(Need::Read) {
            return Ok(None);
        }
        // People name a file as a wikilink does, without its folder.
        let (name, (_, wanted)) = (links::key_of(absent.name()), id::address_of(absent));
        let (named, all) =
            self.with_index(|index| Ok((index.files_by(Lookup::Name, &name)?, index.notes_in(folder)?)))?;
        let namesake = named.iter().filter(|other| other.below(folder).is_some() && self.can_read(other)).min();
        let namesake = namesake.map(|other| id::address_of(other).1).filter(|other| *other != wanted);
        let ids = Vec::from_iter(all.iter().filter(|path| self.can_read(path)).map(|path| id::address_of(path).1));
        Ok(namesake.or_else(|| nearest(&wanted, ids.iter().map(String::as_str)).map(String::from)))
    }
}

pub struct TimeLimit(Option<Instant>);

impl TimeLimit {
    pub fn none() -> Self {
        Self(None)
    }

    #[cfg(test)]
    pub fn passed() -> Self {
        Self(Some(Instant::now()))
    }

    pub fn check(&self) -> Result<(), Failure> {
        if self.0.is_some_and(|deadline| Instant::now() >= deadline) {
            let message = "it ran out of time (limits.toolSeconds); name a notebook, or ask for less";
            return Err(Failure::limit_exceeded(message));
        }
        Ok(())
    }
}
