//! The `verify` and `mark` commands, which record a person's judgement of one note.

use std::convert::identity;
use std::io::{IsTerminal, stdin, stdout};

use anyhow::{Result, ensure};
use notes::STATUSES;
use notes::curator::Curator;
use record::version_of;

use super::approval::read_answer;
use super::terminal;

#[derive(clap::Args)]
pub struct Verify {
    /// The notebook that holds the note, such as issues
    notebook: String,
    /// The note's path in the notebook, such as /retry-policy, or that of another file with text from outside
    id: String,
    /// Verify the note only if it still has this etag (version hash), without showing it or asking
    #[arg(long)]
    etag: Option<String>,
}

#[derive(clap::Args)]
pub struct Mark {
    /// The notebook that holds the note, such as issues
    notebook: String,
    /// The note's path in the notebook, such as /retry-policy
    id: String,
    /// The note's new status
    #[arg(value_parser = STATUSES, ignore_case = true)]
    status: String,
    /// The note that replaces a deprecated one: its id, or its path if it is in another notebook
    #[arg(long, value_name = "ID", alias = "superseded-by")]
    successor: Option<String>,
}

pub fn verify(curator: &Curator<'_>, Verify { notebook, id, etag }: Verify) -> Result<()> {
    let marked_file = curator.fetch_marked_file(&notebook, &id);
    let is_note = marked_file.is_none();
    let (path, bytes) = marked_file.map_or_else(|| curator.fetch(&notebook, &id), Ok)?;
    if etag.is_none() {
        let text = String::from_utf8_lossy(&bytes);
        terminal::print(format!("{}\n", base::invisible::spelled_out(text.trim_end(), identity)))?;
        let is_interactive = stdin().is_terminal() && stdout().is_terminal();
        ensure!(
            !is_interactive || read_answer("Mark this text as verified? [y/N] ").unwrap_or(false),
            "it wasn't verified"
        );
    }
    let etag = etag.unwrap_or_else(|| version_of(&bytes));
    let outcome =
        if is_note { curator.verify(&path, &etag, None)?.outcome } else { curator.verify_file(&path, &etag)? };
    Ok(terminal::print_outcome(format!("verified {path}"), &outcome)?)
}

pub fn mark(curator: &Curator<'_>, Mark { notebook, id, status, successor }: Mark) -> Result<()> {
    let (path, _) = curator.fetch(&notebook, &id)?;
    let status = status.to_lowercase();
    let outcome = curator.mark(&path, &status, successor.as_deref())?.outcome;
    Ok(terminal::print_outcome(format!("marked {path} as {status}"), &outcome)?)
}
