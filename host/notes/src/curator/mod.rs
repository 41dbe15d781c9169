//! What only a person can do: verify notes, answer requests, and manage notebooks. No tool reaches this module.

mod adopt;
mod baseline;
mod deletions;
mod editing;
mod history;
mod inbox;
mod listings;
mod reading;
mod reorganising;
mod requests;
mod searching;
mod threads;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use access::{Authority, NotebookUser, View};
use anyhow::{Result, ensure};
pub use baseline::Baseline;
use config::{Config, Workspace};
pub use deletions::Deletion;
pub use editing::{BeforeEdit, Edited};
use errors::Failure;
use files::Files;
use formats::okf::notebook_of;
use gate::{Gate, Tool, WsPath};
pub use history::PastChange;
pub use inbox::UnseenCommit;
pub use reading::{Reached, StoredNote};
use record::state::Event;
use record::{Author, Batch, Change, ChangeSet, Generated, Outcome, Record, Rights};
pub use requests::{NewNotebook, Notebook, Request, RequestKind};
pub use searching::SearchPage;

use crate::index::Index;
use crate::{NotebookCall, Notebooks, Operation, SideEffect, Staging};

const ATTEMPTS: u32 = 3;

pub struct Curator<'a> {
    workspace: &'a Workspace,
    notebooks: &'a Notebooks,
    record: &'a Record,
    pub config: Config,
    view: View,
    signature: Generated,
    shown_version: Option<String>,
}

/// This is for operations that only read, so one that tries to change a file fails.
struct NoStaging;

impl Staging for NoStaging {
    fn is_staged(&self, _: &WsPath) -> bool {
        false
    }

    fn stage(&self, effect: SideEffect) -> Result<(), Failure> {
        match effect {
            SideEffect::Read(..) | SideEffect::ChangedThread => Ok(()),
            _ => Err(Failure::failed("this operation changes files, so only a tool call can run it")),
        }
    }
}

impl<'a> Curator<'a> {
    pub fn new(
        workspace: &'a Workspace,
        notebooks: &'a Notebooks,
        record: &'a Record,
        config: Config,
        name: &str,
    ) -> Result<Self> {
        let user = Arc::new(NotebookUser::of_person(name, &config.sharing));
        let (authority, timezone) = (Arc::new(Authority::read_only()?), config.manifest.timezone.clone());
        let mut view =
            View::new(workspace.files()?, &workspace.operator_gate()?, &user, authority, Tool::default(), timezone);
        view.is_read_only = false;
        Ok(Self {
            workspace,
            notebooks,
            record,
            config,
            view,
            signature: Generated::now(&user.key),
            shown_version: None,
        })
    }

    /// Makes the next action apply only to this version of its note, notebook, proposal or thread.
    pub fn for_version(self, shown: &str) -> Self {
        Self { shown_version: Some(shown.into()), ..self }
    }

    /// Runs an operation that changes no file. A person's result has nothing hidden, and no markers.
    pub fn run<O: Operation>(&self, operation: O) -> Result<O::Output> {
        operation.run(&self.call())
    }

    /// A note's path and bytes, to show before verifying.
    pub fn fetch(&self, notebook: &str, id: &str) -> Result<(WsPath, Vec<u8>)> {
        self.call().fetch(notebook, id)
    }

    fn call(&self) -> NotebookCall<'_> {
        NotebookCall::new(self.notebooks, &self.view, &self.signature, &NoStaging, None)
    }

    fn index<T>(&self, query: impl FnMut(&Index) -> Result<T>) -> Result<T> {
        self.notebooks.with_index(&self.view.files, query)
    }

    /// The gate of every agent, actor and role.
    fn all_gates(&self) -> Result<Vec<Arc<Gate>>> {
        let Config { gates, actor_gates, role_gates, .. } = &self.config;
        let files = gates.values().chain(actor_gates.values()).chain(role_gates.values());
        Ok(files.map(|file| file.gate(self.workspace)).collect::<Result<_, _>>()?)
    }

    /// Refuses to go on if `what` is no longer at the version that the person was shown.
    fn check_shown(&self, what: impl Display, version: impl FnOnce() -> Result<String>) -> Result<()> {
        match &self.shown_version {
            Some(shown) => check_version(what, shown, &version()?),
            None => Ok(()),
        }
    }

    fn change(
        &self,
        action: &str,
        what: &WsPath,
        mut compose: impl FnMut(&Files) -> Result<Vec<(WsPath, Change)>>,
    ) -> Result<Outcome> {
        self.apply(action, what, |files| Ok(ChangeSet::new(Rights::Person, compose(files)?)))
    }

    /// Makes one commit and one line in the log. `compose` runs again if someone changes one of its files meanwhile.
    fn apply(
        &self,
        action: &str,
        what: &WsPath,
        mut compose: impl FnMut(&Files) -> Result<ChangeSet>,
    ) -> Result<Outcome> {
        let (mut batch, mut attempts) = (self.batch(action), 1);
        let (set, applied) = loop {
            let set = compose(&self.workspace.files()?)?;
            match self.record.apply(&mut batch, &set) {
                Err(failure) if failure.code == "conflict" && attempts < ATTEMPTS => attempts += 1,
                applied => break (set, applied),
            }
        };
        let outcome = self.record.commit(&mut batch);
        applied?;
        let destination = set.moves.iter().find(|(_, from)| *from == what).map(|(to, _)| format!(" to {to}"));
        self.log(
            format!("{action} {what}{}", destination.unwrap_or_default()),
            set.changes.keys().filter_map(notebook_of),
        )?;
        Ok(outcome)
    }

    fn batch(&self, action: &str) -> Batch {
        Batch::new(Author::Person { action: action.into(), name: self.signature.by.clone() }, None, &self.config)
    }

    /// Logs an action, under the notebooks that it touches.
    fn log<'n>(&self, action: String, notebooks: impl IntoIterator<Item = &'n str>) -> Result<()> {
        let notebooks = Some(BTreeSet::from_iter(notebooks).into_iter().map(String::from).collect());
        let event = Event::Curated { by: self.signature.by.clone(), action, notebooks };
        self.notebooks.state.events().append_outside_turn(&event)
    }
}

fn check_version(what: impl Display, shown: &str, current: &str) -> Result<()> {
    let changed =
        || Failure::conflict(format!("{what} has changed since it was shown, so nothing was done; look again"));
    ensure!(shown.eq_ignore_ascii_case(current), changed());
    Ok(())
}
