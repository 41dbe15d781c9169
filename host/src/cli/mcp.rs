use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::Mutex;

use super::terminal::{self, Screen};
use super::{RoleArg, operator};
use crate::failure::Failure;
use crate::mcp::{self, ToolInfo, ToolOutput, Tools};
use crate::notebooks::Freshness;
use crate::turn::{Agent, Observer, Selection, Station, Turn};

const SPACE: &str = "mcp";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    role: RoleArg,
}

/// One client. Its calls share a conversation, so it can't overwrite a file that it hasn't read.
struct Connection {
    id: String,
    station: Arc<Station>,
    selection: Selection,
    last_good: Mutex<Arc<Agent>>,
    observer: Arc<dyn Observer>,
}

pub async fn run(path: &Path, agent: Option<String>, args: Args) -> Result<ExitCode> {
    let station = Station::open(path, Freshness::Watch)?;
    let selection = Selection { agent, role: args.role.role };
    let observer: Arc<dyn Observer> = Arc::new(Screen::default());
    let agent = Arc::new(Agent::load(&station, &selection, &observer).await?);
    agent.warnings.iter().for_each(terminal::warn);
    Turn::start(&station, &agent, &operator(SPACE), None, &observer).recover()?;
    terminal::inform(format!("Serving the tools of the agent {} over MCP, on standard input and output.", agent.name));

    let id = crate::random::hex(8);
    mcp::serve_stdio(Arc::new(Connection { id, station, selection, last_good: Mutex::new(agent), observer })).await?;
    Ok(ExitCode::SUCCESS)
}

impl Connection {
    /// Read afresh, so that a new deny bites on the next call.
    async fn agent(&self) -> Arc<Agent> {
        let mut last_good = self.last_good.lock().await;
        match Agent::load(&self.station, &self.selection, &self.observer).await {
            Ok(agent) => *last_good = Arc::new(agent),
            Err(problem) => terminal::warn(format!("{problem}\nThe last good configuration stays in force.")),
        }
        last_good.clone()
    }
}

#[async_trait]
impl Tools for Connection {
    async fn list(&self) -> Vec<ToolInfo> {
        self.agent().await.offered_tools().cloned().collect()
    }

    async fn call(&self, name: &str, arguments: Value) -> Result<ToolOutput, Failure> {
        let agent = self.agent().await;
        let conversation = self.station.state.conversation(&agent.conversation_key(SPACE, &self.id))?;
        let turn = Turn::start(&self.station, &agent, &operator(SPACE), Some(conversation), &self.observer);
        // Nothing is awaited between a call's writes and their commit, so cancelling can't part them.
        let outcome = turn.call_tool(name, arguments).await;
        turn.finish();
        outcome
    }
}
