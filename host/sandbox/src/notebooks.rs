//! The `notebooks` interface. The sandbox checks the grant, and passes the request on without reading it.

use anyhow::Result;
use config::Interface;

use crate::basics::HostResult;
use crate::bindings::notebooks;
use crate::guest::Guest;

pub trait Notebooks: Send + Sync {
    /// The arguments and the result are JSON. It may block.
    fn call(&self, tool: &str, arguments: &str) -> Result<String>;
}

impl notebooks::Host for Guest {
    async fn call(&mut self, tool: String, arguments: String) -> HostResult<String> {
        let run = || self.using(Interface::Notebooks)?.notebooks.call(&tool, &arguments);
        self.answer(tokio::task::block_in_place(run))
    }
}
