//! The one way to call a tool, whoever asks.

use std::sync::Arc;

use serde_json::Value;

use super::Turn;
use super::toolbox::Tool;
use crate::failure::Failure;
use crate::gate::Refusal;
use crate::mcp::ToolOutput;
use crate::record::{Change, Generated};
use crate::sandbox::{Call, Listener, Staged};
use crate::state::Event;
use crate::suggest::did_you_mean;
use crate::workspace::View;

/// Tries for a call that loses a race for a new note's name.
const NAMING_ATTEMPTS: u32 = 3;
/// These replace a file with what the model wrote, so they are held to what the conversation has read.
const REWRITERS: [&str; 2] = ["Write", "Edit"];
/// After these, the model knows the text of the file that they opened.
const SHOW_TEXT: [&str; 5] = ["Read", "Write", "Edit", "notebook_read", "notebook_write"];

impl Turn {
    pub async fn call_tool(self: &Arc<Self>, name: &str, arguments: Value) -> Result<ToolOutput, Failure> {
        let name = &name[..name.floor_char_boundary(200)];
        self.log(Event::ToolCall { by: self.asked_by.clone(), tool: name.into(), arguments: arguments.clone() })?;
        let mut refusals = Vec::new();
        let outcome = self.attempt(name, arguments, &mut refusals).await;
        outcome.map_err(|mut failure| {
            // A guest sees only "permission denied", so the reasons are added here.
            let is_explained = !refusals.is_empty() && failure.code == "forbidden";
            let unsaid = refusals.iter().map(Refusal::to_string).filter(|refusal| !failure.message.contains(refusal));
            failure.message = [failure.message.clone()].into_iter().chain(unsaid).collect::<Vec<_>>().join("\n");
            if !is_explained {
                self.note(Event::ToolFailed {
                    tool: name.into(),
                    code: failure.code.clone(),
                    message: failure.message.clone(),
                });
            }
            failure
        })
    }

    async fn attempt(
        self: &Arc<Self>,
        name: &str,
        arguments: Value,
        refusals: &mut Vec<Refusal>,
    ) -> Result<ToolOutput, Failure> {
        let agent = &self.agent;
        let tool = agent.tools.get(name).ok_or_else(|| {
            let offered = agent.offered_tools().map(|tool| tool.name.as_str());
            Failure::unknown_tool(format!("there is no tool `{name}`{}", did_you_mean(name, offered)))
        })?;
        let mut refuse = |refusal: Refusal| {
            self.refused(name, &refusal);
            refusals.push(refusal.clone());
            Failure::forbidden(refusal)
        };
        agent.gate.check_tool(name).map_err(&mut refuse)?;
        if !arguments.is_object() {
            return Err(Failure::invalid(format!("the arguments for {name} must be a JSON object")));
        }
        let arguments = self.with_relative_paths(tool, arguments).map_err(refuse)?;

        let mut attempts = 1;
        loop {
            let call = Call::new(tool.plugin.clone(), name, &agent.gate_label, agent.manifest.limits, self.clone());
            let view = View {
                files: self.station.workspace.files().map_err(Failure::failed)?,
                gate: agent.gate.clone(),
                authority: tool.plugin.authority.clone(),
                tool: name.into(),
                is_read_only: tool.info.annotations.read_only_hint,
            };
            let generated = Generated::now(&agent.name);
            let returned =
                self.station.sandbox.call_tool(&call, view, generated, &tool.name_in_plugin, &arguments).await;
            *refusals = call.refusals();
            let (mut output, staged) = returned?;

            let may_rerun = staged.has_named_note && !call.has_lasting_effect() && attempts < NAMING_ATTEMPTS;
            match self.keep(name, staged) {
                Err(failure) if failure.code == "conflict" && may_rerun => attempts += 1,
                kept => {
                    output.text.extend(kept?.iter().map(|warning| format!("\nNote: {warning}.")));
                    return Ok(output);
                }
            }
        }
    }

    /// Guests know the workspace as `/`, so only the host can make sense of an absolute path.
    fn with_relative_paths(&self, tool: &Tool, mut arguments: Value) -> Result<Value, Refusal> {
        for (key, value) in arguments.as_object_mut().into_iter().flatten() {
            if let Value::String(path) = value
                && path.starts_with('/')
                && tool.info.input_schema["properties"][key]["format"] == "path"
            {
                let inside =
                    self.station.workspace.resolve(path).map_err(|bad| Refusal::new(format!("open {path}"), bad))?;
                *path = inside.to_string();
            }
        }
        Ok(arguments)
    }

    /// Hands a call's writes to the record, and returns its warnings.
    fn keep(&self, tool: &str, Staged { mut set, mut opened, .. }: Staged) -> Result<Vec<String>, Failure> {
        let state = &self.station.state;
        if let Some(conversation) = self.conversation.filter(|_| REWRITERS.contains(&tool)) {
            for (path, change) in &mut set.changes {
                if let Change::Replace { base: base @ Some(_), .. } = change {
                    *base = state.seen_version(conversation, path.as_str())?;
                }
            }
        }
        let mut warnings = Vec::new();
        if !set.changes.is_empty() {
            let applied = tokio::task::block_in_place(|| self.station.record.apply(&mut self.batch.lock(), set))?;
            if !applied.files.is_empty() {
                self.note(Event::Changed { paths: applied.files.iter().map(|(path, _)| path.to_string()).collect() });
            }
            opened.extend(applied.files);
            warnings.extend(applied.warnings.into_iter().map(|warning| warning.message));
        }
        if let Some(conversation) = self.conversation.filter(|_| SHOW_TEXT.contains(&tool)) {
            for (path, version) in opened.iter().filter_map(|(path, version)| Some((path, version.as_ref()?))) {
                // Failing to note it can only cause a conflict later, which is safe.
                let _ = state.mark_seen(conversation, path.as_str(), version);
            }
        }
        Ok(warnings)
    }
}
