//! `var/`: the platform's own state, in SQLite.

mod conversations;
mod events;
mod format;
mod journal;
mod messages;
mod plugin_state;
mod prune;
mod schedules;
mod threads;
mod tokens;
mod type_proposals;

use std::fs::{self, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rusqlite::{Connection, ffi};

pub use conversations::Conversation;
pub use events::{Event, LoggedEvent, Tally, Usage};
pub use journal::{BatchId, FileChange, JournalEntry, Stage};
pub use messages::{Arrival, Lane, Letter, Message, MessageId, Reply};
pub use plugin_state::PluginState;
pub use threads::Thread;
pub use tokens::Token;
pub use type_proposals::TypeProposal;

use crate::workspace::Workspace;

const FILE: &str = "state.db";
const OWN_FILES: &str = "/.gitignore\n/state.db*\n/index-*.db*\n/*.lock\n/dev-history\n/watch/\n";

pub struct State {
    folder: PathBuf,
    database: Mutex<Connection>,
    /// The database file's device and inode, when it was opened.
    identity: (u64, u64),
}

impl State {
    pub fn open(workspace: &Workspace) -> Result<Self> {
        let folder = workspace.root().join("var");
        let file = folder.join(FILE);
        let open = || {
            // If the project has files of its own here, they mustn't drop out of git's sight.
            let ignored = if is_folder_taken(workspace.root()) { OWN_FILES } else { "*\n" };
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let _setting_up = lock_file(&folder, "setup.lock").and_then(|lock| lock.lock().map(|()| lock))?;
            let database = format::open(&file)?;
            // So that `git add -A` leaves it out, whatever the workspace's own .gitignore says.
            if !folder.join(".gitignore").metadata().is_ok_and(|it| it.len() > 0) {
                fs::write(folder.join(".gitignore"), ignored)?;
            }
            anyhow::Ok((database, identity(&file)?))
        };
        let (database, identity) = open().with_context(|| format!("can't open {}", file.display()))?;
        Ok(Self { folder, database: Mutex::new(database), identity })
    }

    /// Reads the whole database, and fails if any of it is damaged.
    pub fn check(&self) -> Result<()> {
        let verdict: String = self.database.lock().query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        ensure!(verdict == "ok", rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), Some(verdict)));
        Ok(())
    }

    /// Otherwise this process would go on with a database that no other can see, or revoke a token in.
    pub fn ensure_in_place(&self) -> Result<()> {
        let is_in_place = identity(&self.folder.join(FILE)).is_ok_and(|now| now == self.identity);
        ensure!(is_in_place, "var/{FILE} was deleted or replaced while in use; restart OpenStation");
        Ok(())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// For what must survive a power cut too.
    fn durably<T>(&self, write: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut database = self.database.lock();
        database.pragma_update(None, "synchronous", "FULL")?;
        let written = write(&mut database);
        database.pragma_update(None, "synchronous", "NORMAL")?;
        Ok(written?)
    }

    /// A file in `var/` to lock, across processes. It isn't locked yet.
    pub fn lock_file(&self, name: &str) -> Result<File> {
        self.ensure_in_place()?;
        lock_file(&self.folder, name).with_context(|| format!("can't open var/{name}"))
    }
}

/// Whether `root` has a `var` that isn't ours.
pub fn is_folder_taken(root: &Path) -> bool {
    root.join("var").symlink_metadata().is_ok() && !root.join("var/setup.lock").exists()
}

fn lock_file(folder: &Path, name: &str) -> std::io::Result<File> {
    File::options().create(true).append(true).open(folder.join(name))
}

fn identity(file: &Path) -> std::io::Result<(u64, u64)> {
    file.metadata().map(|stat| (stat.dev(), stat.ino()))
}

/// For a database that several processes use. A commit survives a crash, if not a power cut.
pub fn share(database: Connection) -> rusqlite::Result<Connection> {
    database.busy_timeout(Duration::from_secs(30))?;
    database.set_prepared_statement_cache_capacity(64);
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
    Ok(database)
}
