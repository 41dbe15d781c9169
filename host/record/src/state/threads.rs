//! Stores comment threads on notes. Callers check who may read and change them.

use access::is_person_key;
use anyhow::Result;
use gate::WsPath;
use jiff::Timestamp;
use rusqlite::{Connection, Params, params};

use super::State;
use super::exposures::Origins;

const WAITING: &str = "threads WHERE (is_open OR has_news)";

pub struct Thread {
    pub id: i64,
    pub path: WsPath,
    /// The text that the thread is about. It is empty if the thread is about the whole note.
    pub quote: String,
    pub is_open: bool,
    pub resolved_by: Option<String>,
    /// Whether an agent has replied or changed the thread's state since a person last did.
    pub has_news: bool,
    pub comments: Vec<Comment>,
}

impl Thread {
    /// Changes with each reply, and each change of state.
    pub fn version(&self) -> String {
        let last = self.comments.last().map_or(0, |comment| comment.id);
        format!("{last} {} {} {}", self.is_open, self.has_news, self.resolved_by.as_deref().unwrap_or("-"))
    }
}

pub struct Comment {
    pub id: i64,
    pub parent: Option<i64>,
    pub author: String,
    pub at: Timestamp,
    pub body: String,
    /// Where the text from outside that its author had read came from.
    pub outside: Vec<String>,
}

pub struct Threads<'a> {
    pub(super) state: &'a State,
}

impl Threads<'_> {
    pub fn open(&self, path: &WsPath, quote: &str, author: &str, body: &str) -> Result<i64> {
        self.state.durably(|database| {
            let transaction = database.transaction()?;
            let id = transaction
                .prepare("INSERT INTO threads (path, quote) VALUES (?, ?)")?
                .insert([path.as_str(), quote])?;
            add(&transaction, id, None, author, body, Vec::new())?;
            transaction.commit().map(|()| id)
        })
    }

    pub fn add_comment(
        &self,
        thread: i64,
        parent: Option<i64>,
        author: &str,
        body: &str,
        outside: Vec<String>,
    ) -> Result<()> {
        self.state.durably(|database| {
            let transaction = database.transaction()?;
            add(&transaction, thread, parent, author, body, outside)?;
            transaction.commit()
        })
    }

    /// A person who resolves a thread that is resolved already has read it, and whoever resolved it keeps the credit.
    pub fn set_open(&self, thread: i64, is_open: bool, by: &str) -> Result<()> {
        let update = "UPDATE threads SET is_open = ?2, has_news = NOT ?4 AND (has_news OR is_open != ?2),
                      resolved_by = CASE WHEN ?2 THEN NULL WHEN is_open THEN ?3 ELSE resolved_by END WHERE id = ?1";
        self.state.database().execute(update, params![thread, is_open, by, is_person_key(by)])?;
        Ok(())
    }

    pub fn delete(&self, thread: i64) -> Result<()> {
        self.state.database().execute("DELETE FROM threads WHERE id = ?", [thread])?;
        Ok(())
    }

    /// Returns the path of each note that has a thread.
    pub fn commented_paths(&self) -> Result<Vec<WsPath>> {
        let database = self.state.database();
        let mut query = database.prepare_cached("SELECT DISTINCT path FROM threads")?;
        query.query_and_then([], |row| Ok(WsPath::parse(row.get_ref(0)?.as_str()?)?))?.collect()
    }

    pub fn follow_moves(&self, from: &WsPath, to: &WsPath) -> Result<()> {
        self.state.database().execute("UPDATE threads SET path = ? WHERE path = ?", [to.as_str(), from.as_str()])?;
        Ok(())
    }

    pub fn get(&self, id: i64) -> Result<Option<Thread>> {
        Ok(self.select("id = ?", [id])?.pop())
    }

    /// Lists threads, newest first. If `is_open` is `None`, both open and resolved threads are listed.
    pub fn list(&self, is_open: Option<bool>) -> Result<Vec<Thread>> {
        self.select("?1 IS NULL OR is_open = ?1", [is_open])
    }

    pub fn on_note(&self, path: &WsPath) -> Result<Vec<Thread>> {
        self.select("path = ?", [path.as_str()])
    }

    /// Returns up to `count` of the threads that wait for a person, after the first `skip`. Those that an agent has
    /// answered come first, and otherwise the newest do.
    pub fn waiting(&self, skip: u32, count: u32) -> Result<Vec<Thread>> {
        let page = format!("id IN (SELECT id FROM {WAITING} ORDER BY has_news DESC, id DESC LIMIT ? OFFSET ?)");
        let mut threads = self.select(&page, [count, skip])?;
        threads.sort_by_key(|thread| !thread.has_news);
        Ok(threads)
    }

    pub fn count_waiting(&self) -> Result<u32> {
        Ok(self.state.database().query_row(&format!("SELECT count(*) FROM {WAITING}"), [], |row| row.get(0))?)
    }

    fn select(&self, condition: &str, values: impl Params) -> Result<Vec<Thread>> {
        let database = self.state.database();
        let mut threads = database.prepare_cached(&format!(
            "SELECT id, path, quote, is_open, resolved_by, has_news FROM threads WHERE {condition} ORDER BY id DESC"
        ))?;
        let mut comments = database.prepare_cached(
            "SELECT id, parent, author, at, body, outside FROM comments WHERE thread = ? ORDER BY id",
        )?;
        let threads = threads.query_and_then(values, |row| {
            let id = row.get(0)?;
            let comments = comments.query_and_then([id], |row| {
                let at = Timestamp::from_second(row.get(3)?)?;
                let (body, Origins(outside)) = (row.get(4)?, row.get(5)?);
                anyhow::Ok(Comment { id: row.get(0)?, parent: row.get(1)?, author: row.get(2)?, at, body, outside })
            })?;
            let path = WsPath::parse(row.get_ref(1)?.as_str()?)?;
            Ok(Thread {
                id,
                path,
                quote: row.get(2)?,
                is_open: row.get(3)?,
                resolved_by: row.get(4)?,
                has_news: row.get(5)?,
                comments: comments.collect::<Result<_>>()?,
            })
        })?;
        threads.collect()
    }
}

fn add(
    database: &Connection,
    thread: i64,
    parent: Option<i64>,
    author: &str,
    body: &str,
    outside: Vec<String>,
) -> rusqlite::Result<()> {
    let insert = "INSERT INTO comments (thread, parent, author, at, body, outside) VALUES (?, ?, ?, unixepoch(), ?, ?)";
    database.execute(insert, params![thread, parent, author, body, Origins(outside)])?;
    database.execute("UPDATE threads SET has_news = ? WHERE id = ?", params![!is_person_key(author), thread]).map(drop)
}
