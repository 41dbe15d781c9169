//! Reads a workspace's files without following a link or opening a private file.
//!
//! This is the half of the floor that needs the disk. It recognises `var/`, `.git` and credentials by inode and by
//! content, under any name. The `gate` crate judges names, and callers must ask it first.
//!
//! - [`Files`] opens, reads and lists.
//! - `private` recognises the files that are never opened.

mod files;
mod private;

pub use files::{FileError, Files, if_present};
