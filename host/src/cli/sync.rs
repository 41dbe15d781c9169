use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::terminal;
use crate::notebooks::Freshness;
use crate::record::{SyncMode, Synced};
use crate::turn::Station;

const FILES_NAMED: usize = 10;

pub async fn run(path: &Path) -> Result<ExitCode> {
    let synced = Station::open(path, Freshness::Scan)?.sync(&SyncMode::Asked).await?;
    terminal::print(report(&synced))?;
    if !synced.has_manifest {
        terminal::warn(
            "the workspace's own files aren't committed, so a clone won't be a workspace; commit them with git",
        );
    }
    Ok(ExitCode::SUCCESS)
}

pub fn report(Synced { pulled, pushed, other_files, hook_failure, .. }: &Synced) -> String {
    let hook =
        hook_failure.as_ref().map(|failure| format!("\nThe post-merge hook failed: {failure}")).unwrap_or_default();
    let counts = format!("synced: commits pulled {pulled}, pushed {pushed}{hook}");
    match Vec::from_iter(other_files.iter().map(String::as_str)).chunks(FILES_NAMED).next() {
        None => counts,
        Some(first) => format!(
            "{counts}\nOutside okf/, that changed {}{}. A running `serve` takes up new configuration only on SIGHUP.",
            first.join(", "),
            if other_files.len() > FILES_NAMED { " and more" } else { "" }
        ),
    }
}
