//! The `validate` command, which checks stored notes against the note rules.

use anyhow::{Result, ensure};
use notes::arguments::Validate;
use notes::curator::Curator;
use serde_json::Value;

use super::terminal;
use super::terminal::cell;

#[derive(clap::Args)]
pub struct Args {
    /// Check only this notebook
    notebook: Option<String>,
    /// Check only this note, such as /retry-policy
    id: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(curator: &Curator<'_>, Args { notebook, id, json }: Args) -> Result<()> {
    let report = curator.run(Validate { notebook, id })?;
    if json { terminal::print(&report) } else { lines(&report).try_for_each(terminal::print) }?;
    let counts =
        format!("files {}, errors {}, warnings {}", report["files"], report["error_count"], report["warning_count"]);
    ensure!(report["ok"] == true, counts);
    terminal::inform(counts);
    Ok(())
}

pub fn lines(report: &Value) -> impl Iterator<Item = String> {
    report["violations"].as_array().into_iter().flatten().map(|violation| {
        let [level, path, rule, message] = ["level", "path", "rule", "message"].map(|key| cell(&violation[key]));
        format!("{level:8}{path}: {message} [{rule}]").replace('\n', " ")
    })
}
