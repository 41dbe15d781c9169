//! The command line. Results go to standard output, and everything else to standard error.

mod agents;
mod approval;
mod caller;
mod describe;
mod dev;
mod doctor;
mod explain;
mod gates;
mod init;
mod input;
mod log;
mod mcp;
mod members;
mod terminal;
mod tool;

use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::turn::{Observer, Reception};
use crate::workspace::{self, ConfigError};

/// Runs AI agents that keep a team's written record, behind a boundary that they can't cross
#[derive(Parser)]
#[command(version, subcommand_precedence_over_arg = true, after_help = EXAMPLES)]
struct Cli {
    /// A name under $OPENSTATION_HOME (~/openstation), or a path [default: found from the current folder upward]
    workspace: Option<String>,

    /// The agent to act as [default: the one that the space routes to]
    #[arg(long, global = true, value_name = "NAME")]
    agent: Option<String>,

    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  openstation notes dev --init
  openstation notes tool call notebook_search '{\"query\": \"schedules\"}'
  openstation ./my-workspace log --follow";

#[derive(Subcommand)]
enum Command {
    /// Create a workspace with the notes agent, overwriting nothing
    Init(init::Args),
    /// Check the workspace, and name the fix for each problem
    Doctor(doctor::Args),
    /// Chat with an agent; with piped input, take one turn a line
    Dev(dev::Args),
    /// List an agent's tools, or call one as it would
    #[command(subcommand)]
    Tool(tool::Command),
    /// Serve an agent's gated tools to an MCP client, over standard input and output
    Mcp(mcp::Args),
    /// Add an agent, or list them
    #[command(subcommand)]
    Agents(agents::Command),
    /// Add a person to the roster, or list it
    #[command(subcommand)]
    Members(members::Command),
    /// Generate gates from roles, check them for drift, or explain a verdict
    #[command(subcommand)]
    Gates(gates::Command),
    /// Show the event log
    Log(log::Args),
}

pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(code) => code,
        // The reader has what it wanted, as in `log | head`.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => match error.downcast_ref::<ConfigError>() {
            Some(ConfigError(problems)) => {
                problems.iter().for_each(terminal::error);
                ExitCode::from(2)
            }
            None => {
                terminal::error(format!("{error:#}"));
                ExitCode::FAILURE
            }
        },
    }
}

fn run(Cli { workspace, agent, command }: Cli) -> Result<ExitCode> {
    let path = workspace::locate(workspace.as_deref())?;
    let runtime = tokio::runtime::Runtime::new()?;
    let code = runtime.block_on(async {
        match command {
            Command::Init(args) => init::run(&path, args),
            Command::Doctor(args) => doctor::run(&path, agent, args).await,
            Command::Dev(args) => dev::run(&path, agent, args).await,
            Command::Tool(command) => tool::run(&path, agent, command).await,
            Command::Mcp(args) => mcp::run(&path, agent, args).await,
            Command::Agents(command) => agents::run(&path, command),
            Command::Members(command) => members::run(&path, command),
            Command::Gates(command) => gates::run(&path, agent, command).await,
            Command::Log(args) => log::run(&path, agent, args),
        }
    });
    // Don't wait for a compilation that was cancelled, or for a read of standard input.
    runtime.shutdown_background();
    code
}

/// Reads the configuration again, as is done before each message.
async fn reload(reception: &Reception, observer: &Arc<dyn Observer>) {
    if let Err(problem) = reception.reload(observer).await {
        terminal::warn(format!("{problem}\nThe last good configuration stays in force."));
    }
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
