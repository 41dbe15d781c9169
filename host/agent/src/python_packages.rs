//! Has the sandboxed interpreter look at packages that have just been unpacked.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use config::Limits;

use crate::observer::call_outside_turn;
use crate::plugins::Package;
use crate::{Backend, Observer};

/// The interpreter's own module, from `plugins/python/bundled`.
const MODULE: &str = "_openstation_packages";

impl Backend {
    /// Runs a task on the packages in `folder`, and returns what it printed.
    pub async fn run_on_packages(
        &self,
        limits: Limits,
        folder: &Path,
        task: &str,
        observer: &Arc<dyn Observer>,
    ) -> Result<String> {
        let interpreter = Arc::new(Package::interpreter()?);
        let call = call_outside_turn(&interpreter, limits, observer);
        let finished = self.sandbox.run_on_packages(&interpreter, &call, folder, &[MODULE, task]).await?;
        ensure!(
            finished.status == 0,
            "the packages can't be read: {}",
            String::from_utf8_lossy(&finished.stderr).trim()
        );
        Ok(String::from_utf8(finished.stdout)?)
    }
}
