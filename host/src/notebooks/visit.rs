//! The notebook operations, as one caller may use them. Every tool, the server and the command line come here.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::index::Index;
use super::marker::Marker;
use super::{Notebooks, cuts, id};
use crate::failure::Failure;
use crate::gate::{Access, Kind, Refusal, WsPath};
use crate::notebook_api::{Need, need_of};
use crate::record::{Generated, Version};
use crate::state::TypeProposal;
use crate::suggest::did_you_mean;
use crate::workspace::View;
use crate::workspace::notebook::{NotebookSettings, notebook_folders};

const MAX_LIMIT: usize = 200;

pub struct Visit<'a> {
    pub(super) notebooks: &'a Notebooks,
    pub(super) view: &'a View,
    pub(super) generated: &'a Generated,
    /// Whether the same call has already written a path.
    pub(super) is_staged: &'a dyn Fn(&WsPath) -> bool,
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

pub struct Done {
    pub result: Value,
    pub effect: Option<Effect>,
}

/// What an operation leaves for the caller to stage. The record judges it again when it is applied.
pub enum Effect {
    Read(WsPath, Version),
    Put { path: WsPath, base: Option<Version>, content: Vec<u8> },
    Append { path: WsPath, before: Vec<u8>, addition: Vec<u8> },
    Settings { path: WsPath, base: Option<Version>, text: String },
    Propose(TypeProposal),
}

impl From<Value> for Done {
    fn from(result: Value) -> Self {
        Self { result, effect: None }
    }
}

impl<'a> Visit<'a> {
    pub fn new(
        notebooks: &'a Notebooks,
        view: &'a View,
        generated: &'a Generated,
        is_staged: &'a dyn Fn(&WsPath) -> bool,
        time_left: Option<Duration>,
    ) -> Self {
        Self { notebooks, view, generated, is_staged, time_left, marker: Marker::for_reader(&view.standing) }
    }

    pub fn operate(&self, tool: &str, arguments: &str) -> Result<Done> {
        let unknown =
            || Failure::not_found(format!("there is no notebook tool `{}`", &tool[..tool.floor_char_boundary(64)]));
        self.admit(tool, need_of(tool).ok_or_else(unknown)?)?;
        let done = match tool {
            "notebooks_list" => run(arguments, |it| self.list_notebooks(it)),
            "presets_list" => run(arguments, |it| Ok(self.list_presets(it))),
            "notebook_describe" => run(arguments, |it| self.describe(it)),
            "notebook_search" => run(arguments, |it| self.search(it)),
            "notebook_list" => run(arguments, |it| self.list(it)),
            "notebook_read" => run(arguments, |it| self.read(it)),
            "notebook_recent" => run(arguments, |it| self.recent(it)),
            "notebook_history" => run(arguments, |it| self.history(it)),
            "notebook_validate" => run(arguments, |it| self.validate(it)),
            "notebook_write" => run(arguments, |it| self.write(it)),
            "notebook_update" => run(arguments, |it| self.update(it)),
            "notebook_create" => run(arguments, |it| self.create(it)),
            "notebook_type_define" => run(arguments, |it| self.define_type(it)),
            "comments_list" => run(arguments, |it| self.list_threads(it)),
            "comment_reply" => run(arguments, |it| self.reply(it)),
            "comment_state" => run(arguments, |it| self.set_thread_state(it)),
            _ => bail!(unknown()),
        }?;
        Ok(Done { result: self.fit(done.result), ..done })
    }

    /// A person's answer isn't a tool's result, so it can be any size.
    pub(super) fn fit(&self, answer: Value) -> Value {
        if self.view.standing.is_person() { answer } else { cuts::fit(answer) }
    }

    /// Call this once the index is up to date, since that isn't the caller's doing.
    pub(super) fn time_limit(&self) -> TimeLimit {
        self.time_left.map_or(TimeLimit::none(), TimeLimit::from_now)
    }

    /// Another plugin that borrows an operation is held to the rules on that tool's name too.
    fn admit(&self, tool: &str, need: Need) -> Result<()> {
        let View { standing, gate, .. } = self.view;
        ensure!(standing.has(need), Refusal::new(format!("call {tool}"), standing.lack(need)));
        if self.view.tool != tool {
            gate.check_tool(tool).map_err(|refusal| Refusal::new(refusal.action, refusal.reasons.join("; ")))?;
        }
        Ok(())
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
        let known = if self.view.standing.has(Need::Read) { self.visible_notebooks() } else { Vec::new() };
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

fn run<A: DeserializeOwned, R: Into<Done>>(arguments: &str, operation: impl FnOnce(A) -> Result<R>) -> Result<Done> {
    operation(serde_json::from_str(arguments).map_err(Failure::invalid)?).map(Into::into)
}

pub fn limit(given: Option<usize>, default: usize) -> Result<usize, Failure> {
    let limit = Some(given.unwrap_or(default)).filter(|limit| (1..=MAX_LIMIT).contains(limit));
    limit.ok_or_else(|| Failure::invalid(format!("limit must be from 1 to {MAX_LIMIT}")))
}
