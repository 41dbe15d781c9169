//! The `openstation` binary. Modules import only from those listed after them; see `docs/architecture.md`.

mod atomic;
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

mod failure;
mod own_folder;
mod random;
mod suggest;

fn main() -> std::process::ExitCode {
    cli::main()
}
