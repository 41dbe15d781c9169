//! Write OpenStation plugins in Rust, for `wasm32-wasip2`.
//!
//! A tool is a function. It uses files through plain `std::fs`, and the host decides which files it may open.
//!
//! ```ignore
//! use openstation_sdk::{Result, export_tools, tool};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Arguments {
//!     /// The file to count.
//!     path: String,
//! }
//!
//! /// Counts the words in a file.
//! #[tool(read_only)]
//! fn count_words(arguments: Arguments) -> Result<String> {
//!     let text = std::fs::read_to_string(arguments.path)?;
//!     Ok(text.split_whitespace().count().to_string())
//! }
//!
//! export_tools!(count_words);
//! ```
//!
//! The other kinds of plugin are [`executor`] and [`connector`].

#![deny(missing_docs)]

mod bindings;
pub mod commands;
pub mod connector;
mod error;
pub mod executor;
pub mod files;
mod host;
pub mod http;
pub mod mail;
pub mod media;
mod tools;
pub mod websocket;

pub use error::{Error, Result};
pub use host::{notebooks, progress, reply, settings, skills, state};
pub use openstation_sdk_macros::tool;
pub use tools::{Json, Output, RawJson};

/// Deserializes JSON, with an error that names the field.
fn parse_json<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T, impl std::fmt::Display> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json))
}

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::tool::openstation::plugin::types::{Failure, Hints, ToolInfo, ToolOutput};
    pub use crate::bindings::{connector, executor, file_carrier, membership, shell, tool, webhook};
    pub use crate::connector::export::Exported;
    pub use crate::executor::run_turn;
    pub use crate::tools::{Declared, Entry, NoArguments, call};
}
