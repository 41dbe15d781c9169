//! Adds advice to disk and database errors. They can happen anywhere, so the advice is added in this one place.

use rusqlite::{ErrorCode, ffi};

const MAKE_ROOM: &str = "free some space";
const MAKE_WRITABLE: &str = "make it writable";
const REPLACE: &str = "it is damaged; restore it from a backup, or move var/ out of the workspace, which loses no note";

/// Formats the error and its causes, followed by the fix if one is known.
pub fn with_fix(error: &anyhow::Error) -> String {
    let causes = error.chain().filter(|cause| !cause.is::<ffi::Error>()).map(|cause| match cause.downcast_ref() {
        Some(git) => format!("git: {}", git2::Error::message(git)),
        None => cause.to_string(),
    });
    let text = Vec::from_iter(causes).join(": ");
    let database = error.chain().find_map(|cause| cause.downcast_ref::<ffi::Error>());
    let fix = match database.map(|it| (it.code, it.extended_code.get())) {
        Some((ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE | ffi::SQLITE_IOERR_WRITE)) => Some(MAKE_ROOM),
        Some((ErrorCode::ReadOnly, _)) => Some(MAKE_WRITABLE),
        Some((ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase, _)) => Some(REPLACE),
        // libgit2 keeps only the text of a system error, so match on the text.
        _ if ["No space left", "Disk quota", "Disc quota"].iter().any(|words| text.contains(words)) => Some(MAKE_ROOM),
        _ if text.contains("Read-only file system") => Some(MAKE_WRITABLE),
        _ if text.contains("Permission denied (os error") => Some("give this user access to it"),
        _ => None,
    };
    let file = if database.is_some() && !text.contains(".db") { "var/state.db: " } else { "" };
    match fix.filter(|fix| !text.contains(fix)) {
        Some(fix) => format!("{file}{text}; {fix}"),
        None => format!("{file}{text}"),
    }
}
