//! Runs the cases in a plugin's `tests.yaml`. Each runs in its own scratch workspace, with no network.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agent::{Conversation, Executor, Observer, Prompt, Update};
use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use config::{ConfigError, PluginKind, Settings, read_text};
use errors::Failure;
use formats::yaml;
use mcp::ToolOutput;
use parking_lot::Mutex;
use record::state::Event;
use sandbox::chat::{Message, Post, Purpose};
use sandbox::{Connector, Inbox};
use serde::Deserialize;
use serde_json::{Value, json};

use super::expected::Expected;
use super::mock_http::{Exchange, Script};
use super::{Artifact, Scratch};

const TESTS_YAML: &str = "tests.yaml";
/// The time limit for a connector that goes on listening after the case's responses have run out.
const LISTEN_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, expecting = "a case's keys, such as `name`, `call` and `expect`")]
pub struct Case {
    pub name: String,
    files: BTreeMap<String, String>,
    settings: Settings,
    deny: Vec<String>,
    http: Vec<Exchange>,
    /// The tool to call, or for a connector, `check`, `listen` or `send`.
    call: Option<String>,
    arguments: Settings,
    /// The prompt to give an executor.
    prompt: Option<String>,
    /// The arguments to run a command with.
    run: Option<String>,
    expect: Expected,
}

pub struct Verdict {
    pub problems: Vec<String>,
    /// What the plugin printed, and the actions that it was refused.
    pub remarks: Vec<String>,
}

pub fn load(folder: &Path) -> Result<Vec<Case>, ConfigError> {
    let file = folder.join(TESTS_YAML);
    let mistake = |cause| ConfigError::in_file(file.display(), cause);
    let cases: Vec<Case> = yaml::parse(&read_text(&file)?).map_err(mistake)?;
    let is_empty = |case: &Case| case.name.is_empty() || (case.expect == Expected::default() && case.http.is_empty());
    match cases.iter().position(is_empty) {
        _ if cases.is_empty() => Err(mistake("it has no cases; add one".into())),
        Some(index) if cases[index].name.is_empty() => Err(mistake(format!("case {} needs a `name`", index + 1))),
        Some(index) => Err(mistake(format!("case {} needs something under `expect` or `http`", index + 1))),
        None => Ok(cases),
    }
}

impl Case {
    pub async fn run(&self, artifact: &Artifact, name: &str) -> Result<Verdict> {
        let recorder = Arc::new(RemarkRecorder::default());
        let observer: Arc<dyn Observer> = recorder.clone();
        let script = Arc::new(Mutex::new(Script { unused: self.http.clone(), ..Script::default() }));
        let scratch = Scratch::open(artifact, name, &self.settings, &self.deny, &self.files, &observer).await?;
        let shared = script.clone();
        scratch.live_config.backend.sandbox.replace_network(move |request| shared.lock().answer(request));

        let outcome = self.call_plugin(artifact.summary.kind, &scratch, &observer).await?;
        let remarks = std::mem::take(&mut *recorder.0.lock());
        let mut problems = self.expect.compare(&outcome, &remarks, &scratch)?;
        let Script { unused, unexpected } = &*script.lock();
        // A listening connector always makes one request more than the case answers, which alone isn't a failure.
        if self.call.as_deref() != Some("listen") || !problems.is_empty() || !unused.is_empty() {
            problems.extend(unexpected.iter().map(|request| format!("nothing under `http` fits {request}")));
        }
        problems.extend(
            unused.iter().map(|exchange| format!("it never sent {exchange} with the `headers` and `sent` given")),
        );
        Ok(Verdict { problems, remarks })
    }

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
                let tool = format!("mcp__{name}__{}", tool.trim_start_matches(&format!("mcp__{name}__")));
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
                self.call_connector(&connector?, export).await?
            }
            (PluginKind::Executor, ..) => bail!("an executor's case takes `prompt`"),
            (PluginKind::Command, ..) => bail!("a command's case takes `run`"),
            _ => bail!("a {kind}'s case takes `call`"),
        })
    }

    async fn call_connector(&self, connector: &Connector, export: &str) -> Result<Result<ToolOutput, Failure>> {
        let argument = |key: &str| self.arguments.get(key).and_then(Value::as_str).unwrap_or_default();
        Ok(match export {
            "check" => connector.check().await.map(ToolOutput::from_text),
            "listen" => {
                let inbox = Arc::new(RecordingInbox::default());
                let ended = tokio::time::timeout(LISTEN_TIMEOUT, connector.listen(inbox.clone())).await;
                let messages = json!({"messages": *inbox.0.lock()});
                match ended {
                    Ok(Err(failure)) if !failure.message.contains("the test has no response") => Err(failure),
                    _ => Ok(ToolOutput::from_json(messages)),
                }
            }
            "send" => {
                let send = async {
                    for (number, part) in (1..).zip(connector.split(argument("text")).await?) {
                        let post = Post {
                            key: format!("test-{number}"),
                            space: argument("space").into(),
                            address: self.arguments.get("address").map(Value::to_string),
                            part,
                            purpose: Purpose::Reply,
                        };
                        connector.send(&post).await?;
                    }
                    Ok(ToolOutput::from_text(""))
                };
                send.await
            }
            _ => bail!("a connector's `call` is check, listen or send"),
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

#[derive(Default)]
struct RecordingInbox(Mutex<Vec<Value>>);

#[async_trait]
impl Inbox for RecordingInbox {
    fn deliver(&self, Message { id, sender, space, thread, text, quoted, .. }: Message) -> Result<()> {
        self.0.lock().push(
            json!({"id": id, "sender": sender, "space": space, "thread": thread, "text": text, "quoted": quoted}),
        );
        Ok(())
    }

    async fn answer(&self, _: &str, _: &str, _: bool) -> Result<String> {
        bail!(Failure::not_found("a test has no open question"))
    }
}
