//! Lists recent changes, and one note's versions.

use anyhow::Result;
use base::secrets;
use config::parse_span;
use errors::Failure;
use gate::{Access, Kind, fold};
use jiff::Timestamp;
use record::state::FileChange;
use record::{Past, Revision, diff};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{limit, visible_history};
use crate::id::Address;
use crate::note::parse_date_in;
use crate::truncation::Truncations;
use crate::{NotebookCall, Operation, id};

/// All the diffs in one result share this much room.
const MAX_DIFF_BYTES: usize = 200_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recent {
    pub notebook: Option<String>,
    /// A date, a time, or a span such as `7d`.
    pub since: Option<String>,
    /// Only this author's changes.
    pub by: Option<String>,
    /// At most 200.
    pub limit: Option<usize>,
}

#[derive(Serialize)]
pub struct RecentChanges {
    pub count: usize,
    pub changes: Vec<ShownChange>,
    #[serde(flatten)]
    pub truncations: Truncations,
}

#[derive(Serialize)]
pub struct ShownChange {
    #[serde(flatten)]
    pub note: Address,
    pub change: &'static str,
    pub moved_from: Option<Address>,
    pub by: String,
    pub at: Option<Timestamp>,
    pub commit: String,
}

impl From<Revision> for ShownChange {
    fn from(revision: Revision) -> Self {
        Self {
            note: Address::of(&revision.path),
            change: change_of(&revision),
            moved_from: revision.moved_from.as_ref().map(Address::of),
            by: revision.author,
            at: Timestamp::from_second(revision.seconds).ok(),
            commit: revision.commit,
        }
    }
}

impl Operation for Recent {
    type Output = RecentChanges;

    fn run(self, call: &NotebookCall<'_>) -> Result<RecentChanges> {
        let folder = call.existing_notebook(self.notebook.as_deref().unwrap_or_default())?;
        let since = match &self.since {
            Some(text) => parse_since(call, text)?.as_second(),
            None => i64::MIN,
        };
        let limit = limit(self.limit, 20)?;
        let is_wanted = |revision: &Revision| {
            revision.path.below(&folder).is_some() && self.by.as_deref().is_none_or(|by| is_by(revision, by))
        };
        let mut revisions = visible_history::revisions_since(call, since, limit + 1, is_wanted)?;
        let mut truncations = Truncations::default();
        truncations.page("changes", &mut revisions, limit);
        let changes: Vec<_> = revisions.into_iter().map(ShownChange::from).collect();
        Ok(RecentChanges { count: changes.len(), changes, truncations })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct History {
    pub notebook: String,
    pub id: String,
    /// At most 200.
    pub limit: Option<usize>,
}

#[derive(Serialize)]
pub struct NoteHistory {
    #[serde(flatten)]
    pub note: Address,
    pub count: usize,
    pub versions: Vec<ShownVersion>,
    pub notice: Option<String>,
    #[serde(flatten)]
    pub truncations: Truncations,
}

#[derive(Serialize)]
pub struct ShownVersion {
    #[serde(flatten)]
    pub change: ShownChange,
    /// It is absent if it is too large.
    pub diff: Option<String>,
}

impl Operation for History {
    type Output = NoteHistory;

    fn run(self, call: &NotebookCall<'_>) -> Result<NoteHistory> {
        let path = id::path_of(&self.notebook, &self.id)?;
        let limit = limit(self.limit, 10)?;
        call.existing_notebook(&self.notebook)?;
        call.view.check(Access::Read, &path, Kind::File)?;
        if !visible_history::exists(call, &path) {
            // This fails with an error that says which note was probably meant.
            call.fetch(&self.notebook, &self.id)?;
        }
        let past = Past::open(&call.notebooks.root)?;
        let mut revisions = visible_history::revisions_of(call, &past, &path, limit + 1)?;
        let mut truncations = Truncations::default();
        truncations.page("versions", &mut revisions, limit);

        let (mut versions, mut room) = (Vec::new(), MAX_DIFF_BYTES);
        for revision in revisions {
            let diff = if room == 0 { None } else { diff_of(&past, &revision)? };
            let diff = diff.filter(|diff| diff.len() <= room);
            // A diff that doesn't fit halves the room, so that only a few such diffs are ever computed.
            room = diff.as_ref().map_or(room / 2, |diff| room - diff.len());
            let diff = diff.map(|diff| call.marker.block(&secrets::redact(&diff)));
            versions.push(ShownVersion { change: revision.into(), diff });
        }
        let note = Address::of(&path);
        Ok(NoteHistory { note, count: versions.len(), versions, notice: call.marker.notice(), truncations })
    }
}

fn parse_since(call: &NotebookCall<'_>, text: &str) -> Result<Timestamp, Failure> {
    parse_date_in(&call.view.zone(), text)
        .or_else(|| Timestamp::now().checked_sub(parse_span(text)?).ok())
        .ok_or_else(|| Failure::invalid("since must be like 2027-01-31, 2027-01-31T09:00:00Z, 12h or 7d"))
}

/// `by` may have a version after a slash, as a note's `generated.by` has.
fn is_by(revision: &Revision, by: &str) -> bool {
    let author = fold(&revision.author);
    author == fold(by) || by.split_once('/').is_some_and(|(name, _)| author == fold(name))
}

pub fn change_of(revision: &Revision) -> &'static str {
    match revision {
        Revision { moved_from: Some(_), .. } => "moved",
        Revision { before: None, .. } => "added",
        Revision { after: None, .. } => "removed",
        _ => "updated",
    }
}

/// Returns `None` if either version is too large to read.
pub fn diff_of(past: &Past, revision: &Revision) -> Result<Option<String>> {
    let mut change = FileChange { path: revision.path.clone(), before: None, after: None };
    for (blob, side) in [(&revision.before, &mut change.before), (&revision.after, &mut change.after)] {
        if let Some(blob) = blob {
            let Some(content) = past.content(blob)? else { return Ok(None) };
            *side = Some(content);
        }
    }
    Ok(Some(diff::of_file(&change, diff::TIMEOUT / 20)))
}
