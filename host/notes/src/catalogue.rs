//! What notebooks and presets there are.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use config::MAX_READ_BYTES;
use config::notebook::{NoteType, NotebookSettings, NotebookStatus};
use errors::Failure;
use gate::{Kind, WsPath, fold};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::arguments::{Describe, NotebooksList, Nothing};
use crate::cuts::Cuts;
use crate::{NotebookCall, Operation};

const TOP_TAGS: usize = 20;
const MAX_TYPES: usize = 200;
/// Of a tag, or of a type that a note gives itself.
const MAX_NAME_BYTES: usize = 200;
const MAX_INDEX_BYTES: usize = 32 << 10;

impl Operation for NotebooksList {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.list_notebooks(self)
    }
}

impl Operation for Describe {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.describe(self)
    }
}

impl Operation for Nothing {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        Ok(call.list_presets(self))
    }
}

impl NotebookCall<'_> {
    /// A person is shown them all.
    pub(super) fn list_notebooks(&self, list: NotebooksList) -> Result<Value> {
        let mut notebooks = Vec::new();
        for folder in self.visible_notebooks() {
            let settings = self.shown_settings(folder.name());
            let is_asked_for = settings.status.is_private() && list.include_own_proposed == Some(true);
            if settings.status == NotebookStatus::Active || is_asked_for || self.view.user.is_person() {
                notebooks.push(self.row(&folder, &settings)?);
            }
        }
        Ok(json!({"count": notebooks.len(), "notebooks": notebooks}))
    }

    pub(super) fn list_presets(&self, Nothing {}: Nothing) -> Value {
        let presets = self.view.user.sharing.presets.iter().map(|preset| {
            json!({"name": preset.name, "description": preset.description, "types": Value::from_iter(preset.types.iter().map(type_row))})
        });
        let presets = Vec::from_iter(presets);
        json!({"count": presets.len(), "presets": presets})
    }

    pub(super) fn describe(&self, Describe { notebook }: Describe) -> Result<Value> {
        ensure!(!notebook.is_empty(), Failure::invalid("notebook is empty; name a folder under okf/"));
        let (folder, settings) = (self.existing_notebook(&notebook)?, self.shown_settings(&notebook));
        let notes = self
            .with_index(|index| index.list(&folder, "", usize::MAX, |hit| self.view.can_read(&hit.path, Kind::File)))?;

        let mut counts = tally(notes.iter().map(|note| &note.summary.kind).filter(|kind| !kind.is_empty()));
        let mut types = Vec::new();
        for kind in &settings.types {
            let used = counts.iter().position(|(name, _)| fold(name) == fold(&kind.name));
            types.push((type_row(kind), used.map_or(0, |position| counts.remove(position).1)));
        }
        let mut cuts = Cuts::default();
        for (name, count) in counts {
            let name = cuts.text("a name in types", name, MAX_NAME_BYTES).into();
            types.push((type_row(&NoteType { name, ..Default::default() }), count));
        }
        cuts.list("types", &mut types, MAX_TYPES);
        let mut tags = tally(notes.iter().flat_map(|note| &note.summary.tags));
        cuts.list("top_tags", &mut tags, TOP_TAGS);
        tags.iter_mut().for_each(|(tag, _)| *tag = cuts.text("a tag in top_tags", tag, MAX_NAME_BYTES));

        let index = Some(folder.join("index.md")?).filter(|file| self.view.can_read(file, Kind::File));
        let index = index.and_then(|file| self.view.files.read(&file, 4 * MAX_READ_BYTES).ok()).unwrap_or_default();
        let index = String::from_utf8_lossy(&index);
        let index = cuts.text("index_md", &index, MAX_INDEX_BYTES);
        let proposals = self.notebooks.state.type_proposals().list()?.into_iter();
        let proposals = proposals.filter(|it| it.notebook == notebook && it.author == self.view.user.key).map(|it| {
            let status = if it.rejection.is_some() { "rejected" } else { "proposed" };
            json!({"name": it.definition.name, "status": status, "rejection_reason": it.rejection})
        });

        let mut row = self.row(&folder, &settings)?;
        row["types"] = types
            .into_iter()
            .map(|(mut row, count)| {
                row["count"] = count.into();
                row
            })
            .collect();
        row["top_tags"] = tags.into_iter().map(|(tag, count)| json!({"tag": tag, "count": count})).collect();
        row["index_md"] = json!((!index.is_empty()).then(|| self.marker.block(index)));
        (row["preset"], row["created"]) = (json!(settings.preset), json!(settings.created));
        (row["own_type_proposals"], row["notice"]) = (proposals.collect(), json!(self.marker.notice()));
        Ok(cuts.add_to(row))
    }

    fn row(&self, folder: &WsPath, settings: &NotebookSettings) -> Result<Value> {
        let mut ages = self.with_index(|index| index.ages(folder))?;
        ages.retain(|(path, _)| self.view.can_read(path, Kind::File));
        Ok(json!({
            "slug": folder.name(),
            "name": if settings.name.is_empty() { folder.name() } else { &settings.name },
            "description": settings.description,
            "scope": settings.scope,
            "types": Vec::from_iter(settings.types.iter().map(|kind| &kind.name)),
            "note_count": ages.len(),
            "last_modified": ages.iter().map(|(_, seconds)| *seconds).max().and_then(|it| Timestamp::from_second(it).ok()),
            "status": settings.status,
            "rejection_reason": settings.rejection_reason.as_ref().filter(|_| settings.status == NotebookStatus::Rejected),
        }))
    }
}

fn type_row(kind: &NoteType) -> Value {
    let NoteType { name, description, dir, fields, required, stale_after } = kind;
    let [fields, required] = [fields, required].map(|keys| keys.as_deref().unwrap_or_default());
    let dir = dir.as_deref().unwrap_or_default();
    json!({"name": name, "description": description, "dir": dir, "fields": fields, "required": required, "stale_after": stale_after})
}

/// The commonest first, in any letter case.
fn tally<'a>(words: impl Iterator<Item = &'a String>) -> Vec<(&'a str, usize)> {
    let mut counts = BTreeMap::new();
    words.for_each(|word| counts.entry(fold(word)).or_insert((word.as_str(), 0)).1 += 1);
    let mut counts = Vec::from_iter(counts.into_values());
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}
