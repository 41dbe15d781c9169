//! The `mcp` command, which serves an agent's tools to one MCP client over standard input and output.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use agent::{
    Agent, Answer, Backend, BackgroundRecovery, Caller, Conversation, LiveConfig, Observer, Question, Turn, Update,
};
use anyhow::Result;
use async_trait::async_trait;
use config::Name;
use errors::Failure;
use mcp::{self, Asker, ToolInfo, ToolOutput, Tools};
use notes::Freshness;
use sandbox::CALLS_AT_ONCE;
use serde_json::Value;
use tokio::signal::unix::SignalKind;
use tokio::sync::Semaphore;

use super::caller::{CallerArgs, RoleArg};
use super::terminal::Screen;
use super::{on_signals, terminal};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    role: RoleArg,

    #[command(flatten)]
    caller: CallerArgs,
}

/// The connection to the client. Its calls share one conversation, which tracks the files that the client has read, so
/// that the client can't overwrite a file without reading it first.
struct Connection {
    id: String,
    live_config: Arc<LiveConfig>,
    caller: Caller,
    /// The agent that the connection started with. The log names it while the configuration can't be read.
    first_agent: Name,
    observer: Arc<dyn Observer>,
    call_slots: Semaphore,
}

pub async fn run(path: &Path, agent: Option<String>, args: Args) -> Result<ExitCode> {
    let observer: Arc<dyn Observer> = Arc::new(Screen::default());
    let live_config = LiveConfig::open(&Backend::open(path, Freshness::Watch)?, args.role.role, &observer).await?;
    let caller = args.caller.caller("mcp", agent);
    let agent = live_config.admit(&caller)?;
    agent.warnings().for_each(terminal::warn);
    Turn::start(&agent.principal, None, &observer).recover()?;
    let _recovery = BackgroundRecovery::start(&live_config.backend, None)?;
    terminal::inform(format!("Serving the tools of the agent {} over MCP, on standard input and output.", agent.name));

    let id = format!("mcp:{}", base::random::hex(8));
    let (first_agent, call_slots) = (agent.name.clone(), Semaphore::new(CALLS_AT_ONCE));
    let connection = Arc::new(Connection { id, live_config, caller, first_agent, observer, call_slots });
    // Catch these signals, because being killed could interrupt a commit and leave git's lock file behind.
    let stop = on_signals([SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()])?;
    if let Some(served) = stop.run_until_cancelled(mcp::serve_stdio(connection)).await {
        served?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Connection {
    fn agent(&self) -> Result<Arc<Agent>> {
        self.live_config.admit(&self.caller).inspect_err(|error| terminal::error(error))
    }
}

#[async_trait]
impl Tools for Connection {
    async fn list(&self) -> Vec<ToolInfo> {
        // If the configuration is broken, list the last valid tools. The client's call then tells it what is wrong.
        let _ = self.live_config.refresh().await;
        let Ok(agent) = self.agent() else { return Vec::new() };
        let tools = agent.principal.offered_tools().filter(|tool| !tool.declares(config::Behaviour::AddsToReply));
        tools.map(|tool| tool.info.clone()).collect()
    }

    async fn call(&self, name: &str, arguments: Value, asker: Asker) -> Result<ToolOutput, Failure> {
        let _permit = self.call_slots.acquire().await.map_err(Failure::failed)?;
        self.live_config.refresh_for_call(&self.first_agent, &self.caller.by, "mcp").await?;
        let agent = self.agent().map_err(Failure::forbidden)?;
        let observer: Arc<dyn Observer> = Arc::new(Elicitor { screen: self.observer.clone(), asker });
        Conversation::resume(&agent, &self.id, &observer)?.call_tool_for(&self.id, name, arguments).await
    }
}

/// Asks for one call's approvals through the client.
struct Elicitor {
    screen: Arc<dyn Observer>,
    asker: Asker,
}

#[async_trait]
impl Observer for Elicitor {
    fn show(&self, update: Update<'_>) {
        self.screen.show(update);
    }

    async fn ask(&self, question: &Question<'_>) -> Answer {
        match self.asker.ask(format!("{}\n\n{}", question.text(), question.closing_words())).await {
            Some(true) => Answer::Yes,
            Some(false) => Answer::No,
            None => Answer::NoApprover,
        }
    }
}
