use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use agent::{Agent, Backend, BackgroundRecovery, Caller, Conversation, LiveConfig, Observer, Turn};
use anyhow::Result;
use async_trait::async_trait;
use errors::Failure;
use mcp::{self, ToolInfo, ToolOutput, Tools};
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

/// One client. Its calls share a conversation, so it can't overwrite a file that it hasn't read.
struct Connection {
    id: String,
    live_config: Arc<LiveConfig>,
    caller: Caller,
    observer: Arc<dyn Observer>,
    room: Semaphore,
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
    let connection = Arc::new(Connection { id, live_config, caller, observer, room: Semaphore::new(CALLS_AT_ONCE) });
    // Dying of the signal could cut a commit short, and leave git's lock behind.
    let stop = on_signals([SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()])?;
    stop.run_until_cancelled(mcp::serve_stdio(connection)).await.transpose()?;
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
        // During a mistake the last list stands, so that a client calls, and is told why it is refused.
        let _ = self.live_config.refresh().await;
        self.agent()
            .map(|agent| agent.principal.offered_tools().map(|tool| tool.info.clone()).collect())
            .unwrap_or_default()
    }

    async fn call(&self, name: &str, arguments: Value) -> Result<ToolOutput, Failure> {
        let _place = self.room.acquire().await.map_err(Failure::failed)?;
        self.live_config.refresh().await.map_err(Failure::while_broken)?;
        let agent = self.agent().map_err(Failure::forbidden)?;
        Conversation::resume(&agent, &self.id, &self.observer)?.call_tool(name, arguments).await
    }
}
