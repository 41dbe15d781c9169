//! Keeps track of the text from outside that a conversation has been given, from one call and one turn to the next.

use std::cell::LazyCell;
use std::sync::Arc;

use access::{Exposure, Source};
use anyhow::Result;
use errors::Failure;
use gate::{ToolKind, WsPath};
use mcp::ToolOutput;
use record::outside;
use record::state::{AddressKind, ConversationId, Event};
use serde_json::json;

use super::links;
use crate::principal::PrincipalKind;
use crate::tools::{CallContext, Tool};
use crate::{Prompt, Turn};

impl Turn {
    /// Runs before the model sees the prompt. A quoted address isn't known, since a thread quotes the model too.
    pub(super) fn observe_prompt(&self, conversation: ConversationId, prompt: &Prompt) -> Result<()> {
        if let Some((holder, origins)) = &prompt.held {
            let (exposure, before) = self.load_exposure()?;
            exposure.add_held(holder, origins);
            return self.store_exposure(&exposure, &before);
        }
        let (exposures, typed) = (self.backend.state.exposures(), links::typed_in(&prompt.typed));
        exposures.reset_followed_links(conversation)?;
        if !typed.is_empty() {
            exposures.add_addresses(conversation, &typed, AddressKind::Typed)?;
        }
        let Some(source) = &prompt.source else { return Ok(()) };
        let (exposure, before) = self.load_exposure()?;
        exposure.add(source.clone());
        self.store_exposure(&exposure, &before)
    }

    /// Returns an exposure for one call, and the sources that it starts with.
    pub(super) fn load_exposure(&self) -> Result<(Arc<Exposure>, Vec<Source>)> {
        let stored = self.model_memory.map(|conversation| self.backend.state.exposures().sources(conversation));
        let sources = stored.transpose()?.unwrap_or_default();
        let actor = matches!(self.principal.kind, PrincipalKind::Actor { .. }).then_some(&*self.principal.name);
        Ok((Arc::new(Exposure::new(sources.clone(), actor)), sources))
    }

    /// Reports the text from outside that a call's outcome holds, besides what was seen being opened or fetched.
    pub(super) fn observe_outcome(
        &self,
        tool: &Tool,
        context: &CallContext,
        outcome: &Result<ToolOutput, Failure>,
    ) -> Result<()> {
        let (view, changes) = (&context.files.view, &context.changes);
        let text =
            LazyCell::new(|| outcome.as_ref().map_or_else(|failure| json!(failure).to_string(), ToolOutput::text));
        // Only the host's own rules make a tool a search, and a search names each file that it quotes.
        let is_shown = |path: &WsPath| {
            let is_asked_for = || context.paths.iter().flatten().any(|given| given.contains(path.name()));
            tool.for_gate.kind != ToolKind::SearchesFiles || text.contains(path.as_str()) || is_asked_for()
        };
        context.files.observe_searched(is_shown);
        // These cost more, so they are left out where they would change nothing.
        if self.model_memory.is_some() && view.exposure.sources().is_empty() {
            let listed = context.files.listed_folders();
            changes.observe_names_in(&listed, is_shown)?;
            let is_listed = |path: &WsPath| listed.iter().any(|folder| path.below(folder).is_some()) && is_shown(path);
            outside::names::observe(view, || &text, is_listed);
        }
        Ok(())
    }

    /// If this fails, the text must not reach the model.
    pub(super) fn store_exposure(&self, exposure: &Exposure, before: &[Source]) -> Result<()> {
        let sources = exposure.sources();
        let Some(conversation) = self.model_memory.filter(|_| sources != before) else { return Ok(()) };
        self.backend.state.exposures().set_sources(conversation, &sources)?;
        let new = Vec::from_iter(sources.iter().filter(|source| !before.contains(source)).map(ToString::to_string));
        if !new.is_empty() {
            self.log_or_warn(Event::Exposed { sources: new });
        }
        Ok(())
    }
}
