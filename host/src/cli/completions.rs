use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The shell to write them for
    shell: Shell,
}

pub fn run(Args { shell }: Args) -> Result<ExitCode> {
    // Given standard output itself, it would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_BIN_NAME"), &mut script);
    terminal::print(String::from_utf8(script)?.trim_end())?;
    Ok(ExitCode::SUCCESS)
}
