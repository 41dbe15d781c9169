//! What a person finds: a page of a search, and the notes that are related to one.

use std::ops::Range;

use anyhow::{Result, ensure};
use errors::Failure;
use gate::WsPath;
use record::rules::Violation;

use super::Curator;
use crate::call::TimeLimit;
use crate::operations::filter::Selection;
use crate::operations::search::MAX_QUERY_BYTES;
use crate::{Hit, Snippet};

pub struct SearchPage {
    /// The number of hits on all pages.
    pub total: usize,
    pub hits: Vec<(Hit, Snippet)>,
    pub warnings: Vec<Violation>,
}

impl Curator<'_> {
    /// Returns the hits at the places `page`, best first. In a snippet, `mark` stands on either side of every match.
    pub fn search(
        &self,
        words: &str,
        notebook: &str,
        facets: &[String],
        page: Range<usize>,
        mark: &str,
    ) -> Result<SearchPage> {
        ensure!(
            words.len() <= MAX_QUERY_BYTES,
            Failure::invalid(format!("the search is over {MAX_QUERY_BYTES} bytes; shorten it"))
        );
        let (call, time, mut total, mut inexact) = (self.call(), TimeLimit::none(), 0, None);
        let folder = call.existing_notebook(notebook)?;
        let may_return =
            |hit: &Hit| hit.path.below(&folder).is_some() && facets.iter().all(|it| hit.summary.facets().contains(it));
        let (hits, mut warnings) = call.search(words, may_return, |index, query, closeness| {
            let mut ranking = index.rank(query, closeness, page.end, &time, |scores, limit| {
                let wanted;
                (wanted, total) = index.narrow(scores, &folder, facets)?;
                index.pick(&wanted, limit, &time, |_| true)
            })?;
            inexact = ranking.warning.take();
            ranking.best.drain(..page.start.min(ranking.best.len()));
            index.with_snippets(ranking, mark, &time)
        })?;
        warnings.extend(inexact);
        Ok(SearchPage { total, hits, warnings })
    }

    /// The notes that are closest in meaning, if there is a sentence model.
    pub fn related(&self, path: &WsPath, limit: usize) -> Result<Vec<Hit>> {
        let call = self.call();
        let mut selection = Selection::unfiltered(&call)?;
        call.notes_related_to(path, limit, |hit| selection.includes(hit))
    }
}
