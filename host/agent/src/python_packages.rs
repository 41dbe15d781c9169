//! Has the sandboxed interpreter look at packages that have just been unpacked.

use std::path::Path;
use std::sync::Arc;

use access::{NotebookUser, View};
use anyhow::{Result, ensure};
use config::Config;
use record::state::StoredScratch;
use sandbox::Transaction;

use crate::observer::call_outside_turn;
use crate::plugins::Package;
use crate::{Backend, Observer};

/// The interpreter's own module, from `plugins/python/bundled`.
const MODULE: &str = "_openstation_packages";

impl Backend {
    /// Runs a task on the packages in `folder`, and returns what it printed. That may run the packages' code, so it gets
    /// nothing of the workspace.
    pub async fn run_on_packages(
        &self,
        config: &Config,
        folder: &Path,
        task: &str,
        observer: &Arc<dyn Observer>,
    ) -> Result<String> {
        let interpreter = Arc::new(Package::interpreter()?);
        let user = Arc::new(NotebookUser::of_person("", &config.sharing));
        let (files, gate) = (self.workspace.files()?, self.workspace.operator_gate()?);
        let view = View::new(files, &gate, &user, interpreter.authority.clone(), gate::Tool::default(), None);
        let scratch = StoredScratch { state: self.state.clone(), owner: base::random::hex(16), conversation: None };

        let call = call_outside_turn(&interpreter, config.manifest.limits, observer);
        let files = Transaction::new(view, scratch);
        let finished = self.sandbox.run_on_packages(&interpreter, &call, files, folder, &[MODULE, task]).await?;
        ensure!(
            finished.status == 0,
            "the packages can't be read: {}",
            String::from_utf8_lossy(&finished.stderr).trim()
        );
        Ok(String::from_utf8(finished.stdout)?)
    }
}
