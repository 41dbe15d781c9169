//! The `claude-code` interface: the one native process that a plugin can start.

mod confinement;
mod login;
mod process;
mod queue;
mod session;
mod spending;

use anyhow::Result;

pub use login::KnownLogin;
pub use queue::Queue;
pub use session::Session;

use super::basics::Answer;
use super::bindings::claude_code::{self, Launch};
use super::guest::{Guest, Role};
use crate::failure::Failure;
use crate::workspace::Interface;

impl claude_code::Host for Guest {
    async fn start(&mut self, launch: Launch) -> Answer<()> {
        // First, so that one turn never holds two slots.
        self.claude = None;
        let started: Result<_> = match (&self.role, &self.call.plugin.authority.claude) {
            (_, Some(_)) if self.sandbox.canned.get().is_some() => {
                Err(Failure::forbidden("a test can't start Claude Code").into())
            }
            (Role::Executor(turn), Some(install)) => {
                Session::start(&self.sandbox, &self.call, turn, install, launch).await
            }
            _ => Err(Interface::ClaudeCode.refusal().into()),
        };
        let kept = started.map(|session| self.claude = Some(session));
        self.answer(kept)
    }

    async fn next_event(&mut self) -> Answer<Option<String>> {
        let event = match &mut self.claude {
            Some(session) => session.next_event().await,
            None => Err(Failure::invalid("Claude Code isn't running; call `start` first").into()),
        };
        if !matches!(event, Ok(Some(_))) {
            self.claude = None;
        }
        self.answer(event)
    }
}
