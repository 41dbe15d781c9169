//! Deletes a note or an attachment, and reports the links that this breaks.

use anyhow::{Result, bail, ensure};
use errors::Failure;
use formats::okf::is_markdown;
use gate::Kind;
use record::rules::Violation;
use record::{Change, version_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::broken_links::{BrokenLink, broken_by};
use super::subject::{Subject, content_of};
use super::{MAX_REPORTED, read};
use crate::id::Address;
use crate::links::Rearrangement;
use crate::truncation::Truncations;
use crate::{Edits, NotebookCall, Operation, SideEffect};

#[derive(Deserialize, JsonSchema, Clone)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    pub notebook: String,
    pub id: String,
    #[serde(alias = "etag")]
    pub base_etag: Option<String>,
}

#[derive(Serialize)]
pub struct Deleted {
    #[serde(flatten)]
    pub address: Address,
    pub path: String,
    pub files: usize,
    pub broken_links: Vec<BrokenLink>,
    pub warnings: Vec<Violation>,
    #[serde(flatten)]
    pub truncations: Truncations,
}

impl Operation for Delete {
    type Output = Deleted;

    fn run(self, call: &NotebookCall<'_>) -> Result<Deleted> {
        let subject = Subject::find(call, &self.notebook, &self.id)?;
        let path = &subject.path;
        if self.base_etag.is_none() && call.view.user.is_person() {
            return delete(call, &subject);
        }
        ensure!(!subject.is_folder(), Failure::invalid(format!("{path} is a folder; delete its files one by one")));
        call.check_writable(path, Kind::File)?;
        let content = content_of(call, path)?;
        let etag = version_of(&content);
        match self.base_etag {
            Some(given) if given.trim().eq_ignore_ascii_case(&etag) => {}
            // No tool shows an attachment's etag, so this error does.
            _ if !is_markdown(path) => {
                let message =
                    format!("{path} has {} bytes; if it is the file to delete, give base_etag {etag}", content.len());
                bail!(Failure::conflict(message).with_details(json!({"current": {"etag": etag}})));
            }
            Some(_) => bail!(read::conflict(call, path, &content, "look at the current version first")?),
            None => bail!(read::missing_etag()),
        }
        let edits =
            Edits { changes: [(path.clone(), Change::replace(Some(&content), None))].into(), ..Edits::default() };
        finish(call, &subject, edits)
    }
}

/// Deletes whatever `subject` holds now. This is for a person, who needs no etag.
pub fn delete(call: &NotebookCall<'_>, subject: &Subject) -> Result<Deleted> {
    let mut edits = Edits::default();
    for file in &subject.files {
        edits.changes.insert(file.clone(), Change::replace(Some(&content_of(call, file)?), None));
    }
    edits.changes.extend(subject.folders.iter().map(|folder| (folder.clone(), Change::RemoveFolder)));
    finish(call, subject, edits)
}

fn finish(call: &NotebookCall<'_>, Subject { path, files, .. }: &Subject, edits: Edits) -> Result<Deleted> {
    let mut rearrangement = Rearrangement::default();
    files.iter().for_each(|file| rearrangement.remove_file(file.clone()));
    let mut broken_links = broken_by(call, &rearrangement, |_| None)?;
    call.staging.stage(SideEffect::Edits(edits))?;

    let mut truncations = Truncations::default();
    if !call.view.user.is_person() {
        truncations.list("broken_links", &mut broken_links, MAX_REPORTED);
    }
    let (address, path) = (Address::of(path), path.to_string());
    Ok(Deleted { address, path, files: files.len(), broken_links, warnings: Vec::new(), truncations })
}
