//! The `sync` command, which exchanges commits with the remote, and `sync accept`, which applies pulled configuration.

use std::path::Path;
use std::process::ExitCode;

use agent::Backend;
use anyhow::Result;
use notes::Freshness;
use record::{SyncMode, Synced};

use super::approval::confirm;
use super::terminal;

const MAX_FILES_LISTED: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the configuration changes that a sync pulled, and apply them
    Accept {
        /// Don't ask for confirmation
        #[arg(long, short)]
        yes: bool,
    },
}

pub async fn run(path: &Path, args: Args) -> Result<ExitCode> {
    let backend = Backend::open(path, Freshness::Scan)?;
    match args.command {
        Some(Command::Accept { yes }) => accept(&backend, yes)?,
        None => {
            let synced = backend.sync(&SyncMode::Asked).await?;
            terminal::print(report(&synced))?;
            uncommitted_notice(&synced).into_iter().for_each(terminal::warn);
            if !synced.other_files.is_empty() {
                backend.record.unaccepted()?.notice().into_iter().for_each(terminal::inform);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn accept(backend: &Backend, skip_confirmation: bool) -> Result<()> {
    let unaccepted = backend.record.unaccepted()?;
    if unaccepted.paths().is_empty() {
        terminal::inform("No pulled configuration is waiting.");
        return Ok(());
    }
    terminal::show_diff(&unaccepted.diff());
    if !skip_confirmation {
        confirm("Put this in force?", "nothing was accepted")?;
    }
    backend.record.accept(&unaccepted)?;
    for path in unaccepted.paths().iter() {
        terminal::print(format!("accepted {path}"))?;
    }
    Ok(())
}

pub fn report(Synced { pulled, pushed, other_files, hook_failure, .. }: &Synced) -> String {
    let hook = hook_failure.as_ref().map(|failure| format!("\nThe post-merge hook failed: {failure}"));
    let others =
        first_few(other_files.iter().map(String::as_str)).map(|it| format!("\nOutside okf/, that changed {it}."));
    format!(
        "synced: commits pulled {pulled}, pushed {pushed}{}{}",
        hook.unwrap_or_default(),
        others.unwrap_or_default()
    )
}

pub fn uncommitted_notice(synced: &Synced) -> Option<String> {
    let files = first_few(synced.uncommitted.iter().map(|path| path.as_str()))?;
    Some(format!(
        "other clones lack this configuration, which isn't committed: {files}; commit it with git, and sync again"
    ))
}

fn first_few<'a>(files: impl ExactSizeIterator<Item = &'a str>) -> Option<String> {
    let more = if files.len() > MAX_FILES_LISTED { " and more" } else { "" };
    (files.len() > 0).then(|| Vec::from_iter(files.take(MAX_FILES_LISTED)).join(", ") + more)
}
