//! The `openstation` binary. Modules import only from those listed after them; see `docs/architecture.md`.

mod cli;

mod review;

mod plugins;

mod server;

mod chat;

mod turn;

mod sandbox;

mod mcp;

mod notebooks;

mod record;

mod state;

mod workspace;

mod gate;

mod secrets;

mod atomic;
mod failure;
mod file_stamp;
mod notebook_api;
mod own_folder;
mod random;
mod suggest;
mod trouble;

fn main() -> std::process::ExitCode {
    cli::main()
}
