//! Finding, reading and writing notes. The files are the truth, and the index is a cache that follows them.
//!
//! - [`arguments`] has a type for each [`Operation`], and [`tools`] names and describes them for models.
//! - [`NotebookCall`] is what an operation runs with: one caller's view of the notebooks.
//! - [`curator`] is what only a person can do, such as verifying a note or approving a notebook.
//! - [`Notebooks`] keeps the search index up to date.
//! - [`Note`] is a parsed note, and [`id`] maps notes' ids to paths.

pub mod arguments;
mod call;
mod catalogue;
mod comments;
mod compose;
mod create;
pub mod curator;
mod cuts;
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
mod snippet;
pub mod tools;
mod update;
mod validate;
mod watch;
mod write;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use base::file_stamp::{FileId, file_id};
pub use call::{NotebookCall, Operation, SideEffect, Staging};
use config::Workspace;
use errors::Failure;
use files::Files;
use gate::WsPath;
pub use index::Hit;
use index::Index;
pub use note::{Note, Summary, facet};
pub use pages::MANY;
use parking_lot::Mutex;
use record::Past;
use record::state::State;
use rusqlite::ErrorCode;
use rusqlite::types::FromSqlError;
pub use search::STATUSES;
use watch::Watch;

/// Each keeps a cache of its own, so those from a burst aren't all kept.
const MAX_IDLE_CONNECTIONS: usize = 2;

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
    /// Held while the index is brought up to date, and not while it is read.
    current: Mutex<Current>,
    /// Connections that nobody is using. Each query has its own, so a slow one holds up no other.
    idle: Mutex<Vec<Index>>,
    indexing_time: Mutex<Duration>,
}

/// The index's file when it was last updated, and what has changed in `okf/` since.
#[derive(Default)]
struct Current {
    file: Option<FileId>,
    watch: Option<Watch>,
}

impl Notebooks {
    pub fn new(workspace: &Workspace, state: &Arc<State>, freshness: Freshness) -> Self {
        Self {
            root: workspace.root().into(),
            state: state.clone(),
            freshness,
            current: Mutex::default(),
            idle: Mutex::default(),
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

    fn with_index<T>(&self, files: &Files, query: impl FnMut(&Index) -> Result<T>) -> Result<T> {
        self.with_history(files, None, query)
    }

    /// Runs `query` on an index that is up to date, with `past` too if that is given. A damaged one is built again.
    fn with_history<T>(
        &self,
        files: &Files,
        past: Option<&Past>,
        mut query: impl FnMut(&Index) -> Result<T>,
    ) -> Result<T> {
        let mut attempt = || {
            let index = self.updated_index(files, past)?;
            let answer = query(&index)?;
            let mut idle = self.idle.lock();
            if idle.len() < MAX_IDLE_CONNECTIONS {
                idle.push(index);
            }
            Ok(answer)
        };
        let answer = attempt().or_else(|error| {
            if !shows_damage(&error) {
                return Err(error);
            }
            self.throw_away();
            attempt()
        });
        answer.map_err(|error| match error.is::<Failure>() {
            true => error,
            false => error.context(format!("the search index failed; it is safe to delete var/{}", index::FILE)),
        })
    }

    fn updated_index(&self, files: &Files, past: Option<&Past>) -> Result<Index> {
        let (mut current, folder) = (self.current.lock(), self.state.folder());
        // Anyone may delete the file. A connection to the old one is then dropped, and the new one is filled afresh.
        let (mut idle, file) = (self.idle.lock(), file_id(&folder.join(index::FILE)).ok());
        idle.retain(|index| index.file == file);
        let connection = idle.pop();
        drop(idle);
        let mut index = connection.map_or_else(|| Index::open(folder), Ok)?;
        // Taken out, so that after a failure nothing trusts a watch whose changes were dropped.
        let mut watch = current.watch.take().filter(|_| file.is_some() && current.file == file);
        let places = watch.as_ref().and_then(Watch::changes).unwrap_or_else(|| {
            // Where watching fails, as when the system's limit is used up, scanning still works.
            watch = (self.freshness == Freshness::Watch).then(|| Watch::start(&self.root, folder).ok()).flatten();
            BTreeSet::from([WsPath::okf()])
        });
        self.time_indexing(|| index.refresh(files, &places))?;
        *current = Current { file: index.file, watch };
        past.map(|past| self.time_indexing(|| index.follow(past))).transpose()?;
        Ok(index)
    }

    fn throw_away(&self) {
        let mut current = self.current.lock();
        (*current, *self.idle.lock()) = Default::default();
        for suffix in ["", "-wal", "-shm"] {
            let _ = fs::remove_file(self.state.folder().join(format!("{}{suffix}", index::FILE)));
        }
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

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn a_query_in_progress_holds_up_no_other_and_a_deleted_index_is_filled_again() {
        let folder = tempfile::tempdir().unwrap();
        for name in [".openstation", "okf"] {
            fs::create_dir(folder.path().join(name)).unwrap();
        }
        fs::write(folder.path().join(config::MANIFEST), "").unwrap();
        fs::write(folder.path().join("okf/a.md"), "").unwrap();
        let workspace = Workspace::open(folder.path(), tools::names()).unwrap();
        let notebooks = Notebooks::new(&workspace, &State::open(&workspace).unwrap().into(), Freshness::Watch);
        let (files, (done, finished)) = (workspace.files().unwrap(), channel());

        std::thread::scope(|scope| {
            let meanwhile = |_: &Index| {
                for suffix in ["", "-wal", "-shm"] {
                    fs::remove_file(folder.path().join(format!("var/{}{suffix}", index::FILE)))?;
                }
                scope.spawn(|| done.send(notebooks.health(&files).unwrap().0));
                Ok(finished.recv_timeout(Duration::from_secs(60))?)
            };
            assert_eq!(notebooks.with_index(&files, meanwhile).unwrap(), 1);
        });
    }
}
