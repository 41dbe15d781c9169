//! `verify` and `mark`.

use std::io::{IsTerminal, stdin, stdout};

use anyhow::{Result, ensure};
use notes::STATUSES;
use notes::curator::Curator;
use record::version_of;

use super::approval::read_answer;
use super::terminal;

#[derive(clap::Args)]
pub struct Verify {
    notebook: String,
    /// The note's path in the notebook, such as /retry-policy
    id: String,
    /// Verify this version and no other, without showing it or asking
    #[arg(long)]
    etag: Option<String>,
}

#[derive(clap::Args)]
pub struct Mark {
    notebook: String,
    /// The note's path in the notebook, such as /retry-policy
    id: String,
    #[arg(value_parser = STATUSES, ignore_case = true)]
    status: String,
}

pub fn verify(curator: &Curator<'_>, Verify { notebook, id, etag }: Verify) -> Result<()> {
    let (path, bytes) = curator.fetch(&notebook, &id)?;
    if etag.is_none() {
        terminal::print(format!("{}\n", String::from_utf8_lossy(&bytes).trim_end()))?;
        let is_watched = stdin().is_terminal() && stdout().is_terminal();
        ensure!(
            !is_watched || read_answer("Mark this text as verified? [y/N] ").unwrap_or(false),
            "it wasn't verified"
        );
    }
    let outcome = curator.verify(&path, &etag.unwrap_or_else(|| version_of(&bytes)), None)?;
    Ok(terminal::print_outcome(format!("verified {path}"), &outcome)?)
}

pub fn mark(curator: &Curator<'_>, Mark { notebook, id, status }: Mark) -> Result<()> {
    let ((path, _), status) = (curator.fetch(&notebook, &id)?, status.to_lowercase());
    Ok(terminal::print_outcome(format!("marked {path} as {status}"), &curator.mark(&path, &status)?)?)
}
