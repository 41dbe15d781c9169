//! What an operation runs with: one caller's view of the notebooks, and somewhere to leave its changes.

use std::time::{Duration, Instant};

use access::{Need, View};
use anyhow::{Result, bail};
use base::suggest::did_you_mean;
use config::notebook::{NotebookSettings, notebook_folders};
use errors::Failure;
use gate::{Access, Kind, WsPath};
use record::state::TypeProposal;
use record::{Generated, Version};
use serde::Serialize;
use serde_json::Value;

use crate::index::Index;
use crate::marker::Marker;
use crate::{Notebooks, cuts, id};

const MAX_LIMIT: usize = 200;

pub struct NotebookCall<'a> {
    pub(super) notebooks: &'a Notebooks,
    pub(super) view: &'a View,
    pub(super) generated: &'a Generated,
    pub(super) staging: &'a dyn Staging,
    pub(super) marker: Marker,
    /// What is left of the call's time. The host's own work can't be interrupted from outside, so long loops ask.
    time_left: Option<Duration>,
}

pub struct TimeLimit(Option<Instant>);

impl TimeLimit {
    pub fn none() -> Self {
        Self(None)
    }

    pub fn from_now(time: Duration) -> Self {
        Self(Some(Instant::now() + time))
    }

    pub fn check(&self) -> Result<(), Failure> {
        match self.0.is_some_and(|deadline| Instant::now() >= deadline) {
            true => Err(Failure::limit_exceeded(
                "it ran out of time (limits.toolSeconds); name a notebook, or ask for less",
            )),
            false => Ok(()),
        }
    }
}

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
}

/// What an operation leaves for the caller to stage. The record judges it again when it is applied.
pub enum SideEffect {
    Read(WsPath, Version),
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
    Settings {
        path: WsPath,
        base: Option<Version>,
        text: String,
    },
    Propose(TypeProposal),
    /// A comment thread has been changed already. Discarding the call won't take that back.
    ChangedThread,
}

impl<'a> NotebookCall<'a> {
    pub fn new(
        notebooks: &'a Notebooks,
        view: &'a View,
        generated: &'a Generated,
        staging: &'a dyn Staging,
        time_left: Option<Duration>,
    ) -> Self {
        Self { notebooks, view, generated, staging, time_left, marker: Marker::for_reader(&view.user) }
    }

    /// A person's answer isn't a tool's result, so it can be any size.
    pub(super) fn fit(&self, answer: Value) -> Value {
        if self.view.user.is_person() { answer } else { cuts::fit(answer) }
    }

    /// Call this once the index is up to date, since that isn't the caller's doing.
    pub(super) fn time_limit(&self) -> TimeLimit {
        self.time_left.map_or(TimeLimit::none(), TimeLimit::from_now)
    }

    pub(super) fn with_index<T>(&self, query: impl FnMut(&Index) -> Result<T>) -> Result<T> {
        self.notebooks.with_index(&self.view.files, query)
    }

    pub(super) fn visible_notebooks(&self) -> Vec<WsPath> {
        notebook_folders(&self.view.files)
            .into_iter()
            .filter(|folder| self.view.can_read(folder, Kind::Folder))
            .collect()
    }

    /// The folder of a notebook that the caller can see. The empty name is all of `okf/`.
    pub(super) fn existing_notebook(&self, notebook: &str) -> Result<WsPath> {
        let folder = id::notebook_folder(notebook)?;
        if !self.view.hides(notebook) {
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

    /// The defaults where the file is absent, broken or denied. Writes are judged by the file itself.
    pub(super) fn shown_settings(&self, slug: &str) -> NotebookSettings {
        let stored = NotebookSettings::load(&self.view.files, slug).ok().flatten().unwrap_or_default();
        match NotebookSettings::path(slug).is_ok_and(|file| self.view.can_read(&file, Kind::File)) {
            true => stored,
            false => NotebookSettings { status: stored.status, ..NotebookSettings::default() },
        }
    }
}

pub fn limit(given: Option<usize>, default: usize) -> Result<usize, Failure> {
    let limit = Some(given.unwrap_or(default)).filter(|limit| (1..=MAX_LIMIT).contains(limit));
    limit.ok_or_else(|| Failure::invalid(format!("limit must be from 1 to {MAX_LIMIT}")))
}
