//! The `move`, `delete` and `update` commands, which reorganise notes.

use anyhow::{Context, Result, ensure};
use base::text::count;
use notes::curator::Curator;
use notes::operations::{self, BrokenLink, Deleted, Filters, Moved, UpdateMany};
use record::Outcome;
use serde_json::{Map, Value};

use super::approval::confirm;
use super::terminal;

#[derive(clap::Args)]
pub struct Move {
    /// The notebook that holds it, such as issues
    notebook: String,
    /// The path in the notebook of a note, a folder or an attachment, such as /retry-policy
    id: String,
    /// Its new path, or a folder to move it into, such as /archive/
    #[arg(required_unless_present = "to_notebook")]
    to_id: Option<String>,
    /// Move it to this notebook
    #[arg(long, value_name = "NOTEBOOK")]
    to_notebook: Option<String>,
}

#[derive(clap::Args)]
pub struct Delete {
    /// The notebook that holds it, such as issues
    notebook: String,
    /// The path in the notebook of a note, a folder or an attachment, such as /retry-policy
    id: String,
    /// Delete the note only if it still has this etag (version hash)
    #[arg(long)]
    etag: Option<String>,
    /// Don't ask, even about a folder or a file that git has no copy of
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("changes").required(true).multiple(true))]
pub struct Update {
    /// The notebook that holds the notes, such as issues
    notebook: String,
    /// The notes to change, such as /retry-policy
    #[arg(conflicts_with_all = ["folder", "tags", "types", "all"])]
    ids: Vec<String>,
    /// Change the notes in this folder, at any depth
    #[arg(long)]
    folder: Option<String>,
    /// Change the notes that have this tag. Repeat it to require several tags
    #[arg(long = "tag", value_name = "TAG")]
    tags: Option<Vec<String>>,
    /// Change the notes of this type. Repeat it to allow several types
    #[arg(long = "type", value_name = "TYPE")]
    types: Option<Vec<String>>,
    /// Change every note in the notebook
    #[arg(long)]
    all: bool,
    /// Add this tag
    #[arg(long, value_name = "TAG", group = "changes", value_delimiter = ',')]
    add_tag: Option<Vec<String>>,
    /// Remove this tag. If no notes are chosen, it is removed from all
    #[arg(long, value_name = "TAG", group = "changes", value_delimiter = ',')]
    remove_tag: Option<Vec<String>>,
    /// Rename a tag. If no notes are chosen, it is renamed in all
    #[arg(long, value_name = "OLD=NEW", group = "changes")]
    rename_tag: Vec<String>,
    /// Set a frontmatter key. The value is text, unless it is a number, true, false, or a list in brackets
    #[arg(long, value_name = "KEY=VALUE", group = "changes")]
    set: Vec<String>,
    /// Remove a frontmatter key
    #[arg(long, value_name = "KEY", group = "changes")]
    unset: Vec<String>,
}

pub fn relocate(curator: &Curator<'_>, Move { notebook, id, to_id, to_notebook }: Move) -> Result<()> {
    let (moved, outcome) = curator.relocate(&operations::Move { notebook, id, to_id, to_notebook })?;
    report_move(&moved, &outcome)
}

pub fn report_move(moved: &Moved, outcome: &Outcome) -> Result<()> {
    warn_of(&moved.broken_links);
    let (files, links) = (count(moved.files, "file"), count(moved.links_rewritten, "link"));
    Ok(terminal::print_outcome(format!("moved {files} to {}, and rewrote {links}", moved.path), outcome)?)
}

pub fn delete(curator: &Curator<'_>, Delete { notebook, id, etag, yes }: Delete) -> Result<()> {
    let request = operations::Delete { notebook, id, base_etag: etag };
    if !yes {
        let planned = curator.plan_deletion(&request)?;
        if planned.files > 1 || !planned.warnings.is_empty() {
            confirm_deletion(&planned)?;
        }
    }
    let (deleted, outcome) = curator.delete(&request)?;
    report_deletion(&deleted, &outcome)
}

pub fn confirm_deletion(Deleted { path, files, broken_links, warnings, .. }: &Deleted) -> Result<()> {
    warnings.iter().for_each(|warning| terminal::warn(&warning.message));
    let (files, links) = (count(*files, "file"), count(broken_links.len(), "link"));
    confirm(&format!("Delete {path} ({files}), which breaks {links}?"), &format!("{path} wasn't deleted"))
}

pub fn report_deletion(deleted: &Deleted, outcome: &Outcome) -> Result<()> {
    warn_of(&deleted.broken_links);
    Ok(terminal::print_outcome(format!("deleted {}", deleted.path), outcome)?)
}

pub fn update(curator: &Curator<'_>, args: Update) -> Result<()> {
    let is_chosen =
        !args.ids.is_empty() || args.folder.is_some() || args.tags.is_some() || args.types.is_some() || args.all;
    let is_only_removal = args.add_tag.is_none() && args.set.is_empty() && args.unset.is_empty();
    ensure!(is_chosen || is_only_removal, "choose the notes: name them, or give --folder, --tag, --type or --all");
    let mut fields = Map::from_iter(args.unset.into_iter().map(|key| (key, Value::Null)));
    for assignment in &args.set {
        let (key, text) = pair(assignment, "--set")?;
        fields.insert(key, value_of(text));
    }
    let filters = Filters { folder: args.folder, tags: args.tags, types: args.types, ..Filters::default() };
    let request = UpdateMany {
        notebook: args.notebook,
        r#where: args.ids.is_empty().then_some(filters),
        ids: Some(args.ids).filter(|ids| !ids.is_empty()),
        add_tags: args.add_tag,
        remove_tags: args.remove_tag,
        rename_tags: Some(args.rename_tag.iter().map(|names| pair(names, "--rename-tag")).collect::<Result<_>>()?),
        fields: Some(fields),
    };
    let (updated, outcome) = curator.update_many(&request)?;
    updated.skipped.iter().for_each(|skipped| terminal::warn(format!("left out {}", skipped.reason)));
    updated.warnings.iter().for_each(|warning| terminal::warn(&warning.message));
    Ok(terminal::print_outcome(format!("updated {}", count(updated.count, "note")), &outcome)?)
}

fn pair(text: &str, flag: &str) -> Result<(String, String)> {
    let (name, value) =
        text.split_once('=').with_context(|| format!("{flag} {text}: join a name and a value with `=`"))?;
    Ok((name.trim().into(), value.into()))
}

/// A number counts only if it would be written back the same, which `007` and `1.10` wouldn't.
fn value_of(text: String) -> Value {
    match formats::yaml::parse::<Value>(&text) {
        Ok(list @ Value::Array(_)) if text.starts_with('[') && !text.starts_with("[[") => list,
        Ok(value @ (Value::Bool(_) | Value::Number(_))) if text.eq(&value.to_string()) => value,
        _ => text.into(),
    }
}

fn warn_of(links: &[BrokenLink]) {
    links.iter().for_each(|link| terminal::warn(format!("this broke a link in {link}")));
}
