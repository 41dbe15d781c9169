//! Runs a tool call through the gate, the hooks and any approvals, and applies its writes. Every caller's tool calls
//! take this path.

use std::sync::Arc;

use access::{Exposure, Source};
use anyhow::{Result, bail, ensure};
use base::secrets;
use base::suggest::did_you_mean;
use base::text::count;
use config::Behaviour;
use errors::Failure;
use gate::{Access, BadPath, Clearance, Place, Refusal, RefusalKind, WsPath, command};
use mcp::ToolOutput;
use notes::operations::BrokenLink;
use record::rules::Violation;
use record::state::Event;
use record::{Change, ChangeSet};
use sandbox::{Call, Listener, MAX_OUTPUT_BYTES, SendGuard, Transaction};
use serde_json::{Value, json};

use crate::tools::{CallChanges, CallContext, GatheredChanges, Tool, loose_arguments};
use crate::turn::CallGuard;
use crate::turn::large_files::LargeFilePermit;
use crate::turn::unsaved::{scratch_problem, settle_failed_line};
use crate::{Question, Turn};

/// How many times a call is tried if a write that the host composed conflicts with another writer's.
const MAX_ATTEMPTS: u32 = 3;
/// Each approval of a read or a command runs the call again, so the number of approvals is limited.
const MAX_APPROVALS: usize = 16;

const MAX_BROKEN_LINKS_SHOWN: usize = 20;

/// A call that has passed the hooks and the gate's rules on its tool's name.
struct AdmittedCall<'a> {
    tool: &'a Tool,
    arguments: Value,
    clearance: Clearance,
    guard: Arc<CallGuard>,
    large_file_permit: LargeFilePermit,
}

impl AdmittedCall<'_> {
    fn question<'a>(&'a self, needs: &'a [Refusal]) -> Question<'a> {
        Question { tool: &self.tool.info.name, arguments: &self.arguments, needs, diff: None, repeats_effects: false }
    }

    fn approve(&mut self, need: Refusal) -> Result<()> {
        self.guard.approve(&need)?;
        self.clearance.approve(need);
        Ok(())
    }
}

impl Turn {
    pub async fn call_tool(self: &Arc<Self>, name: &str, arguments: Value) -> Result<ToolOutput, Failure> {
        let name = &name[..name.floor_char_boundary(200)];
        self.observer.before_acting()?;
        self.log(Event::ToolCall { by: self.principal.by.clone(), tool: name.into(), arguments: arguments.clone() })?;
        let mut refusals = Vec::new();
        let (exposure, sources_before) = self.load_exposure()?;
        let outcome = self.admit_and_run(name, arguments, &exposure, &mut refusals).await;
        // A call that failed may have text from outside in its error.
        self.store_exposure(&exposure, &sources_before)?;
        // A file that the gate allows may have a copy of one of the host's own secrets.
        let redacted = outcome.map(|mut output| {
            output.texts_mut().for_each(secrets::redact_held);
            output.structured.iter_mut().for_each(secrets::redact_held_in_json);
            output
        });
        redacted.map_err(|error| {
            let mut failure = match error.downcast::<Refusal>() {
                Ok(refusal) => {
                    self.refused(name, &refusal);
                    refusals.push(refusal.clone());
                    Failure::forbidden(refusal)
                }
                Err(error) => Failure::from(error),
            };
            let is_logged_as_refusal = !refusals.is_empty() && failure.code == "forbidden";
            // A guest sees only "permission denied", so the reasons are added here.
            let mut lines = vec![failure.message.clone()];
            lines.extend(refusals.iter().map(Refusal::to_string).filter(|refusal| !failure.message.contains(refusal)));
            failure.message = lines.join("\n");
            secrets::redact_held(&mut failure.message);
            failure.details.iter_mut().for_each(secrets::redact_held_in_json);
            if !is_logged_as_refusal {
                self.log_or_warn(Event::ToolFailed {
                    tool: name.into(),
                    code: failure.code.clone(),
                    message: failure.message.clone(),
                    rule: failure.broken_rule().map(String::from),
                });
            }
            failure
        })
    }

    /// Runs a turn that consists of one call. Nothing is awaited between the call's writes and their commit, so
    /// cancellation can't separate them.
    pub async fn call_and_finish(self: &Arc<Self>, name: &str, arguments: Value) -> Result<ToolOutput, Failure> {
        let mut outcome = self.call_tool(name, arguments).await;
        let is_committed = self.finish();
        if !is_committed && let Ok(output) = &mut outcome {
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

    async fn admit_and_run(
        self: &Arc<Self>,
        name: &str,
        mut arguments: Value,
        exposure: &Arc<Exposure>,
        refusals: &mut Vec<Refusal>,
    ) -> Result<ToolOutput> {
        let principal = &self.principal;
        let tool = principal.tools.get(name).ok_or_else(|| {
            let offered = principal.offered_tools().map(Tool::name);
            Failure::unknown_tool(format!("there is no tool `{name}`{}", did_you_mean(name, offered)))
        })?;
        let name_verdict = match principal.gate.check_tool(&tool.for_gate) {
            Err(refusal) if refusal.kind == RefusalKind::Forbidden => bail!(refusal),
            verdict => verdict,
        };
        if let Some(need) = tool.need.filter(|need| !principal.user.has(*need)) {
            bail!(Refusal::new(format!("call {name}"), principal.user.explain_missing_right(need)));
        }
        loose_arguments::conform(&mut arguments, &tool.info.input_schema);
        ensure!(arguments.is_object(), Failure::invalid(format!("the arguments for {name} must be a JSON object")));
        self.backend.record.check_new_notebooks()?;
        let guard = Arc::new(CallGuard::new(&self.backend.state, self.model_memory, exposure, tool));
        let hook_outcome = self.run_hooks(tool, self.with_relative_paths(tool, arguments)?, exposure).await?;

        tool.check_arguments(&hook_outcome.arguments)?;

        // A hook that checks how a line starts would otherwise also allow whatever follows a `;`, or a word expands to.
        let is_one_command = || hook_outcome.arguments["command"].as_str().is_some_and(command::is_literal);
        let is_whole_call_allowed = hook_outcome.allows && (!tool.is_shell() || is_one_command());
        let clearance = Clearance { is_whole_call_allowed, approved: Vec::new() };
        let mut call = AdmittedCall {
            tool,
            arguments: hook_outcome.arguments,
            clearance,
            guard,
            large_file_permit: LargeFilePermit::default(),
        };
        let mut needs = hook_outcome.asks;
        match call.clearance.lift(name_verdict, true) {
            Err(refusal) if refusal.needs_approval() => needs.push(refusal),
            Err(refusal) if needs.is_empty() => bail!(refusal),
            _ => {}
        }
        needs.extend(call.guard.check_sending().err());
        if !needs.is_empty() {
            self.ask(call.question(&needs)).await?;
            needs.into_iter().try_for_each(|need| call.approve(need))?;
        }
        let mut output = self.run_admitted(call, refusals).await?;
        hook_outcome.context.iter().for_each(|context| output.add_line(context));
        Ok(output)
    }

    /// Runs the call and applies its writes. The call runs again after each approval that it stops for, and after a
    /// conflict if that is safe.
    async fn run_admitted(
        self: &Arc<Self>,
        mut admitted: AdmittedCall<'_>,
        refusals: &mut Vec<Refusal>,
    ) -> Result<ToolOutput> {
        let tool = admitted.tool;
        // Such a plugin may have kept what its hosts sent in an earlier call.
        if tool.provider.authority().holds_any_host() {
            admitted.guard.exposure.add(Source::plugin(tool.plugin()));
        }
        let mut attempts = 1;
        loop {
            admitted.large_file_permit.take_if_needed(self, tool, &admitted.arguments).await?;
            let context = self.context_for(&admitted)?;
            let returned = tool.provider.call(&tool.name_in_provider, &admitted.arguments, &context).await;
            self.observe_outcome(tool, &context, &returned)?;
            let call = &context.call;
            *refusals = call.refusals();
            if let Some(need) = call.pending_approval() {
                let too_many = format!("the call has needed {MAX_APPROVALS} approvals already");
                ensure!(admitted.clearance.approved.len() < MAX_APPROVALS, Refusal::new(need.action, too_many));
                admitted.large_file_permit.release();
                let question = admitted.question(std::slice::from_ref(&need));
                self.ask(Question { repeats_effects: call.has_lasting_effect(), ..question }).await?;
                admitted.approve(need)?;
                continue;
            }
            // Keeping the changes uses them up, so a shell's are listed first, in case they are then dropped.
            let changed_by_line = tool.is_shell().then(|| context.files.changed_paths());
            let may_rerun = !call.has_lasting_effect() && attempts < MAX_ATTEMPTS;
            let kept = self.keep_changes(&admitted, &context, returned, may_rerun).await;
            match kept.inspect_err(|error| context.changes.observe_error(error)) {
                Ok(Some(output)) => return Ok(output),
                Ok(None) => attempts += 1,
                Err(error)
                    if let Some(changed) = changed_by_line
                        && !error.is::<Refusal>() =>
                {
                    bail!(settle_failed_line(&context.files, &changed, error.into()))
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Applies the writes of a call that has ended. Returns `None` if they conflict and the call should run again.
    async fn keep_changes(
        &self,
        admitted: &AdmittedCall<'_>,
        context: &CallContext,
        returned: Result<ToolOutput, Failure>,
        may_rerun: bool,
    ) -> Result<Option<ToolOutput>> {
        let tool = admitted.tool;
        let mut output = within_limits(tool, returned)?;
        let mut gathered = context.changes.finish()?;
        self.require_seen_versions(tool, &mut gathered.set)?;
        self.authorise_writes(admitted, &gathered.set).await?;
        let has_writes = !gathered.set.is_empty();

        // The notebook tools report broken links themselves. A failure to find them is no reason to lose the writes.
        let find_broken = || context.changes.broken_links(&gathered.set).ok().filter(|links| !links.is_empty());
        let may_break_links = !gathered.may_retry && gathered.set.changes.values().any(Change::is_removal);
        let broken_links = if may_break_links { tokio::task::block_in_place(find_broken) } else { None };
        let broken_links = broken_links.map(|links| describe_broken_links(&links, !gathered.set.moves.is_empty()));
        let may_rerun = may_rerun && gathered.may_retry;
        let warnings = match self.apply_changes(tool, gathered) {
            Err(failure) if failure.code == "conflict" && may_rerun => return Ok(None),
            applied => applied?,
        };
        let mut lines = Vec::from_iter(warnings.iter().map(|warning| format!("Note: {warning}.")));
        lines.extend(broken_links);
        for file in context.call.take_reply_files() {
            match self.observer.send_file(&file.path, &file.bytes).await {
                // The writes have been kept, so the call can no longer fail.
                Err(error) if has_writes => lines.push(format!("Note: {} isn't attached: {error:#}.", file.path)),
                sent => sent?,
            }
        }
        lines.extend(context.files.scratch.save().err().as_ref().map(scratch_problem));
        // A line can succeed although one of its commands was told "permission denied".
        if tool.is_shell() {
            lines.extend(context.call.refusals().iter().map(Refusal::to_string));
        }
        // A result with its own `warnings` has JSON as its text, and an added line would make that invalid.
        if output.structured.as_ref().is_none_or(|result| result.get("warnings").is_none()) {
            lines.iter().for_each(|line| output.add_line(line));
        }
        Ok(Some(output))
    }

    fn context_for(
        self: &Arc<Self>,
        AdmittedCall { tool, clearance, arguments, guard, .. }: &AdmittedCall<'_>,
    ) -> Result<CallContext> {
        let principal = &self.principal;
        let mut view = principal.view(tool.provider.authority().clone(), tool.for_gate.clone())?;
        view.clearance = clearance.clone();
        view.exposure = guard.exposure.clone();
        view.is_read_only = tool.info.annotations.read_only_hint;
        let scratch = self.scratch();
        let mut files = Transaction::new(view, scratch.clone());
        files.tracks_reads |= tool.declares(Behaviour::ShowsText);
        let files = Arc::new(files);

        let call = Call::new(tool.name(), &principal.gate_label, principal.manifest().limits, self.clone());
        let changes = CallChanges::new(&self.backend.notebooks, &call, &files, principal.generated());
        let paths = tool.takes_paths().then(|| tool.paths_in(&mut arguments.clone()).map(std::mem::take).collect());
        let (programs, changes, guard) = (principal.setup.programs.clone(), Arc::new(changes), guard.clone());
        Ok(CallContext {
            call,
            files,
            paths,
            programs,
            changes,
            guard,
            conversation: self.conversation,
            turn_id: self.id.clone(),
            scratch,
            principal: principal.clone(),
        })
    }

    /// Resolves a path argument, which is in the workspace or in scratch space.
    pub(crate) fn locate(&self, path: &str) -> Result<Place, BadPath> {
        let workspace = &self.backend.workspace;
        match workspace.locate(&Place::default(), path) {
            Ok(scratch @ Place::Scratch(_)) => Ok(scratch),
            _ => workspace.resolve(path).map(Place::Workspace),
        }
    }

    /// Makes absolute paths into the workspace relative to it, and spells names as they are stored, so that a tool and
    /// a hook see the one name that is opened.
    pub(crate) fn with_relative_paths(&self, tool: &Tool, mut arguments: Value) -> Result<Value, Refusal> {
        for path in tool.paths_in(&mut arguments) {
            if path.starts_with('/') {
                *path = self.locate(path).map_err(|bad| Refusal::new(format!("open {path}"), bad))?.to_string();
            }
            if !path.is_ascii()
                && let Ok(typed) = WsPath::parse(path)
                && let Ok(view) = self.principal.view(tool.provider.authority().clone(), tool.for_gate.clone())
                && let stored = view.stored_spelling(typed.clone())
                && stored != typed
            {
                *path = stored.to_string();
            }
        }
        Ok(arguments)
    }

    /// For a tool that replaces text, bases each replacement on the version of the file that the conversation last saw.
    /// The write then conflicts if the file has changed since.
    fn require_seen_versions(&self, tool: &Tool, set: &mut ChangeSet) -> Result<()> {
        let Some(conversation) = self.conversation else { return Ok(()) };
        if !tool.declares(Behaviour::ReplacesText) {
            return Ok(());
        }
        for (path, change) in &mut set.changes {
            if let Change::Replace { base: base @ Some(_), .. } = change {
                *base = self.backend.state.conversations().seen_version(conversation, path.as_str())?;
            }
        }
        Ok(())
    }

    /// Checks each write against the gate. If any write matches an `ask` rule, a person is asked to approve the whole
    /// set.
    async fn authorise_writes(&self, call: &AdmittedCall<'_>, set: &ChangeSet) -> Result<()> {
        let tool = &call.tool.for_gate;
        let refusal = |(path, change): (_, &Change)| {
            let verdict = self.principal.gate.check_path(tool, Access::Write, path, change.kind());
            call.clearance.lift(verdict, tool.follows_paths()).err()
        };
        let needs: Vec<_> = set.changes.iter().filter_map(refusal).collect();
        match needs.iter().find(|need| !need.needs_approval()) {
            Some(refusal) => bail!(refusal.clone()),
            None if needs.is_empty() => Ok(()),
            None => {
                let diff = tokio::task::block_in_place(|| self.backend.record.preview(set))?;
                call.large_file_permit.release();
                Ok(self.ask(Question { diff: Some(diff), ..call.question(&needs) }).await?)
            }
        }
    }

    /// Applies a call's writes to the record, and returns the record's warnings. If the tool shows text, this also
    /// records which file versions the conversation has now seen.
    fn apply_changes(
        &self,
        tool: &Tool,
        GatheredChanges { set, mut opened, .. }: GatheredChanges,
    ) -> Result<Vec<String>, Failure> {
        let state = &self.backend.state;
        let mut warnings = Vec::new();
        if !set.is_empty() {
            let applied = tokio::task::block_in_place(|| self.backend.record.apply(&mut self.batch.lock(), &set))?;
            if !applied.files.is_empty() {
                let paths = Vec::from_iter(applied.files.iter().map(|(path, _)| path.to_string()));
                self.changed.lock().extend(paths.clone());
                self.log_or_warn(Event::Changed { paths });
            }
            opened.extend(applied.files);
            warnings.extend(applied.warnings.into_iter().map(|warning| warning.message));
        }
        if let Some(conversation) = self.conversation
            && tool.declares(Behaviour::ShowsText)
        {
            for (path, version) in &opened {
                let Some(version) = version else { continue };
                // A failure here can only cause a conflict later, which is safe.
                let _ = state.conversations().mark_seen(conversation, path.as_str(), version);
            }
        }
        Ok(warnings)
    }
}

fn describe_broken_links(links: &[BrokenLink], has_moves: bool) -> String {
    let advice =
        if has_moves { format!(", which {} would have rewritten", notes::tools::MOVE.name) } else { "".into() };
    let listed = String::from_iter(links.iter().take(MAX_BROKEN_LINKS_SHOWN).map(|link| format!("\n  {link}")));
    let more = if links.len() > MAX_BROKEN_LINKS_SHOWN { "\n  …" } else { "" };
    format!("Note: this broke {}{advice}:{listed}{more}", count(links.len(), "link"))
}

/// Applies the limits on a result's size here, so that they hold for every provider.
fn within_limits(tool: &Tool, returned: Result<ToolOutput, Failure>) -> Result<ToolOutput, Failure> {
    let mut output = returned.map_err(Failure::truncated)?;
    if output.texts_mut().map(|text| text.len()).sum::<usize>() > MAX_OUTPUT_BYTES {
        return Err(Failure::limit_exceeded(format!("{} returned more than {MAX_OUTPUT_BYTES} bytes", tool.name())));
    }
    Ok(output)
}
