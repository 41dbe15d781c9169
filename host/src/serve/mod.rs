//! The services that the `serve` command runs: chat, connectors' webhooks, and MCP over HTTP.

pub mod chat;
pub mod endpoint;
pub mod memory;
pub mod webhooks;
