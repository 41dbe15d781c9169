use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;
use tokio::signal::unix::SignalKind;
use tokio::sync::Semaphore;

use super::caller::{CallerArgs, RoleArg};
use super::on_signals;
use super::terminal::{self, Screen};
use crate::failure::Failure;
use crate::mcp::{self, ToolInfo, ToolOutput, Tools};
use crate::notebooks::Freshness;
use crate::sandbox::CALLS_AT_ONCE;
use crate::turn::{Agent, Caller, Observer, Reception, Station, Turn, Upkeep};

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
    reception: Arc<Reception>,
    caller: Caller,
    observer: Arc<dyn Observer>,
    room: Semaphore,
}

pub async fn run(path: &Path, agent: Option<String>, args: Args) -> Result<ExitCode> {
    let observer: Arc<dyn Observer> = Arc::new(Screen::default());
    let reception = Reception::open(&Station::open(path, Freshness::Watch)?, args.role.role, &observer).await?;
    let caller = args.caller.caller("mcp", agent);
    let agent = reception.receive(&caller)?;
    agent.warnings().for_each(terminal::warn);
    Turn::start(&agent.principal, None, &observer).recover()?;
    let _upkeep = Upkeep::start(&reception.station, None)?;
    terminal::inform(format!("Serving the tools of the agent {} over MCP, on standard input and output.", agent.name));

    let id = format!("mcp:{}", crate::random::hex(8));
    let connection = Arc::new(Connection { id, reception, caller, observer, room: Semaphore::new(CALLS_AT_ONCE) });
    // Dying of the signal would leave the streams non-blocking for whoever shares them.
    let stop = on_signals([SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()])?;
    stop.run_until_cancelled(mcp::serve_stdio(connection)).await.transpose()?;
    Ok(ExitCode::SUCCESS)
}

impl Connection {
    fn agent(&self) -> Result<Arc<Agent>> {
        self.reception.receive(&self.caller).inspect_err(|error| terminal::error(error))
    }
}

#[async_trait]
impl Tools for Connection {
    async fn list(&self) -> Vec<ToolInfo> {
        // During a mistake the last list stands, so that a client calls, and is told why it is refused.
        let _ = self.reception.refresh().await;
        self.agent().map(|agent| agent.principal.offered_tools().cloned().collect()).unwrap_or_default()
    }

    async fn call(&self, name: &str, arguments: Value) -> Result<ToolOutput, Failure> {
        let _place = self.room.acquire().await.map_err(Failure::failed)?;
        self.reception.refresh().await.map_err(Failure::while_broken)?;
        let agent = self.agent().map_err(Failure::forbidden)?;
        let conversation = self.reception.station.state.conversation(&agent.conversation_key(&self.id))?;
        Turn::start(&agent.principal, Some(conversation), &self.observer).call_and_finish(name, arguments).await
    }
}
