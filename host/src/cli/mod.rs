//! The command line. Results go to standard output, and everything else to standard error.

mod agents;
mod approval;
mod caller;
mod comment;
mod completions;
mod describe;
mod dev;
mod dev_files;
mod doctor;
mod embed;
mod examples;
mod explain;
mod explain_line;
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
mod python;
#[cfg(test)]
mod reference;
mod reminders;
mod reorganise;
mod review;
mod scaffold;
mod schedules;
mod search;
mod sent_files;
mod serve;
mod since;
mod sync;
pub mod terminal;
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

/// Runs AI agents that keep a team's Markdown notes, under permission rules that they can't bypass
#[derive(Parser)]
#[command(version, subcommand_precedence_over_arg = true)]
struct Cli {
    /// The workspace: a name under $OPENSTATION_HOME (~/openstation), or a path [default: the workspace that contains
    /// the current folder]
    workspace: Option<String>,

    /// Use this agent instead of the one that normally answers. For `doctor`, `log` and `usage`, show only this agent
    #[arg(long, global = true, value_name = "NAME")]
    agent: Option<String>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create a workspace with an agent named notes. Existing files are kept
    Init(init::Args),
    /// Check the workspace, and say how to fix each problem
    Doctor(doctor::Args),
    /// Chat with an agent in the terminal. With piped input, each line is one message
    Dev(dev::Args),
    /// List an agent's tools, or call one as the agent would
    #[command(subcommand)]
    Tool(tool::Command),
    /// Serve an agent's tools to an MCP client over standard input and output, under the agent's permission rules
    Mcp(mcp::Args),
    /// Answer on Slack, Telegram and email, run schedules, and serve the notebooks over MCP
    Serve(serve::Args),
    /// List the schedules, and cancel the reminders and tasks that people have asked for
    #[command(subcommand)]
    Schedules(schedules::Command),
    /// Read, verify and revert what agents wrote, in a browser
    Review(review::Args),
    /// Create, list and revoke the tokens with which outside agents use the notebooks
    #[command(subcommand)]
    Token(token::Command),
    /// List, create, import, rename, archive and delete notebooks, and approve or reject proposed ones
    #[command(subcommand)]
    Notebook(notebook::Command),
    /// Approve or reject a type of note that an agent has proposed
    #[command(subcommand)]
    Type(types::Command),
    /// Search the notes and their attachments
    Search(search::Args),
    /// Make searches find notes by their meaning too, with a small model that runs on this machine
    Embed(embed::Args),
    /// Show a note, and record that you have checked its current text
    Verify(note::Verify),
    /// Set a note's status
    Mark(note::Mark),
    /// Move or rename a note, a folder or an attachment, and rewrite the links to match
    #[command(alias = "mv", alias = "rename")]
    Move(reorganise::Move),
    /// Delete a note, a folder or an attachment, and list the links that this breaks
    #[command(alias = "rm")]
    Delete(reorganise::Delete),
    /// Change the tags or other frontmatter of many notes at once
    Update(reorganise::Update),
    /// Add, list, reply to and resolve comments on notes
    #[command(subcommand)]
    Comment(comment::Command),
    /// Check the notes against the note rules, and exit with 1 if there is an error
    Validate(validate::Args),
    /// Print instructions to paste into a project's AGENTS.md or CLAUDE.md
    PrintAgentGuide,
    /// Fetch, merge and push the workspace's repository, using your installed git
    Sync(sync::Args),
    /// Add an agent, or list the agents
    #[command(subcommand)]
    Agents(agents::Command),
    /// Invite, add and remove people, change their roles, or list them
    #[command(subcommand)]
    Members(members::Command),
    /// Generate agents' permission rules from roles, check that they are up to date, or explain a decision
    #[command(subcommand)]
    Gates(gates::Command),
    /// Write, test, publish and install plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Add, list and remove the packages that Python can import in the sandbox
    #[command(subcommand)]
    Python(python::Command),
    /// Show the event log
    Log(log::Args),
    /// Show how many tokens and how much money models have used, and the state of each budget
    Usage(usage::Args),
    /// Print a script that completes commands and flags in your shell
    Completions(completions::Args),
}

impl Command {
    /// Whether it may change notes or come across changed ones. `serve` and `review` embed those while they run, and
    /// whoever stops a server expects nothing of it to go on.
    fn may_leave_notes_to_embed(&self) -> bool {
        let acts_as_agent = matches!(self, Self::Dev(_) | Self::Tool(_) | Self::Mcp(_));
        let changes_notes = matches!(
            self,
            Self::Notebook(_) | Self::Verify(_) | Self::Mark(_) | Self::Move(_) | Self::Update(_) | Self::Sync(_)
        );
        acts_as_agent || changes_notes || matches!(self, Self::Search(_) | Self::Validate(_))
    }
}

pub fn main() -> ExitCode {
    completions::complete_if_requested();
    // Only help needs the examples. clap reports `--help` as an error, so add them and parse again on an error.
    let with_examples = |error| examples::add_to(Cli::command()).try_get_matches().err().unwrap_or(error);
    match run(Cli::try_parse().unwrap_or_else(|error| with_examples(error).exit())) {
        Ok(code) => code,
        // The reader closed the pipe because it has read enough, as in `log | head`.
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
    let may_leave_notes_to_embed = command.may_leave_notes_to_embed();
    let code = runtime.block_on(async {
        match command {
            Command::Init(args) => init::run(&path, args),
            Command::Doctor(args) => doctor::run(&path, agent, args).await,
            Command::Dev(args) => dev::run(&path, agent, args).await,
            Command::Tool(command) => tool::run(&path, agent, command).await,
            Command::Mcp(args) => mcp::run(&path, agent, args).await,
            Command::Serve(args) => serve::run(&path, args).await,
            Command::Schedules(command) => schedules::run(&path, command),
            Command::Review(args) => review::run(&path, args).await,
            Command::Token(command) => token::run(&path, command),
            Command::Notebook(command) => with_curator(&path, |curator| notebook::run(curator, command)),
            Command::Type(command) => with_curator(&path, |curator| types::run(curator, command)),
            Command::Search(args) => with_curator(&path, |curator| search::run(curator, &path, agent, args)),
            Command::Embed(args) => embed::run(&path, args).await,
            Command::Verify(args) => with_curator(&path, |curator| note::verify(curator, args)),
            Command::Mark(args) => with_curator(&path, |curator| note::mark(curator, args)),
            Command::Move(args) => with_curator(&path, |curator| reorganise::relocate(curator, args)),
            Command::Delete(args) => with_curator(&path, |curator| reorganise::delete(curator, args)),
            Command::Update(args) => with_curator(&path, |curator| reorganise::update(curator, args)),
            Command::Comment(command) => with_curator(&path, |curator| comment::run(curator, command)),
            Command::Validate(args) => with_curator(&path, |curator| validate::run(curator, args)),
            Command::PrintAgentGuide => {
                terminal::print(AGENT_GUIDE.trim_end())?;
                Ok(ExitCode::SUCCESS)
            }
            Command::Sync(args) => sync::run(&path, args).await,
            Command::Agents(command) => agents::run(&path, command),
            Command::Members(command) => members::run(&path, command),
            Command::Gates(command) => gates::run(&path, agent, command).await,
            Command::Plugin(command) => plugin::run(&path, agent, command).await,
            Command::Python(command) => python::run(&path, command).await,
            Command::Log(args) => log::run(&path, agent, args),
            Command::Usage(args) => usage::run(&path, agent, args),
            Command::Completions(args) => completions::run(args),
        }
    });
    // Don't wait for a compilation that was cancelled, or for a read of standard input.
    runtime.shutdown_background();
    if may_leave_notes_to_embed {
        embed::finish_in_background(&path);
    }
    code
}

/// Runs a command that works on the notes as the operator, rather than as an agent.
fn with_curator(path: &Path, command: impl FnOnce(&Curator<'_>) -> Result<()>) -> Result<ExitCode> {
    let backend = Backend::open(path, Freshness::Scan)?;
    // Catch up with any git commands that a person has run. Warnings are ignored here, because a command that changes
    // something reports the same failures itself.
    for notice in &backend.recover(Duration::ZERO)?.notices {
        terminal::highlight(describe::describe(notice));
    }
    command(&backend.curator(&caller::user_name())?)?;
    Ok(ExitCode::SUCCESS)
}

/// Returns a token that is cancelled when any of these signals arrives. The signals no longer end the program.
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
