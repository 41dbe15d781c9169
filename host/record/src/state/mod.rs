//! Stores the host's own state in `var/`, in a SQLite database.

mod attachments;
mod blobs;
mod conversations;
mod events;
mod exposures;
mod format;
mod invitations;
mod journal;
mod journal_size;
mod messages;
mod personal_schedules;
mod plugin_state;
mod prune;
mod reply_files;
mod schedule_changes;
mod schedules;
mod scratch;
mod seen_commits;
mod sign_ins;
mod space_names;
mod spending;
mod threads;
mod tokens;
mod turns;
mod type_proposals;
mod webhook_requests;

use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub use attachments::{MAX_ATTACHED_BYTES, StoredAttachment};
use base::file_stamp::{FileId, file_id};
use config::Workspace;
pub use conversations::ConversationId;
pub use events::{Event, LoggedEvent, NO_AGENT};
pub use exposures::{AddressKind, KeptPage};
pub use invitations::{Invitation, invitation_code_in};
pub use journal::{BatchId, FileChange, JournalEntry, Promise, Stage};
pub use messages::{Incoming, Message, MessageId, NewMessage, QueueKey, Reply};
use parking_lot::{Mutex, MutexGuard};
pub use personal_schedules::{PersonalSchedule, Quota, ScheduleEntry, Via};
pub use plugin_state::PluginState;
pub use prune::prune;
pub use reply_files::MAX_REPLY_FILES;
use rusqlite::{Connection, ffi};
pub use schedule_changes::{AskingTurn, ScheduleReversal, ScheduleTurn};
pub use scratch::{ScratchChange, ScratchEntry, StoredScratch};
pub use seen_commits::Seen;
pub use spending::{Entry, EntryId, Ledger, Selection, Tokens, Usage};
pub use threads::Thread;
pub use tokens::Token;
use tokio::task::block_in_place;
pub use turns::{TURN_OUTCOMES, Tally, Turns};
pub use type_proposals::TypeProposal;

const FILE: &str = "state.db";
/// The `.gitignore` for a `var/` that also holds the project's files. It lists only ours.
const OWN_FILES: &str = "/.gitignore\n/state.db*\n/index-*.db*\n/*.lock\n/dev-history\n/watch/\n/proposed/\n/sent/\n/python-packages*/\n/unaccepted.json\n";
/// While another process has a database locked, we retry at this interval, for 30 s in all.
const BUSY_STEP: Duration = Duration::from_millis(2);
const BUSY_STEPS: i32 = 15_000;
/// Limits the idle write-ahead log, which would otherwise stay as large as the largest write.
const MAX_IDLE_LOG_BYTES: u32 = 8 << 20;

pub struct State {
    folder: PathBuf,
    database: Mutex<Connection>,
    /// The identity of the database file when it was opened.
    identity: FileId,
}

impl State {
    pub fn open(workspace: &Workspace) -> Result<Self> {
        let folder = workspace.root().join("var");
        let file = folder.join(FILE);
        let open = || {
            // If the project has files of its own in `var/`, git mustn't start ignoring them.
            let ignored = if is_folder_taken(workspace.root()) { OWN_FILES } else { "*\n" };
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let _setting_up = lock_file(&folder, "setup.lock").and_then(|lock| lock.lock().map(|()| lock))?;
            let database = format::open(&file)?;
            // This keeps our files out of `git add -A`, whatever the workspace's own .gitignore says.
            if !folder.join(".gitignore").metadata().is_ok_and(|it| it.len() > 0) {
                fs::write(folder.join(".gitignore"), ignored)?;
            }
            anyhow::Ok((database, file_id(&file)?))
        };
        let (database, identity) = open().with_context(|| format!("can't open {}", file.display()))?;
        Ok(Self { folder, database: Mutex::new(database), identity })
    }

    /// Reads the whole database, and fails if any of it is damaged.
    pub fn check(&self) -> Result<()> {
        let verdict: String = self.database().query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        ensure!(verdict == "ok", rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), Some(verdict)));
        Ok(())
    }

    /// Fails if the database file has been deleted or replaced. This process would otherwise keep using a database that
    /// no other process can see, and so would miss revoked tokens.
    pub fn ensure_in_place(&self) -> Result<()> {
        let is_in_place = file_id(&self.folder.join(FILE)).is_ok_and(|now| now == self.identity);
        ensure!(is_in_place, "var/{FILE} was deleted or replaced while in use; restart OpenStation");
        Ok(())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The folder that Python packages are installed in.
    pub fn packages_folder(&self) -> PathBuf {
        self.folder.join("python-packages")
    }

    /// The folder that the sentence model is installed in.
    pub fn model_folder(&self) -> PathBuf {
        self.folder.join("model")
    }

    /// Locks the connection. Async code may call this: if it has to wait, the worker's other tasks first move to
    /// another thread.
    fn database(&self) -> MutexGuard<'_, Connection> {
        self.database.try_lock().unwrap_or_else(|| block_in_place(|| self.database.lock()))
    }

    /// Runs `write` with full syncing, so that it survives a power cut as well as a crash.
    fn durably<T>(&self, write: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        block_in_place(|| {
            let mut database = self.database();
            database.pragma_update(None, "synchronous", "FULL")?;
            let written = write(&mut database);
            database.pragma_update(None, "synchronous", "NORMAL")?;
            Ok(written?)
        })
    }

    /// Opens a file in `var/` for locking across processes. The caller takes the lock.
    pub fn lock_file(&self, name: &str) -> Result<File> {
        self.ensure_in_place()?;
        lock_file(&self.folder, name).with_context(|| format!("can't open var/{name}"))
    }
}

/// Each group of tables has a type of its own, with its queries.
impl State {
    pub fn conversations(&self) -> conversations::Conversations<'_> {
        conversations::Conversations { state: self }
    }

    pub fn events(&self) -> events::Events<'_> {
        events::Events { state: self }
    }

    pub fn exposures(&self) -> exposures::Exposures<'_> {
        exposures::Exposures { state: self }
    }

    pub fn invitations(&self) -> invitations::Invitations<'_> {
        invitations::Invitations { state: self }
    }

    pub fn journal(&self) -> journal::Journal<'_> {
        journal::Journal { state: self }
    }

    pub fn messages(&self) -> messages::Messages<'_> {
        messages::Messages { state: self }
    }

    pub fn personal_schedules(&self) -> personal_schedules::PersonalSchedules<'_> {
        personal_schedules::PersonalSchedules { state: self }
    }

    pub fn plugin_states(&self) -> plugin_state::PluginStates<'_> {
        plugin_state::PluginStates { state: self }
    }

    pub fn schedules(&self) -> schedules::Schedules<'_> {
        schedules::Schedules { state: self }
    }

    pub fn seen_commits(&self) -> seen_commits::SeenCommits<'_> {
        seen_commits::SeenCommits { state: self }
    }

    pub fn webhook_requests(&self) -> webhook_requests::WebhookRequests<'_> {
        webhook_requests::WebhookRequests { state: self }
    }

    pub fn sign_ins(&self) -> sign_ins::SignIns<'_> {
        sign_ins::SignIns { state: self }
    }

    pub fn space_names(&self) -> space_names::SpaceNames<'_> {
        space_names::SpaceNames { state: self }
    }

    pub fn spending(&self) -> spending::Spending<'_> {
        spending::Spending { state: self }
    }

    pub fn threads(&self) -> threads::Threads<'_> {
        threads::Threads { state: self }
    }

    pub fn tokens(&self) -> tokens::ActorTokens<'_> {
        tokens::ActorTokens { state: self }
    }

    pub fn type_proposals(&self) -> type_proposals::TypeProposals<'_> {
        type_proposals::TypeProposals { state: self }
    }
}

/// Whether `root` has a `var` that isn't ours.
pub fn is_folder_taken(root: &Path) -> bool {
    root.join("var").symlink_metadata().is_ok() && !root.join("var/setup.lock").exists()
}

fn lock_file(folder: &Path, name: &str) -> std::io::Result<File> {
    File::options().create(true).append(true).open(folder.join(name))
}

/// Configures a connection to a database that several processes use. A transaction survives a crash, but may not
/// survive a power cut.
pub fn configure_shared_database(mut database: Connection) -> rusqlite::Result<Connection> {
    database.busy_handler(Some(wait_while_busy))?;
    database.set_prepared_statement_cache_capacity(64);
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
    database.pragma_update(None, "journal_size_limit", MAX_IDLE_LOG_BYTES)?;
    Ok(database)
}

/// Replaces SQLite's own busy handler, which would sleep on an async worker. A few such waits would stall the whole
/// server.
fn wait_while_busy(steps: i32) -> bool {
    block_in_place(|| std::thread::sleep(BUSY_STEP));
    steps < BUSY_STEPS
}
