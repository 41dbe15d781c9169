//! The filters that searching and listing share.

use std::collections::HashMap;

use anyhow::{Result, bail};
use base::suggest::{did_you_mean, nearest};
use config::notebook::NotebookStatus;
use errors::Failure;
use formats::okf::notebook_of;
use gate::{WsPath, fold};
use record::stamp::{Verification, is_host_key};
use serde_json::{Map, Value, json};

use crate::{Hit, NotebookCall, STATUSES, Summary};

/// Each filter is tried on every note, so their size is limited.
const MAX_FILTER_BYTES: usize = 1024;

/// Defines a struct of arguments that has the filters after its own fields. `#[serde(flatten)]` can't do this,
/// since it doesn't work with `deny_unknown_fields`.
macro_rules! with_filters {
    (pub struct $name:ident { $($own_fields:tt)* }) => {
        #[derive(serde::Deserialize, schemars::JsonSchema, Default)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($own_fields)*
            pub notebook: Option<String>,
            /// Any of these.
            pub types: Option<Vec<String>>,
            /// All of these.
            pub tags: Option<Vec<String>>,
            /// Default: draft and stable, not deprecated.
            pub status: Option<Vec<String>>,
            /// Frontmatter to match, as in {"generated.by": "a/1"}.
            pub fields: Option<serde_json::Map<String, serde_json::Value>>,
            /// By a person, as it is now.
            pub verified: Option<bool>,
            /// Past its `stale_after`.
            pub stale: Option<bool>,
        }

        impl $name {
            fn filter(&self) -> $crate::operations::filter::Filter<'_> {
                $crate::operations::filter::Filter {
                    notebook: self.notebook.as_deref().unwrap_or_default(),
                    types: self.types.as_deref().unwrap_or_default(),
                    tags: self.tags.as_deref().unwrap_or_default(),
                    status: self.status.as_deref().unwrap_or_default(),
                    fields: self.fields.as_ref(),
                    verified: self.verified,
                    stale: self.stale,
                }
            }
        }
    };
}
pub(super) use with_filters;

pub struct Filter<'a> {
    pub notebook: &'a str,
    pub types: &'a [String],
    pub tags: &'a [String],
    pub status: &'a [String],
    pub fields: Option<&'a Map<String, Value>>,
    pub verified: Option<bool>,
    pub stale: Option<bool>,
}

/// A checked filter, applied for one caller.
pub struct Selection<'a> {
    call: &'a NotebookCall<'a>,
    filter: Filter<'a>,
    pub folder: WsPath,
    /// For each notebook met so far, whether it is active or proposed.
    in_use: HashMap<String, bool>,
}

impl<'a> Selection<'a> {
    pub fn new(call: &'a NotebookCall<'a>, filter: Filter<'a>) -> Result<Self> {
        filter.check()?;
        Ok(Self { call, folder: call.existing_notebook(filter.notebook)?, filter, in_use: HashMap::new() })
    }

    /// The notes of an archived or rejected notebook are included only if the filter names that notebook.
    pub fn includes(&mut self, hit: &Hit) -> bool {
        hit.path.below(&self.folder).is_some()
            && self.filter.matches(&hit.summary)
            && self.call.can_read(&hit.path)
            && notebook_of(&hit.path).is_none_or(|slug| slug == self.filter.notebook || self.is_in_use(slug))
    }

    fn is_in_use(&mut self, slug: &str) -> bool {
        *self.in_use.entry(slug.into()).or_insert_with(|| {
            matches!(self.call.shown_settings(slug).status, NotebookStatus::Active | NotebookStatus::Proposed)
        })
    }
}

impl Filter<'_> {
    fn check(&self) -> Result<()> {
        // People's notes have statuses of their own, so only one that looks like a typo is refused.
        let is_typo =
            |status: &&String| !STATUSES.contains(&fold(status).as_str()) && nearest(status, STATUSES).is_some();
        if let Some(status) = self.status.iter().find(is_typo) {
            let advice = format!("{} For a status of your own, use `fields`", did_you_mean(status, STATUSES));
            bail!(Failure::invalid(format!("there is no status `{status}`{advice}")));
        }
        if json!([self.types, self.tags, self.status, self.fields]).to_string().len() > MAX_FILTER_BYTES {
            bail!(Failure::invalid(format!("the filters are over {MAX_FILTER_BYTES} bytes; use fewer")));
        }
        Ok(())
    }

    fn matches(&self, note: &Summary) -> bool {
        let has = |list: &[String], wanted: &str| list.iter().any(|item| fold(item) == fold(wanted));
        (self.types.is_empty() || has(self.types, &note.kind))
            && self.tags.iter().all(|tag| has(&note.tags, tag))
            && if self.status.is_empty() { note.status != "deprecated" } else { has(self.status, &note.status) }
            && self.fields.into_iter().flatten().all(|(key, wanted)| is_match(field(&note.frontmatter, key), wanted))
            && self.verified.is_none_or(|wanted| wanted == (note.verification == Verification::Verified))
            && self.stale.is_none_or(|wanted| wanted == note.is_stale())
    }
}

/// Looks up a key as it is spelt, or else as a dotted path. A path into one of the host's keys is never taken as
/// spelt, since an agent could write a key named `generated.by` and so pass for another author.
fn field<'a>(frontmatter: &'a Value, key: &str) -> &'a Value {
    let is_in_host_key = key.split_once('.').is_some_and(|(top, _)| is_host_key(top));
    match frontmatter.get(key) {
        Some(value) if !is_in_host_key => value,
        _ => key.split('.').fold(frontmatter, |value, key| &value[key]),
    }
}

/// Compares as a person would: `2` equals `"2"`, case is ignored, and a list on either side means any of its items.
fn is_match(found: &Value, wanted: &Value) -> bool {
    let text = |value: &Value| fold(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    match (found, wanted) {
        (_, Value::Array(choices)) => choices.iter().any(|choice| is_match(found, choice)),
        (Value::Array(items), _) => items.iter().any(|item| is_match(item, wanted)),
        _ => text(found) == text(wanted),
    }
}
