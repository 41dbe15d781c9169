//! Searches notes and attachments, and lists notes.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use errors::Failure;
use indexmap::IndexMap;
use record::rules::Violation;
use record::stamp::Verification;
use serde::Serialize;
use serde_json::{Map, Value};

use super::conditions::field;
use super::filter::{Selection, with_filters};
use super::sort::Sort;
use super::{bad_cursor, limit};
use crate::id::Address;
use crate::{Hit, NotebookCall, Operation, Place, Snippet, truncation};

pub const MAX_QUERY_BYTES: usize = 4096;
/// A person's title or description can be any length, and a page has up to 200 of them.
const MAX_SHOWN_BYTES: usize = 1000;
/// A page ends early at this size. If it were truncated afterwards, its cursor would skip notes.
const MAX_PAGE_BYTES: usize = 900_000;

with_filters! {
    pub struct Search {
        pub query: String,
        pub limit: Option<usize>,
    }
}

#[derive(Serialize)]
pub struct SearchResults {
    pub query: String,
    pub count: usize,
    pub limit: usize,
    pub groups: Vec<NotebookHits>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Violation>,
    pub notice: Option<String>,
}

#[derive(Serialize)]
pub struct NotebookHits {
    pub notebook: String,
    pub results: Vec<SearchHit>,
}

#[derive(Serialize)]
pub struct SearchHit {
    #[serde(flatten)]
    pub note: ListedNote,
    pub snippet: String,
    /// Where the snippet is, in an attachment.
    #[serde(flatten)]
    pub place: Option<Place>,
    /// The best hit in any notebook has rank 1.
    pub rank: usize,
}

impl SearchResults {
    /// The hits from all notebooks, best first.
    pub fn ranked(&self) -> Vec<&SearchHit> {
        let mut hits: Vec<_> = self.groups.iter().flat_map(|group| &group.results).collect();
        hits.sort_by_key(|hit| hit.rank);
        hits
    }
}

impl Operation for Search {
    type Output = SearchResults;

    fn run(self, call: &NotebookCall<'_>) -> Result<SearchResults> {
        let limit = limit(self.limit, 10)?.min(call.view.user.sharing.limits.max_search_results.get());
        ensure!(!self.query.trim().is_empty(), Failure::invalid("query is empty; give a question or keywords"));
        ensure!(
            self.query.len() <= MAX_QUERY_BYTES,
            Failure::invalid(format!("query is over {MAX_QUERY_BYTES} bytes; shorten it"))
        );
        let selection = RefCell::new(Selection::new(call, self.filter())?);
        let includes = |hit: &Hit| selection.borrow_mut().includes(hit);
        let mut inexact = None;
        let (hits, mut warnings) = call.search(&self.query, includes, |index, query, closeness| {
            let time = call.time_limit();
            let pick = |scores: &[_], limit| index.pick(scores, limit, &time, includes);
            let mut ranking = index.rank(query, closeness, limit, &time, pick)?;
            inexact = ranking.warning.take();
            index.with_snippets(ranking, "", &time)
        })?;

        let count = hits.len();
        let mut groups = IndexMap::<String, Vec<SearchHit>>::new();
        for (rank, (hit, Snippet { text, place })) in (1..).zip(hits) {
            let note = ListedNote::new(call, &hit);
            let snippet = if text.is_empty() { note.description.clone() } else { call.marker.line(&text) };
            groups.entry(note.address.notebook.clone()).or_default().push(SearchHit { note, snippet, place, rank });
        }
        let groups = groups.into_iter().map(|(notebook, results)| NotebookHits { notebook, results }).collect();
        warnings.extend(inexact.into_iter().chain(selection.borrow().warnings()));
        Ok(SearchResults { query: self.query, count, limit, groups, warnings, notice: call.marker.notice() })
    }
}

with_filters! {
    pub struct List {
        pub limit: Option<usize>,
        pub cursor: Option<String>,
        /// A key, as in `due` or `-due`.
        pub sort: Option<String>,
    }
}

#[derive(Serialize)]
pub struct NotePage {
    pub items: Vec<ListedNote>,
    pub count: usize,
    pub next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Violation>,
    pub notice: Option<String>,
}

impl Operation for List {
    type Output = NotePage;

    fn run(self, call: &NotebookCall<'_>) -> Result<NotePage> {
        let limit = limit(self.limit, 50)?;
        let after = self.cursor.as_deref().unwrap_or_default();
        let sort =
            self.sort.as_deref().filter(|key| !key.trim().is_empty()).map(|key| Sort::parse(key, call.view.zone()));
        ensure!(sort.is_some() || after.is_empty() || after.starts_with("okf/"), bad_cursor());
        let mut selection = Selection::new(call, self.filter())?;
        let folder = selection.folder.clone();
        let mut list =
            |after, limit| call.with_index(|index| index.list(&folder, after, limit, |hit| selection.includes(hit)));
        let hits = match &sort {
            Some(sort) => sort.apply(list("", usize::MAX)?, after)?,
            None => list(after, limit + 1)?,
        };
        // A list that is chosen or ordered by some keys is of little use without their values.
        let keys = Vec::from_iter(self.fields.iter().flat_map(Map::keys).chain(sort.as_ref().map(|sort| &sort.key)));
        let item = |hit: &Hit| {
            let values = keys.iter().map(|key| ((*key).clone(), field(&hit.summary.frontmatter, key).clone()));
            let fields = values.filter(|(_, value)| !value.is_null() && truncation::size(value) <= MAX_SHOWN_BYTES);
            ListedNote { fields: fields.collect(), ..ListedNote::new(call, hit) }
        };

        let (mut items, mut bytes) = (Vec::new(), 0);
        for item in hits.iter().take(limit).map(item) {
            bytes += truncation::size(&serde_json::to_value(&item)?);
            if bytes > MAX_PAGE_BYTES {
                break;
            }
            items.push(item);
        }
        let has_more = hits.len() > items.len();
        let last = hits[..items.len()].last().filter(|_| has_more);
        let next_cursor = last.map(|hit| sort.as_ref().map_or(hit.path.to_string(), |sort| sort.cursor_after(hit)));
        Ok(NotePage {
            count: items.len(),
            items,
            next_cursor,
            warnings: selection.warnings(),
            notice: call.marker.notice(),
        })
    }
}

#[derive(Serialize)]
pub struct ListedNote {
    #[serde(flatten)]
    pub address: Address,
    pub path: String,
    pub title: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub description: String,
    pub status: String,
    pub stale: bool,
    pub verification: Verification,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub fields: Map<String, Value>,
    #[serde(skip)]
    pub is_attachment: bool,
}

impl ListedNote {
    fn new(call: &NotebookCall<'_>, hit: &Hit) -> Self {
        let (Hit { path, summary, .. }, outside) = (hit, hit.outside(&call.view.files));
        let short = |text: &str| text[..text.floor_char_boundary(MAX_SHOWN_BYTES)].to_owned();
        call.view.exposure.add_held(path, &outside);
        Self {
            address: Address::of(path),
            path: path.to_string(),
            is_attachment: hit.is_attachment(),
            title: call.marker.line(&short(&summary.title)),
            kind: short(&summary.kind),
            description: call.marker.line(&short(&summary.description)),
            status: short(&summary.status),
            stale: summary.is_stale(),
            verification: summary.verification,
            outside: outside.iter().map(|origin| short(origin)).collect(),
            fields: Map::new(),
        }
    }
}
