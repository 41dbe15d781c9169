use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::notebooks::curator::Curator;
use crate::notebooks::{Freshness, Notebooks};
use crate::record::{Outcome, Record, SyncMode, Synced};
use crate::sandbox::Sandbox;
use crate::state::{Event, State};
use crate::workspace::{Config, Workspace};

/// The parts of an open workspace that last as long as the process. Configuration is in `Agent`.
pub struct Station {
    pub workspace: Arc<Workspace>,
    pub state: Arc<State>,
    pub record: Record,
    pub notebooks: Arc<Notebooks>,
    pub sandbox: Arc<Sandbox>,
}

impl Station {
    pub fn open(path: &Path, freshness: Freshness) -> Result<Arc<Self>> {
        Self::with_room_for(0, path, freshness)
    }

    pub fn with_room_for(parallel_turns: u32, path: &Path, freshness: Freshness) -> Result<Arc<Self>> {
        let workspace = Arc::new(Workspace::open(path)?);
        let state = Arc::new(State::open(&workspace)?);
        let notebooks = Arc::new(Notebooks::new(&workspace, &state, freshness));
        let sandbox = Sandbox::new(workspace.clone(), state.clone(), notebooks.clone(), parallel_turns);
        Ok(Arc::new(Self {
            record: Record::new(workspace.clone(), state.clone()),
            workspace,
            state,
            notebooks,
            sandbox,
        }))
    }

    pub fn curator(&self, person: &str) -> Result<Curator<'_>> {
        self.curator_under(Config::load(&self.workspace)?, person)
    }

    pub fn curator_under(&self, config: Config, person: &str) -> Result<Curator<'_>> {
        Curator::new(&self.workspace, &self.notebooks, &self.record, config, person)
    }

    /// Has the record finish what is waiting and look at what git has done, outside any turn. Its commits are logged.
    /// `patience` is how long to wait for a writer.
    pub fn recover(&self, patience: Duration) -> Result<Outcome> {
        let outcome = self.record.recover_within(patience)?;
        for commit in &outcome.commits {
            self.state.log_alone(&Event::Commit { id: commit.id.clone(), subject: commit.subject.clone() })?;
        }
        Ok(outcome)
    }

    /// Logs how it went, unless there was nothing to do.
    pub async fn sync(&self, mode: &SyncMode) -> Result<Synced> {
        let synced = self.record.sync(mode).await;
        let event = match &synced {
            Ok(Synced { pulled: 0, pushed: 0, .. }) => return synced,
            Ok(Synced { pulled, pushed, .. }) => Event::Synced { pulled: *pulled, pushed: *pushed },
            Err(error) => Event::SyncFailed { message: format!("{error:#}") },
        };
        self.state.log_alone(&event).and(synced)
    }
}
