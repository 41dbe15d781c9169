//! The `validate` command, which checks stored notes against the note rules.

use anyhow::{Result, ensure};
use base::text::count;
use notes::curator::Curator;
use notes::operations::{Problem, Validate};
use record::rules::Violation;

use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Check only this notebook
    notebook: Option<String>,
    /// Check only this note, such as /retry-policy
    id: Option<String>,
    /// First add `type: Note` where it is missing, and quote values that hold a colon, in one commit
    #[arg(long)]
    fix: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(curator: &Curator<'_>, Args { notebook, id, fix, json }: Args) -> Result<()> {
    if fix {
        let (mended, outcome) = curator.mend(notebook.as_deref().unwrap_or_default(), id.as_deref())?;
        outcome.warnings.iter().for_each(terminal::warn);
        let commit = outcome.commits.last().map(|commit| format!(" in commit {:.7}", commit.id)).unwrap_or_default();
        terminal::inform(format!("mended {}{commit}", count(mended, "note")));
    }
    let report = curator.run(Validate { notebook, id })?;
    if json {
        terminal::print_json(&report)?;
    } else {
        report.violations.iter().map(describe).try_for_each(terminal::print)?;
    }
    let counts = format!("files {}, errors {}, warnings {}", report.files, report.error_count, report.warning_count);
    ensure!(report.ok, counts);
    terminal::inform(counts);
    Ok(())
}

pub fn describe(problem: &Problem) -> String {
    let Violation { rule, level, message } = &problem.violation;
    format!("{level:8}{}: {message} [{rule}]", problem.path).replace('\n', " ")
}
