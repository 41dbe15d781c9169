use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::index::Hit;
use super::{Notebooks, id, query};
use crate::failure::Failure;
use crate::gate::{Kind, fold};
use crate::suggest::did_you_mean;
use crate::workspace::View;

const DEFAULT_RESULTS: usize = 10;
const MAX_RESULTS: usize = 50;
const MAX_QUERY_BYTES: usize = 4096;
const STATUSES: [&str; 3] = ["draft", "stable", "deprecated"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    query: String,
    notebook: Option<String>,
    #[serde(default)]
    types: Vec<String>,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default)]
    status: Vec<String>,
    limit: Option<usize>,
}

impl Notebooks {
    pub fn search(&self, view: &View, search: Search) -> Result<Value> {
        let limit = search.limit.unwrap_or(DEFAULT_RESULTS);
        ensure!((1..=200).contains(&limit), Failure::invalid("limit must be from 1 to 200"));
        ensure!(!search.query.trim().is_empty(), Failure::invalid("query is empty; give a question or keywords"));
        ensure!(
            search.query.len() <= MAX_QUERY_BYTES,
            Failure::invalid(format!("query is over {MAX_QUERY_BYTES} bytes; shorten it"))
        );
        if let Some(status) = search.status.iter().find(|status| !STATUSES.contains(&fold(status).as_str())) {
            return Err(
                Failure::invalid(format!("there is no status `{status}`{}", did_you_mean(status, STATUSES))).into()
            );
        }
        let folder = super::existing_notebook(view, search.notebook.as_deref().unwrap_or_default())?;
        let limit = limit.min(MAX_RESULTS);

        let accept =
            |hit: &Hit| hit.path.below(&folder).is_some() && search.wants(hit) && view.can_read(&hit.path, Kind::File);
        let mut groups = IndexMap::<String, Vec<Value>>::new();
        if let Some(expression) = query::match_expression(&search.query) {
            groups = self.with_index(&view.files, |index| {
                let mut groups = IndexMap::<String, Vec<Value>>::new();
                for (rank, hit) in (1..).zip(index.search(&expression, limit, accept)?) {
                    let result = describe(&hit, rank, index.snippet(&expression, &hit)?);
                    groups.entry(id::address_of(&hit.path).0.into()).or_default().push(result);
                }
                Ok(groups)
            })?;
        }
        let count: usize = groups.values().map(Vec::len).sum();
        let groups: Vec<_> =
            groups.into_iter().map(|(notebook, results)| json!({"notebook": notebook, "results": results})).collect();
        Ok(json!({"query": search.query, "count": count, "limit": limit, "groups": groups}))
    }
}

impl Search {
    fn wants(&self, Hit { summary, .. }: &Hit) -> bool {
        let has = |list: &[String], wanted: &str| list.iter().any(|item| fold(item) == fold(wanted));
        (self.types.is_empty() || has(&self.types, &summary.kind))
            && self.tags.iter().all(|tag| has(&summary.tags, tag))
            && if self.status.is_empty() { summary.status != "deprecated" } else { has(&self.status, &summary.status) }
    }
}

fn describe(Hit { path, summary, .. }: &Hit, rank: usize, snippet: String) -> Value {
    let (notebook, id) = id::address_of(path);
    json!({
        "rank": rank,
        "notebook": notebook,
        "id": id,
        "path": path.as_str(),
        "title": summary.title,
        "type": summary.kind,
        "description": summary.description,
        "snippet": if snippet.is_empty() { summary.description.clone() } else { snippet },
        "status": summary.status,
        "stale": summary.is_stale(),
    })
}
