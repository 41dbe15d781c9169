//! Hands out connections to the search index, and keeps the index in step with the files.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use base::file_stamp::{FileId, file_id};
use config::Workspace;
use errors::Failure;
use files::Files;
use gate::WsPath;
use parking_lot::Mutex;
use record::Past;
use record::state::State;
use rusqlite::ErrorCode;
use rusqlite::types::FromSqlError;

use crate::PdfReader;
use crate::index::watch::Watch;
use crate::index::{self, Index};
use crate::meaning::ModelCache;

/// Each connection has its own page cache, so only a few are kept after a burst of queries.
const MAX_IDLE_CONNECTIONS: usize = 2;

/// How the index learns of changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// Look at every file before each use. Best for a command that runs once.
    Scan,
    /// Ask the system which files changed. Best for a process that keeps running.
    Watch,
}

/// A workspace's notebooks. One value serves every caller in the process.
pub struct Notebooks {
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) state: Arc<State>,
    pub(crate) freshness: Freshness,
    pub(crate) pdf_reader: Box<dyn PdfReader>,
    /// Held while an attachment is read.
    pub(crate) reading: Mutex<()>,
    /// Whether a search has left attachments unread.
    pub(crate) has_backlog: AtomicBool,
    pub(crate) model: ModelCache,
    /// Whether the index has changed since `take_news` was last called.
    has_changed: AtomicBool,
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

/// What `doctor` reports. Each fault is a path and what is wrong there.
pub struct Health {
    pub notes: usize,
    pub broken_notes: Vec<(String, String)>,
    pub unreadable_attachments: Vec<(String, String)>,
}

impl Notebooks {
    pub fn new(
        workspace: &Arc<Workspace>,
        state: &Arc<State>,
        freshness: Freshness,
        pdf_reader: Box<dyn PdfReader>,
    ) -> Self {
        Self {
            workspace: workspace.clone(),
            state: state.clone(),
            freshness,
            pdf_reader,
            reading: Mutex::default(),
            has_backlog: AtomicBool::default(),
            model: ModelCache::default(),
            has_changed: AtomicBool::default(),
            current: Mutex::default(),
            idle: Mutex::default(),
            indexing_time: Mutex::default(),
        }
    }

    /// The total time that this process has spent adding changed notes and new commits to the index.
    pub(crate) fn indexing_time(&self) -> Duration {
        *self.indexing_time.lock()
    }

    /// This is for the operator, so no gate applies. Each attachment that is new or couldn't be read is tried.
    pub fn health(&self, files: &Files) -> Result<Health> {
        self.with_index(files, |index| {
            index.forget_attachment_problems()?;
            self.read_attachments(index, |_| true, None)?;
            Ok(Health {
                notes: index.notes_in(&WsPath::okf())?.len(),
                broken_notes: index.problems()?,
                unreadable_attachments: index.attachment_problems()?,
            })
        })
    }

    /// Whether any file may have changed since the last call. It reads nothing.
    pub(crate) fn take_news(&self) -> bool {
        self.current.lock().watch.as_ref().is_some_and(Watch::has_news)
            | self.has_changed.swap(false, Ordering::Relaxed)
    }

    pub(crate) fn with_index<T>(&self, files: &Files, query: impl FnMut(&Index) -> Result<T>) -> Result<T> {
        self.with_history(files, None, query)
    }

    /// Brings the index up to date with the files, and with `past` if that is given, and runs `query` on it.
    /// A damaged index is rebuilt.
    pub(crate) fn with_history<T>(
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
            self.delete_index();
            attempt()
        });
        answer.map_err(|error| match error.is::<Failure>() {
            true => error,
            false => error.context(format!("the search index failed; it is safe to delete var/{}", index::FILE)),
        })
    }

    fn updated_index(&self, files: &Files, past: Option<&Past>) -> Result<Index> {
        let mut current = self.current.lock();
        let folder = self.state.folder();
        // Anyone may delete the file. Connections to the old one are then dropped, and a new one is filled.
        let mut idle = self.idle.lock();
        let file = file_id(&folder.join(index::FILE)).ok();
        idle.retain(|index| index.file == file);
        let connection = idle.pop();
        drop(idle);
        let index = connection.map_or_else(|| Index::open(folder), Ok)?;

        // The watch is put back only on success, since a failure loses the changes that it reported.
        let mut watch = current.watch.take().filter(|_| file.is_some() && current.file == file);
        let reported = watch.as_ref().and_then(Watch::changes);
        // Another process may index a change first, so the index alone doesn't show that there was one.
        let mut has_changed = reported.as_ref().is_some_and(|changed| !changed.is_empty());
        let changed = match reported {
            Some(changed) => changed,
            None => {
                // Watching can fail, as when the system's limit is used up. Scanning still works then.
                watch = match self.freshness {
                    Freshness::Watch => Watch::start(self.workspace.root(), folder).ok(),
                    Freshness::Scan => None,
                };
                BTreeSet::from([WsPath::okf()])
            }
        };
        has_changed |= self.time_update(|| index.refresh(files, &changed))?;
        self.has_changed.fetch_or(has_changed, Ordering::Relaxed);
        *current = Current { file: index.file, watch };
        if let Some(past) = past {
            self.time_update(|| index.add_new_commits(past))?;
        }
        Ok(index)
    }

    fn delete_index(&self) {
        let mut current = self.current.lock();
        *current = Current::default();
        self.idle.lock().clear();
        for suffix in ["", "-wal", "-shm"] {
            let _ = fs::remove_file(self.state.folder().join(format!("{}{suffix}", index::FILE)));
        }
    }

    /// `update` returns whether it had work to do, and only then is its time counted. A call gets this time back,
    /// so otherwise a plugin could run for ever by asking again and again.
    fn time_update(&self, update: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let start = Instant::now();
        let had_work = update()?;
        if had_work {
            *self.indexing_time.lock() += start.elapsed();
        }
        Ok(had_work)
    }

    /// Counts the time of work that is done only once for each version of a file.
    pub(crate) fn time_indexing<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let done = work();
        *self.indexing_time.lock() += start.elapsed();
        done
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
        let workspace = Arc::new(Workspace::open(folder.path(), crate::tools::names()).unwrap());
        let state = State::open(&workspace).unwrap().into();
        let notebooks =
            Notebooks::new(&workspace, &state, Freshness::Watch, Box::<crate::tests::PagesAsLines>::default());
        let (files, (done, finished)) = (workspace.files().unwrap(), channel());

        std::thread::scope(|scope| {
            let meanwhile = |_: &Index| {
                for suffix in ["", "-wal", "-shm"] {
                    fs::remove_file(folder.path().join(format!("var/{}{suffix}", index::FILE)))?;
                }
                scope.spawn(|| done.send(notebooks.health(&files).unwrap().notes));
                Ok(finished.recv_timeout(Duration::from_secs(60))?)
            };
            assert_eq!(notebooks.with_index(&files, meanwhile).unwrap(), 1);
        });
    }
}
