//! How a terminal, a chat or a server follows a turn, and answers its questions.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use config::Limits;
use errors::Failure;
use gate::Refusal;
use record::state::Event;
use sandbox::{Call, Listener, Plugin};

use crate::{Answer, Question};

/// Something that happened during a turn.
pub enum Update<'a> {
    Text(&'a str),
    /// The executor has withdrawn the text that it sent since the last tool call.
    Retracted,
    Progress(&'a str),
    Event(&'a Event),
}

#[async_trait]
pub trait Observer: Send + Sync {
    fn show(&self, update: Update<'_>);

    /// This is called before each action that would be repeated if the turn ran again. An error prevents the action.
    fn before_acting(&self) -> Result<()> {
        Ok(())
    }

    async fn ask(&self, _: &Question<'_>) -> Answer {
        Answer::NoApprover
    }

    /// Sends a file with the reply. `path` is where the agent had it.
    async fn send_file(&self, _path: &str, _bytes: &[u8]) -> Result<()> {
        bail!(Failure::unsupported("there is no reply here that could carry a file"))
    }
}

/// Creates the [`Call`] for running a plugin outside any turn, for example to list its tools.
pub fn call_outside_turn(plugin: &Plugin, limits: Limits, observer: &Arc<dyn Observer>) -> Arc<Call> {
    Call::new(plugin.name(), "", limits, Arc::new(ProgressListener(observer.clone())))
}

/// Shows refusals as progress messages, because outside a turn there is no turn id to log them under.
pub struct ProgressListener(pub Arc<dyn Observer>);

impl Listener for ProgressListener {
    fn progress(&self, message: &str) {
        self.0.show(Update::Progress(message));
    }

    fn refused(&self, plugin: &str, refusal: &Refusal) {
        self.progress(&format!("{plugin}: {refusal}"));
    }
}
