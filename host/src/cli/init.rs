//! The `init` command, which creates a workspace.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use config::{Config, PROJECT_SETTINGS, inherit_restrictions, is_workspace};
use record::{check_repository_format, commit_first_files, init_repository, outer_repository, state};

use super::scaffold::{Template, ignore_env_file, scaffold};
use super::terminal;

const SANDBOX_GATE: &str = ".claude/settings.sandbox.json";

#[derive(clap::Args)]
pub struct Args {
    /// Create only what `mcp` needs to serve gated tools, such as in a code repository. There are no notes or commits
    #[arg(long)]
    tools_only: bool,
}

pub fn run(path: &Path, args: Args) -> Result<ExitCode> {
    // In a workspace that has no `notes` agent, that agent's starter files would be clutter.
    let is_without_notes = || {
        agent::open_workspace(path)
            .and_then(|workspace| Config::load(&workspace))
            .is_ok_and(|config| !config.manifest.agents.contains_key("notes"))
    };
    if is_workspace(path) && (args.tools_only || is_without_notes()) {
        terminal::inform("This is a workspace already, so nothing was changed. `agents list` shows its agents.");
        return Ok(ExitCode::SUCCESS);
    }
    let files = create(path, if args.tools_only { Template::ToolsOnly } else { Template::Notes })?;
    for (file, is_new) in &files {
        terminal::print(format!("{} {file}", if *is_new { "created" } else { "kept   " }))?;
    }
    let workspace = agent::open_workspace(path)?;
    if files.contains(&(SANDBOX_GATE, false)) {
        terminal::warn(format!("{SANDBOX_GATE} was there already and is the gate; `tool list` shows what it allows"));
    } else if args.tools_only {
        match inherit_restrictions(&workspace, SANDBOX_GATE) {
            Ok(0) => {}
            Ok(count) => {
                terminal::inform(format!("The gate has the deny and ask rules of {PROJECT_SETTINGS} too ({count})."))
            }
            Err(cause) => {
                terminal::warn(format!("copy the denies of {PROJECT_SETTINGS} to {SANDBOX_GATE} by hand: {cause:#}"))
            }
        }
    }
    Config::load(&workspace).map_err(|error| error.with_heading("the files are written, and these need fixing"))?;
    if !args.tools_only {
        check_repository_format(path).context("the files are written, but no note can be committed yet")?;
    }
    if !args.tools_only && !files.contains(&(".git", true)) && files.iter().any(|(_, is_new)| *is_new) {
        terminal::inform("The repository is yours, so nothing was committed. Commit these files to share them.");
    }
    let folder = path.to_string_lossy();
    let folder = shlex::try_quote(&folder)?;
    terminal::inform(match args.tools_only {
        true => format!("The sandbox is ready. Have your MCP client run: openstation {folder} mcp"),
        false => format!("The workspace is ready. Talk to its agent with: openstation {folder} dev"),
    });
    Ok(ExitCode::SUCCESS)
}

/// Creates the workspace. Returns the path of each starter file, and whether the file is new.
pub fn create(path: &Path, template: Template) -> Result<Vec<(&'static str, bool)>> {
    let is_new = !is_workspace(path);
    ensure!(
        !is_new || !state::is_folder_taken(path),
        "{} is already there, and OpenStation needs var/ for its own state, hidden from tools and from git; \
         rename it, or choose another folder. Nothing was written.",
        path.join("var").display()
    );
    let mut files = scaffold(path, template)?;
    if ignore_env_file(path)? {
        terminal::inform("Added .env to .gitignore, since that is where credentials go.");
    }
    if template == Template::Notes {
        if init_repository(path, is_new)? {
            // Commit .gitignore even if it was there already, because a clone needs it too.
            let own = files.iter().filter(|(file, is_new)| *is_new || *file == ".gitignore").map(|(file, _)| *file);
            commit_first_files(path, &Vec::from_iter(own)).context("the files are written, but can't be committed")?;
            files.push((".git", true));
        } else if is_new && let Some(outer) = outer_repository(path) {
            terminal::warn(format!(
                "notes will be committed to the repository at {}; to give them their own, run `git init` in {}",
                outer.display(),
                path.display()
            ));
        }
    }
    Ok(files)
}
