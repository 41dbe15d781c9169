//! Runs the cases in a plugin's `tests.yaml`. Each runs in its own scratch workspace, with no network.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use agent::{Conversation, Executor, Observer, Prompt, Update};
use anyhow::{Context, Result, anyhow, bail};
use config::{ConfigError, PluginKind, Settings, read_project_file};
use errors::Failure;
use formats::yaml;
use mcp::ToolOutput;
use parking_lot::Mutex;
use record::state::Event;
use serde::Deserialize;
use serde_json::json;

use super::expected::Expected;
use super::mock_http::{Exchange, Script};
use super::{Artifact, Conditions, Scratch, connector_cases};

pub const TESTS_YAML: &str = "tests.yaml";

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, expecting = "a case's keys, such as `name`, `call` and `expect`")]
pub struct Case {
    pub name: String,
    files: BTreeMap<String, String>,
    settings: Settings,
    deny: Vec<String>,
    /// Several calls, which share files and stored state. A case with one call has a step's keys itself.
    steps: Vec<Step>,
    http: Vec<Exchange>,
    call: Option<String>,
    arguments: Settings,
    prompt: Option<String>,
    run: Option<String>,
    expect: Expected,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(default, deny_unknown_fields, expecting = "a step's keys, such as `call` and `expect`")]
struct Step {
    http: Vec<Exchange>,
    /// The tool to call, or for a connector, `check`, `listen`, `receive` or `send`.
    call: Option<String>,
    arguments: Settings,
    /// The prompt to give an executor.
    prompt: Option<String>,
    /// The arguments to run a command with.
    run: Option<String>,
    expect: Expected,
}

#[derive(Default)]
pub struct Verdict {
    pub problems: Vec<String>,
    /// What the plugin printed, and the actions that it was refused.
    pub remarks: Vec<String>,
}

pub fn load(folder: &Path) -> Result<Vec<Case>, ConfigError> {
    let file = folder.join(TESTS_YAML);
    let mistake = |cause| ConfigError::in_file(file.display(), cause);
    let mut cases: Vec<Case> = yaml::parse(&read_project_file(&file)?).map_err(mistake)?;
    if cases.is_empty() {
        return Err(mistake("it has no cases; add one".into()));
    }
    for (number, case) in (1..).zip(&mut cases) {
        let name = if case.name.is_empty() { String::new() } else { format!(" ({})", case.name) };
        case.gather_steps().map_err(|problem| mistake(format!("case {number} {problem}{name}")))?;
    }
    Ok(cases)
}

impl Case {
    fn gather_steps(&mut self) -> Result<(), &'static str> {
        let own = Step {
            http: take(&mut self.http),
            call: self.call.take(),
            arguments: take(&mut self.arguments),
            prompt: self.prompt.take(),
            run: self.run.take(),
            expect: take(&mut self.expect),
        };
        if self.steps.is_empty() {
            self.steps.push(own);
        } else if own != Step::default() {
            return Err("has `steps`, so each of its calls, with its `expect` and `http`, goes under them");
        }
        if self.name.is_empty() {
            Err("needs a `name`")
        } else if self.steps.iter().all(|step| step.expect == Expected::default() && step.http.is_empty()) {
            Err("needs something under `expect` or `http`")
        } else {
            Ok(())
        }
    }

    pub async fn run(&self, artifact: &Artifact, name: &str) -> Result<Verdict> {
        let advice = |key: &str| format!("give {key} under this case's `settings`");
        artifact.manifest().settings.check_required(&self.settings, advice).map_err(|problem| anyhow!(problem))?;
        let (recorder, script) = (Arc::new(RemarkRecorder::default()), Arc::new(Mutex::new(Script::default())));
        let observer: Arc<dyn Observer> = recorder.clone();
        let (settings, deny, files) = (self.settings.clone(), self.deny.clone(), self.files.clone());
        let prefix = gate::rule_text::tool_prefix(name);
        let safe =
            self.steps.iter().filter_map(|step| Some(step.call.as_ref()?.trim_start_matches(&prefix).into())).collect();
        let conditions = Conditions { settings, deny, files, safe, secret_variables: None };
        let scratch = Scratch::open(artifact, name, &conditions, &observer).await?;
        let shared = script.clone();
        scratch.live_config.backend.sandbox.replace_network(move |request| shared.lock().answer(request));

        let mut verdict = Verdict::default();
        for (number, step) in (1..).zip(&self.steps) {
            *script.lock() = Script { unused: step.http.clone(), ..Script::default() };
            let outcome = step.call_plugin(artifact.summary.kind, &scratch, &observer).await?;
            let remarks = take(&mut *recorder.0.lock());
            let mut problems = step.expect.compare(&outcome, &remarks, &scratch)?;
            let Script { unused, unexpected } = &*script.lock();
            // A listening connector always makes one request more than the case answers, which alone isn't a failure.
            if step.call.as_deref() != Some("listen") || !problems.is_empty() || !unused.is_empty() {
                problems.extend(unexpected.iter().map(|request| format!("nothing under `http` fits {request}")));
            }
            problems.extend(
                unused.iter().map(|exchange| format!("it never sent {exchange} with the `headers` and `sent` given")),
            );
            verdict.remarks.extend(remarks);
            let place = if self.steps.len() > 1 { format!("step {number}: ") } else { String::new() };
            verdict.problems.extend(problems.iter().map(|problem| format!("{place}{problem}")));
            if !problems.is_empty() {
                break;
            }
        }
        Ok(verdict)
    }
}

impl Step {
    async fn call_plugin(
        &self,
        kind: PluginKind,
        scratch: &Scratch,
        observer: &Arc<dyn Observer>,
    ) -> Result<Result<ToolOutput, Failure>> {
        let (agent, name) = (scratch.agent()?, &scratch.name);
        let conversation = Conversation::resume(&agent, "test", observer)?;
        Ok(match (kind, &self.call, &self.prompt, &self.run) {
            (PluginKind::Tool, Some(tool), None, None) => {
                let prefix = gate::rule_text::tool_prefix(name);
                let tool = format!("{prefix}{}", tool.trim_start_matches(&prefix));
                match conversation.call_tool(&tool, self.arguments.clone().into()).await {
                    // Fail the case, so that a misspelt name can't be mistaken for the plugin's own `not_found`.
                    Err(failure) if failure.is_unknown_tool() => bail!(failure),
                    outcome => outcome,
                }
            }
            (PluginKind::Command, None, None, Some(line)) => {
                let runner = agent.principal.tools.iter().find(|tool| tool.is_shell());
                let runner = runner.context("no tool runs commands")?.name();
                conversation.call_tool(runner, json!({"command": format!("{name} {line}")})).await
            }
            (PluginKind::Executor, None, Some(prompt), None) => {
                let executor = Executor::choose(&agent, Some(name), observer).await?;
                conversation
                    .reply_to(&Prompt::typed(prompt), &executor, std::future::pending::<()>())
                    .await
                    .map(ToolOutput::from_text)
            }
            (PluginKind::Connector, Some(export), None, None) => {
                let mut connectors = scratch.live_config.connectors(observer).into_iter();
                let (_, connector) = connectors.find(|(its, _)| its == name).context("the connector didn't start")?;
                connector_cases::call(&connector?, export, &self.arguments).await?
            }
            (PluginKind::Executor, ..) => bail!("an executor's case takes `prompt`"),
            (PluginKind::Command, ..) => bail!("a command's case takes `run`"),
            _ => bail!("a {kind}'s case takes `call`"),
        })
    }
}

#[derive(Default)]
struct RemarkRecorder(Mutex<Vec<String>>);

impl Observer for RemarkRecorder {
    fn show(&self, update: Update<'_>) {
        self.0.lock().extend(match update {
            Update::Progress(line) if !line.starts_with("compiling ") => Some(line.into()),
            Update::Event(Event::Refusal { action, reasons, .. }) => {
                Some(format!("refused to {action}: {}", reasons.join("; ")))
            }
            _ => None,
        });
    }
}
