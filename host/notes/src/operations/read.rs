//! Reads one note, with its links in both directions.

use access::Need;
use anyhow::Result;
use errors::Failure;
use formats::Fields;
use formats::okf::is_note;
use gate::WsPath;
use indexmap::IndexSet;
use record::rules::Violation;
use record::stamp::Verification;
use record::{Version, version_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::read_attachment;
use crate::id::Address;
use crate::links::{Link, Reference, Resolver, SUCCESSOR, Style};
use crate::note::Note;
use crate::truncation::Truncations;
use crate::{NotebookCall, Operation, SideEffect, links, tools};

pub(super) const MAX_LINKS: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// A folder directly under okf/.
    pub notebook: String,
    /// Its path there, like `/retries`.
    pub id: String,
}

#[derive(Serialize)]
pub struct FullNote {
    #[serde(flatten)]
    pub address: Address,
    pub path: String,
    pub etag: Version,
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<Address>,
    pub stale: bool,
    pub verification: Verification,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<String>,
    pub generated: Value,
    pub frontmatter: Value,
    pub notice: Option<String>,
    pub body: String,
    pub links: Links,
    pub warnings: Vec<Violation>,
    #[serde(flatten)]
    pub truncations: Truncations,
}

#[derive(Serialize)]
pub struct Links {
    pub outgoing: Vec<Address>,
    pub incoming: Vec<Address>,
}

impl Operation for Read {
    type Output = FullNote;

    fn run(self, call: &NotebookCall<'_>) -> Result<FullNote> {
        if let Some((attachment, start)) = read_attachment::find(call, &self.notebook, &self.id) {
            return read_attachment::show(call, &attachment, start);
        }
        let (path, bytes) = call.fetch(&self.notebook, &self.id)?;
        let note = show(call, &path, &bytes)?;
        call.staging.stage(SideEffect::Read(path, note.etag.clone()))?;
        Ok(note)
    }
}

pub fn show(call: &NotebookCall<'_>, path: &WsPath, bytes: &[u8]) -> Result<FullNote> {
    let Note { summary, fields, body, problem, .. } = Note::parse(path, bytes);
    let (mut links, successor) = call.with_links(|resolver| {
        Ok((visible_links(call, resolver, path, bytes)?, successor(resolver, path, &fields)?))
    })?;
    let mut truncations = Truncations::default();
    truncations.list("links.outgoing", &mut links.outgoing, MAX_LINKS);
    truncations.list("links.incoming", &mut links.incoming, MAX_LINKS);

    let mut warnings = Vec::new();
    warnings.extend(problem.map(|problem| Violation::warning(problem.rule, problem.message)));
    warnings.extend(summary.verification_warning());
    Ok(FullNote {
        address: Address::of(path),
        path: path.to_string(),
        etag: version_of(bytes),
        stale: summary.is_stale(),
        kind: summary.kind,
        title: call.marker.line(&summary.title),
        status: summary.status,
        superseded_by: successor.as_ref().map(Address::of),
        verification: summary.verification,
        outside: summary.outside,
        generated: summary.frontmatter["generated"].clone(),
        frontmatter: summary.frontmatter,
        notice: call.marker.notice(),
        body: call.marker.block(&body),
        links,
        warnings,
        truncations,
    })
}

pub(super) fn missing_etag() -> Failure {
    Failure::invalid(format!("base_etag is needed; take it from {}", tools::READ.name))
}

/// The error for an etag that is out of date. It includes the current note, if the caller may read it, to save a call.
pub(super) fn conflict(call: &NotebookCall<'_>, path: &WsPath, bytes: &[u8], advice: &str) -> Result<Failure> {
    let current = if call.view.user.has(Need::Read) {
        call.to_json(show(call, path, bytes)?)?
    } else {
        json!({"etag": version_of(bytes)})
    };
    let message = format!("{path} has changed since it was read; {advice}");
    Ok(Failure::conflict(message).with_details(json!({"current": current})))
}

fn visible_links(call: &NotebookCall<'_>, resolver: &Resolver<'_>, path: &WsPath, bytes: &[u8]) -> Result<Links> {
    let mut outgoing = IndexSet::new();
    for Link { reference, .. } in links::find(path, &links::as_text(bytes)) {
        // A link to a note that isn't written yet is a link too.
        let unwritten = || reference.literal_path(path).filter(|target| is_note(target) && call.can_read(target));
        match resolver.resolve(path, &reference)? {
            Some(found) => outgoing.extend((!found.is_folder).then_some(found.path)),
            None => outgoing.extend(unwritten()),
        }
    }
    Ok(Links {
        outgoing: outgoing.iter().map(Address::of).collect(),
        incoming: resolver.backlinks(path)?.iter().map(Address::of).collect(),
    })
}

/// The note that the frontmatter names as this one's replacement, by a path or by a link.
pub fn successor(resolver: &Resolver<'_>, path: &WsPath, fields: &Fields) -> Result<Option<WsPath>> {
    let Some(text) = fields.text(SUCCESSOR) else { return Ok(None) };
    let linked = links::find(path, &text).into_iter().next().map(|link| link.reference);
    let reference = linked.unwrap_or(Reference { style: Style::Url, target: text });
    Ok(resolver.resolve(path, &reference)?.filter(|found| !found.is_folder).map(|found| found.path))
}
