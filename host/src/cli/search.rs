//! The `search` command, which finds notes.

use anyhow::Result;
use notes::arguments::Search;
use notes::curator::Curator;

use super::terminal;
use super::terminal::cell;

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

pub fn run(curator: &Curator<'_>, Args { query, notebook, types, tags, status, limit, json }: Args) -> Result<()> {
    let search = Search { query: query.join(" "), notebook, types, tags, status, limit, ..Search::default() };
    let found = curator.run(search)?;
    if json {
        return Ok(terminal::print(found)?);
    }
    let mut hits: Vec<_> = found["groups"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|group| group["results"].as_array())
        .flatten()
        .collect();
    hits.sort_by_key(|hit| hit["rank"].as_u64());
    if hits.is_empty() {
        terminal::inform("No note matches that.");
    }
    for hit in hits {
        let [notebook, id, title, status, verification, snippet] =
            ["notebook", "id", "title", "status", "verification", "snippet"]
                .map(|key| cell(&hit[key]).replace('\n', " "));
        let (verification, stale) = (
            verification.replace("changed_since", "changed since it was verified"),
            if hit["stale"] == true { ", stale" } else { "" },
        );
        // Quote the notebook and id, so that they can be pasted into `verify`.
        let address = shlex::try_join([&*notebook, &*id])?;
        terminal::print(format!("{address}  {title} ({status}, {verification}{stale})\n  {snippet}"))?;
    }
    Ok(())
}
