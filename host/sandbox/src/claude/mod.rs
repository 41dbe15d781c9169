//! The `claude-code` interface: the one native process that a plugin can start.

mod confinement;
mod login;
mod process;
mod queue;
mod session;
mod spending;

use anyhow::Result;
use config::Interface;
use errors::Failure;
pub use login::LoginCache;
pub use queue::SlotQueue;
pub use session::Session;

use crate::bindings::claude_code;
use crate::bindings::claude_code::Launch;
use crate::common_imports::HostResult;
use crate::guest::{Guest, Task};

impl claude_code::Host for Guest {
    async fn start(&mut self, launch: Launch) -> HostResult<()> {
        // End any earlier session first, so that one turn never holds two slots.
        self.claude = None;
        let started: Result<_> = match (&self.task, &self.plugin.authority.claude) {
            (_, Some(_)) if self.sandbox.fake_network.get().is_some() => {
                Err(Failure::forbidden("a test can't start Claude Code").into())
            }
            (Task::Executor(turn), Some(install)) => {
                Session::start(&self.sandbox, &self.call, turn, install, launch).await
            }
            _ => Err(Interface::ClaudeCode.refusal().into()),
        };
        let result = started.map(|session| self.claude = Some(session));
        self.to_host_result(result)
    }

    async fn next_event(&mut self) -> HostResult<Option<String>> {
        let event = match &mut self.claude {
            Some(session) => session.next_event().await,
            None => Err(Failure::invalid("Claude Code isn't running; call `start` first").into()),
        };
        if !matches!(event, Ok(Some(_))) {
            self.claude = None;
        }
        self.to_host_result(event)
    }
}
