//! The `plugin` commands.

mod add;
mod author;
mod call;
mod changes;
mod configure;
mod describe;
mod entry;
mod inspect;
mod installation;
mod installed;
mod login;
mod offer;
mod safe;
mod secret_flags;
mod server;
mod update;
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
    /// Run one of a project's tools in the sandbox, with no workspace
    Call(call::Args),
    /// Run a project's tests.yaml in the sandbox
    Test(author::Test),
    /// Show what a plugin does and what access it asks for, without installing it
    Inspect(inspect::Args),
    /// Sign a plugin with an SSH key
    Sign(author::Sign),
    /// Publish a built plugin to an OCI registry
    Push(author::Push),
    /// Install or upgrade a plugin, or add an MCP server, after showing what it asks for
    Add(Box<add::Args>),
    /// Fetch newer versions of pinned plugins, after showing what changed
    Update(update::Args),
    /// Show or change an installed plugin's settings and secrets, or give it to an agent
    Configure(configure::Args),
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
        Command::Call(args) => return call::run(args).await,
        Command::Test(args) => return author::test(args).await,
        Command::Update(args) => return update::run(path, args).await,
        Command::Install => return installed::install(path).await,
        Command::New(args) => author::new(args),
        Command::Build(project) => author::build(&project.folder).await,
        Command::Inspect(args) => inspect::run(path, args).await,
        Command::Sign(args) => author::sign(args).await,
        Command::Configure(args) => configure::run(path, agent, args).await,
        Command::Push(args) => author::push(args).await,
        Command::Add(args) => add::run(path, agent, *args).await,
        Command::Accept(args) => server::accept(path, args).await,
        Command::Login { name } => login::run(path, &name).await,
        Command::List { json } => installed::list(path, json),
        Command::Remove { name } => installed::remove(path, &name),
    }
    .map(|()| ExitCode::SUCCESS)
}
