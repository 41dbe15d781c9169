//! The filters that searching and listing share.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use base::suggest::{did_you_mean, nearest};
use config::notebook::NotebookStatus;
use errors::Failure;
use formats::okf::{notebook_at, notebook_of};
use gate::{Kind, WsPath, fold};
use record::rules::Violation;
use record::stamp::Verification;
use serde_json::{Map, Value, json};

use super::conditions::Conditions;
use super::subject::kind_at;
use crate::{Hit, NotebookCall, STATUSES, Summary, id, tags};

/// Each filter is tried on every note, so their size is limited.
const MAX_FILTER_BYTES: usize = 1024;

/// Defines a struct of arguments that has the filters after its own fields. `#[serde(flatten)]` can't do this,
/// since it doesn't work with `deny_unknown_fields`.
macro_rules! with_filters {
    (pub struct $name:ident { $($own_fields:tt)* }) => {
        #[derive(serde::Deserialize, schemars::JsonSchema, Default, Clone)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($own_fields)*
            pub notebook: Option<String>,
            pub folder: Option<String>,
            #[schemars(extend("format" = "comma-separated"))]
            pub types: Option<Vec<String>>,
            /// All of these.
            #[schemars(extend("format" = "comma-separated"))]
            pub tags: Option<Vec<String>>,
            /// Default: not deprecated.
            #[schemars(extend("format" = "comma-separated"))]
            pub status: Option<Vec<String>>,
            /// As in {"due": {"$lt": "2027-01-15"}}.
            pub fields: Option<serde_json::Map<String, serde_json::Value>>,
            pub verified: Option<bool>,
            pub stale: Option<bool>,
        }

        impl $name {
            pub(super) fn filter(&self) -> $crate::operations::filter::Filter<'_> {
                $crate::operations::filter::Filter {
                    notebook: self.notebook.as_deref().unwrap_or_default(),
                    folder: self.folder.as_deref().unwrap_or_default(),
                    types: self.types.as_deref().unwrap_or_default(),
                    tags: self.tags.as_deref().unwrap_or_default(),
                    status: self.status.as_deref().unwrap_or_default(),
                    fields: self.fields.as_ref(),
                    verified: self.verified,
                    stale: self.stale,
                    includes_deprecated: false,
                }
            }
        }
    };
}
pub(super) use with_filters;

with_filters! {
    pub struct Filters {}
}

#[derive(Default)]
pub struct Filter<'a> {
    pub notebook: &'a str,
    pub folder: &'a str,
    pub types: &'a [String],
    pub tags: &'a [String],
    pub status: &'a [String],
    pub fields: Option<&'a Map<String, Value>>,
    pub verified: Option<bool>,
    pub stale: Option<bool>,
    /// Whether deprecated notes match if no `status` is given.
    pub includes_deprecated: bool,
}

/// A checked filter, applied for one caller.
pub struct Selection<'a> {
    call: &'a NotebookCall<'a>,
    filter: Filter<'a>,
    conditions: Conditions,
    pub folder: WsPath,
    /// For each notebook met so far, whether it is active or proposed.
    in_use: HashMap<String, bool>,
}

impl<'a> Selection<'a> {
    pub fn new(call: &'a NotebookCall<'a>, filter: Filter<'a>) -> Result<Self> {
        filter.check()?;
        let conditions = Conditions::parse(filter.fields, call.view.zone())?;
        let mut folder = call.existing_notebook(filter.notebook)?;
        if !filter.folder.trim_matches(['/', ' ']).is_empty() {
            ensure!(!filter.notebook.is_empty(), Failure::invalid("folder needs notebook too"));
            folder = call.view.stored_spelling(id::literal_path_of(filter.notebook, filter.folder)?);
            ensure!(
                kind_at(call, &folder) == Some(Kind::Folder),
                Failure::not_found(format!("there is no folder {folder}"))
            );
        }
        Ok(Self { call, conditions, folder, filter, in_use: HashMap::new() })
    }

    /// The notes that a search with no filters could give.
    pub fn unfiltered(call: &'a NotebookCall<'a>) -> Result<Self> {
        Self::new(call, Filter::default())
    }

    /// The notes of an archived or rejected notebook are included only if the filter names that notebook.
    pub fn includes(&mut self, hit: &Hit) -> bool {
        hit.path.below(&self.folder).is_some()
            && self.filter.matches(&hit.summary)
            && self.call.can_read(&hit.path)
            && notebook_of(&hit.path)
                .is_none_or(|slug| notebook_at(&self.folder, Kind::Folder) == Some(slug) || self.is_in_use(slug))
            && self.conditions.admit(&hit.path, &hit.summary.frontmatter)
    }

    /// Says so if some note was left out because its value couldn't be compared.
    pub fn warnings(&self) -> Vec<Violation> {
        let Some((example, warning)) = self.conditions.warning() else { return Vec::new() };
        record::outside::observe_stored(self.call.view, example);
        vec![warning]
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
        let has_tag = |key| note.tags.iter().flat_map(|tag| tags::with_parents(tag)).any(|tag| fold(tag) == key);
        (self.types.is_empty() || has(self.types, &note.kind))
            && self.tags.iter().map(|tag| tags::key_of(tag)).all(has_tag)
            && if self.status.is_empty() {
                self.includes_deprecated || note.status != "deprecated"
            } else {
                has(self.status, &note.status) || has(self.status, "all")
            }
            && self.verified.is_none_or(|wanted| wanted == (note.verification == Verification::Verified))
            && self.stale.is_none_or(|wanted| wanted == note.is_stale())
    }
}

impl Filters {
    /// Whether some filters are given, and each is empty. They then match every note, which is rarely meant.
    pub fn are_given_but_empty(&self) -> bool {
        let lists = [&self.tags, &self.types, &self.status].map(|list| list.as_ref().map(Vec::is_empty));
        let folder = self.folder.as_ref().map(|folder| folder.trim().is_empty());
        let others = [folder, self.fields.as_ref().map(Map::is_empty), self.verified.or(self.stale).map(|_| false)];
        lists.into_iter().chain(others).flatten().min() == Some(true)
    }
}
