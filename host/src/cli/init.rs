use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::terminal;
use crate::record::init_repository;
use crate::state;
use crate::workspace::{Template, is_workspace, scaffold};

#[derive(clap::Args)]
pub struct Args {
    /// Set up only a gate for `mcp`, as in a code repository: no notes and no commits
    #[arg(long)]
    tools_only: bool,
}

pub fn run(path: &Path, args: Args) -> Result<ExitCode> {
    if args.tools_only && is_workspace(path) {
        terminal::inform("This is a workspace already, so nothing was changed. `mcp` serves any of its agents.");
        return Ok(ExitCode::SUCCESS);
    }
    for (file, is_new) in create(path, if args.tools_only { Template::ToolsOnly } else { Template::Notes })? {
        terminal::print(format!("{} {file}", if is_new { "created" } else { "kept   " }))?;
    }
    let folder = path.to_string_lossy();
    let folder = shlex::try_quote(&folder)?;
    terminal::inform(match args.tools_only {
        true => format!("The sandbox is ready. Have your MCP client run: openstation {folder} mcp"),
        false => format!(
            "Agents commit only their own changes, so commit these files yourself.\n\
             The workspace is ready. Talk to its agent with: openstation {folder} dev"
        ),
    });
    Ok(ExitCode::SUCCESS)
}

/// Returns each of the workspace's files, and whether it is new.
pub fn create(path: &Path, template: Template) -> Result<Vec<(&'static str, bool)>> {
    ensure!(
        is_workspace(path) || !state::is_folder_taken(path),
        "{} is already there, and OpenStation needs var/ for its own state, hidden from tools and from git; \
         rename it, or choose another folder. Nothing was written.",
        path.join("var").display()
    );
    let mut files = scaffold(path, template)?;
    if template == Template::Notes && init_repository(path)? {
        files.push((".git", true));
    }
    Ok(files)
}
