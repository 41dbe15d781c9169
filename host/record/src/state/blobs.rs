//! Moves a large value to or from a row's `content` in pieces. Binding or selecting it would hold two more copies in
//! memory.

use std::io::{self, Read};

use anyhow::Result;
use rusqlite::{Connection, MAIN_DB};

/// Fills the row that was just inserted, whose `content` must be a `zeroblob` of the right size.
pub fn fill_new_row(database: &Connection, table: &str, content: impl Read) -> Result<()> {
    let mut blob = database.blob_open(MAIN_DB, table, "content", database.last_insert_rowid(), false)?;
    io::copy(&mut content.take(blob.len() as u64), &mut blob)?;
    Ok(blob.close()?)
}

pub fn read(database: &Connection, table: &str, row: i64) -> Result<Vec<u8>> {
    let blob = database.blob_open(MAIN_DB, table, "content", row, true)?;
    let mut bytes = vec![0; blob.len()];
    blob.read_at_exact(&mut bytes, 0)?;
    Ok(bytes)
}
