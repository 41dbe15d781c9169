//! `notebook_recent` and `notebook_history`. The past passes the gate under every name that a note has had since.
//!
//! Git can't tell a note that was deleted from one that was moved out of sight, so an agent gets the text of neither.
//! Nor does it get what a person has replaced with a stub.

use std::collections::HashSet;

use anyhow::Result;
use base::secrets;
use config::notebook::NotebookSettings;
use config::{MAX_READ_BYTES, parse_span};
use errors::Failure;
use formats::Document;
use formats::okf::notebook_of;
use gate::{Access, Kind, WsPath, fold};
use jiff::Timestamp;
use record::state::FileChange;
use record::{Past, Revision, diff};
use serde_json::{Value, json};

use crate::arguments::{History, Recent};
use crate::call::limit;
use crate::cuts::Cuts;
use crate::index::Index;
use crate::note::moment_in;
use crate::revisions::{Fate, Numbered};
use crate::{NotebookCall, Operation, id};

/// For all of one answer's diffs together.
const MAX_DIFF_BYTES: usize = 200_000;

impl Operation for Recent {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.recent(self)
    }
}

impl Operation for History {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.history(self)
    }
}

impl NotebookCall<'_> {
    pub(super) fn recent(&self, recent: Recent) -> Result<Value> {
        let folder = self.existing_notebook(recent.notebook.as_deref().unwrap_or_default())?;
        let since = recent.since.as_deref().map(|text| {
            let since =
                moment_in(&self.view.zone(), text).or_else(|| Timestamp::now().checked_sub(parse_span(text)?).ok());
            since.ok_or_else(|| Failure::invalid("since must be like 2027-01-31, 2027-01-31T09:00:00Z, 12h or 7d"))
        });
        let (since, limit) = (since.transpose()?.map_or(i64::MIN, Timestamp::as_second), limit(recent.limit, 20)?);
        let is_wanted = |it: &Revision| {
            it.path.below(&folder).is_some()
                && recent.by.as_deref().is_none_or(|by| {
                    [by, by.split('/').next().unwrap_or(by)].into_iter().any(|by| fold(by) == fold(&it.author))
                })
        };
        let (mut revisions, mut cuts) = (self.revisions_since(since, limit + 1, is_wanted)?, Cuts::default());
        cuts.page("changes", &mut revisions, limit);
        let changes: Vec<_> = revisions.iter().map(|it| self.describe_revision(it)).collect();
        Ok(cuts.add_to(json!({"count": changes.len(), "changes": changes})))
    }

    pub(super) fn revisions_since(
        &self,
        since: i64,
        limit: usize,
        is_wanted: impl Fn(&Revision) -> bool,
    ) -> Result<Vec<Revision>> {
        let past = Past::open(&self.notebooks.root)?;
        self.notebooks.with_history(&self.view.files, Some(&past), |index| {
            let found = index.revisions_since(since, limit, |it| is_wanted(&it.1) && self.may_recall(index, it))?;
            Ok(found.into_iter().map(|(_, revision)| self.less_hidden_origin(revision)).collect())
        })
    }

    pub(super) fn history(&self, history: History) -> Result<Value> {
        let (path, limit) = (id::path_of(&history.notebook, &history.id)?, limit(history.limit, 10)?);
        self.existing_notebook(&history.notebook)?;
        self.view.check(Access::Read, &path, Kind::File)?;
        if !self.is_there(&path) {
            // This says which note was probably meant.
            self.fetch(&history.notebook, &history.id)?;
        }
        let past = Past::open(&self.notebooks.root)?;
        let mut revisions = self.notebooks.with_history(&self.view.files, Some(&past), |index| {
            // Beyond a removal lies another note that had this name.
            let is_open = |it: &Numbered| {
                it.1.after.is_some() && self.may_recall(index, it) && !self.replaces_hidden_text(index, &it.1)
            };
            let open = index.lineage(&path, i64::MAX).take_while(|it| it.as_ref().map_or(true, is_open));
            open.take(limit + 1).map(|it| Ok(self.less_hidden_origin(it?.1))).collect::<Result<Vec<_>>>()
        })?;

        revisions.truncate(self.count_since_stub(&past, &path, &revisions)?);

        let (mut room, mut cuts) = (MAX_DIFF_BYTES, Cuts::default());
        cuts.page("versions", &mut revisions, limit);
        let versions = revisions.iter().map(|revision| {
            let diff = if room == 0 { None } else { diff_of(&past, revision)? }.filter(|diff| diff.len() <= room);
            room = diff.as_ref().map_or(room / 2, |diff| room - diff.len());
            let mut version = self.describe_revision(revision);
            version["diff"] = json!(diff.map(|diff| self.marker.block(&secrets::redact(&diff))));
            Ok(version)
        });
        let (versions, (notebook, id)) = (versions.collect::<Result<Vec<_>>>()?, id::address_of(&path));
        Ok(
            cuts.add_to(json!({"notebook": notebook, "id": id, "count": versions.len(), "versions": versions, "notice": self.marker.notice()})),
        )
    }

    fn may_recall(&self, index: &Index, (seq, revision): &Numbered) -> bool {
        // A proposal's past opens with its approval, and not to whoever takes its slug after it is deleted.
        let is_still_theirs = |proposer: &String| {
            let settings =
                notebook_of(&revision.path).and_then(|slug| NotebookSettings::load(&self.view.files, slug).ok()?);
            self.view.user.is_person()
                || settings.and_then(|it| it.created).is_some_and(|origin| origin.by == *proposer)
        };
        let is_in_sight = |Fate { names, removed }| {
            names.iter().all(|name| self.could_read(name))
                && match removed {
                    Some(blob) => !self.has_hidden_copy(index, &blob),
                    None => self.is_there(names.last().unwrap_or(&revision.path)),
                }
        };
        self.could_read(&revision.path)
            && revision.proposer.as_ref().is_none_or(is_still_theirs)
            && index.fate(&revision.path, *seq).is_ok_and(is_in_sight)
    }

    /// As when a note is moved out of sight, and a line that says so is left in its place.
    fn replaces_hidden_text(&self, index: &Index, revision: &Revision) -> bool {
        let is_edit = revision.moved_from.is_none();
        is_edit && revision.before.as_ref().is_some_and(|blob| self.has_hidden_copy(index, blob))
    }

    /// How many of `revisions`, newest first, came after a person last left a stub in the note's place.
    fn count_since_stub(&self, past: &Past, path: &WsPath, revisions: &[Revision]) -> Result<usize> {
        let text = |blob: &Option<String>| blob.as_ref().map_or(Ok(None), |blob| past.content(blob));
        let is_cut = |before: Option<Vec<u8>>, after: Option<Vec<u8>>| {
            before.zip(after).is_some_and(|(before, after)| is_stub_of(&before, &after))
        };
        let Some(latest) = revisions.first() else { return Ok(0) };
        if is_cut(text(&latest.after)?, self.view.files.read(path, MAX_READ_BYTES).ok()) {
            return Ok(0);
        }
        for (count, revision) in revisions.iter().enumerate() {
            // An agent that overwrote a note by mistake must be able to find the old text.
            if !past.is_by_agent(&revision.commit)? && is_cut(text(&revision.before)?, text(&revision.after)?) {
                return Ok(count);
            }
        }
        Ok(revisions.len())
    }

    fn has_hidden_copy(&self, index: &Index, blob: &str) -> bool {
        !index.paths_with(blob).is_ok_and(|paths| paths.iter().all(|path| self.could_read(path)))
    }

    fn is_there(&self, path: &WsPath) -> bool {
        self.view.files.metadata(path).is_ok_and(|it| it.is_file())
    }

    fn could_read(&self, path: &WsPath) -> bool {
        self.view.can_read(path, Kind::File)
    }

    /// A note that came from a denied place seems to have been new.
    fn less_hidden_origin(&self, revision: Revision) -> Revision {
        match revision.moved_from.as_ref().is_none_or(|from| self.could_read(from)) {
            true => revision,
            false => Revision { moved_from: None, before: None, ..revision },
        }
    }

    fn describe_revision(&self, revision: &Revision) -> Value {
        let (notebook, id) = id::address_of(&revision.path);
        json!({
            "notebook": notebook,
            "id": id,
            "change": change_of(revision),
            "moved_from": revision.moved_from.as_ref().map(id::address),
            "by": revision.author,
            "at": Timestamp::from_second(revision.seconds).ok(),
            "commit": revision.commit,
        })
    }
}

/// Whether the body has become shorter, and kept under a quarter of its words. A few words are too few to tell by.
fn is_stub_of(before: &[u8], after: &[u8]) -> bool {
    let texts = [before, after].map(String::from_utf8_lossy);
    let [old, new] = texts.each_ref().map(|text| Vec::from_iter(Document::split(text).body.split_whitespace()));
    let left: HashSet<_> = new.iter().collect();
    old.len() >= 5 && new.len() < old.len() && old.iter().filter(|word| left.contains(word)).count() * 4 < old.len()
}

pub fn change_of(revision: &Revision) -> &'static str {
    match revision {
        Revision { moved_from: Some(_), .. } => "moved",
        Revision { before: None, .. } => "added",
        Revision { after: None, .. } => "removed",
        _ => "updated",
    }
}

/// `None` if either side is too large.
pub fn diff_of(past: &Past, revision: &Revision) -> Result<Option<String>> {
    let side =
        |blob: &Option<String>| blob.as_ref().map_or(Ok(Some(None)), |blob| past.content(blob).map(|it| it.map(Some)));
    let change = side(&revision.before)?.zip(side(&revision.after)?);
    Ok(change.map(|(before, after)| {
        diff::of_file(&FileChange { path: revision.path.clone(), before, after }, diff::PATIENCE / 20)
    }))
}
