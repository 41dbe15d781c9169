//! Opens the database and checks its format. An older format is migrated, and a newer one is refused and left
//! untouched.

use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::Connection;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;

/// Each migration upgrades the schema by one version. A released migration must never change.
const MIGRATIONS: [&str; 15] = [
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
    include_str!("migrations/4.sql"),
    include_str!("migrations/5.sql"),
    include_str!("migrations/6.sql"),
    include_str!("migrations/7.sql"),
    include_str!("migrations/8.sql"),
    include_str!("migrations/9.sql"),
    include_str!("migrations/10.sql"),
    include_str!("migrations/11.sql"),
    include_str!("migrations/12.sql"),
    include_str!("migrations/13.sql"),
    include_str!("migrations/14.sql"),
    include_str!("migrations/15.sql"),
];

pub fn open(file: &Path) -> Result<Connection> {
    let (has_log, database) = (file.with_extension("db-wal").exists(), Connection::open(file)?);
    // If the format turns out to be newer, closing mustn't checkpoint an existing write-ahead log into the file.
    database.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
    let version: u32 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        version as usize <= MIGRATIONS.len(),
        "a newer OpenStation wrote it (format {version}; this one reads up to {}); upgrade OpenStation",
        MIGRATIONS.len()
    );
    database.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    let mut database = super::configure_shared_database(database)?;
    for (next, migration) in (1_u32..).zip(MIGRATIONS).skip(version as usize) {
        let transaction = database.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", next)?;
        transaction.commit()?;
    }
    Ok(database)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_released_format_is_migrated_with_all_its_events_even_damaged_ones() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("state.db");
        let released = Connection::open(&file).unwrap();
        released.execute_batch(&format!("{}; PRAGMA user_version = 4", MIGRATIONS[..4].concat())).unwrap();
        for event in [r#"{"kind":"refusal"}"#, r#"{ "path": "okf/a.md", "kind": "changed" }"#, "damaged"] {
            released.execute("INSERT INTO events VALUES (NULL, 0, '', '', ?)", [event]).unwrap();
        }
        drop(released);

        assert_eq!(open(&file).unwrap().query_row("SELECT count(*) FROM events", [], |row| row.get(0)), Ok(3));
    }

    #[test]
    fn a_scratch_file_keeps_its_content_and_its_mark_when_its_table_is_rebuilt() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("state.db");
        let insert = "INSERT INTO scratch VALUES ('owner', NULL, 'a.txt', 7, x'6869', 'a mark')";
        let older = format!("{}; PRAGMA user_version = 12; {insert}", MIGRATIONS[..12].concat());
        Connection::open(&file).unwrap().execute_batch(&older).unwrap();

        let query = "SELECT content, outside, modified FROM scratch WHERE owner = 'owner' AND path = 'a.txt'";
        let row = open(&file).unwrap().query_row(query, [], |row| row.try_into());
        assert_eq!(row, Ok((b"hi".to_vec(), "a mark".to_owned(), 7)));
    }
}
