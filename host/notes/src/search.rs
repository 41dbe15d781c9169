//! `notebook_search` and `notebook_list`.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use base::suggest::{did_you_mean, nearest};
use config::notebook::NotebookStatus;
use errors::Failure;
use formats::okf::notebook_of;
use gate::{Kind, WsPath, fold};
use indexmap::IndexMap;
use record::stamp::{Verification, is_host_key};
use serde_json::{Value, json};

use crate::arguments::{Filter, List, Search};
use crate::call::limit;
use crate::index::Hit;
use crate::note::Summary;
use crate::query::Query;
use crate::{NotebookCall, Operation, cuts, id};

pub const MAX_QUERY_BYTES: usize = 4096;
const MAX_FILTER_BYTES: usize = 1024;
/// A person's title or description can be any length, and a page has 200 of them.
const MAX_SHOWN_BYTES: usize = 1000;
/// A page ends early here, since one that was cut afterwards would have the wrong cursor.
const MAX_PAGE_BYTES: usize = 900_000;
pub const STATUSES: [&str; 3] = ["draft", "stable", "deprecated"];

impl Operation for Search {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.search(self)
    }
}

impl Operation for List {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.list(self)
    }
}

impl NotebookCall<'_> {
    pub(super) fn search(&self, search: Search) -> Result<Value> {
        let limit = limit(search.limit, 10)?.min(self.view.user.sharing.limits.max_search_results.get());
        ensure!(!search.query.trim().is_empty(), Failure::invalid("query is empty; give a question or keywords"));
        ensure!(
            search.query.len() <= MAX_QUERY_BYTES,
            Failure::invalid(format!("query is over {MAX_QUERY_BYTES} bytes; shorten it"))
        );
        let (_, mut accept) = self.sieve(search.filter())?;

        let mut groups = IndexMap::<String, Vec<Value>>::new();
        if let Some(query) = Query::parse(&search.query) {
            let hits = self.with_index(|index| index.search(&query, limit, "", &self.time_limit(), &mut accept))?;
            for (rank, (hit, snippet)) in (1..).zip(hits) {
                let mut result = self.describe_hit(&hit);
                result["snippet"] =
                    if snippet.is_empty() { result["description"].clone() } else { self.marker.line(&snippet).into() };
                result["rank"] = json!(rank);
                groups.entry(id::address_of(&hit.path).0.into()).or_default().push(result);
            }
        }
        let count: usize = groups.values().map(Vec::len).sum();
        let groups: Vec<_> =
            groups.into_iter().map(|(notebook, results)| json!({"notebook": notebook, "results": results})).collect();
        Ok(
            json!({"query": search.query, "count": count, "limit": limit, "groups": groups, "notice": self.marker.notice()}),
        )
    }

    pub(super) fn list(&self, list: List) -> Result<Value> {
        let (limit, after) = (limit(list.limit, 50)?, list.cursor.as_deref().unwrap_or_default());
        ensure!(
            after.is_empty() || after.starts_with("okf/"),
            Failure::invalid("cursor must be the last page's `next_cursor`")
        );
        let (folder, mut accept) = self.sieve(list.filter())?;
        let hits = self.with_index(|index| index.list(&folder, after, limit + 1, &mut accept))?;
        let (mut items, mut bytes) = (Vec::new(), 0);
        for item in hits.iter().take(limit).map(|hit| self.describe_hit(hit)) {
            bytes += cuts::size(&item);
            if bytes > MAX_PAGE_BYTES {
                break;
            }
            items.push(item);
        }
        let next_cursor = (hits.len() > items.len()).then(|| hits[items.len() - 1].path.to_string());
        Ok(json!({"items": items, "count": items.len(), "next_cursor": next_cursor, "notice": self.marker.notice()}))
    }

    /// The folder to look in, and the test of each note. A closed notebook is looked in only by name.
    fn sieve<'a>(&'a self, filter: Filter<'a>) -> Result<(WsPath, impl FnMut(&Hit) -> bool + 'a)> {
        // People have statuses of their own, so only one that looks like a slip is refused.
        let is_slip =
            |status: &&String| !STATUSES.contains(&fold(status).as_str()) && nearest(status, STATUSES).is_some();
        if let Some(status) = filter.status.iter().find(is_slip) {
            let advice = format!("{} For a status of your own, use `fields`", did_you_mean(status, STATUSES));
            bail!(Failure::invalid(format!("there is no status `{status}`{advice}")));
        }
        // Each is tried on every note.
        let size = json!([filter.types, filter.tags, filter.status, filter.fields]).to_string().len();
        ensure!(
            size <= MAX_FILTER_BYTES,
            Failure::invalid(format!("the filters are over {MAX_FILTER_BYTES} bytes; use fewer"))
        );
        let (folder, mut is_open) = (self.existing_notebook(filter.notebook)?, HashMap::new());
        let top = folder.clone();
        Ok((folder, move |hit: &Hit| {
            let is_live = |slug: &String| {
                matches!(self.shown_settings(slug).status, NotebookStatus::Active | NotebookStatus::Proposed)
            };
            hit.path.below(&top).is_some()
                && wants(&filter, &hit.summary)
                && self.view.can_read(&hit.path, Kind::File)
                && notebook_of(&hit.path).is_none_or(|slug| {
                    slug == filter.notebook || *is_open.entry(slug.into()).or_insert_with_key(is_live)
                })
        }))
    }

    fn describe_hit(&self, Hit { path, summary, .. }: &Hit) -> Value {
        let (notebook, id) = id::address_of(path);
        let short = |text: &str| text[..text.floor_char_boundary(MAX_SHOWN_BYTES)].to_owned();
        json!({
            "notebook": notebook,
            "id": id,
            "path": path.as_str(),
            "title": self.marker.line(&short(&summary.title)),
            "type": short(&summary.kind),
            "description": self.marker.line(&short(&summary.description)),
            "status": short(&summary.status),
            "stale": summary.is_stale(),
            "verification": summary.verification,
        })
    }
}

fn wants(filter: &Filter<'_>, summary: &Summary) -> bool {
    let has = |list: &[String], wanted: &str| list.iter().any(|item| fold(item) == fold(wanted));
    let has_field = |(key, wanted): (&String, &Value)| {
        let nested = || key.split('.').fold(&summary.frontmatter, |value, key| &value[key]);
        // An agent could write a key that is spelt `generated.by`.
        let literal =
            summary.frontmatter.get(key).filter(|_| !key.split_once('.').is_some_and(|(top, _)| is_host_key(top)));
        holds(literal.unwrap_or_else(nested), wanted)
    };
    (filter.types.is_empty() || has(filter.types, &summary.kind))
        && filter.tags.iter().all(|tag| has(&summary.tags, tag))
        && if filter.status.is_empty() { summary.status != "deprecated" } else { has(filter.status, &summary.status) }
        && filter.fields.into_iter().flatten().all(has_field)
        && filter.verified.is_none_or(|wanted| wanted == (summary.verification == Verification::Verified))
        && filter.stale.is_none_or(|wanted| wanted == summary.is_stale())
}

/// As people would compare them: `2` is `"2"`, case is ignored, and a list on either side means any of it.
fn holds(found: &Value, wanted: &Value) -> bool {
    let text = |value: &Value| fold(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    match (found, wanted) {
        (_, Value::Array(choices)) => choices.iter().any(|choice| holds(found, choice)),
        (Value::Array(items), _) => items.iter().any(|item| holds(item, wanted)),
        _ => text(found) == text(wanted),
    }
}
