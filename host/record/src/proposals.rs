//! Keeps a proposed notebook hidden until a person approves it. A folder with no settings is an active notebook, so
//! removing a proposal's settings must not have the effect of approving it.
//!
//! Undo, revert and sync mark the proposal as withdrawn instead of removing its settings. To guard against `git revert`
//! and similar commands, a copy of each proposal's settings is kept in `var/`, and is used until the proposal can be
//! withdrawn. A clone that never saw the proposal gets its copy from git's history.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use base::atomic;
use base::file_stamp::FileStamp;
use config::MAX_CONFIG_BYTES;
use config::notebook::{NotebookSettings, NotebookStatus, is_settings, notebook_folders};
use errors::Failure;
use files::Files;
use formats::okf::notebook_of;
use gate::{OKF, WsPath};
use git2::Oid;

use crate::git::Git;
use crate::state::{FileChange, Seen};
use crate::{Author, Change, ChangeSet, Record, Rights};

const REASON: &str = "It was withdrawn. Its notes stay hidden until it is proposed again or approved.";
/// Git writes files before it moves the branch, so a folder this new may not be in the history yet.
const CHECKOUT_TIME: Duration = Duration::from_secs(2);

/// Returns the settings in `bytes`, if they hide the notebook.
pub fn private_settings(bytes: &[u8]) -> Option<NotebookSettings> {
    parse_settings(bytes).filter(|settings| settings.status.is_private())
}

pub fn parse_settings(bytes: &[u8]) -> Option<NotebookSettings> {
    NotebookSettings::parse("", str::from_utf8(bytes).ok()?).ok()
}

/// Returns the settings file of a withdrawn proposal. It is stored as rejected, since every version of OpenStation
/// hides rejected notebooks.
pub fn withdrawn(mut settings: NotebookSettings) -> Result<Vec<u8>> {
    if settings.status == NotebookStatus::Proposed {
        (settings.status, settings.rejection_reason) = (NotebookStatus::Rejected, Some(REASON.into()));
    }
    Ok(serde_yaml::to_string(&settings)?.into())
}

/// Stops an undo or a revert of `file`, which is part of `set`, from revealing a hidden notebook. If `set` leaves the
/// notebook empty, its folders are added to `removed_folders`.
pub fn keep_hidden(
    files: &Files,
    set: &ChangeSet,
    file: &mut FileChange,
    removed_folders: &mut BTreeSet<WsPath>,
) -> Result<()> {
    if !is_settings(&file.path) {
        return Ok(());
    }
    let (notebook, private) = (file.path.parent(), file.before.as_deref().and_then(private_settings));
    match (&file.after, private) {
        (Some(after), Some(_)) if private_settings(after).is_none() => {
            let slug = notebook.name();
            Err(Failure::conflict(format!("that would open {slug} to every agent; use `notebook approve {slug}`")))?
        }
        (Some(_), _) => {}
        (None, private) => {
            let is_deleted =
                |path: &WsPath| matches!(set.changes.get(path), Some(Change::Restore { content: None, .. }));
            let (folders, file_paths) = contents(files, &notebook);
            if file_paths.iter().all(is_deleted) {
                removed_folders.extend(folders);
            } else {
                file.after = private.map(withdrawn).transpose()?;
            }
        }
    }
    Ok(())
}

impl Record {
    /// Checks whether any new notebook is a proposal that has lost its settings. Call this before an agent reads, since
    /// a `git pull` can bring a proposal's notes at any moment. Unless a notebook has appeared, it costs one system
    /// call.
    pub fn check_new_notebooks(&self) -> Result<()> {
        let stamp = FileStamp::of(&self.workspace.root().join(OKF));
        if stamp == *self.okf_checked.lock() {
            return Ok(());
        }
        tokio::task::block_in_place(|| {
            let files = self.workspace.files()?;
            let has_settings =
                |folder: &WsPath| folder.join(NotebookSettings::FILE).is_ok_and(|file| files.metadata(&file).is_ok());
            if !notebook_folders(&files).iter().all(has_settings) {
                self.remember_proposals(&files)?;
                if stamp.is_some_and(|stamp| !stamp.had_settled_by(SystemTime::now() - CHECKOUT_TIME)) {
                    return Ok(());
                }
            }
            *self.okf_checked.lock() = stamp;
            Ok(())
        })
    }

    /// Saves a copy of the settings of each hidden notebook, and deletes the copy for each that is no longer hidden.
    pub(super) fn remember_proposals(&self, files: &Files) -> Result<()> {
        let mut unknown = Vec::new();
        for notebook in notebook_folders(files) {
            let (copy, remembered) = (files.proposal_copy(notebook.name()), files.remembered_proposal(notebook.name()));
            let Ok(bytes) = files.read(&notebook.join(NotebookSettings::FILE)?, MAX_CONFIG_BYTES) else {
                if remembered.is_none() {
                    unknown.push(notebook);
                }
                continue;
            };
            match parse_settings(&bytes).map(|settings| settings.status.is_private()) {
                Some(true) if remembered.as_ref() != Some(&bytes) => atomic::write(&copy, &bytes, None)?,
                Some(false) if remembered.is_some() => fs::remove_file(copy)?,
                _ => {}
            }
        }
        if unknown.is_empty() { Ok(()) } else { self.search_history(files, &unknown) }
    }

    /// Checks whether any of `notebooks`, which have no settings, was a proposal. Only the commits since the last
    /// search are read.
    fn search_history(&self, files: &Files, notebooks: &[WsPath]) -> Result<()> {
        let Ok(git) = Git::discover(self.workspace.root()) else { return Ok(()) };
        let searched = self.state.seen_commits().get(Seen::Searched)?.remove("");
        let unsearched = searched.map(|id| git.commits_between(&[id], git.head.as_slice())).transpose()?;
        let unsearched = unsearched.map(HashSet::<Oid>::from_iter);
        for notebook in notebooks {
            // Errors are ignored, since a shallow or partial clone may lack the objects.
            if let Ok(Some(settings)) = lost_settings(&git, files, notebook, unsearched.as_ref()) {
                atomic::write(&files.proposal_copy(notebook.name()), &settings, None)?;
            }
        }
        if searched == git.head { Ok(()) } else { self.state.seen_commits().set(Seen::Searched, "", git.head) }
    }

    /// Writes withdrawn settings for each proposal that has lost its settings but still has files. Call this under the
    /// record's lock.
    pub(super) fn withdraw_proposals_without_settings(&self, git: Option<&Git>) -> Result<()> {
        let files = self.workspace.files()?;
        for slug in files.remembered_proposals() {
            let notebook = WsPath::okf().join(&slug)?;
            let file = notebook.join(NotebookSettings::FILE)?;
            if !files.metadata(&file).is_err_and(|error| error.is_absent()) {
                continue;
            }
            // An editor's swap file is no reason to commit settings on a branch that never had the notebook.
            let (_, file_paths) = contents(&files, &notebook);
            if file_paths.iter().any(|path| !path.name().starts_with('.')) {
                let settings = files.remembered_proposal(&slug).as_deref().and_then(private_settings);
                let settings =
                    withdrawn(settings.with_context(|| format!("var/proposed/{slug} is damaged; delete it"))?)?;
                let set = ChangeSet::new(Rights::Person, [(file, Change::replace(None, Some(settings)))]);
                self.apply_in_own_batch(git, Author::Host { action: "Withdraw the proposal in".into() }, &set)?;
            }
        }
        Ok(())
    }
}

/// Returns the notebook's last settings in git, if they hid a file that the notebook still has.
fn lost_settings(
    git: &Git,
    files: &Files,
    notebook: &WsPath,
    unsearched: Option<&HashSet<Oid>>,
) -> Result<Option<Vec<u8>>> {
    let (folder, file) = (git.path_of(notebook), git.path_of(&notebook.join(NotebookSettings::FILE)?));
    let (mut pending, mut visited) = (Vec::from_iter(git.head), HashSet::new());
    while let Some(id) = pending.pop() {
        let mut tree = git.lookup(Some(id))?;
        if let Some(settings) = git.content(tree.blob(&file))? {
            let is_private = private_settings(&settings).is_some();
            if is_private && contents(files, notebook).1.iter().any(|path| tree.has(&git.path_of(path))) {
                return Ok(Some(settings));
            }
        } else if tree.has(&folder) && unsearched.is_none_or(|ids| ids.contains(&id)) {
            pending.extend(git.repository.find_commit(id)?.parent_ids().filter(|parent| visited.insert(*parent)));
        }
    }
    Ok(None)
}

/// Returns `top` and all the folders below it, and then all the files in those folders.
fn contents(files: &Files, top: &WsPath) -> (Vec<WsPath>, Vec<WsPath>) {
    let (mut pending, mut folders, mut file_paths) = (vec![top.clone()], Vec::new(), Vec::new());
    while let Some(folder) = pending.pop() {
        for (path, metadata) in files.list(&folder).unwrap_or_default() {
            if metadata.is_dir() { pending.push(path) } else { file_paths.push(path) }
        }
        folders.push(folder);
    }
    (folders, file_paths)
}

/// Returns the path of the settings file of the notebook that contains `path`.
pub fn settings_file_for(path: &WsPath) -> Option<WsPath> {
    NotebookSettings::path(notebook_of(path)?).ok()
}
