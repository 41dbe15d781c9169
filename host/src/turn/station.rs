use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::notebooks::{Freshness, Notebooks};
use crate::record::Record;
use crate::sandbox::Sandbox;
use crate::state::State;
use crate::workspace::Workspace;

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
        let workspace = Arc::new(Workspace::open(path)?);
        let state = Arc::new(State::open(&workspace)?);
        let notebooks = Arc::new(Notebooks::new(&workspace, &state, freshness));
        let sandbox = Sandbox::new(workspace.clone(), state.clone(), notebooks.clone())?;
        Ok(Arc::new(Self {
            record: Record::new(workspace.clone(), state.clone()),
            workspace,
            state,
            notebooks,
            sandbox,
        }))
    }
}
