//! The `openstation` binary, through which people and programs use the library crates.
//!
//! - `cli` has a module for each command, and the terminal.
//! - `serve` answers chat connectors and schedules, and serves the notebooks to outside agents.
//! - `review` is the pages in which a person verifies notes.
//! - `plugins` creates, builds, tests, fetches and publishes plugins.
//! - `python` installs packages for scripts, and `sentence_model` the model for searching by meaning.

mod cli;
mod plugins;
mod python;
mod review;
mod sentence_model;
mod serve;

fn main() -> std::process::ExitCode {
    cli::main()
}
