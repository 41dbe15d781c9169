//! The `type` commands, which approve or reject a note type that an agent has proposed.

use anyhow::Result;
use notes::curator::Curator;

use super::terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Approve a proposed note type, which adds it to its notebook
    Approve {
        /// The notebook that the type was proposed for
        notebook: String,
        /// The type's name, from `notebook pending`
        name: String,
    },
    /// Reject a proposed note type
    Reject {
        /// The notebook that the type was proposed for
        notebook: String,
        /// The type's name, from `notebook pending`
        name: String,
        /// Why you are rejecting it. The agent that proposed it sees this
        #[arg(long)]
        reason: String,
    },
}

pub fn run(curator: &Curator<'_>, command: Command) -> Result<()> {
    match command {
        Command::Approve { notebook, name } => {
            let outcome = curator.approve_type(&notebook, &name)?;
            terminal::print_outcome(format!("approved {name}"), &outcome)?;
        }
        Command::Reject { notebook, name, reason } => {
            curator.reject_type(&notebook, &name, &reason)?;
            terminal::print(format!("rejected {name}"))?;
        }
    }
    Ok(())
}
