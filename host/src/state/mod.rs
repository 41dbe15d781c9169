//! `var/`: the platform's own state, in SQLite.

mod conversations;
mod events;
mod journal;
mod messages;
mod plugin_state;
mod prune;
mod schedules;
mod threads;
mod tokens;
mod type_proposals;

use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rusqlite::Connection;

pub use conversations::Conversation;
pub use events::{Event, LoggedEvent, Tally, Usage};
pub use journal::{BatchId, FileChange, JournalEntry, Stage};
pub use messages::{Arrival, Lane, Letter, Message, MessageId, Reply};
pub use plugin_state::PluginState;
pub use threads::Thread;
pub use tokens::Token;
pub use type_proposals::TypeProposal;

use crate::workspace::Workspace;

/// Each takes the schema from the version before it. Released ones never change.
const MIGRATIONS: [&str; 4] = [
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
    include_str!("migrations/4.sql"),
];

const OWN_FILES: &str = "/.gitignore\n/state.db*\n/index-*.db*\n/*.lock\n/dev-history\n/watch/\n";

pub struct State {
    folder: PathBuf,
    database: Mutex<Connection>,
}

impl State {
    pub fn open(workspace: &Workspace) -> Result<Self> {
        let folder = workspace.root().join("var");
        let file = folder.join("state.db");
        let open = || {
            // If the project has files of its own here, they mustn't drop out of git's sight.
            let ignored = if is_folder_taken(workspace.root()) { OWN_FILES } else { "*\n" };
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let _setting_up = lock_file(&folder, "setup.lock").and_then(|lock| lock.lock().map(|()| lock))?;
            let mut database = connect(&file)?;
            migrate(&mut database)?;
            // So that `git add -A` leaves it out, whatever the workspace's own .gitignore says.
            if !folder.join(".gitignore").exists() {
                fs::write(folder.join(".gitignore"), ignored)?;
            }
            anyhow::Ok(database)
        };
        let database = open().with_context(|| format!("can't open {}", file.display()))?;
        Ok(Self { folder, database: Mutex::new(database) })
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

/// Opens a database that several processes share. A commit survives a crash, if not a power cut.
pub fn connect(file: &Path) -> rusqlite::Result<Connection> {
    let database = Connection::open(file)?;
    database.busy_timeout(Duration::from_secs(30))?;
    database.set_prepared_statement_cache_capacity(64);
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
    Ok(database)
}

fn migrate(database: &mut Connection) -> Result<()> {
    let version: u32 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        version as usize <= MIGRATIONS.len(),
        "a newer OpenStation wrote it (format {version}; this one reads up to {}); upgrade OpenStation",
        MIGRATIONS.len()
    );
    for (next, migration) in (1_u32..).zip(MIGRATIONS).skip(version as usize) {
        let transaction = database.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", next)?;
        transaction.commit()?;
    }
    Ok(())
}
