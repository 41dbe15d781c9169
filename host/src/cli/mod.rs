//! The command line. Results go to standard output, and everything else to standard error.

mod describe;
mod dev;
mod doctor;
mod init;
mod input;
mod log;
mod mcp;
mod terminal;
mod tool;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::workspace::{self, ConfigError};

/// Runs AI agents that keep a team's written record, behind a boundary that they can't cross
#[derive(Parser)]
#[command(version, subcommand_precedence_over_arg = true, after_help = EXAMPLES)]
struct Cli {
    /// A name under $OPENSTATION_HOME (~/openstation), or a path [default: found from the current folder upward]
    workspace: Option<String>,

    /// The agent to act as [default: the one marked `default`]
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
            Command::Log(args) => log::run(&path, agent, args),
        }
    });
    // Don't wait for a compilation that was cancelled, or for a read of standard input.
    runtime.shutdown_background();
    code
}

/// `--as`, for the commands that act as an agent.
#[derive(clap::Args)]
struct RoleArg {
    /// The role whose profile applies, unless the agent names its own
    #[arg(long = "as", value_name = "ROLE", default_value = "member")]
    role: workspace::Name,
}

/// Who is at the terminal, for the log and for commits.
fn operator(via: &str) -> String {
    let name = ["USER", "LOGNAME"]
        .into_iter()
        .find_map(|variable| std::env::var(variable).ok().filter(|name| !name.is_empty()));
    format!("{via}:{}", name.as_deref().unwrap_or("operator"))
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
