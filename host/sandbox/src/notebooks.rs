//! The `notebooks` interface. The sandbox checks the grant, and passes the request on without reading it.

use anyhow::Result;
use config::Interface;

use crate::bindings::notebooks;
use crate::common_imports::HostResult;
use crate::guest::Guest;

pub trait NotebookHost: Send + Sync {
    /// Runs the operation named `tool`. The arguments and the result are JSON. This may block.
    fn call(&self, tool: &str, arguments: &str) -> Result<String>;
}

impl notebooks::Host for Guest {
    async fn call(&mut self, tool: String, arguments: String) -> HostResult<String> {
        let run = || self.tool_context_for(Interface::Notebooks)?.notebooks.call(&tool, &arguments);
        self.to_host_result(tokio::task::block_in_place(run))
    }
}
