//! The command line. Results go to standard output, and everything else to standard error.

mod agents;
mod approval;
mod caller;
mod comment;
mod completions;
mod describe;
mod dev;
mod doctor;
mod examples;
mod explain;
mod gates;
mod init;
mod input;
mod journal;
mod log;
mod mcp;
mod members;
mod note;
mod notebook;
mod plugin;
#[cfg(test)]
mod reference;
mod review;
mod scaffold;
mod search;
mod serve;
mod since;
mod sync;
mod terminal;
mod token;
mod tool;
mod types;
mod usage;
mod validate;

use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use agent::Backend;
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use config::ConfigError;
use errors::with_fix;
use notes::Freshness;
use notes::curator::Curator;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::serve::endpoint::AGENT_GUIDE;

/// Runs AI agents that keep a team's written record, behind a boundary that they can't cross
#[derive(Parser)]
#[command(version, subcommand_precedence_over_arg = true)]
struct Cli {
    /// A name under $OPENSTATION_HOME (~/openstation), or a path [default: found from the current folder upward]
    workspace: Option<String>,

    /// The agent to act as, in place of the one that the space routes to; for `doctor`, `log` and `usage`, the only one to show
    #[arg(long, global = true, value_name = "NAME")]
    agent: Option<String>,

    #[command(subcommand)]
    command: Command,
}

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
    /// Answer on Slack, Telegram and email, run schedules, and serve the notebooks over MCP
    Serve(serve::Args),
    /// Read, verify and revert what agents wrote, in a browser
    Review(review::Args),
    /// Create, list and revoke outside agents' tokens
    #[command(subcommand)]
    Token(token::Command),
    /// List, create, adopt and archive notebooks, and answer proposals
    #[command(subcommand)]
    Notebook(notebook::Command),
    /// Answer a proposed type of note
    #[command(subcommand)]
    Type(types::Command),
    /// Find notes
    Search(search::Args),
    /// Show a note, and mark that text as checked by you
    Verify(note::Verify),
    /// Set a note's status
    Mark(note::Mark),
    /// Open, answer and close comment threads on notes
    #[command(subcommand)]
    Comment(comment::Command),
    /// Check the stored notes, and exit with 1 on an error
    Validate(validate::Args),
    /// Print instructions to paste into a project's AGENTS.md or CLAUDE.md
    PrintAgentGuide,
    /// Fetch, merge and push the repository, with your own git
    Sync(sync::Args),
    /// Add an agent, or list them
    #[command(subcommand)]
    Agents(agents::Command),
    /// Invite, add and remove people, change their roles, or list them
    #[command(subcommand)]
    Members(members::Command),
    /// Generate gates from roles, check them for drift, or explain a verdict
    #[command(subcommand)]
    Gates(gates::Command),
    /// Write, test, publish and install plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Show the event log
    Log(log::Args),
    /// Show the tokens and money that models have used, and how much of each budget
    Usage(usage::Args),
    /// Print a script that completes commands and flags in your shell
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    completions::answer_shell();
    // Help is an error to clap, and only then are the examples needed.
    let with_examples = |error| examples::add_to(Cli::command()).try_get_matches().err().unwrap_or(error);
    match run(Cli::try_parse().unwrap_or_else(|error| with_examples(error).exit())) {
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
                terminal::error(with_fix(&error));
                ExitCode::FAILURE
            }
        },
    }
}

fn run(Cli { workspace, agent, command }: Cli) -> Result<ExitCode> {
    let path = config::locate(workspace.as_deref())?;
    let runtime = tokio::runtime::Runtime::new()?;
    let code = runtime.block_on(async {
        match command {
            Command::Init(args) => init::run(&path, args),
            Command::Doctor(args) => doctor::run(&path, agent, args).await,
            Command::Dev(args) => dev::run(&path, agent, args).await,
            Command::Tool(command) => tool::run(&path, agent, command).await,
            Command::Mcp(args) => mcp::run(&path, agent, args).await,
            Command::Serve(args) => serve::run(&path, args).await,
            Command::Review(args) => review::run(&path, args).await,
            Command::Token(command) => token::run(&path, command),
            Command::Notebook(command) => as_person(&path, |curator| notebook::run(curator, command)),
            Command::Type(command) => as_person(&path, |curator| types::run(curator, command)),
            Command::Search(args) => as_person(&path, |curator| search::run(curator, args)),
            Command::Verify(args) => as_person(&path, |curator| note::verify(curator, args)),
            Command::Mark(args) => as_person(&path, |curator| note::mark(curator, args)),
            Command::Comment(command) => as_person(&path, |curator| comment::run(curator, command)),
            Command::Validate(args) => as_person(&path, |curator| validate::run(curator, args)),
            Command::PrintAgentGuide => Ok(terminal::print(AGENT_GUIDE.trim_end()).map(|()| ExitCode::SUCCESS)?),
            Command::Sync(args) => sync::run(&path, args).await,
            Command::Agents(command) => agents::run(&path, command),
            Command::Members(command) => members::run(&path, command),
            Command::Gates(command) => gates::run(&path, agent, command).await,
            Command::Plugin(command) => plugin::run(&path, agent, command).await,
            Command::Log(args) => log::run(&path, agent, args),
            Command::Usage(args) => usage::run(&path, agent, args),
            Command::Completions(args) => completions::run(args),
        }
    });
    // Don't wait for a compilation that was cancelled, or for a read of standard input.
    runtime.shutdown_background();
    code
}

fn as_person(path: &Path, command: impl FnOnce(&Curator<'_>) -> Result<()>) -> Result<ExitCode> {
    let backend = Backend::open(path, Freshness::Scan)?;
    // So that the command sees what a person's git commands have done. A change that it makes reports any failure.
    backend.recover(Duration::ZERO)?.notices.iter().map(describe::describe).for_each(terminal::highlight);
    command(&backend.curator(&caller::user_name())?).map(|()| ExitCode::SUCCESS)
}

/// Cancelled by the first of these signals, which then no longer end the program by themselves.
fn on_signals(kinds: impl IntoIterator<Item = SignalKind>) -> Result<CancellationToken> {
    let token = CancellationToken::new();
    for kind in kinds {
        let (mut signals, token) = (signal(kind)?, token.clone());
        tokio::spawn(async move {
            signals.recv().await;
            token.cancel();
        });
    }
    Ok(token)
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
