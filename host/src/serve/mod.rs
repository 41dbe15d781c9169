//! The two halves of the `serve` command.

pub mod chat;
pub mod endpoint;
