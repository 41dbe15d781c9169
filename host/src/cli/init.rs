use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::terminal;
use crate::record::init_repository;
use crate::workspace::scaffold;

pub fn run(path: &Path) -> Result<ExitCode> {
    for (file, is_new) in create(path)? {
        terminal::print(format!("{} {file}", if is_new { "created" } else { "kept   " }))?;
    }
    terminal::inform("Agents commit only their own changes, so commit these files yourself.");
    terminal::inform(format!("The workspace is ready. Talk to its agent with: openstation {} dev", path.display()));
    Ok(ExitCode::SUCCESS)
}

/// Returns each of the workspace's files, and whether it is new.
pub fn create(path: &Path) -> Result<Vec<(&'static str, bool)>> {
    let mut files = scaffold(path)?;
    if init_repository(path)? {
        files.push((".git", true));
    }
    Ok(files)
}
