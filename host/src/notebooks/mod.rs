//! The notebook operations. Files are the truth; the index is a cache that follows them.

mod catalogue;
mod comments;
mod compose;
mod create;
pub mod curator;
mod history;
pub mod id;
mod index;
mod links;
mod marker;
mod note;
mod pages;
mod query;
mod read;
mod revisions;
mod search;
mod update;
mod validate;
mod visit;
mod watch;
mod write;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rusqlite::ErrorCode;
use rusqlite::types::FromSqlError;

pub use index::Hit;
use index::Index;
pub use note::{Note, Summary, facet};
pub use pages::MANY;
pub use search::STATUSES;
pub use visit::{Effect, Visit};
use watch::Watch;

use crate::gate::WsPath;
use crate::record::Past;
use crate::state::State;
use crate::workspace::{Files, Workspace};

/// How the index learns of changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// Look at every file before each use. Best for a command that runs once.
    Scan,
    Watch,
}

pub struct Notebooks {
    root: PathBuf,
    state: Arc<State>,
    freshness: Freshness,
    open: Mutex<Option<(Index, Option<Watch>)>>,
    indexing_time: Mutex<Duration>,
}

impl Notebooks {
    pub fn new(workspace: &Workspace, state: &Arc<State>, freshness: Freshness) -> Self {
        Self {
            root: workspace.root().into(),
            state: state.clone(),
            freshness,
            open: Mutex::default(),
            indexing_time: Mutex::default(),
        }
    }

    /// All that this process has spent on taking changed notes and new commits into the index.
    pub fn indexing_time(&self) -> Duration {
        *self.indexing_time.lock()
    }

    /// For the operator, and so ungated: how many notes there are, and the broken ones with their faults.
    pub fn health(&self, files: &Files) -> Result<(usize, Vec<(String, String)>)> {
        self.with_index(files, |index| Ok((index.notes_in(&WsPath::okf())?.len(), index.problems()?)))
    }

    /// Runs `query` on an up-to-date index. A damaged one is thrown away and built again.
    fn with_index<T>(&self, files: &Files, mut query: impl FnMut(&Index) -> Result<T>) -> Result<T> {
        let mut open = self.open.lock();
        let mut attempt = || {
            // Taken out, so that after a failure nothing trusts a watch whose changes were dropped.
            let (mut index, mut watch) =
                open.take().map_or_else(|| Index::open(self.state.folder()).map(|index| (index, None)), Ok)?;
            let places = watch.as_ref().and_then(Watch::changes).unwrap_or_else(|| {
                // Where watching fails, as when the system's limit is used up, scanning still works.
                watch = (self.freshness == Freshness::Watch)
                    .then(|| Watch::start(&self.root, self.state.folder()).ok())
                    .flatten();
                BTreeSet::from([WsPath::okf()])
            });
            self.time_indexing(|| index.refresh(files, &places))?;
            let answer = query(&index)?;
            *open = Some((index, watch));
            Ok(answer)
        };
        let answer = attempt().or_else(|error: anyhow::Error| {
            if !shows_damage(&error) {
                return Err(error);
            }
            for suffix in ["", "-wal", "-shm"] {
                let _ = fs::remove_file(self.state.folder().join(format!("{}{suffix}", index::FILE)));
            }
            attempt()
        });
        answer.with_context(|| format!("the search index failed; it is safe to delete var/{}", index::FILE))
    }

    /// The same, with the index's copy of `past` up to date too.
    fn with_history<T>(&self, files: &Files, past: &Past, mut query: impl FnMut(&Index) -> Result<T>) -> Result<T> {
        self.with_index(files, |index| self.time_indexing(|| index.follow(past)).and_then(|()| query(index)))
    }

    /// `update` says whether it found work. Only then does it count, or asking again and again would stop a call's clock.
    fn time_indexing(&self, update: impl FnOnce() -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        if update()? {
            *self.indexing_time.lock() += start.elapsed();
        }
        Ok(())
    }
}

/// Damage inside a page that is otherwise sound shows only as a value that we wouldn't have stored.
fn shows_damage(error: &anyhow::Error) -> bool {
    match error.downcast_ref().map(rusqlite::Error::sqlite_error_code) {
        Some(code) => matches!(code, None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)),
        None => error.is::<FromSqlError>() || error.is::<serde_json::Error>(),
    }
}
