//! Errors in the form in which they leave the host.
//!
//! - [`Failure`] is what the caller of a tool gets: a code to branch on, and a message.
//! - [`with_fix`] formats any error for a person, and adds what to do if the disk or a database is at fault.

mod advice;
mod failure;

pub use advice::with_fix;
pub use failure::Failure;
