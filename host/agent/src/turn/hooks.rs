//! Runs `PreToolUse` hooks. They follow Claude Code's contract, except that a hook which fails refuses the call.

use std::path::PathBuf;
use std::sync::Arc;

use access::{Authority, Exposure};
use anyhow::{Result, bail, ensure};
use config::{may_be_loaded_by, script_digest};
use gate::{Hook, Refusal, RefusalKind, Subject};
use record::state::Event;
use sandbox::{Call, Finished, Transaction};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::Turn;
use crate::tools::Tool;

const BLOCKING_STATUS: i32 = 2;
const MAX_REASON_BYTES: usize = 2000;

/// The combined result of the hooks that matched a call, if none of them refused it.
pub struct HookOutcome {
    pub arguments: Value,
    /// What a hook reads may reach the model, in its context or its reason.
    exposure: Arc<Exposure>,
    pub allows: bool,
    pub asks: Vec<Refusal>,
    /// Text that is added to the tool's result for the model to read.
    pub context: Vec<String>,
}

/// What a hook prints. An unknown key is an error, because it may be a denial that was put in the wrong place.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Output {
    hook_specific_output: Specific,
    decision: Option<Decision>,
    reason: Option<String>,
    #[serde(rename = "continue")]
    should_continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    #[serde(rename = "suppressOutput")]
    _suppress_output: IgnoredAny,
}

/// The `hookSpecificOutput` object in what a hook prints.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Specific {
    #[serde(rename = "hookEventName")]
    _event: IgnoredAny,
    permission_decision: Option<Decision>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Map<String, Value>>,
    additional_context: Option<String>,
}

/// The variants are ordered from the least strict to the most.
#[derive(Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
enum Decision {
    #[serde(alias = "approve")]
    Allow,
    Ask,
    /// `defer` also denies, because the host has nothing to defer to.
    #[serde(alias = "block", alias = "defer")]
    Deny,
}

impl Turn {
    /// Runs the hooks that match `tool`. Each sees the original arguments, so their order doesn't matter. If one
    /// rewrites the arguments, the others run again on the result, so that a rewrite can't bypass another hook's
    /// denial.
    pub(crate) async fn run_hooks(
        self: &Arc<Self>,
        tool: &Tool,
        arguments: Value,
        exposure: &Arc<Exposure>,
    ) -> Result<HookOutcome, Refusal> {
        let name = &tool.info.name;
        if let Some(hook) = self.principal.unaccepted_hooks.iter().find(|hook| hook.sees_tool(name)) {
            let reason = format!("`sync` brought the hook {}, which can't run before `sync accept`", hook.script);
            return Err(Refusal::new(format!("call {name}"), reason));
        }
        let hooks = || self.principal.gate_file().hooks.iter().enumerate().filter(|(_, hook)| hook.sees_tool(name));
        let mut outcome =
            HookOutcome { arguments, exposure: exposure.clone(), allows: false, asks: Vec::new(), context: Vec::new() };
        let mut rewrites = Vec::new();
        for (index, hook) in hooks() {
            let (allows, input) = self.apply_hook(hook, tool, &mut outcome).await?;
            outcome.allows |= allows;
            rewrites.extend(input.map(|input| (index, hook, allows, input)));
        }
        let Some((rewriter, hook, allows, input)) = rewrites.pop() else { return Ok(outcome) };
        let conflict_with = |other: &Hook| {
            let reason = format!("the hooks {} and {} each change it in their own way", other.script, hook.script);
            Err(Refusal::new(format!("call {name}"), reason))
        };
        if let Some((_, other, ..)) = rewrites.iter().find(|(.., other)| *other != input) {
            return conflict_with(other);
        }
        // The other hooks allowed the original arguments, so only the rewriting hook's decision still counts.
        outcome.arguments = self.with_relative_paths(tool, input)?;
        outcome.allows = allows;
        let arguments = outcome.arguments.clone();
        self.log_or_warn(Event::Rewritten { tool: name.clone(), hook: hook.script.to_string(), arguments });
        for (_, other) in hooks().filter(|(index, _)| *index != rewriter) {
            let (allows, input) = self.apply_hook(other, tool, &mut outcome).await?;
            outcome.allows |= allows;
            if input.is_some_and(|input| self.with_relative_paths(tool, input).as_ref() != Ok(&outcome.arguments)) {
                return conflict_with(other);
            }
        }
        Ok(outcome)
    }

    /// Runs one hook, and adds its approval request and its context to `outcome`. Returns whether the hook allows the
    /// call, and the replacement arguments if it gave any.
    async fn apply_hook(
        self: &Arc<Self>,
        hook: &Hook,
        tool: &Tool,
        outcome: &mut HookOutcome,
    ) -> Result<(bool, Option<Value>), Refusal> {
        let who = format!("the hook {} in {}", hook.script, self.principal.gate_file().path);
        let refusal = |reason: String| {
            Refusal::new(
                format!("call {}", tool.info.name),
                reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].trim(),
            )
        };
        let output = self.run_hook_script(hook, tool, outcome).await.and_then(read_output);
        let output = output.map_err(|cause| refusal(format!("{who} failed: {cause:#}")))?;

        let specific = output.hook_specific_output;
        let stopped = (output.should_continue == Some(false)).then_some(Decision::Deny);
        let reason = specific.permission_decision_reason.or(output.reason).or(output.stop_reason);
        let reason = reason.filter(|text| !text.trim().is_empty());
        if let Some(message) = &output.system_message {
            self.observer.show(crate::Update::Progress(message));
        }
        let decision = specific.permission_decision.max(output.decision).max(stopped);
        match decision {
            Some(Decision::Deny) => {
                return Err(refusal(format!("{who} blocked it: {}", reason.as_deref().unwrap_or("it gave no reason"))));
            }
            Some(Decision::Ask) => {
                let asker = reason.map_or(who.clone(), |reason| format!("{who} ({reason})"));
                outcome.asks.push(refusal(asker).with_kind(RefusalKind::NeedsApproval(Subject::Call)));
            }
            Some(Decision::Allow) | None => {}
        }
        outcome.context.extend(specific.additional_context.filter(|text| !outcome.context.contains(text)));
        // A hook that was written for another tool can't know what it would be allowing.
        let allows = decision == Some(Decision::Allow) && hook.matches_tool(tool.name());
        Ok((allows, specific.updated_input.map(Value::Object)))
    }

    async fn run_hook_script(
        self: &Arc<Self>,
        hook: &Hook,
        tool: &Tool,
        HookOutcome { arguments, exposure, .. }: &HookOutcome,
    ) -> Result<Finished> {
        let (principal, workspace) = (&self.principal, &self.backend.workspace);
        let unaccepted_files = &principal.setup.config.unaccepted_files;
        if let Some(file) = unaccepted_files.iter().find(|file| may_be_loaded_by(&hook.script, file)) {
            bail!("`sync` has changed {file}; run `sync accept`");
        }
        let is_unchanged = script_digest(workspace, hook)? == hook.digest;
        ensure!(is_unchanged, "its script has changed since the configuration was read; try again");
        let mut view = principal.view(Arc::new(Authority::read_only()?), gate::Tool::default())?;
        view.is_for_hook = true;
        view.exposure = exposure.clone();
        // Paths are normalised, so that `okf/x/../policies` can't get past a hook that compares text.
        let mut input = arguments.clone();
        for path in tool.paths_in(&mut input) {
            // Joining an absolute path, as a scratch file's is, gives that path.
            let absolute = workspace.root().join(self.locate(path)?.to_string()).components().collect::<PathBuf>();
            *path = absolute.to_string_lossy().into();
        }
        // A search's pattern is relative to its `path` argument, so it stays as it was given.
        if let Some(pattern) = arguments.get("pattern") {
            input["pattern"] = pattern.clone();
        }
        let event = json!({
            "session_id": self.conversation.map_or(self.id.clone(), |conversation| conversation.id().to_string()),
            "transcript_path": "",
            "cwd": workspace.root().to_string_lossy(),
            "permission_mode": "default",
            "hook_event_name": "PreToolUse",
            "tool_name": hook.name_for(&tool.info.name),
            "tool_input": input,
            "tool_use_id": base::random::hex(8),
            "prompt_id": self.id,
        });
        let call = Call::new(hook.script.as_str(), "", principal.manifest().limits, self.clone());
        let (programs, files) = (&principal.setup.programs, Transaction::new(view, self.scratch()));
        let finished = self.backend.sandbox.run_hook(programs, &call, files, hook, event.to_string()).await;
        match call.pending_approval() {
            Some(refusal) => Err(refusal.into()),
            None => finished,
        }
    }
}

fn read_output(Finished { status, stdout, stderr }: Finished) -> Result<Output> {
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    if status == BLOCKING_STATUS {
        return Ok(Output { decision: Some(Decision::Deny), reason: Some(stderr.into()), ..Output::default() });
    }
    ensure!(status == 0, "it exited with status {status}: {}", stderr.trim().lines().last().unwrap_or_default());
    match serde_json::from_str(&stdout) {
        Ok(output) => Ok(output),
        Err(_) if !stdout.contains('{') => Ok(Output::default()),
        Err(cause) => bail!("what it printed isn't one JSON object in the form for hooks: {cause}"),
    }
}
