use anyhow::Result;
use notes::curator::Curator;

use super::terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a proposed type to its notebook
    Approve { notebook: String, name: String },
    /// Turn a proposed type down
    Reject {
        notebook: String,
        name: String,
        /// Its author sees this
        #[arg(long)]
        reason: String,
    },
}

pub fn run(curator: &Curator<'_>, command: Command) -> Result<()> {
    Ok(match command {
        Command::Approve { notebook, name } => {
            terminal::print_outcome(format!("approved {name}"), &curator.approve_type(&notebook, &name)?)
        }
        Command::Reject { notebook, name, reason } => {
            curator.reject_type(&notebook, &name, &reason)?;
            terminal::print(format!("rejected {name}"))
        }
    }?)
}
