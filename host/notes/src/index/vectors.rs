//! Stores the passages' vectors, and the passages that wait for one. Each step is a transaction, so the work resumes
//! wherever it was stopped.

use anyhow::Result;
use embedding::Vectors;
use gate::WsPath;
use rusqlite::types::FromSqlError;
use rusqlite::{OptionalExtension, params};
use sha2::{Digest, Sha256};

use super::texts::text_from;
use super::{Hit, Index};
use crate::text::passages;

/// `embedding` has one row while there is a model. Its `edition` is new whenever the vectors start afresh, and each
/// text up to `last_text` has been cut into passages. A vector outlives its text until nothing waits, so that a note
/// that is moved or edited keeps the vectors of the passages that are the same.
pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS embedding (model TEXT NOT NULL, edition TEXT NOT NULL, last_text INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS waiting (
        id INTEGER PRIMARY KEY AUTOINCREMENT, text INTEGER NOT NULL REFERENCES texts ON DELETE CASCADE,
        number INTEGER NOT NULL, digest BLOB NOT NULL, words TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS waiting_by_text ON waiting (text);
    CREATE TABLE IF NOT EXISTS vectors (
        id INTEGER PRIMARY KEY AUTOINCREMENT, text INTEGER REFERENCES texts ON DELETE SET NULL,
        number INTEGER NOT NULL, digest BLOB NOT NULL, vector BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS vectors_by_text ON vectors (text);
    CREATE INDEX IF NOT EXISTS vectors_by_digest ON vectors (digest);";

/// Other writers wait while texts are cut, so only this much is cut at a time.
const BYTES_AT_ONCE: usize = 256 << 10;

/// A passage that has no vector yet.
pub struct Waiting {
    id: i64,
    pub words: String,
}

/// Which passage a vector is of.
pub struct Owner {
    pub text: i64,
    pub number: u32,
}

impl Index {
    /// `None` if the stored vectors aren't from this model.
    pub fn edition_of_vectors(&self, model: &str) -> Result<Option<String>> {
        let mut query = self.database.prepare_cached("SELECT edition FROM embedding WHERE model = ?")?;
        Ok(query.query_row([model], |row| row.get(0)).optional()?)
    }

    /// Deletes every vector, and starts afresh with `model` if one is given.
    pub fn reset_vectors(&self, model: Option<&str>) -> Result<()> {
        let transaction = self.begin_writing()?;
        transaction.execute_batch("DELETE FROM embedding; DELETE FROM waiting; DELETE FROM vectors")?;
        if let Some(model) = model {
            transaction.execute("INSERT INTO embedding VALUES (?, ?, 0)", [model, &base::random::hex(8)])?;
        }
        Ok(transaction.commit()?)
    }

    /// Cuts some of the new texts into passages. Returns whether there were any.
    pub fn queue_passages(&self) -> Result<bool> {
        const NEW: &str = "texts.id > (SELECT last_text FROM embedding) AND is_for_model";
        if !self.database.prepare_cached(&format!("SELECT 1 FROM texts WHERE {NEW}"))?.exists([])? {
            return Ok(false);
        }
        let transaction = self.begin_writing()?;
        let mut query = self.database.prepare_cached(&format!(
            "SELECT place, columns, body, texts.id, files.path, summary FROM texts CROSS JOIN files ON files.id = file
             LEFT JOIN notes ON notes.path = files.path WHERE {NEW} ORDER BY texts.id"
        ))?;
        let (mut rows, mut bytes) = (query.query([])?, 0);
        while bytes < BYTES_AT_ONCE
            && let Some(row) = rows.next()?
        {
            let (text, id) = (text_from(row)?, row.get::<_, i64>(3)?);
            let Hit { summary, .. } = Hit::new(row.get_ref(4)?.as_str()?, row.get_ref(5)?.as_str_or_null()?)?;
            let passages = passages::split(&text);
            for number in 0..passages.len() {
                let words = passages::for_model(&summary.title, &summary.description, &text, &passages, number);
                bytes += words.len();
                self.queue(Owner { text: id, number: number as u32 }, &words)?;
            }
            self.database.prepare_cached("UPDATE embedding SET last_text = ?")?.execute([id])?;
        }
        drop(rows);
        transaction.commit()?;
        Ok(true)
    }

    fn queue(&self, Owner { text, number }: Owner, words: &str) -> Result<()> {
        let digest = &Sha256::digest(words)[..16];
        let reuse = "INSERT INTO vectors SELECT NULL, ?, ?, digest, vector FROM vectors WHERE digest = ? LIMIT 1";
        if self.database.prepare_cached(reuse)?.execute(params![text, number, digest])? == 0 {
            let wait = "INSERT INTO waiting VALUES (NULL, ?, ?, ?, ?)";
            self.database.prepare_cached(wait)?.execute(params![text, number, digest, words])?;
        }
        Ok(())
    }

    /// The newest come first, so that a note that was just written doesn't wait behind a whole vault.
    pub fn waiting_passages(&self, limit: u32) -> Result<Vec<Waiting>> {
        let mut query = self.database.prepare_cached("SELECT id, words FROM waiting ORDER BY id DESC LIMIT ?")?;
        Ok(query
            .query_map([limit], |row| Ok(Waiting { id: row.get(0)?, words: row.get(1)? }))?
            .collect::<Result<_, _>>()?)
    }

    /// A passage whose text has changed meanwhile no longer waits, so its vector is dropped.
    pub fn store_vectors(&self, passages: &[Waiting], vectors: &[Vec<f32>]) -> Result<()> {
        let transaction = self.begin_writing()?;
        for (Waiting { id, .. }, vector) in passages.iter().zip(vectors) {
            let store = "INSERT INTO vectors SELECT NULL, text, number, digest, ? FROM waiting WHERE id = ?";
            self.database.prepare_cached(store)?.execute(params![embedding::pack(vector), id])?;
            self.database.prepare_cached("DELETE FROM waiting WHERE id = ?")?.execute([id])?;
        }
        Ok(transaction.commit()?)
    }

    pub fn delete_unused_vectors(&self) -> Result<()> {
        if self.database.prepare_cached("SELECT 1 FROM vectors WHERE text IS NULL")?.exists([])? {
            self.database.execute("DELETE FROM vectors WHERE text IS NULL", [])?;
        }
        Ok(())
    }

    /// How many passages have a vector, and how many wait for one.
    pub fn count_passages(&self) -> Result<(u32, u32)> {
        let query = "SELECT (SELECT count(*) FROM vectors WHERE text NOT NULL), (SELECT count(*) FROM waiting)";
        Ok(self.database.prepare_cached(query)?.query_row([], |row| row.try_into())?)
    }

    /// Adds the vectors that were stored after the one with the id `last`, and moves `last` on.
    pub fn load_vectors(&self, last: &mut i64, vectors: &mut Vectors, owners: &mut Vec<Owner>) -> Result<()> {
        let query = "SELECT id, text, number, vector FROM vectors WHERE id > ? AND +text NOT NULL ORDER BY id";
        let mut query = self.database.prepare_cached(query)?;
        let mut rows = query.query([*last])?;
        while let Some(row) = rows.next()? {
            let (id, owner) = (row.get(0)?, Owner { text: row.get(1)?, number: row.get(2)? });
            push(vectors, row.get_ref(3)?.as_blob()?)?;
            owners.push(owner);
            *last = id;
        }
        Ok(())
    }

    pub fn vectors_of(&self, path: &WsPath, width: usize) -> Result<Vectors> {
        let mut query = self.database.prepare_cached(
            "SELECT vector FROM files JOIN texts ON file = files.id JOIN vectors ON text = texts.id WHERE path = ?",
        )?;
        let (mut rows, mut vectors) = (query.query([path.as_str()])?, Vectors::new(width));
        while let Some(row) = rows.next()? {
            push(&mut vectors, row.get_ref(0)?.as_blob()?)?;
        }
        Ok(vectors)
    }
}

/// The error is of a kind that has the index rebuilt.
fn push(vectors: &mut Vectors, packed: &[u8]) -> Result<(), FromSqlError> {
    vectors.push(packed).then_some(()).ok_or(FromSqlError::InvalidType)
}
