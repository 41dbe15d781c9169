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
    /// Only this notebook
    #[arg(long)]
    notebook: Option<String>,
    /// Only this type. Repeat it for any of several.
    #[arg(long = "type", value_name = "TYPE")]
    types: Option<Vec<String>>,
    /// Only notes with this tag. Repeat it for all of several.
    #[arg(long = "tag", value_name = "TAG")]
    tags: Option<Vec<String>>,
    /// draft, stable or deprecated [default: the first two]
    #[arg(long)]
    status: Option<Vec<String>>,
    /// The most notes to show [default: 10]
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
        // As `verify` takes them.
        let address = shlex::try_join([&*notebook, &*id])?;
        terminal::print(format!("{address}  {title} ({status}, {verification}{stale})\n  {snippet}"))?;
    }
    Ok(())
}
