//! The `plugin` commands.

mod add;
mod author;
mod describe;
mod inspect;
mod installed;
mod login;
mod offer;
mod safe;
mod secret_flags;
mod server;
mod wiring;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use config::Name;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a plugin project in a new folder
    New(author::New),
    /// Build a project into one .wasm file
    Build(Project),
    /// Run a built project's tests.yaml in the sandbox
    Test(Project),
    /// Show what a plugin does and what access it asks for, without installing it
    Inspect(inspect::Args),
    /// Publish a built plugin to an OCI registry
    Push(author::Push),
    /// Install or upgrade a plugin, or add an MCP server, after showing what it asks for
    Add(Box<add::Args>),
    /// Show the tools that an MCP server has added or changed, and accept them
    Accept(server::Accept),
    /// Sign in to a connector's mailbox, or to an MCP server
    Login {
        /// `email`, or the name of another connector or of a server, from `plugin list`
        name: Name,
    },
    /// Fetch the plugins in plugins.lock that are missing or altered
    Install,
    /// List the workspace's plugins, and the access that each is granted
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Uninstall a plugin or an MCP server, and delete its grant, its allow rules and its stored state
    Remove {
        /// The plugin's name, from `plugin list`
        name: Name,
    },
}

#[derive(clap::Args)]
pub struct Project {
    /// The folder that holds plugin.yaml
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub async fn run(path: &Path, agent: Option<String>, command: Command) -> Result<ExitCode> {
    match command {
        Command::Test(project) => return author::test(&project.folder).await,
        Command::Install => return installed::install(path).await,
        Command::New(args) => author::new(args),
        Command::Build(project) => author::build(&project.folder).await,
        Command::Inspect(args) => inspect::run(path, args).await,
        Command::Push(args) => author::push(args).await,
        Command::Add(args) => add::run(path, agent, *args).await,
        Command::Accept(args) => server::accept(path, args).await,
        Command::Login { name } => login::run(path, &name).await,
        Command::List { json } => installed::list(path, json),
        Command::Remove { name } => installed::remove(path, &name),
    }
    .map(|()| ExitCode::SUCCESS)
}
