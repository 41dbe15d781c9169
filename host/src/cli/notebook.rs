//! The `notebook` commands, which manage notebooks and agents' proposals for new ones.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use base::text::count;
use indicatif::{ProgressBar, ProgressStyle};
use notes::curator::{Curator, NewNotebook, Request, RequestKind};
use notes::operations::{ListNotebooks, Validate};

use super::terminal::print_outcome;
use super::{reorganise, terminal, validate};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List every notebook, including proposed and archived ones
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Create a notebook
    Create {
        /// The name of the notebook's folder under okf/
        slug: String,
        #[command(flatten)]
        about: About,
    },
    /// List the notebooks and types that agents have proposed
    Pending {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Approve a proposed notebook, which opens it to everyone
    Approve {
        /// The notebook's folder name, from `notebook pending`
        slug: String,
    },
    /// Reject a proposed notebook
    Reject {
        /// The notebook's folder name, from `notebook pending`
        slug: String,
        /// Why you are rejecting it. The agent that proposed it sees this
        #[arg(long)]
        reason: String,
    },
    /// Make a notebook read-only, and leave it out of lists and searches
    Archive {
        /// The notebook's folder name, from `notebook list`
        slug: String,
    },
    /// Make an archived notebook active again
    Restore {
        /// The notebook's folder name, from `notebook list`
        slug: String,
    },
    /// Give a notebook's folder a new name, and rewrite the links into it
    Rename {
        /// The notebook's folder name, from `notebook list`
        slug: String,
        /// Its new folder name
        new_slug: String,
    },
    /// Delete a notebook with all its files. Git's history keeps them
    Delete {
        /// The notebook's folder name, from `notebook list`
        slug: String,
        /// Delete it without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// Copy a folder of Markdown notes, such as an Obsidian vault or an OKF bundle, into a new notebook without
    /// changing them
    Adopt {
        /// The folder to copy
        path: PathBuf,
        /// The name of the notebook's folder under okf/ [default: taken from PATH]
        #[arg(long)]
        slug: Option<String>,
        #[command(flatten)]
        about: About,
    },
    /// Generate a notebook's list of notes (index.md) and list of changes (log.md)
    Index {
        /// The notebook's folder name [default: every notebook]
        slug: Option<String>,
        /// Replace these files even if a person wrote them
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
pub struct About {
    /// The notebook's display name [default: its folder name]
    #[arg(long)]
    name: Option<String>,
    /// A description of what the notebook holds
    #[arg(long)]
    description: Option<String>,
    /// What belongs in the notebook. Agents read this to decide where to put a note
    #[arg(long)]
    scope: Option<String>,
    /// A ready-made set of note types for the notebook, such as `core` [default: allow any type]
    #[arg(long)]
    preset: Option<String>,
}

impl From<About> for NewNotebook {
    fn from(About { name, description, scope, preset }: About) -> Self {
        Self { name, description, scope, preset }
    }
}

pub fn run(curator: &Curator<'_>, command: Command) -> Result<()> {
    match command {
        Command::List { json } => list(curator, json)?,
        Command::Pending { json: true } => terminal::print_json(&curator.pending()?)?,
        Command::Pending { .. } => pending(&curator.pending()?)?,
        Command::Create { slug, about } => {
            print_outcome(format!("created okf/{slug}"), &curator.create(&slug, about.into())?)?
        }
        Command::Approve { slug } => print_outcome(format!("approved {slug}"), &curator.approve(&slug)?)?,
        Command::Reject { slug, reason } => {
            print_outcome(format!("rejected {slug}"), &curator.reject(&slug, &reason)?)?
        }
        Command::Archive { slug } => print_outcome(format!("archived {slug}"), &curator.archive(&slug)?)?,
        Command::Restore { slug } => print_outcome(format!("restored {slug}"), &curator.restore(&slug)?)?,
        Command::Rename { slug, new_slug } => {
            let (moved, outcome) = curator.rename_notebook(&slug, &new_slug)?;
            reorganise::report_move(&moved, &outcome)?;
        }
        Command::Delete { slug, yes } => {
            if !yes {
                reorganise::confirm_deletion(&curator.plan_notebook_deletion(&slug)?)?;
            }
            let (deleted, outcome) = curator.delete_notebook(&slug)?;
            reorganise::report_deletion(&deleted, &outcome)?;
        }
        Command::Adopt { path, slug, about } => adopt(curator, &path, slug.as_deref(), about)?,
        Command::Index { slug, force } => {
            let listed = curator.write_listings(slug.as_deref().unwrap_or_default(), force)?;
            for file in &listed.kept {
                terminal::warn(format!("{file} is a person's, and was kept; --force replaces it"));
            }
            print_outcome("indexed", &listed.outcome)?;
        }
    }
    Ok(())
}

fn list(curator: &Curator<'_>, json: bool) -> Result<()> {
    let notebooks = curator.run(ListNotebooks::default())?.notebooks;
    if json {
        return Ok(terminal::print_json(&notebooks)?);
    }
    let rows = notebooks.into_iter().map(|notebook| {
        [notebook.slug, notebook.status.name().into(), notebook.note_count.to_string(), notebook.name, notebook.scope]
    });
    Ok(terminal::print_table(["NOTEBOOK", "STATUS", "NOTES", "NAME", "SCOPE"], rows)?)
}

fn pending(requests: &[Request]) -> Result<()> {
    if requests.is_empty() {
        terminal::inform("Nothing is waiting.");
    }
    for request in requests {
        let kind = request.kind.name();
        let subject = match request.kind {
            RequestKind::Notebook => request.notebook.clone(),
            RequestKind::Type => format!("{} {}", request.notebook, shlex::try_quote(&request.name)?),
        };
        terminal::print(format!("{kind} {subject}, proposed by {}", request.by.as_deref().unwrap_or_default()))?;
        let types = request.types.iter().map(|kind| match kind.required.as_deref().unwrap_or_default() {
            [] => kind.name.clone(),
            required => format!("{} (needs {})", kind.name, required.join(", ")),
        });
        for (label, text) in [
            ("name", request.name.as_str()),
            ("description", &request.description),
            ("scope", request.scope.as_deref().unwrap_or_default()),
            ("rationale", request.rationale.as_deref().unwrap_or_default()),
            ("types", &Vec::from_iter(types).join(", ")),
        ] {
            if !text.is_empty() {
                terminal::print(format!("  {label}: {}", text.replace('\n', " ")))?;
            }
        }
        terminal::inform(format!(
            "  Answer with `{kind} approve {subject}`, or `{kind} reject {subject} --reason TEXT`."
        ));
    }
    Ok(())
}

fn adopt(curator: &Curator<'_>, path: &Path, slug: Option<&str>, about: About) -> Result<()> {
    let adoption = curator.plan_adoption(path, slug)?;
    adoption.skipped.iter().for_each(|skipped| terminal::inform(format!("left out {skipped}")));
    let style = ProgressStyle::with_template("{msg:14} {wide_bar} {pos}/{len}")?;
    let bar = ProgressBar::new(adoption.files.len() as u64).with_style(style);
    let outcome = curator.adopt(&adoption, about.into(), |stage, count| {
        bar.set_message(stage);
        bar.set_position(count as u64);
    })?;
    bar.set_style(ProgressStyle::with_template("checking and indexing the notes {spinner}")?);
    bar.enable_steady_tick(Duration::from_millis(100));
    let report = curator.run(Validate { notebook: Some(adoption.notebook.name().into()), id: None })?;
    bar.finish_and_clear();

    report.violations.iter().filter(|problem| problem.is_error()).map(validate::describe).for_each(terminal::highlight);
    let (files, notebook) = (count(adoption.files.len(), "file"), &adoption.notebook);
    let problems = format!(
        "errors {}, warnings {}; `validate {}` lists them",
        report.error_count,
        report.warning_count,
        notebook.name()
    );
    Ok(print_outcome(format!("adopted {files} as {notebook} ({problems})"), &outcome)?)
}
