//! Resolves a change set against what is on disk now, into exact changes or a refusal.

use serde_json::json;

use super::rules::{self, Violation};
use super::{Change, ChangeSet, Version, current_content, growth, version_of};
use crate::failure::Failure;
use crate::gate::{OKF, WsPath};
use crate::state::{FileChange, State};
use crate::workspace::Files;
use crate::workspace::notebook::NotebookSettings;

#[derive(Default)]
pub struct Plan {
    pub files: Vec<FileChange>,
    pub new_folders: Vec<WsPath>,
    /// Deepest first.
    pub old_folders: Vec<WsPath>,
    pub warnings: Vec<Violation>,
}

pub fn judge(files: &Files, state: &State, set: ChangeSet) -> Result<Plan, Failure> {
    growth::check(files, state, &set)?;
    let mut plan = Plan::default();
    for (path, change) in set.changes {
        // `okf/` itself is made when needed, and never removed.
        if path.as_str() == OKF {
            continue;
        }
        let settings = match change {
            Change::Settings { .. } => NotebookSettings::default(),
            _ => rules::check_place(files, &path, change.kind(), &set.standing)?,
        };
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
            Change::Replace { base, content } => (held_to(&path, base, read()?)?, content),
            Change::Settings { base, text } => (held_to(&path, base, read()?)?, Some(text.into_bytes())),
        };
        if before == after {
            continue;
        }
        let accepted = after
            .map(|content| rules::accept(&settings, &path, before.as_deref(), content, &set.generated, &set.standing));
        let after = accepted.transpose()?.map(|mut accepted| {
            plan.warnings.append(&mut accepted.warnings);
            accepted.content
        });
        plan.files.push(FileChange { path, before, after });
    }
    Ok(plan)
}

/// Gives back what is on disk, if that is the version `base`.
fn held_to(path: &WsPath, base: Option<Version>, on_disk: Option<Vec<u8>>) -> Result<Option<Vec<u8>>, Failure> {
    let current = on_disk.as_deref().map(version_of);
    let cause = match (base.is_some(), &current) {
        _ if current == base => return Ok(on_disk),
        (false, _) => "already exists and hasn't been read; read it first, or use another name",
        (true, Some(_)) => "has changed since it was read; read it again, then redo the change",
        (true, None) => "has been deleted since it was read",
    };
    let current = current.map(|etag| json!({"path": path.as_str(), "etag": etag}));
    Err(Failure::conflict(format!("{path} {cause}")).with_details(json!({"current": current})))
}
