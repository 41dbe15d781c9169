//! One run of the CLI: its process, the endpoint that serves it the turn's tools, and its events.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use base::own_folder;
use config::ClaudeInstall;
use errors::Failure;
use gate::OKF;
use mcp::{Loopback, ToolInfo, ToolOutput, Tools};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot};

use super::confinement;
use super::confinement::{Invocation, TOO_OLD};
use super::process::Process;
use super::spending::Spending;
use crate::bindings::claude_code::Launch;
use crate::{Call, Sandbox, TurnHost};

pub struct Session {
    // Fields are dropped in this order, so the slot is freed only after the process has been killed.
    process: Process,
    _endpoint: Loopback,
    _system_file: NamedTempFile,
    _slot: File,
    turn: Arc<dyn TurnHost>,
    spending: Spending,
    tools: Vec<ToolInfo>,
    calls: mpsc::Receiver<PendingCall>,
    credentials: Vec<String>,
    /// The `init` event, which `start` has read and the plugin hasn't yet.
    unread_event: Option<Value>,
    has_result: bool,
}

impl Session {
    pub async fn start(
        sandbox: &Sandbox,
        call: &Call,
        turn: &Arc<dyn TurnHost>,
        install: &ClaudeInstall,
        launch: Launch,
    ) -> Result<Self> {
        let mut command = bare_command(sandbox, install)?;
        let slot = call.clock.paused_during(sandbox.claude_queue.take_slot(&sandbox.state, call)).await?;

        let tools = turn.tools();
        let size = launch.system.len() + launch.prompt.len() + json!(tools).to_string().len();
        let spending = Spending::begin(turn.meter(), size).await?;
        let (sender, calls) = mpsc::channel(1);
        let endpoint = Loopback::serve(Arc::new(Forwarder { tools: tools.clone(), calls: sender })).await?;
        let system_file = NamedTempFile::with_prefix("openstation-")?;
        fs::write(&system_file, &launch.system)?;

        // The session id also depends on the workspace and the conversation, so a plugin can't name another
        // conversation's session.
        let scope = json!([sandbox.workspace.root().to_string_lossy(), turn.conversation(), launch.session]);
        let digest = Sha256::digest(scope.to_string());
        let invocation = Invocation {
            endpoint: &endpoint,
            system_file: system_file.path(),
            session: uuid::Builder::from_random_bytes(digest[..16].try_into()?).into_uuid(),
            resume: launch.resume,
            model: launch.model.as_deref(),
            steps: call.limits.steps.get(),
        };
        invocation.apply_to(&mut command);
        let process = Process::spawn(command, confinement::message(&launch.prompt)).await;

        let mut session = Self {
            process: process.context("can't start Claude Code")?,
            _endpoint: endpoint,
            _system_file: system_file,
            _slot: slot,
            turn: turn.clone(),
            credentials: install.credentials().map(Into::into).collect(),
            unread_event: None,
            has_result: false,
            spending,
            tools,
            calls,
        };
        session.unread_event = Some(session.await_init().await?);
        Ok(session)
    }

    /// Waits for the CLI's next event. Tool calls run inside this wait, so cancelling the turn cancels them.
    pub async fn next_event(&mut self) -> Result<Option<String>> {
        if let Some(event) = self.unread_event.take() {
            return Ok(Some(event.to_string()));
        }
        loop {
            tokio::select! {
                // Output is read first, so that what the model said before a tool call is shown before the call.
                biased;
                line = self.process.next_line() => return Ok(self.handle_line(line?).await?.map(|event| event.to_string())),
                Some(PendingCall { name, arguments, answer }) = self.calls.recv() => {
                    let outcome = self.turn.clone().call_tool(&name, &arguments.to_string()).await;
                    // The CLI sends its next request as soon as it has the result, so the budget is checked first.
                    self.turn.meter().check().await?;
                    let _ = answer.send(outcome);
                }
            }
        }
    }

    async fn await_init(&mut self) -> Result<Value> {
        loop {
            let line = self.process.next_line().await?;
            let event = self.handle_line(line).await?.unwrap_or_default();
            let cause = event["errors"][0].as_str().unwrap_or("it didn't list its tools");
            match event["type"].as_str() {
                _ if is_init(&event) => return Ok(event),
                Some("system") => {}
                _ if cause.starts_with("No conversation found") => {
                    bail!(Failure::not_found("there is no such session"))
                }
                _ => bail!("Claude Code was stopped as it started: {cause}"),
            }
        }
    }

    /// Parses and checks one line of the CLI's output. `None`, as argument or result, means that the output has ended.
    async fn handle_line(&mut self, line: Option<String>) -> Result<Option<Value>> {
        let Some(line) = line else {
            let (status, stderr) = self.process.wait().await?;
            if self.has_result {
                return Ok(None);
            }
            if stderr.contains("unknown option") {
                return Err(anyhow!(TOO_OLD));
            }
            return Err(anyhow!("Claude Code ended early ({status}) {}", self.scrub(stderr)));
        };
        let event: Value =
            serde_json::from_str(&self.scrub(line)).context("Claude Code printed a line that isn't JSON")?;
        if is_init(&event) {
            confinement::check(&event, &self.tools)?;
        }
        self.spending.record_event(&event).await?;
        self.has_result |= event["type"] == "result";
        Ok(Some(event))
    }

    /// Masks the credentials in `text`. A server may quote the key in an error, which the CLI passes on.
    fn scrub(&self, text: String) -> String {
        let secrets = self.credentials.iter().filter(|secret| base::secrets::is_distinctive(secret));
        secrets.fold(text, |text, secret| text.replace(secret, "********"))
    }
}

fn is_init(event: &Value) -> bool {
    event["type"] == "system" && event["subtype"] == "init"
}

/// Returns a command for the CLI with no arguments yet. It runs in an empty folder, with only the variables that it is
/// meant to have.
pub fn bare_command(sandbox: &Sandbox, install: &ClaudeInstall) -> Result<Command> {
    let program = install.program().map_err(Failure::failed)?;
    let okf = sandbox.workspace.root().join(OKF);
    ensure!(!program.canonicalize()?.starts_with(okf), "agents can write under okf/, so `claude` isn't run from there");
    let mut command = Command::new(program);
    command.env_clear().envs(install.variables.clone()).current_dir(empty_folder()?);
    Ok(command)
}

/// Returns the CLI's working folder. It is always the same, because the CLI stores its sessions by folder and names the
/// folder in the cached prompt.
fn empty_folder() -> Result<PathBuf> {
    let folder = std::env::temp_dir().join(format!("openstation-claude-{}", rustix::process::geteuid().as_raw()));
    own_folder::ensure(&folder).map(|()| folder)
}

struct PendingCall {
    name: String,
    arguments: Value,
    answer: oneshot::Sender<Result<ToolOutput, Failure>>,
}

/// Passes the CLI's tool calls to the session. Results are sent as text only, because the CLI drops the text of a
/// result that also has structured content.
struct Forwarder {
    tools: Vec<ToolInfo>,
    calls: mpsc::Sender<PendingCall>,
}

#[async_trait]
impl Tools for Forwarder {
    async fn list(&self) -> Vec<ToolInfo> {
        self.tools.iter().map(|tool| ToolInfo { output_schema: None, ..tool.clone() }).collect()
    }

    async fn call(&self, name: &str, arguments: Value, _: mcp::Asker) -> Result<ToolOutput, Failure> {
        let (answer, answered) = oneshot::channel();
        let _ = self.calls.send(PendingCall { name: name.into(), arguments, answer }).await;
        let output = answered.await.map_err(|_| Failure::failed("the turn is over"))??;
        Ok(ToolOutput { structured: None, ..output })
    }
}
