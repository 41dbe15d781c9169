//! The project's own build steps.

mod archive;
mod components;

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

const USAGE: &str = "usage:
  cargo xtask          rebuild the components that have changed
  cargo xtask --all    rebuild every component
  cargo xtask only A…  rebuild only the components with these names
  cargo xtask archive  build the release archive for this machine";

fn main() -> Result<()> {
    match env::args().nth(1).as_deref() {
        None => components::rebuild(xtask::Component::is_stale),
        Some("--all") => components::rebuild(|_| Ok(true)),
        Some("only") => components::rebuild(|component| Ok(env::args().skip(2).any(|name| name == component.name))),
        Some("archive") => archive::build(),
        Some(_) => bail!(USAGE),
    }
}

fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(xtask::repository());
    cargo
}

/// Runs a command and returns its standard output. `needs` names the command's prerequisite, for the error message.
fn run(command: &mut Command, needs: &str) -> Result<String> {
    let advice = format!("{} failed; it needs `{needs}`", command.get_program().display());
    let output = command.stderr(Stdio::inherit()).output().context(advice.clone())?;
    ensure!(output.status.success(), advice);
    Ok(String::from_utf8(output.stdout)?)
}
