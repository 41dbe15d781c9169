//! Reads files faster than `std::fs` does, for tools that walk many of them. The same checks apply.

use std::io::{self, ErrorKind};
use std::path::Path;

pub use crate::bindings::imports::files::Metadata;
use crate::bindings::imports::files::{self as host, FileError};

/// Describes a file or a folder.
pub fn stat(path: &Path) -> io::Result<Metadata> {
    host::stat(&path.to_string_lossy()).map_err(to_io_error)
}

/// The name and metadata of each entry in a folder, in name order.
pub fn list_folder(path: &Path) -> io::Result<Vec<(String, Metadata)>> {
    host::list_folder(&path.to_string_lossy()).map_err(to_io_error)
}

/// Reads a whole file. If it is over `max_bytes`, the error's kind is `FileTooLarge`.
pub fn read(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    host::read(&path.to_string_lossy(), max_bytes).map_err(to_io_error)
}

fn to_io_error(error: FileError) -> io::Error {
    let (kind, message) = match error {
        FileError::NotFound => (ErrorKind::NotFound, "No such file or directory"),
        FileError::Denied => (ErrorKind::PermissionDenied, "Permission denied"),
        FileError::IsFolder => (ErrorKind::IsADirectory, "Is a directory"),
        FileError::NotFolder => (ErrorKind::NotADirectory, "Not a directory"),
        FileError::TooLarge => (ErrorKind::FileTooLarge, "File too large"),
        FileError::NameTooLong => (ErrorKind::InvalidFilename, "File name too long"),
        FileError::Other => (ErrorKind::Other, "Input/output error"),
    };
    io::Error::new(kind, message)
}
