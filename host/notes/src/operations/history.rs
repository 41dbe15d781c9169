//! Lists recent changes, and one note's versions.

use anyhow::Result;
use base::secrets;
use config::{MAX_READ_BYTES, parse_span};
use errors::Failure;
use gate::{Access, Kind, fold};
use jiff::Timestamp;
use record::state::FileChange;
use record::{Past, Revision, diff, outside, person_in};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{bad_cursor, limit, visible_history};
use crate::dates::parse_date_in;
use crate::id::Address;
use crate::truncation::Truncations;
use crate::{NotebookCall, Operation};

/// All the diffs in one result share this much room.
const MAX_DIFF_BYTES: usize = 200_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recent {
    pub notebook: Option<String>,
    /// A date, or a span like `7d`.
    pub since: Option<String>,
    pub by: Option<String>,
    pub asked_by: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Serialize)]
pub struct RecentChanges {
    pub count: usize,
    pub changes: Vec<ShownChange>,
    pub next_cursor: Option<String>,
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
    pub asked_by: Option<String>,
    pub at: Option<Timestamp>,
    pub commit: String,
}

impl From<Revision> for ShownChange {
    fn from(revision: Revision) -> Self {
        Self {
            note: Address::of(&revision.path),
            change: change_of(&revision),
            moved_from: revision.moved_from.as_ref().map(Address::of),
            asked_by: revision.asked_by.as_deref().map(|asker| person_in(asker).into()),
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
        let place =
            |cursor: &str| cursor.split_once('_').and_then(|(time, seq)| time.parse().ok().zip(seq.parse().ok()));
        let before = match self.cursor.as_deref() {
            None | Some("") => (i64::MAX, 0),
            Some(cursor) => place(cursor).ok_or_else(bad_cursor)?,
        };
        let is_wanted = |it: &Revision| it.path.below(&folder).is_some() && is_from(it, &self.by, &self.asked_by);
        let mut revisions = visible_history::revisions_since(call, since, before, limit + 1, is_wanted)?;
        let last = revisions.get(limit - 1).filter(|_| revisions.len() > limit);
        let next_cursor = last.map(|(seq, revision)| format!("{}_{seq}", revision.seconds));
        let mut truncations = Truncations::default();
        truncations.page("changes", &mut revisions, limit);
        observe_former_names(call, revisions.iter().map(|(_, revision)| revision))?;
        let changes: Vec<_> = revisions.into_iter().map(|(_, revision)| revision.into()).collect();
        Ok(RecentChanges { count: changes.len(), changes, next_cursor, truncations })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct History {
    pub notebook: String,
    pub id: String,
    pub by: Option<String>,
    pub asked_by: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Serialize)]
pub struct NoteHistory {
    #[serde(flatten)]
    pub note: Address,
    pub count: usize,
    pub versions: Vec<ShownVersion>,
    pub next_cursor: Option<String>,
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
        let path = call.path_of(&self.notebook, &self.id)?;
        let limit = limit(self.limit, 10)?;
        call.existing_notebook(&self.notebook)?;
        call.view.check(Access::Read, &path, Kind::File)?;
        if !visible_history::exists(call, &path) {
            // This fails with an error that says which note was probably meant.
            call.fetch(&self.notebook, &self.id)?;
        }
        let past = Past::open(call.notebooks.workspace.root())?;
        let cursor = self.cursor.as_ref().filter(|cursor| !cursor.is_empty());
        // What the caller may see is decided from the newest version back, so every page starts there.
        let most =
            if cursor.or(self.by.as_ref()).or(self.asked_by.as_ref()).is_some() { usize::MAX } else { limit + 1 };
        let mut revisions = visible_history::revisions_of(call, &past, &path, most)?;
        if let Some(commit) = cursor {
            revisions.drain(..=revisions.iter().position(|it| it.commit == *commit).ok_or_else(bad_cursor)?);
        }
        revisions.retain(|revision| is_from(revision, &self.by, &self.asked_by));
        let next_cursor = revisions.get(limit - 1).filter(|_| revisions.len() > limit).map(|it| it.commit.clone());
        let mut truncations = Truncations::default();
        truncations.page("versions", &mut revisions, limit);

        let (mut versions, mut room) = (Vec::new(), MAX_DIFF_BYTES);
        for revision in revisions {
            let change = if room == 0 { None } else { texts_of(&past, &revision)? };
            observe_texts(call, &change);
            let diff =
                change.map(|change| diff::of_file(&change, diff::TIMEOUT / 20)).filter(|diff| diff.len() <= room);
            // A diff that doesn't fit halves the room, so that only a few such diffs are ever computed.
            room = diff.as_ref().map_or(room / 2, |diff| room - diff.len());
            let diff = diff.map(|diff| call.marker.block(&secrets::redact(&diff)));
            versions.push(ShownVersion { change: revision.into(), diff });
        }
        let note = Address::of(&path);
        Ok(NoteHistory {
            note,
            count: versions.len(),
            versions,
            next_cursor,
            notice: call.marker.notice(),
            truncations,
        })
    }
}

/// A note that has been removed or renamed has no mark on disk, but its old name is shown.
fn observe_former_names<'a>(call: &NotebookCall<'_>, revisions: impl Iterator<Item = &'a Revision>) -> Result<()> {
    let is_gone =
        |revision: &&Revision| revision.moved_from.is_some() || !visible_history::exists(call, &revision.path);
    let gone = Vec::from_iter(revisions.filter(is_gone));
    if gone.is_empty() {
        return Ok(());
    }
    let past = Past::open(call.notebooks.workspace.root())?;
    gone.into_iter().try_for_each(|revision| texts_of(&past, revision).map(|texts| observe_texts(call, &texts)))
}

/// An old version keeps its mark, although the note may have been verified since.
fn observe_texts(call: &NotebookCall<'_>, change: &Option<FileChange>) {
    if let Some(FileChange { path, before, after }) = change {
        before.iter().chain(after).for_each(|text| outside::observe(call.view, path, text));
    }
}

fn parse_since(call: &NotebookCall<'_>, text: &str) -> Result<Timestamp, Failure> {
    parse_date_in(&call.view.zone(), text)
        .or_else(|| Timestamp::now().checked_sub(parse_span(text)?).ok())
        .ok_or_else(|| Failure::invalid("since must be like 2027-01-31, 2027-01-31T09:00:00Z, 12h or 7d"))
}

fn is_from(revision: &Revision, by: &Option<String>, asked_by: &Option<String>) -> bool {
    // An asker is spelt as in `cli:sam`, `cli:sam as kim` or `kim (slack:U123)`, and any of their own names will do.
    let has_asked = |name: &String| {
        let Some(asker) = revision.asked_by.as_deref() else { return false };
        let contact = asker.split_once(" (").map_or(asker, |(_, contact)| contact.trim_end_matches(')'));
        let handle = contact.split_once(':').map_or(contact, |(_, handle)| handle);
        let name = fold(name.trim().trim_start_matches('@'));
        [person_in(asker), asker, contact, handle].into_iter().any(|known| fold(known) == name)
    };
    // `by` may have a version after a slash, as a note's `generated.by` has, or be one of a person's names.
    let has_written = |name: &String| {
        let (author, name) = (fold(&revision.author), fold(name.trim().split('/').next().unwrap_or_default()));
        author == name || author.split_whitespace().any(|word| word == name)
    };
    // A person who commits by hand has asked nobody, but it is still their doing.
    let is_by_hand = !revision.is_by_agent && revision.asked_by.is_none();
    by.as_ref().is_none_or(|name| has_written(name) || has_asked(name))
        && asked_by.as_ref().is_none_or(|name| has_asked(name) || (is_by_hand && has_written(name)))
}

pub fn change_of(revision: &Revision) -> &'static str {
    match revision {
        Revision { moved_from: Some(_), .. } => "moved",
        Revision { is_relink: true, .. } => "relinked",
        Revision { before: None, .. } => "added",
        Revision { after: None, .. } => "removed",
        _ => "updated",
    }
}

/// Returns `None` if either version is too large to read.
pub fn texts_of(past: &Past, revision: &Revision) -> Result<Option<FileChange>> {
    past.change(&revision.path, [&revision.before, &revision.after], MAX_READ_BYTES)
}
