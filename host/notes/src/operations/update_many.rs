//! Changes the tags or other frontmatter of many notes at once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use access::Need;
use anyhow::{Result, anyhow, bail, ensure};
use errors::Failure;
use formats::Document;
use formats::frontmatter::{self, format_value};
use formats::okf::is_note;
use gate::{Kind, Refusal, WsPath};
use record::rules::{Violation, rule_failure};
use record::stamp::Verification;
use record::{Change, rules};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::compose::{self, FieldChanges};
use super::filter::{Filter, Filters, Selection};
use super::related::{NoteName, find_successor, with_successor};
use super::retagging::Retagging;
use super::subject::content_of;
use super::{MAX_REPORTED, write};
use crate::id::{Address, address_of};
use crate::links::SUCCESSOR;
use crate::truncation::Truncations;
use crate::{Edits, Note, NotebookCall, Operation, SideEffect};

const MAX_NOTES: usize = 10_000;

#[derive(Deserialize, JsonSchema, Clone, Default)]
#[serde(deny_unknown_fields)]
pub struct UpdateMany {
    pub notebook: String,
    pub ids: Option<Vec<String>>,
    /// Instead of `ids`, the filters of a search. {} is every note.
    #[schemars(transform = without_descriptions, extend("format" = "as-described"))]
    pub r#where: Option<Filters>,
    #[schemars(extend("format" = "comma-separated"))]
    pub add_tags: Option<Vec<String>>,
    #[schemars(extend("format" = "comma-separated"))]
    pub remove_tags: Option<Vec<String>>,
    pub rename_tags: Option<BTreeMap<String, String>>,
    pub fields: Option<Map<String, Value>>,
}

#[derive(Serialize, Default)]
pub struct UpdatedMany {
    pub count: usize,
    pub updated: Vec<Address>,
    /// How many notes were as wanted already.
    pub unchanged: usize,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Violation>,
    #[serde(flatten)]
    pub truncations: Truncations,
}

#[derive(Serialize)]
pub struct Skipped {
    #[serde(flatten)]
    pub address: Address,
    pub reason: String,
}

/// What is done to each note, checked once for them all.
struct Changes {
    tags: Retagging,
    fields: FieldChanges,
    /// The keys that `FieldChanges` refuses, each with its value as YAML or `None` to remove it.
    entries: Vec<(&'static str, Option<String>)>,
    /// What the successor's name leads to from each notebook. A name that leads nowhere costs a search of the index.
    successors: HashMap<String, Result<WsPath, Failure>>,
}

impl Operation for UpdateMany {
    type Output = UpdatedMany;

    fn run(self, call: &NotebookCall<'_>) -> Result<UpdatedMany> {
        let mut changes = self.changes(call)?;
        let mut result = UpdatedMany::default();
        let paths = self.selected(call, &mut result.warnings)?;
        ensure!(paths.len() <= MAX_NOTES, too_many());

        let (mut edits, mut unverified, time) = (Edits::default(), 0, call.time_limit());
        for path in paths {
            time.check()?;
            match changes.for_note(call, &path) {
                Ok(Some((before, after))) => {
                    unverified +=
                        usize::from(Note::parse(&path, &before).summary.verification == Verification::Verified);
                    result.updated.push(Address::of(&path));
                    edits.changes.insert(path, Change::replace(Some(&before), Some(after)));
                }
                Ok(None) => result.unchanged += 1,
                Err(cause) => result.skipped.push(Skipped { address: Address::of(&path), reason: cause.to_string() }),
            }
        }
        result.count = result.updated.len();
        if let ([first, ..], 0) = (&result.skipped[..], result.count + result.unchanged) {
            bail!(Failure::invalid(format!("no note could be changed: {}", first.reason)));
        }
        call.staging.stage(SideEffect::Edits(edits))?;

        let message = format!("{unverified} of these notes had been verified, and must be verified again");
        result.warnings.extend((unverified > 0).then(|| Violation::warning("verified-reset", message)));
        if !call.view.user.is_person() {
            result.truncations.list("updated", &mut result.updated, MAX_REPORTED);
            result.truncations.list("skipped", &mut result.skipped, MAX_REPORTED);
        }
        Ok(result)
    }
}

impl UpdateMany {
    fn changes(&self, call: &NotebookCall<'_>) -> Result<Changes> {
        let [add, remove] = [&self.add_tags, &self.remove_tags].map(|tags| tags.as_deref().unwrap_or_default());
        let tags = Retagging::new(add, remove, self.rename_tags.as_ref().unwrap_or(&BTreeMap::new()))?;
        let mut custom = write::lift_custom(self.fields.clone().unwrap_or_default());
        ensure!(
            !tags.is_empty() || !custom.is_empty(),
            Failure::invalid("give add_tags, remove_tags, rename_tags or fields")
        );
        ensure!(!custom.contains_key("tags"), Failure::invalid("to change `tags`, add, remove or rename some"));

        let kind = custom.shift_remove("type");
        ensure!(kind.as_ref().is_none_or(Value::is_string), rule_failure("type", "`type` must be a word".into()));
        let mut entries = Vec::from_iter(kind.map(|kind| ("type", Some(format_value(&kind)))));
        let mut status = custom.shift_remove("status");
        if let Some(own) = status.take_if(|_| call.view.user.is_person()) {
            entries.push(("status", (!own.is_null()).then(|| format_value(&own))));
        }
        let fields = FieldChanges {
            status: status.map(|status| status.as_str().unwrap_or_default().into()),
            superseded_by: custom.get(SUCCESSOR).and_then(Value::as_str).map(|name| NoteName::Text(name.into())),
            custom: Some(custom),
            ..FieldChanges::default()
        };
        compose::with_fields("", &fields)?;
        Ok(Changes { tags, fields, entries, successors: HashMap::new() })
    }

    fn selected(&self, call: &NotebookCall<'_>, warnings: &mut Vec<Violation>) -> Result<BTreeSet<WsPath>> {
        // The result shows which notes match, or already have a value, so it would let a caller read by guessing.
        let user = &call.view.user;
        ensure!(user.has(Need::Read), Refusal::new("update many notes", user.explain_missing_right(Need::Read)));
        // A tag that is only renamed or removed chooses its own notes.
        let sets_nothing = self.add_tags.iter().all(Vec::is_empty) && self.fields.iter().all(Map::is_empty);
        let every_note = (sets_nothing && self.ids.is_none()).then(Filters::default);
        match (self.ids.as_ref().filter(|ids| !ids.is_empty()), self.r#where.as_ref().or(every_note.as_ref())) {
            (Some(ids), None) => {
                ensure!(ids.len() <= MAX_NOTES, too_many());
                ids.iter().map(|id| Ok(call.fetch(&self.notebook, id)?.0)).collect()
            }
            (None, Some(filters)) => {
                let is_same = filters.notebook.as_ref().is_none_or(|name| *name == self.notebook);
                ensure!(is_same, Failure::invalid("`where` names another notebook than `notebook` does"));
                let all_empty = "the filters in `where` are empty; to change every note, give {}";
                ensure!(!filters.are_given_but_empty(), Failure::invalid(all_empty));
                let filter = Filter { notebook: &self.notebook, includes_deprecated: true, ..filters.filter() };
                let mut selection = Selection::new(call, filter)?;
                let folder = selection.folder.clone();
                let hits =
                    call.with_index(|index| index.list(&folder, "", MAX_NOTES + 1, |it| selection.includes(it)))?;
                warnings.extend(selection.warnings());
                Ok(hits.into_iter().map(|hit| hit.path).collect())
            }
            _ => bail!(Failure::invalid("give exactly one of ids and where; `where: {}` is every note")),
        }
    }
}

impl Changes {
    /// The note's old and new content, or `None` if it is as wanted already.
    fn for_note(&mut self, call: &NotebookCall<'_>, path: &WsPath) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        ensure!(is_note(path), "{path} is a folder's index or log, not a note");
        let before = content_of(call, path)?;
        let Ok(text) = str::from_utf8(&before) else { bail!("{path} is not UTF-8; a person must save it as UTF-8") };
        let Some(after) = self.edit(call, path, text)?.map(String::into_bytes) else { return Ok(None) };
        let (settings, user) = (call.check_writable(path, Kind::File)?, &call.view.user);
        let after = match user.is_person() {
            true => after,
            false => rules::accept(&settings, path, Some(&before), after, &call.generated(), user)?.content,
        };
        Ok(Some((before, after)))
    }

    fn edit(&mut self, call: &NotebookCall<'_>, path: &WsPath, before: &str) -> Result<Option<String>> {
        let in_note = |cause| anyhow!("{path}: {cause}");
        let document = Document::split(before);
        let old = document.fields().map_err(in_note)?;
        let body = self.tags.body(document.body);
        let with_body = [&before[..before.len() - document.body.len()], &body].concat();

        let mut text = compose::with_fields(&with_body, &self.fields).map_err(|cause| in_note(cause.to_string()))?;
        if let Some(name) = &self.fields.superseded_by {
            let (notebook, _) = address_of(path);
            let successor =
                self.successors.entry(notebook.into()).or_insert_with(|| find_successor(call, notebook, name));
            text = with_successor(&text, path, &successor.clone()?)?;
        }
        let mut entries = self.entries.clone();
        entries.extend(self.tags.entry(&document, &old, &body).map_err(in_note)?.map(|value| ("tags", value)));
        let edited = frontmatter::edit(&text, &entries).map_err(in_note)?;
        // Editing gives every note a block of frontmatter, even one that stays empty.
        let after = if edited.fields.0 == old.0 { with_body } else { edited.text };
        Ok((after != before).then_some(after))
    }
}

fn too_many() -> Failure {
    Failure::limit_exceeded(format!("one call changes at most {MAX_NOTES} notes; choose fewer, as by folder"))
}

/// A model reads the filters in full on the tools that search and list, and every word here is in every request.
fn without_descriptions(schema: &mut Schema) {
    if let Some(Value::Object(filters)) = schema.get_mut("properties") {
        filters.values_mut().filter_map(Value::as_object_mut).for_each(|filter| _ = filter.remove("description"));
    }
}
