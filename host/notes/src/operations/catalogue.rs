//! Lists the notebooks and the presets, and describes one notebook.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use config::MAX_READ_BYTES;
use config::notebook::{CreatedBy, NoteType, NotebookSettings, NotebookStatus};
use formats::okf::DEFAULT_TYPE;
use gate::{WsPath, fold};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::require_notebook;
use crate::truncation::Truncations;
use crate::{Hit, NotebookCall, Operation};

const TOP_TAGS: usize = 20;
const MAX_TYPES: usize = 200;
/// The longest tag or type name that is shown. A person's note can have one of any length.
const MAX_NAME_BYTES: usize = 200;
const MAX_INDEX_BYTES: usize = 32 << 10;

#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
pub struct ListNotebooks {
    pub include_own_proposed: Option<bool>,
}

#[derive(Serialize)]
pub struct NotebookList {
    pub count: usize,
    pub notebooks: Vec<NotebookSummary<String>>,
}

/// A list gives each type as its name, and a description gives it in full.
#[derive(Serialize)]
pub struct NotebookSummary<Type> {
    pub slug: String,
    pub name: String,
    pub description: String,
    pub scope: String,
    pub types: Vec<Type>,
    pub note_count: usize,
    pub last_modified: Option<Timestamp>,
    pub status: NotebookStatus,
    pub rejection_reason: Option<String>,
}

impl Operation for ListNotebooks {
    type Output = NotebookList;

    fn run(self, call: &NotebookCall<'_>) -> Result<NotebookList> {
        let mut notebooks = Vec::new();
        for folder in call.visible_notebooks() {
            let settings = call.shown_settings(folder.name());
            let is_asked_for = settings.status.is_private() && self.include_own_proposed == Some(true);
            if settings.status == NotebookStatus::Active || is_asked_for || call.view.user.is_person() {
                let types = settings.types.iter().map(|kind| kind.name.clone()).collect();
                notebooks.push(summarise(call, &folder, &settings, types)?);
            }
        }
        Ok(NotebookList { count: notebooks.len(), notebooks })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DescribeNotebook {
    pub notebook: String,
}

#[derive(Serialize)]
pub struct NotebookDescription {
    #[serde(flatten)]
    pub summary: NotebookSummary<CountedType>,
    pub top_tags: Vec<CountedTag>,
    pub index_md: Option<String>,
    pub preset: Option<String>,
    pub created: Option<CreatedBy>,
    pub own_type_proposals: Vec<OwnProposal>,
    pub notice: Option<String>,
    #[serde(flatten)]
    pub truncations: Truncations,
}

#[derive(Serialize)]
pub struct CountedType {
    #[serde(flatten)]
    pub definition: ShownType,
    pub count: usize,
}

#[derive(Serialize)]
pub struct CountedTag {
    pub tag: String,
    pub count: usize,
}

#[derive(Serialize)]
pub struct OwnProposal {
    pub name: String,
    pub status: &'static str,
    pub rejection_reason: Option<String>,
}

impl Operation for DescribeNotebook {
    type Output = NotebookDescription;

    fn run(self, call: &NotebookCall<'_>) -> Result<NotebookDescription> {
        require_notebook(&self.notebook)?;
        let folder = call.existing_notebook(&self.notebook)?;
        let settings = call.shown_settings(&self.notebook);
        let notes = call.with_index(|index| index.list(&folder, "", usize::MAX, |hit| call.can_read(&hit.path)))?;

        // Of each note, only its tags and any type of its own are shown.
        let is_plain_type = |kind: &str| kind == DEFAULT_TYPE || settings.find_type(kind).is_some();
        for note in notes.iter().filter(|note| !note.summary.tags.is_empty() || !is_plain_type(&note.summary.kind)) {
            call.view.exposure.add_held(&note.path, &note.outside(&call.view.files));
        }

        let mut truncations = Truncations::default();
        let types = count_types(&settings.types, &notes, &mut truncations);
        let top_tags = count_tags(&notes, &mut truncations);
        let index = read_index_page(call, &folder)?;
        let index = truncations.text("index_md", &index, MAX_INDEX_BYTES);
        Ok(NotebookDescription {
            summary: summarise(call, &folder, &settings, types)?,
            top_tags,
            index_md: (!index.is_empty()).then(|| call.marker.block(index)),
            preset: settings.preset,
            created: settings.created,
            own_type_proposals: own_proposals(call, &self.notebook)?,
            notice: call.marker.notice(),
            truncations,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListPresets {}

#[derive(Serialize)]
pub struct PresetList {
    pub count: usize,
    pub presets: Vec<ShownPreset>,
}

#[derive(Serialize)]
pub struct ShownPreset {
    pub name: String,
    pub description: String,
    pub types: Vec<ShownType>,
}

impl Operation for ListPresets {
    type Output = PresetList;

    fn run(self, call: &NotebookCall<'_>) -> Result<PresetList> {
        let presets = call.view.user.sharing.presets.iter().map(|preset| ShownPreset {
            name: preset.name.clone(),
            description: preset.description.clone(),
            types: preset.types.iter().cloned().map(ShownType::from).collect(),
        });
        Ok(PresetList { count: presets.len(), presets: presets.collect() })
    }
}

/// A type with every key present, unlike in a settings file.
#[derive(Serialize, Default)]
pub struct ShownType {
    pub name: String,
    pub description: String,
    pub dir: String,
    pub fields: Vec<String>,
    pub required: Vec<String>,
    pub stale_after: Option<String>,
}

impl From<NoteType> for ShownType {
    fn from(kind: NoteType) -> Self {
        Self {
            name: kind.name,
            description: kind.description,
            dir: kind.dir.unwrap_or_default(),
            fields: kind.fields.unwrap_or_default(),
            required: kind.required.unwrap_or_default(),
            stale_after: kind.stale_after,
        }
    }
}

fn summarise<Type>(
    call: &NotebookCall<'_>,
    folder: &WsPath,
    settings: &NotebookSettings,
    types: Vec<Type>,
) -> Result<NotebookSummary<Type>> {
    call.observe_settings(folder.name());
    let mut notes = call.with_index(|index| index.modification_times(folder))?;
    notes.retain(|(path, _)| call.can_read(path));
    let latest = notes.iter().map(|(_, seconds)| *seconds).max();
    Ok(NotebookSummary {
        slug: folder.name().into(),
        name: if settings.name.is_empty() { folder.name().into() } else { settings.name.clone() },
        description: settings.description.clone(),
        scope: settings.scope.clone(),
        types,
        note_count: notes.len(),
        last_modified: latest.and_then(|seconds| Timestamp::from_second(seconds).ok()),
        status: settings.status,
        rejection_reason: settings.rejection_reason.clone().filter(|_| settings.status == NotebookStatus::Rejected),
    })
}

/// The notebook's own types come first, and then any others that its notes use.
fn count_types(defined: &[NoteType], notes: &[Hit], truncations: &mut Truncations) -> Vec<CountedType> {
    let mut used = tally(notes.iter().map(|note| &note.summary.kind));
    let mut types = Vec::new();
    for kind in defined {
        let position = used.iter().position(|(name, _)| fold(name) == fold(&kind.name));
        let count = position.map_or(0, |position| used.remove(position).1);
        types.push(CountedType { definition: kind.clone().into(), count });
    }
    for (name, count) in used {
        let name = truncations.text("a name in types", name, MAX_NAME_BYTES).into();
        types.push(CountedType { definition: ShownType { name, ..ShownType::default() }, count });
    }
    truncations.list("types", &mut types, MAX_TYPES);
    types
}

fn count_tags(notes: &[Hit], truncations: &mut Truncations) -> Vec<CountedTag> {
    let mut tags = tally(notes.iter().flat_map(|note| &note.summary.tags));
    truncations.list("top_tags", &mut tags, TOP_TAGS);
    let shorten =
        |(tag, count)| CountedTag { tag: truncations.text("a tag in top_tags", tag, MAX_NAME_BYTES).into(), count };
    tags.into_iter().map(shorten).collect()
}

/// Counts the words, ignoring letter case. The commonest comes first.
fn tally<'a>(words: impl Iterator<Item = &'a String>) -> Vec<(&'a str, usize)> {
    let mut counts = BTreeMap::new();
    for word in words {
        let (_, count) = counts.entry(fold(word)).or_insert((word.as_str(), 0));
        *count += 1;
    }
    let mut counts = Vec::from_iter(counts.into_values());
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts
}

/// The text is empty if the notebook has no `index.md`, or the caller may not read it.
fn read_index_page(call: &NotebookCall<'_>, folder: &WsPath) -> Result<String> {
    let file = folder.join("index.md")?;
    if !call.can_read(&file) {
        return Ok(String::new());
    }
    let bytes = call.view.files.read(&file, 4 * MAX_READ_BYTES).unwrap_or_default();
    record::outside::observe(call.view, &file, &bytes);
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn own_proposals(call: &NotebookCall<'_>, notebook: &str) -> Result<Vec<OwnProposal>> {
    let mut proposals = call.notebooks.state.type_proposals().list()?;
    proposals.retain(|proposal| proposal.notebook == notebook && proposal.author == call.view.user.key);
    let shown = proposals.into_iter().map(|proposal| OwnProposal {
        name: proposal.definition.name,
        status: if proposal.rejection.is_some() { "rejected" } else { "proposed" },
        rejection_reason: proposal.rejection,
    });
    Ok(shown.collect())
}
