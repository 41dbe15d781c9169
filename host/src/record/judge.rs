//! Resolves a change set against what is on disk now, into exact changes or a refusal.

use serde_json::json;

use super::rules::{self, Violation};
use super::{Change, ChangeSet, current_content, version_of};
use crate::failure::Failure;
use crate::gate::{OKF, WsPath};
use crate::state::FileChange;
use crate::workspace::Files;

#[derive(Default)]
pub struct Plan {
    pub files: Vec<FileChange>,
    pub new_folders: Vec<WsPath>,
    /// Deepest first.
    pub old_folders: Vec<WsPath>,
    pub warnings: Vec<Violation>,
}

pub fn judge(files: &Files, set: ChangeSet) -> Result<Plan, Failure> {
    let mut plan = Plan::default();
    for (path, change) in set.changes {
        // `okf/` itself is made when needed, and never removed.
        if path.as_str() == OKF {
            continue;
        }
        let settings = rules::check_place(files, &path)?;
        let read = || {
            current_content(files, &path).map_err(|cause| Failure::invalid(format!("{path} can't be changed: {cause}")))
        };
        let (before, after) = match change {
            Change::MakeFolder => {
                plan.new_folders.push(path);
                continue;
            }
            Change::RemoveFolder => {
                plan.old_folders.insert(0, path);
                continue;
            }
            Change::Append(addition) => {
                let before = read()?;
                let after = rules::appended(&path, before.as_deref().unwrap_or_default(), &addition);
                (before, Some(after))
            }
            Change::Replace { base, content } => {
                let before = read()?;
                let current = before.as_deref().map(version_of);
                if current != base {
                    return Err(conflict(&path, base.is_some(), current));
                }
                (before, content)
            }
        };
        if before == after {
            continue;
        }
        let accepted = after.map(|content| rules::accept(&settings, &path, before.as_deref(), content, &set.generated));
        let after = accepted.transpose()?.map(|mut accepted| {
            plan.warnings.append(&mut accepted.warnings);
            accepted.content
        });
        plan.files.push(FileChange { path, before, after });
    }
    Ok(plan)
}

fn conflict(path: &WsPath, was_read: bool, current: Option<String>) -> Failure {
    let cause = match (was_read, &current) {
        (false, _) => "already exists and hasn't been read; read it first, or use another name",
        (true, Some(_)) => "has changed since it was read; read it again, then redo the change",
        (true, None) => "has been deleted since it was read",
    };
    let current = current.map(|etag| json!({"path": path.as_str(), "etag": etag}));
    Failure::conflict(format!("{path} {cause}")).with_details(json!({"current": current}))
}
