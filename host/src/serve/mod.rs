//! The two services that the `serve` command runs: chat, and MCP over HTTP.

pub mod chat;
pub mod endpoint;
pub mod memory;
