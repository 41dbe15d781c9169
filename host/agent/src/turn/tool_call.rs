//! The one way to call a tool, whoever asks.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use base::secrets;
use base::suggest::did_you_mean;
use config::Behaviour;
use errors::Failure;
use gate::{Access, Clearance, Ground, Refusal};
use mcp::ToolOutput;
use record::rules::Violation;
use record::state::Event;
use record::{Change, ChangeSet};
use sandbox::{Call, Listener, Transaction};
use serde_json::{Value, json};

use crate::tools::{CallChanges, CallContext, Finished, Tool};
use crate::{Question, Turn};

/// Tries for a call whose write, composed by the host, loses a race.
const ATTEMPTS: u32 = 3;
/// Each approval of a read or a command runs the call again.
const MAX_APPROVALS: usize = 16;

/// A call that has got past the hooks and the rules on its tool's name.
struct Admitted<'a> {
    tool: &'a Tool,
    arguments: Value,
    clearance: Clearance,
}

impl Admitted<'_> {
    fn question<'a>(&'a self, needs: &'a [Refusal]) -> Question<'a> {
        Question { tool: &self.tool.info.name, arguments: &self.arguments, needs, diff: None, repeats_effects: false }
    }
}

impl Turn {
    pub async fn call_tool(self: &Arc<Self>, name: &str, arguments: Value) -> Result<ToolOutput, Failure> {
        let name = &name[..name.floor_char_boundary(200)];
        self.observer.before_acting()?;
        self.log(Event::ToolCall { by: self.principal.by.clone(), tool: name.into(), arguments: arguments.clone() })?;
        let mut refusals = Vec::new();
        let outcome = self.attempt(name, arguments, &mut refusals).await;
        // A file that the gate allows may have a copy of one of the host's own secrets.
        let blanked = outcome.map(|mut output| {
            output.texts_mut().for_each(secrets::redact_held);
            output.structured.iter_mut().for_each(secrets::redact_held_in_json);
            output
        });
        blanked.map_err(|error| {
            let mut failure = error.downcast().map_or_else(Failure::from, |refusal: Refusal| {
                self.refused(name, &refusal);
                refusals.push(refusal.clone());
                Failure::forbidden(refusal)
            });
            // A guest sees only "permission denied", so the reasons are added here.
            let is_explained = !refusals.is_empty() && failure.code == "forbidden";
            let unsaid = refusals.iter().map(Refusal::to_string).filter(|refusal| !failure.message.contains(refusal));
            failure.message = [failure.message.clone()].into_iter().chain(unsaid).collect::<Vec<_>>().join("\n");
            secrets::redact_held(&mut failure.message);
            failure.details.iter_mut().for_each(secrets::redact_held_in_json);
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

    /// A turn of one call. Nothing is awaited between its writes and their commit, so cancelling can't part them.
    pub async fn call_and_finish(self: &Arc<Self>, name: &str, arguments: Value) -> Result<ToolOutput, Failure> {
        let mut outcome = self.call_tool(name, arguments).await;
        if let (false, Ok(output)) = (self.finish(), &mut outcome) {
            let message = "it is saved, but git couldn't commit it; the operator's log says why";
            match output.structured.as_mut().and_then(|result| result.get_mut("warnings")?.as_array_mut()) {
                Some(warnings) => {
                    warnings.push(json!(Violation::warning("not-committed", message.into())));
                    *output = ToolOutput::from_json(output.structured.take().unwrap_or_default());
                }
                None => output.add_line(&format!("Note: {message}.")),
            }
        }
        outcome
    }

    async fn attempt(
        self: &Arc<Self>,
        name: &str,
        arguments: Value,
        refusals: &mut Vec<Refusal>,
    ) -> Result<ToolOutput> {
        let principal = &self.principal;
        let tool = principal.tools.get(name).ok_or_else(|| {
            let offered = principal.offered_tools().map(Tool::name);
            Failure::unknown_tool(format!("there is no tool `{name}`{}", did_you_mean(name, offered)))
        })?;
        let by_name = match principal.gate.check_tool(&tool.for_gate) {
            Err(refusal) if refusal.ground == Ground::Barred => bail!(refusal),
            verdict => verdict,
        };
        if let Some(need) = tool.need.filter(|need| !principal.user.has(*need)) {
            bail!(Refusal::new(format!("call {name}"), principal.user.lack(need)));
        }
        ensure!(arguments.is_object(), Failure::invalid(format!("the arguments for {name} must be a JSON object")));
        self.backend.record.check_new_notebooks()?;
        let hooked = self.run_hooks(tool, self.with_relative_paths(tool, arguments)?).await?;

        tool.check_arguments(&hooked.arguments)?;

        let clearance = Clearance { stands_in_for_allow: hooked.allows, approved: Vec::new() };
        let mut call = Admitted { tool, arguments: hooked.arguments, clearance };
        let mut needs = hooked.asks;
        match call.clearance.lift(by_name, true) {
            Err(refusal) if refusal.needs_approval() => needs.push(refusal),
            Err(refusal) if needs.is_empty() => bail!(refusal),
            _ => {}
        }
        if !needs.is_empty() {
            self.ask(call.question(&needs)).await?;
            needs.into_iter().for_each(|need| call.clearance.approve(need));
        }
        let mut output = self.carry_out(call, refusals).await?;
        hooked.context.iter().for_each(|context| output.add_line(context));
        Ok(output)
    }

    async fn carry_out(
        self: &Arc<Self>,
        mut admitted: Admitted<'_>,
        refusals: &mut Vec<Refusal>,
    ) -> Result<ToolOutput> {
        let tool = admitted.tool;
        let mut attempts = 1;
        loop {
            let context = self.context_for(&admitted)?;
            let returned = tool.provider.call(&tool.name_in_provider, &admitted.arguments, &context).await;
            let call = &context.call;
            *refusals = call.refusals();
            if let Some(need) = call.question() {
                let too_many = format!("the call has needed {MAX_APPROVALS} approvals already");
                ensure!(admitted.clearance.approved.len() < MAX_APPROVALS, Refusal::new(need.action, too_many));
                let question = admitted.question(std::slice::from_ref(&need));
                self.ask(Question { repeats_effects: call.has_lasting_effect(), ..question }).await?;
                admitted.clearance.approve(need);
                continue;
            }
            let mut output = returned?;
            let mut finished = context.changes.finish()?;
            self.hold_to_what_was_seen(tool, &mut finished.set)?;
            self.clear_writes(&admitted, &finished.set).await?;

            let may_rerun = finished.may_retry && !call.has_lasting_effect() && attempts < ATTEMPTS;
            match self.keep(tool, finished) {
                Err(failure) if failure.code == "conflict" && may_rerun => attempts += 1,
                Err(failure) => bail!(failure),
                Ok(warnings) => {
                    // Adding to a result that lists its own warnings would spoil its text, which is JSON.
                    if output.structured.as_ref().is_none_or(|result| result.get("warnings").is_none()) {
                        warnings.iter().for_each(|warning| output.add_line(&format!("Note: {warning}.")));
                    }
                    return Ok(output);
                }
            }
        }
    }

    fn context_for(self: &Arc<Self>, Admitted { tool, clearance, .. }: &Admitted<'_>) -> Result<CallContext> {
        let principal = &self.principal;
        let mut view = principal.view(tool.provider.authority().clone(), tool.for_gate.clone())?;
        view.clearance = clearance.clone();
        view.is_read_only = tool.info.annotations.read_only_hint;
        let mut files = Transaction::new(view);
        files.tracks_reads |= tool.declares(Behaviour::ShowsText);
        let files = Arc::new(files);

        let call = Call::new(tool.name(), &principal.gate_label, principal.manifest().limits, self.clone());
        let changes = CallChanges::new(&self.backend.notebooks, &call, &files, principal.generated());
        Ok(CallContext { call, files, programs: principal.setup.programs.clone(), changes: Arc::new(changes) })
    }

    /// Guests know the workspace as `/`, so only the host can make sense of an absolute path.
    pub(crate) fn with_relative_paths(&self, tool: &Tool, mut arguments: Value) -> Result<Value, Refusal> {
        for path in tool.paths_in(&mut arguments).filter(|path| path.starts_with('/')) {
            let inside =
                self.backend.workspace.resolve(path).map_err(|bad| Refusal::new(format!("open {path}"), bad))?;
            *path = inside.to_string();
        }
        Ok(arguments)
    }

    /// A tool that replaces text may do so only in the version of the file that the conversation has seen.
    fn hold_to_what_was_seen(&self, tool: &Tool, set: &mut ChangeSet) -> Result<()> {
        let Some(conversation) = self.conversation.filter(|_| tool.declares(Behaviour::ReplacesText)) else {
            return Ok(());
        };
        for (path, change) in &mut set.changes {
            if let Change::Replace { base: base @ Some(_), .. } = change {
                *base = self.backend.state.conversations().seen_version(conversation, path.as_str())?;
            }
        }
        Ok(())
    }

    /// If any write is under `ask`, the whole set is put to a person.
    async fn clear_writes(&self, call: &Admitted<'_>, set: &ChangeSet) -> Result<()> {
        let tool = &call.tool.for_gate;
        let refusal = |(path, change): (_, &Change)| {
            call.clearance
                .lift(self.principal.gate.check_path(tool, Access::Write, path, change.kind()), tool.follows_paths())
                .err()
        };
        let needs: Vec<_> = set.changes.iter().filter_map(refusal).collect();
        match needs.iter().find(|need| !need.needs_approval()) {
            Some(refusal) => bail!(refusal.clone()),
            None if needs.is_empty() => Ok(()),
            None => {
                let diff = tokio::task::block_in_place(|| self.backend.record.preview(set))?;
                Ok(self.ask(Question { diff: Some(diff), ..call.question(&needs) }).await?)
            }
        }
    }

    /// Hands a call's writes to the record, and returns its warnings.
    fn keep(&self, tool: &Tool, Finished { set, mut opened, .. }: Finished) -> Result<Vec<String>, Failure> {
        let state = &self.backend.state;
        let mut warnings = Vec::new();
        if !set.is_empty() {
            let applied = tokio::task::block_in_place(|| self.backend.record.apply(&mut self.batch.lock(), &set))?;
            if !applied.files.is_empty() {
                let paths = Vec::from_iter(applied.files.iter().map(|(path, _)| path.to_string()));
                self.changed.lock().extend(paths.clone());
                self.note(Event::Changed { paths });
            }
            opened.extend(applied.files);
            warnings.extend(applied.warnings.into_iter().map(|warning| warning.message));
        }
        if let Some(conversation) = self.conversation.filter(|_| tool.declares(Behaviour::ShowsText)) {
            for (path, version) in opened.iter().filter_map(|(path, version)| Some((path, version.as_ref()?))) {
                // Failing to note it can only cause a conflict later, which is safe.
                let _ = state.conversations().mark_seen(conversation, path.as_str(), version);
            }
        }
        Ok(warnings)
    }
}
