//! Tracks configuration that a sync pulled and the operator hasn't accepted, since people other than the operator may
//! be able to push.
//!
//! Each pulled change is recorded before any file is touched. The accepted form of a file is what is on disk with those
//! changes reverted, so the operator's own later edits don't need to be accepted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use config::{Config, MAX_COMPONENT_BYTES, UNACCEPTED, Workspace, may_be_loaded_by};
use files::if_present;
use gate::{WsPath, fold};
use serde::{Deserialize, Serialize};

use crate::git::{Blobs, Git};
use crate::merge::merge_files;
use crate::state::FileChange;
use crate::{Record, diff};

/// One file's change on the remote's side. Blobs are `None` where there was no file.
#[derive(Serialize, Deserialize, PartialEq, Clone)]
struct PulledChange {
    path: String,
    before: Option<String>,
    after: Option<String>,
}

/// The files that differ from what the operator last accepted.
#[derive(Default)]
pub struct Unaccepted {
    /// For each file, `before` is the accepted content and `after` is the content on disk.
    files: Vec<FileChange>,
    changes: Vec<PulledChange>,
}

impl Unaccepted {
    pub fn paths(&self) -> Vec<&str> {
        self.files.iter().map(|file| file.path.as_str()).collect()
    }

    /// Returns a notice for the operator, or `None` if nothing is waiting to be accepted.
    pub fn notice(&self) -> Option<String> {
        let files = self.paths().join(", ");
        if files.is_empty() {
            return None;
        }
        Some(format!("what `sync` pulled into {files} grants nothing until you run `sync accept`"))
    }

    pub fn diff(&self) -> String {
        self.files.iter().map(|file| diff::of_file(file, diff::TIMEOUT)).collect()
    }

    /// Returns `workspace` as it would be without the unaccepted changes.
    pub fn accepted_workspace(&self, workspace: &Workspace) -> Workspace {
        workspace.with_accepted_files(self.files.iter().map(|file| (file.path.clone(), file.before.clone())).collect())
    }
}

impl Record {
    pub fn unaccepted(&self) -> Result<Unaccepted> {
        let advice =
            || format!("what `sync` pulled can't be worked out; check the configuration, then delete {UNACCEPTED}");
        self.pulled_changes().and_then(|changes| self.find_unaccepted(changes)).with_context(advice)
    }

    /// Accepts the changes in `shown`. Anything that was pulled after `shown` was read stays unaccepted.
    pub fn accept(&self, shown: &Unaccepted) -> Result<()> {
        let _lock = self.lock()?;
        let was_shown = |(index, change): &(usize, PulledChange)| {
            shown.changes.get(*index) == Some(change) && shown.paths().contains(&&*change.path)
        };
        let left = self.pulled_changes()?.into_iter().enumerate().filter(|it| !was_shown(it));
        self.store_pulled_changes(&Vec::from_iter(left.map(|(_, change)| change)))
    }

    /// Records the incoming changes to configuration as unaccepted. Call this under the record's lock and before the
    /// merge, since the operator may finish a failed merge with `git merge`.
    pub(super) fn record_pulled_configuration(&self, mut changed: BTreeMap<WsPath, Blobs>) -> Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        let waiting = self.unaccepted()?;
        let accepted = waiting.accepted_workspace(&self.workspace);
        let configs = [&accepted, &*self.workspace].map(Config::load_leniently);
        changed.retain(|path, _| configs.iter().any(|config| affects_permissions(self.workspace.root(), config, path)));

        let mut changes = waiting.changes;
        for (path, blobs) in &changed {
            let [before, after] = blobs.map(|blob| blob.map(|id| id.to_string()));
            let change = PulledChange { path: path.to_string(), before, after };
            // After a failed merge, the next sync brings the same change again.
            if changes.iter().rfind(|earlier| earlier.path == change.path) != Some(&change) {
                changes.push(change);
            }
        }
        if changed.is_empty() { Ok(()) } else { self.store_pulled_changes(&changes) }
    }

    fn find_unaccepted(&self, changes: Vec<PulledChange>) -> Result<Unaccepted> {
        if changes.is_empty() {
            return Ok(Unaccepted::default());
        }
        let (git, files) = (Git::discover(self.workspace.root())?, self.workspace.files()?);
        let content = |blob: &Option<String>| git.content(blob.as_deref().map(str::parse).transpose()?);
        let mut differing = BTreeMap::new();
        for name in BTreeSet::from_iter(changes.iter().map(|change| &change.path)) {
            let path = WsPath::parse(name)?;
            let on_disk = if_present(files.read(&path, MAX_COMPONENT_BYTES)).with_context(|| name.clone())?;
            let mut accepted = on_disk.clone();
            for change in changes.iter().rev().filter(|change| change.path == *name) {
                let before = content(&change.before)?;
                // If the operator's edit can't be separated from the pulled change, both wait to be accepted.
                let reverted = content(&change.after).ok().and_then(|after| {
                    merge_files(&path, [after.as_deref(), accepted.as_deref(), before.as_deref()]).ok()
                });
                accepted = reverted.unwrap_or(before);
            }
            if accepted != on_disk {
                differing.insert(name, FileChange { path, before: accepted, after: on_disk });
            }
        }
        Ok(Unaccepted { files: differing.into_values().collect(), changes })
    }

    /// Reads the recorded changes, oldest first.
    fn pulled_changes(&self) -> Result<Vec<PulledChange>> {
        match fs::read(self.workspace.root().join(UNACCEPTED)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => Ok(serde_json::from_slice(&read?)?),
        }
    }

    fn store_pulled_changes(&self, changes: &[PulledChange]) -> Result<()> {
        let file = self.workspace.root().join(UNACCEPTED);
        base::atomic::write(&file, &serde_json::to_vec(changes)?, None)
            .with_context(|| format!("can't write {UNACCEPTED}"))
    }
}

/// Whether the file can affect what agents and people are allowed to do. Skills and the scripts that `Bash` runs can't:
/// like the text of a note, they are limited by the gate.
fn affects_permissions(root: &Path, config: &Config, path: &WsPath) -> bool {
    let folded = fold(path.as_str());
    let is_configuration =
        [".openstation/", ".claude/agents/", ".claude/settings."].iter().any(|start| folded.starts_with(start));
    is_configuration
        || config.manifest.may_link_to(root, path)
        || config.hook_scripts().any(|script| may_be_loaded_by(script, path))
}
