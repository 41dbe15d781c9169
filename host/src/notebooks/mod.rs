//! The notebook operations. Files are the truth; the index is a cache that follows them.

mod id;
mod index;
mod links;
mod note;
mod query;
mod read;
mod search;
mod watch;
mod write;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rusqlite::ErrorCode;

use index::Index;
use watch::Watch;

use crate::failure::Failure;
use crate::gate::{Access, Kind, WsPath};
use crate::state::State;
use crate::suggest::did_you_mean;
use crate::workspace::{Files, View, Workspace};

/// A person's note may be larger than an agent could write, and is still searched and read.
const MAX_READ_BYTES: u64 = 1 << 20;

/// How the index learns of changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// Look at every file before each use. Best for a command that runs once.
    Scan,
    Watch,
}

pub struct Notebooks {
    root: PathBuf,
    var: PathBuf,
    freshness: Freshness,
    open: Mutex<Option<(Index, Option<Watch>)>>,
}

impl Notebooks {
    pub fn new(workspace: &Workspace, state: &State, freshness: Freshness) -> Self {
        Self { root: workspace.root().into(), var: state.folder().into(), freshness, open: Mutex::default() }
    }

    /// For the operator, and so ungated: how many notes there are, and the broken ones with their faults.
    pub fn health(&self, files: &Files) -> Result<(usize, Vec<(String, String)>)> {
        self.with_index(files, |index| Ok((index.notes_in(&WsPath::okf())?.len(), index.problems()?)))
    }

    /// Runs `query` on an up-to-date index. A damaged one is thrown away and built again.
    fn with_index<T>(&self, files: &Files, query: impl Fn(&Index) -> Result<T>) -> Result<T> {
        let mut open = self.open.lock();
        let mut attempt = || {
            // Taken out, so that after a failure nothing trusts a watch whose changes were dropped.
            let (mut index, mut watch) =
                open.take().map_or_else(|| Index::open(&self.var).map(|index| (index, None)), Ok)?;
            let places = watch.as_ref().and_then(Watch::changes).unwrap_or_else(|| {
                // Where watching fails, as when the system's limit is used up, scanning still works.
                watch =
                    (self.freshness == Freshness::Watch).then(|| Watch::start(&self.root, &self.var).ok()).flatten();
                BTreeSet::from([WsPath::okf()])
            });
            index.refresh(files, &places)?;
            let answer = query(&index)?;
            *open = Some((index, watch));
            Ok(answer)
        };
        let answer = attempt().or_else(|error: anyhow::Error| {
            let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
            if !matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) {
                return Err(error);
            }
            for suffix in ["", "-wal", "-shm"] {
                let _ = fs::remove_file(self.var.join(format!("{}{suffix}", index::FILE)));
            }
            attempt()
        });
        answer.with_context(|| format!("the search index failed; it is safe to delete var/{}", index::FILE))
    }
}

/// The folders directly under `okf/` that `is_visible` lets through.
pub fn list(files: &Files, is_visible: impl Fn(&WsPath) -> bool) -> Vec<WsPath> {
    let entries = files.list(&WsPath::okf()).unwrap_or_default().into_iter();
    let notebooks =
        entries.filter(|(path, metadata)| metadata.is_dir() && !path.name().starts_with('.') && is_visible(path));
    notebooks.map(|(path, _)| path).collect()
}

/// The folder of a notebook that the caller can see. The empty name is all of `okf/`.
fn existing_notebook(view: &View, notebook: &str) -> Result<WsPath> {
    let folder = id::notebook_folder(notebook)?;
    view.check(Access::Read, &folder, Kind::Folder)?;
    match view.files.folder(&folder) {
        Err(error) if !error.is_absent() => Err(error.into()),
        Err(_) if !notebook.is_empty() => {
            let known = list(&view.files, |path| view.can_read(path, Kind::Folder));
            let advice = did_you_mean(notebook, known.iter().map(WsPath::name));
            bail!(Failure::not_found(format!("there is no notebook `{notebook}`{advice}")))
        }
        _ => Ok(folder),
    }
}
