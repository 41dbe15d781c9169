//! The `search` command, which finds notes.

use std::path::Path;

use anyhow::Result;
use config::MODEL_LOCK;
use notes::curator::Curator;
use notes::operations::{Search, SearchHit};
use notes::tools::SEARCH;
use record::stamp::Verification;

use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// A question or keywords
    #[arg(required = true)]
    query: Vec<String>,
    /// Search only this notebook
    #[arg(long)]
    notebook: Option<String>,
    /// Show only notes of this type. Repeat it to allow several types
    #[arg(long = "type", value_name = "TYPE")]
    types: Option<Vec<String>>,
    /// Show only notes with this tag. Repeat it to require several tags
    #[arg(long = "tag", value_name = "TAG")]
    tags: Option<Vec<String>>,
    /// Show only notes with this status: draft, stable or deprecated. Can be repeated [default: draft and stable]
    #[arg(long)]
    status: Option<Vec<String>>,
    /// The maximum number of notes to show [default: 10]
    #[arg(long, short = 'n')]
    limit: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(curator: &Curator<'_>, workspace: &Path, agent: Option<String>, args: Args) -> Result<()> {
    let Args { query, notebook, types, tags, status, limit, json } = args;
    if agent.is_some() {
        terminal::warn(format!("this searches as you; for what an agent finds, run `tool call {}`", SEARCH.name));
    }
    let search = Search { query: query.join(" "), notebook, types, tags, status, limit, ..Search::default() };
    let found = curator.run(search)?;
    found.warnings.iter().filter(|_| !json).for_each(|warning| terminal::warn(&warning.message));
    if json {
        return Ok(terminal::print_json(&found)?);
    }
    if found.count == 0 {
        terminal::inform("No note matches that.");
        if !workspace.join(MODEL_LOCK).exists() {
            terminal::inform("To find notes by their meaning too, run `embed`.");
        }
    }
    found.ranked().into_iter().try_for_each(show)
}

fn show(SearchHit { note, snippet, place, .. }: &SearchHit) -> Result<()> {
    let [notebook, id, title, status, snippet] =
        [&note.address.notebook, &note.address.id, &note.title, &note.status, snippet]
            .map(|text| text.replace('\n', " "));
    let verification = match note.verification {
        Verification::Unverified => "unverified",
        Verification::Verified => "verified",
        Verification::ChangedSince => "changed since it was verified",
        Verification::Unconfirmed => "unconfirmed",
    };
    let stale = if note.stale { ", stale" } else { "" };
    let outside = if note.outside.is_empty() { "" } else { ", has text from outside" };
    // Quote the notebook and id, so that they can be pasted into `verify`.
    let address = shlex::try_join([&*notebook, &*id])?;
    let about = match place {
        Some(place) => format!("attachment, {place}"),
        None if note.is_attachment => "attachment".into(),
        None => format!("{status}, {verification}{stale}"),
    };
    Ok(terminal::print(format!("{address}  {title} ({about}{outside})\n  {snippet}"))?)
}
