//! Reads one note, with its links in both directions.

use anyhow::Result;
use gate::WsPath;
use indexmap::IndexSet;
use record::rules::Violation;
use record::stamp::Verification;
use record::{Version, version_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::id::Address;
use crate::links::Target;
use crate::note::Note;
use crate::truncation::Truncations;
use crate::{NotebookCall, Operation, SideEffect, links};

const MAX_LINKS: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// A folder directly under okf/.
    pub notebook: String,
    /// The note's path in the notebook, such as `/retry-policy`.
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
    pub stale: bool,
    pub verification: Verification,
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
        let (path, bytes) = call.fetch(&self.notebook, &self.id)?;
        let note = show(call, &path, &bytes)?;
        call.staging.stage(SideEffect::Read(path, note.etag.clone()))?;
        Ok(note)
    }
}

pub fn show(call: &NotebookCall<'_>, path: &WsPath, bytes: &[u8]) -> Result<FullNote> {
    let Note { summary, body, problem, .. } = Note::parse(path, bytes);
    let mut links = visible_links(call, path, &body)?;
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
        verification: summary.verification,
        generated: summary.frontmatter["generated"].clone(),
        frontmatter: summary.frontmatter,
        notice: call.marker.notice(),
        body: call.marker.block(&body),
        links,
        warnings,
        truncations,
    })
}

fn visible_links(call: &NotebookCall<'_>, path: &WsPath, body: &str) -> Result<Links> {
    let targets = links::targets(path, body);
    let (outgoing, mut incoming) = call.with_index(|index| {
        let mut outgoing = IndexSet::new();
        for target in &targets {
            let mut candidates = index.resolve(target)?;
            // A link to a note that isn't written yet is a link too.
            if let Target::Path(paths) = target {
                candidates.extend_from_slice(paths);
            }
            outgoing.extend(candidates.into_iter().find(|path| call.can_read(path)));
        }
        Ok((outgoing, index.linking_to(path)?))
    })?;
    incoming.retain(|path| call.can_read(path));
    Ok(Links {
        outgoing: outgoing.iter().map(Address::of).collect(),
        incoming: incoming.iter().map(Address::of).collect(),
    })
}
