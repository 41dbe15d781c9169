//! The log that `serve` writes to standard error. It says what happened and to whom. The text of messages is left out,
//! and the `log` command shows it.

use std::io;

use agent::{Observer, Update};
use record::state::Event;
use tracing::{Level, error, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::describe::describe;

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Format {
    Text,
    Json,
}

/// Logs events. Untrusted text goes in fields, never in a line's message, because both formats escape fields.
pub struct Journal;

impl Journal {
    pub fn open(format: Format) -> Self {
        let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
        let lines = match format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        // Log only this crate's lines. A dependency's could include a URL that contains a token.
        let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
        tracing_subscriber::registry().with(lines).with(own).init();
        Self
    }
}

impl Observer for Journal {
    fn show(&self, update: Update<'_>) {
        match update {
            Update::Progress(detail) => info!(detail, "plugin"),
            Update::Event(event) => match event {
                Event::Asked { by, via, gate, executor, .. } => info!(by, via, gate, executor, "asked"),
                Event::Commit { id, subject } => info!(id, subject, "committed"),
                Event::Approval { by, tool, approved, .. } => info!(by, tool, approved, "approval"),
                Event::TurnedAway { by, via, reason } => warn!(by, space = via, reason, "turned away"),
                Event::Joined { by, id, role } => info!(by, id, role, "joined"),
                Event::Refusal { tool, .. } => warn!(tool, detail = describe(event), "refused"),
                Event::NotCommitted { message } => warn!(error = message, "not committed"),
                Event::Discarded { .. } => warn!(detail = describe(event), "discarded"),
                Event::Reapplied { .. } => info!(detail = describe(event), "brought back"),
                Event::TurnFailed { message, .. } => error!(error = message, "a turn failed"),
                Event::Undelivered { to, reason } => error!(space = to, error = reason, "gave up on a reply"),
                _ => {}
            },
            Update::Text(_) | Update::Retracted => {}
        }
    }
}
