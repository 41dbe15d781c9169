//! How a terminal, a chat or a server follows a turn, and answers its questions.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use config::Limits;
use gate::Refusal;
use record::state::Event;
use sandbox::{Call, Listener, Plugin};

use crate::{Answer, Question};

/// What happens during a turn, for whoever is watching.
pub enum Update<'a> {
    Text(&'a str),
    /// The text since the last tool call no longer stands.
    Retracted,
    Progress(&'a str),
    Event(&'a Event),
}

#[async_trait]
pub trait Observer: Send + Sync {
    fn show(&self, update: Update<'_>);

    /// Comes before anything that running the turn again would repeat. An error stops it.
    fn before_acting(&self) -> Result<()> {
        Ok(())
    }

    async fn ask(&self, _: &Question<'_>) -> Answer {
        Answer::NobodyThere
    }
}

/// For a run of a plugin outside any turn, as when it lists its tools.
pub fn call_outside_turn(plugin: &Plugin, limits: Limits, observer: &Arc<dyn Observer>) -> Arc<Call> {
    Call::new(plugin.name(), "", limits, Arc::new(ProgressListener(observer.clone())))
}

/// Outside a turn there is nothing to log a refusal under, so it is shown as progress.
pub struct ProgressListener(pub Arc<dyn Observer>);

impl Listener for ProgressListener {
    fn progress(&self, message: &str) {
        self.0.show(Update::Progress(message));
    }

    fn refused(&self, plugin: &str, refusal: &Refusal) {
        self.progress(&format!("{plugin}: {refusal}"));
    }
}
