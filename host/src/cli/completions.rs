//! The `completions` command. The script that it prints calls this program for each completion, so the script never
//! goes out of date.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::env::{CompleteEnv, Shells};

use super::{Cli, terminal};

const VARIABLE: &str = "OPENSTATION_COMPLETE";
const NAME: &str = env!("CARGO_BIN_NAME");

#[derive(clap::Args)]
#[command(
    after_help = "Load it from your shell's startup file: `source <(openstation completions bash)`, the same with zsh \
    after compinit, or `openstation completions fish | source`."
)]
pub struct Args {
    /// The shell to write the script for
    #[arg(value_parser = ["bash", "elvish", "fish", "powershell", "zsh"])]
    shell: String,
}

pub fn run(Args { shell }: Args) -> Result<ExitCode> {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    shells.completer(&shell).context("unknown shell")?.write_registration(VARIABLE, NAME, NAME, NAME, &mut script)?;
    terminal::print(String::from_utf8(script)?.trim())?;
    Ok(ExitCode::SUCCESS)
}

/// If the completion script started this process, prints the completions and exits.
pub fn complete_if_requested() {
    CompleteEnv::with_factory(Cli::command).var(VARIABLE).complete();
}
