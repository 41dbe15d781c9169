//! Runs a search for one caller, with whatever the workspace has: words, attachments and a sentence model.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use gate::WsPath;
use record::rules::Violation;

use crate::index::Index;
use crate::index::ranking::{Closeness, Scored};
use crate::text::query::Query;
use crate::text::{Text, passages};
use crate::{Freshness, Hit, Note, NotebookCall};

/// A search waits this long for new attachments to be read. The rest are then read in the background.
const ATTACHMENT_WAIT: Duration = Duration::from_secs(10);
/// How close two notes are if they say much the same, and if they are about related things.
const SAME: f32 = 0.65;
const RELATED: f32 = 0.4;

impl NotebookCall<'_> {
    /// Runs `search` on one state of the index, with how close each text is to the question if a model says so.
    /// It first reads the new attachments that it `may_return`.
    /// The warnings say what couldn't be searched. The answer is the default if the question has no words.
    pub(crate) fn search<T: Default>(
        &self,
        question: &str,
        mut may_return: impl FnMut(&Hit) -> bool,
        mut search: impl FnMut(&Index, &Query, Option<&Closeness>) -> Result<T>,
    ) -> Result<(T, Vec<Violation>)> {
        let Some(query) = Query::parse(question) else { return Ok(Default::default()) };
        // In "the last incident", the other words would outweigh the one that matters. A longer question says more.
        let wordings = match query.only_word() {
            Some(word) if question.split_whitespace().count() <= 3 => vec![word],
            word => [question].into_iter().chain(word).collect(),
        };
        let meaning = self.notebooks.model().map(|loaded| {
            let loaded = loaded?;
            let vector =
                loaded.model.embed_question(&wordings).map_err(|cause| format!("the model failed: {cause:#}"))?;
            Ok::<_, String>((loaded, vector))
        });
        let mut warnings = Vec::new();
        if let Some(Err(problem)) = &meaning {
            warnings.push(Violation::warning("model", format!("only words were searched: {problem}")));
        }
        let (answer, has_read_all) = self.with_index(|index| {
            let has_read_all = self.read_attachments(index, |path| may_return(&Hit::of_attachment(path)))?;
            let _snapshot = index.snapshot()?;
            let closeness = meaning.iter().flatten().map(|(loaded, vector)| loaded.compare(index, vector)).next();
            Ok((search(index, &query, closeness.transpose()?.as_ref())?, has_read_all))
        })?;
        if !has_read_all {
            let message = "some attachments haven't been read yet, so they weren't searched; try again soon";
            warnings.push(Violation::warning("attachments", message.into()));
        }
        Ok((answer, warnings))
    }

    /// Returns whether all that are `wanted` have been read.
    pub(crate) fn read_attachments(&self, index: &Index, wanted: impl FnMut(&WsPath) -> bool) -> Result<bool> {
        // A command that runs once has no background to leave them to.
        let deadline = (self.notebooks.freshness == Freshness::Watch).then(|| Instant::now() + ATTACHMENT_WAIT);
        let has_read_all = self.notebooks.read_attachments(index, wanted, deadline)?;
        self.notebooks.has_backlog.fetch_or(!has_read_all, Ordering::Relaxed);
        Ok(has_read_all)
    }

    /// The note that `accept` takes and that says most nearly what the start of `draft` does, if any comes close.
    pub(crate) fn note_like(&self, draft: &Note, mut accept: impl FnMut(&Hit) -> bool) -> Result<Option<Hit>> {
        let Some(Ok(loaded)) = self.notebooks.model() else { return Ok(None) };
        let (summary, text) = (&draft.summary, Text::of_note(&draft.body));
        let start = passages::for_model(&summary.title, &summary.description, &text, &passages::split(&text), 0);
        let vector = loaded.model.embed_passage(&start)?;
        self.with_index(|index| {
            Ok(self.closest_notes(index, &loaded.compare(index, &vector)?, SAME, 1, &mut accept)?.pop())
        })
    }

    /// The notes that `accept` takes and that are closest in meaning to the stored note at `path`.
    pub(crate) fn notes_related_to(
        &self,
        path: &WsPath,
        limit: usize,
        mut accept: impl FnMut(&Hit) -> bool,
    ) -> Result<Vec<Hit>> {
        let Some(Ok(loaded)) = self.notebooks.model() else { return Ok(Vec::new()) };
        self.with_index(|index| {
            let closeness = loaded.compare_with_note(index, path)?;
            self.closest_notes(index, &closeness, RELATED, limit, |hit| hit.path != *path && accept(hit))
        })
    }

    fn closest_notes(
        &self,
        index: &Index,
        closeness: &Closeness,
        least: f32,
        limit: usize,
        mut accept: impl FnMut(&Hit) -> bool,
    ) -> Result<Vec<Hit>> {
        let close = closeness.iter().filter(|(_, closest)| closest.closeness >= least);
        let scores =
            Vec::from_iter(close.map(|(text, closest)| Scored { text: *text, score: closest.closeness.into() }));
        let best = index.pick(&scores, limit, &self.time_limit(), |hit| !hit.is_attachment() && accept(hit))?;
        Ok(best.into_iter().map(|(_, hit)| hit).collect())
    }
}
