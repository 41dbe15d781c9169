//! Tests against programs that other people wrote. `.ci/run` installs them and passes `--include-ignored`.

#[path = "../support/mod.rs"]
mod support;

mod aimock;
mod claude_code;
mod mcp_client;
mod vault2okf;
