//! Changes the tags or other frontmatter of many notes at once.

use std::collections::BTreeMap;

use access::Need;
use anyhow::{Result, bail, ensure};
use errors::Failure;
use formats::frontmatter::{self, format_value};
use formats::okf::is_note;
use formats::{Document, Fields};
use gate::{Kind, Refusal, WsPath};
use indexmap::IndexMap;
use record::rules::{Violation, rule_failure};
use record::{Change, rules};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::compose::{self, FieldChanges};
use super::filter::{Filters, Selection};
use super::subject::content_of;
use super::{MAX_REPORTED, write};
use crate::id::Address;
use crate::truncation::Truncations;
use crate::{Edits, NotebookCall, Operation, SideEffect, tags};

const MAX_NOTES: usize = 10_000;

#[derive(Deserialize, JsonSchema, Clone, Default)]
#[serde(deny_unknown_fields)]
pub struct UpdateMany {
    pub notebook: String,
    pub ids: Option<Vec<String>>,
    /// Instead of `ids`. {} is every note.
    #[schemars(transform = without_descriptions)]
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

impl Operation for UpdateMany {
    type Output = UpdatedMany;

    fn run(self, call: &NotebookCall<'_>) -> Result<UpdatedMany> {
        let (fields, kind) = self.field_changes()?;
        let paths = self.selected(call)?;
        let too_many = format!("{} notes match, and one call changes at most {MAX_NOTES}; narrow `where`", paths.len());
        ensure!(paths.len() <= MAX_NOTES, Failure::limit_exceeded(too_many));

        let (mut result, mut edits, mut unverified) = (UpdatedMany::default(), Edits::default(), 0);
        let time = call.time_limit();
        for path in paths {
            time.check()?;
            let change = || {
                let settings = call.check_writable(&path, Kind::File)?;
                let before = content_of(call, &path)?;
                let Some(text) = self.edited(&path, &before, &fields, kind.as_ref())? else { return Ok(None) };
                let mut content = text.into_bytes();
                if !call.view.user.is_person() {
                    content = rules::accept(&settings, &path, Some(&before), content, call.generated, &call.view.user)?
                        .content;
                }
                let was_verified =
                    Document::split(&String::from_utf8_lossy(&before)).loose_fields().get("verified").is_some();
                anyhow::Ok(Some((Change::replace(Some(&before), Some(content)), was_verified)))
            };
            match change() {
                Ok(Some((change, was_verified))) => {
                    unverified += usize::from(was_verified);
                    result.updated.push(Address::of(&path));
                    edits.changes.insert(path, change);
                }
                Ok(None) => result.unchanged += 1,
                Err(cause) => result.skipped.push(Skipped { address: Address::of(&path), reason: cause.to_string() }),
            }
        }
        if let Some(Skipped { reason, .. }) =
            result.skipped.first().filter(|_| result.updated.len() + result.unchanged == 0)
        {
            bail!(Failure::invalid(format!("no note could be changed: {reason}")));
        }
        call.staging.stage(SideEffect::Edits(edits))?;

        result.count = result.updated.len();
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
    /// Checks the changes once for all notes. A new `type` is returned apart, since `FieldChanges` refuses one.
    fn field_changes(&self) -> Result<(FieldChanges, Option<Value>)> {
        let has_tag_changes = self.add_tags.iter().chain(&self.remove_tags).any(|tags| !tags.is_empty())
            || self.rename_tags.as_ref().is_some_and(|names| !names.is_empty());
        let mut custom = write::lift_custom(self.fields.clone().unwrap_or_default());
        ensure!(
            has_tag_changes || !custom.is_empty(),
            Failure::invalid("give add_tags, remove_tags, rename_tags or fields")
        );
        ensure!(
            !custom.contains_key("tags"),
            Failure::invalid("to change tags, use add_tags, remove_tags or rename_tags")
        );
        let mut new_tags = self.add_tags.iter().flatten().chain(self.rename_tags.iter().flat_map(BTreeMap::values));
        ensure!(
            new_tags.all(|tag| !tags::key_of(tag).is_empty()),
            rule_failure("tags", "one of the tags is empty; remove it".into())
        );

        let kind = custom.shift_remove("type");
        ensure!(
            kind.as_ref().is_none_or(Value::is_string),
            rule_failure("type", "`type` must be a word or two".into())
        );
        let status = custom.shift_remove("status").map(|status| status.as_str().unwrap_or_default().into());
        let fields = FieldChanges { status, custom: Some(custom), ..FieldChanges::default() };
        compose::with_fields("", &fields)?;
        Ok((fields, kind))
    }

    fn selected(&self, call: &NotebookCall<'_>) -> Result<Vec<WsPath>> {
        // The result shows which notes match, or already have a value, so it would let a caller read by guessing.
        let user = &call.view.user;
        ensure!(user.has(Need::Read), Refusal::new("update many notes", user.explain_missing_right(Need::Read)));
        let mut paths: Vec<_> = match (&self.ids, &self.r#where) {
            (Some(ids), None) => {
                ensure!(
                    ids.len() <= MAX_NOTES,
                    Failure::limit_exceeded(format!("ids takes at most {MAX_NOTES} notes"))
                );
                ids.iter().map(|id| Ok(call.fetch(&self.notebook, id)?.0)).collect::<Result<_>>()?
            }
            (None, Some(filters)) => {
                let is_same = filters.notebook.as_ref().is_none_or(|name| *name == self.notebook);
                ensure!(is_same, Failure::invalid("`where` names another notebook than `notebook` does"));
                let filters = Filters { notebook: Some(self.notebook.clone()), ..filters.clone() };
                let mut selection = Selection::new(call, filters.filter())?;
                let folder = selection.folder.clone();
                let hits =
                    call.with_index(|index| index.list(&folder, "", usize::MAX, |hit| selection.includes(hit)))?;
                hits.into_iter().map(|hit| hit.path).collect()
            }
            _ => bail!(Failure::invalid("give exactly one of ids and where")),
        };
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// The note's new text, or `None` if it is as wanted already.
    fn edited(
        &self,
        path: &WsPath,
        before: &[u8],
        fields: &FieldChanges,
        kind: Option<&Value>,
    ) -> Result<Option<String>> {
        ensure!(is_note(path), "{path} is a folder's index or log, not a note");
        let Ok(before) = str::from_utf8(before) else { bail!("{path} is not UTF-8; a person must save it as UTF-8") };
        let in_note = |cause| anyhow::anyhow!("{path}: {cause}");
        let document = Document::split(before);
        let old = document.fields().map_err(in_note)?;

        let body = self.with_inline_tags(document.body);
        let text = [&before[..before.len() - document.body.len()], &body].concat();
        let mut entries = Vec::from_iter(kind.map(|kind| ("type", Some(format_value(kind)))));
        if let Some(tags) = self.listed_tags(&old, &body) {
            entries.push(("tags", (!tags.is_empty()).then(|| format_value(&tags.into()))));
        }
        let edited = frontmatter::edit(&compose::with_fields(&text, fields)?, &entries).map_err(in_note)?;
        Ok(match edited.fields.0 == old.0 {
            true => (text != before).then_some(text),
            false => Some(edited.text),
        })
    }

    /// What becomes of a tag, or `None` if it is removed. Both go for the tags nested below the named one too.
    fn new_name(&self, tag: &str) -> Option<String> {
        let rest_after = |name: &String| {
            let parent = tags::with_parents(tag).find(|parent| tags::key_of(parent) == tags::key_of(name))?;
            Some(&tag[parent.len()..])
        };
        if self.remove_tags.iter().flatten().any(|name| rest_after(name).is_some()) {
            return None;
        }
        let mut renamed = self.rename_tags.iter().flatten().filter_map(|(old, new)| Some(tidy(new) + rest_after(old)?));
        Some(renamed.next().unwrap_or_else(|| tag.into()))
    }

    /// The new list for the frontmatter, if it differs.
    fn listed_tags(&self, fields: &Fields, new_body: &str) -> Option<Vec<String>> {
        let old = tags::listed(fields);
        let inline = Vec::from_iter(tags::inline(new_body).into_iter().map(|span| tags::key_of(&new_body[span])));
        let added =
            self.add_tags.iter().flatten().map(|tag| tidy(tag)).filter(|tag| !inline.contains(&tags::key_of(tag)));
        let mut new = IndexMap::new();
        for tag in old.iter().filter_map(|tag| self.new_name(tag)).chain(added) {
            new.entry(tags::key_of(&tag)).or_insert(tag);
        }
        Some(Vec::from_iter(new.into_values())).filter(|new| *new != old)
    }

    /// A `#tag` that is removed loses only its `#`, since it may be a word in a sentence.
    fn with_inline_tags(&self, body: &str) -> String {
        let (mut edited, mut copied) = (String::new(), 0);
        for span in tags::inline(body) {
            let tag = &body[span.clone()];
            let new = self
                .new_name(tag)
                .map_or(tag.into(), |new| format!("#{}", new.replace(|c| !tags::is_tag_character(c), "-")));
            edited.extend([&body[copied..span.start - "#".len()], &new]);
            copied = span.end;
        }
        edited + &body[copied..]
    }
}

/// A model reads the filters in full on the tools that search and list, and every word here is in every request.
fn without_descriptions(schema: &mut Schema) {
    if let Some(Value::Object(filters)) = schema.get_mut("properties") {
        filters.values_mut().filter_map(Value::as_object_mut).for_each(|filter| _ = filter.remove("description"));
    }
}

fn tidy(tag: &str) -> String {
    Vec::from_iter(tag.trim().trim_start_matches('#').split_whitespace()).join(" ")
}
