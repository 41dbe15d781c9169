//! Decides what is left of a shell's line that failed, and tells the caller.

use errors::{Failure, with_fix};
use gate::{SCRATCH, WsPath};
use sandbox::Transaction;

const MAX_PATHS_SHOWN: usize = 5;

/// Keeps what the line wrote to scratch space, as a terminal would, and adds to `failure` which of its writes to the
/// workspace were dropped. A line that was stopped at a limit keeps nothing, so that it can't leave scratch space full.
pub fn settle_failed_line(files: &Transaction, changed: &[WsPath], mut failure: Failure) -> Failure {
    // A file that was moved from scratch space to the workspace mustn't be lost in both.
    if !changed.is_empty() && files.scratch.has_replaced_any() {
        failure.message += &format!("\nNothing in {SCRATCH} was changed.");
    } else if !failure.is_limit_exceeded()
        && let Err(error) = files.scratch.save()
    {
        failure.message += &format!("\n{}", scratch_problem(&error));
    }
    if !changed.is_empty() {
        let mut paths = Vec::from_iter(changed.iter().take(MAX_PATHS_SHOWN).map(WsPath::to_string)).join(", ");
        if changed.len() > MAX_PATHS_SHOWN {
            paths += &format!(" and {} more", changed.len() - MAX_PATHS_SHOWN);
        }
        failure.message +=
            &format!("\nThe line failed, so its changes were dropped, and these are as they were: {paths}");
    }
    failure
}

pub fn scratch_problem(error: &anyhow::Error) -> String {
    format!("What it wrote to {SCRATCH} wasn't kept: {}", with_fix(error))
}
