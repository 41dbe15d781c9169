//! The parts of the host that work on one workspace, opened together.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use config::{Config, ConfigError, Workspace};
use notes::curator::Curator;
use notes::{Freshness, Notebooks};
use record::state::{Event, State};
use record::{Outcome, Record, SyncMode, Synced};
use sandbox::Sandbox;

use crate::pdf_reader::SandboxedPdfReader;

/// The parts of an open workspace that last as long as the process. The configuration, which can change, is in
/// [`LiveConfig`](crate::LiveConfig).
pub struct Backend {
    pub workspace: Arc<Workspace>,
    pub state: Arc<State>,
    pub record: Record,
    pub notebooks: Arc<Notebooks>,
    pub sandbox: Arc<Sandbox>,
}

/// Opens only the workspace, for a command that needs the configuration and nothing in `var/`.
pub fn open_workspace(path: &Path) -> Result<Workspace, ConfigError> {
    Workspace::open(path, notes::tools::names())
}

impl Backend {
    pub fn open(path: &Path, freshness: Freshness) -> Result<Arc<Self>> {
        Self::open_for_parallel_turns(0, path, freshness)
    }

    /// Like [`Self::open`], but reserves enough sandbox instances to run `parallel_turns` turns at once.
    pub fn open_for_parallel_turns(parallel_turns: u32, path: &Path, freshness: Freshness) -> Result<Arc<Self>> {
        let workspace = Arc::new(open_workspace(path)?);
        let state = Arc::new(State::open(&workspace)?);
        let sandbox = Sandbox::new(workspace.clone(), state.clone(), parallel_turns);
        let pdf_reader = SandboxedPdfReader { workspace: workspace.clone(), sandbox: sandbox.clone() };
        let notebooks = Arc::new(Notebooks::new(&workspace, &state, freshness, Box::new(pdf_reader)));
        if freshness == Freshness::Watch {
            notebooks.catch_up_in_background()?;
        }
        Ok(Arc::new(Self {
            record: Record::new(workspace.clone(), state.clone()),
            workspace,
            state,
            notebooks,
            sandbox,
        }))
    }

    pub fn curator(&self, person: &str) -> Result<Curator<'_>> {
        self.curator_with_config(Config::load(&self.workspace)?, person)
    }

    pub fn curator_with_config(&self, config: Config, person: &str) -> Result<Curator<'_>> {
        Curator::new(&self.workspace, &self.notebooks, &self.record, config, person)
    }

    /// Makes the record finish its pending work and catch up with changes made through git, outside any turn, and logs
    /// the resulting commits. `timeout` is how long to wait for another writer.
    pub fn recover(&self, timeout: Duration) -> Result<Outcome> {
        let outcome = self.record.recover_within(timeout)?;
        for commit in &outcome.commits {
            self.state
                .events()
                .append_outside_turn(&Event::Commit { id: commit.id.clone(), subject: commit.subject.clone() })?;
        }
        Ok(outcome)
    }

    /// Syncs the record and logs the outcome, unless there was nothing to pull or push.
    pub async fn sync(&self, mode: &SyncMode) -> Result<Synced> {
        let synced = self.record.sync(mode).await;
        let event = match &synced {
            Ok(Synced { pulled: 0, pushed: 0, .. }) => return synced,
            Ok(Synced { pulled, pushed, .. }) => Event::Synced { pulled: *pulled, pushed: *pushed },
            Err(error) => Event::SyncFailed { message: format!("{error:#}") },
        };
        self.state.events().append_outside_turn(&event).and(synced)
    }
}
