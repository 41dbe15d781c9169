//! Formats changes as unified diffs for people to read.

use std::time::Duration;

use similar::TextDiff;

use crate::judge::Plan;
use crate::state::FileChange;

/// The time allowed for diffing all the files of one change set. A diff that runs out of time is still correct, but may
/// be longer.
pub const TIMEOUT: Duration = Duration::from_secs(1);

pub fn of_plan(plan: &Plan) -> String {
    let timeout = TIMEOUT / u32::try_from(plan.files.len()).unwrap_or(u32::MAX).max(1);
    let files = plan.files.iter().map(|change| of_file(change, timeout));
    let new_folders = plan.new_folders.iter().map(|path| format!("new folder {path}\n"));
    let old_folders = plan.old_folders.iter().map(|path| format!("removed folder {path}\n"));
    files.chain(new_folders).chain(old_folders).collect()
}

pub fn of_file(FileChange { path, before, after }: &FileChange, timeout: Duration) -> String {
    let [old_name, new_name] = [before, after].map(|side| if side.is_some() { path.as_str() } else { "/dev/null" });
    let header = format!("--- {old_name}\n+++ {new_name}\n");
    let [old, new] = [before, after].map(|side| side.as_deref().unwrap_or_default());
    match (str::from_utf8(old), str::from_utf8(new)) {
        (Ok(old), Ok(new)) => {
            header + &TextDiff::configure().timeout(timeout).diff_lines(old, new).unified_diff().to_string()
        }
        _ => format!("{header}not text: {} bytes become {}\n", old.len(), new.len()),
    }
}
