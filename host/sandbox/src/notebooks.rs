//! The `notebooks` interface. The sandbox checks the grant, and passes the request on without reading it.

use anyhow::Result;
use config::Interface;

use crate::Mounts;
use crate::bindings::notebooks;
use crate::common_imports::HostResult;
use crate::guest::Guest;

pub trait NotebookHost: Send + Sync {
    /// Runs the operation named `tool`. The arguments and the result are JSON. A file that the arguments
    /// name is read through `mounts`, so that it is one which the plugin could read itself. This may block.
    fn call(&self, tool: &str, arguments: &str, mounts: &Mounts) -> Result<String>;
}

impl notebooks::Host for Guest {
    async fn call(&mut self, tool: String, arguments: String) -> HostResult<String> {
        let run = || {
            let mounts = self.task.mounts().ok_or_else(|| Interface::Notebooks.refusal())?;
            self.tool_context_for(Interface::Notebooks)?.notebooks.call(&tool, &arguments, mounts)
        };
        self.to_host_result(tokio::task::block_in_place(run))
    }
}
