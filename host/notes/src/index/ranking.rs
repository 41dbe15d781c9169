//! Blends the scores by words with meaning, and picks the best files.

use std::collections::{BinaryHeap, HashMap, HashSet};

use anyhow::Result;
use record::rules::Violation;
use rusqlite::OptionalExtension;

use super::{Hit, Index};
use crate::call::TimeLimit;
use crate::text::query::Query;
use crate::text::snippet::{Snippet, Snippets};

/// This was chosen on half of the Cranfield questions. `docs/reference/performance.md` has the method.
const MEANING_WEIGHT: f64 = 2.0;
/// A text that has none of the question's words must be this close in meaning, and have this share of the best score.
/// A short question is seldom very close to its answer, so the first is low, and nonsense often passes it.
const MIN_CLOSENESS: f32 = 0.05;
const MIN_SHARE_OF_BEST: f64 = 0.4;
/// A near spelling is only a guess, and the word may have been meant as it was typed.
const TRUST_IN_NEAR_SPELLINGS: f64 = 0.6;

#[derive(Clone, Copy)]
pub struct Scored {
    pub text: i64,
    /// It is never negative.
    pub score: f64,
}

/// For each text that has been embedded, its passage that is closest in meaning to something.
pub type Closeness = HashMap<i64, ClosestPassage>;

#[derive(Clone, Copy)]
pub struct ClosestPassage {
    pub number: u32,
    /// About 0 for an unrelated passage, and 1 for one that says the same.
    pub closeness: f32,
}

/// The best texts of a search, one for each file, and what is needed to show why they were found.
pub struct Ranking<'a> {
    query: Query,
    closeness: Option<&'a Closeness>,
    pub best: Vec<(Scored, Hit)>,
    /// Set if nothing has the words as they were typed, so that nobody takes a guess for a match.
    pub warning: Option<Violation>,
}

impl Index {
    /// `pick` gives the best of some texts that the caller may see, as [`Self::pick`] does. Every step that depends on
    /// what was found asks it, so a text that it refuses takes no place, and is never the best that
    /// others are measured against. It still counts towards how rare a word is.
    pub fn rank<'a>(
        &self,
        query: &Query,
        closeness: Option<&'a Closeness>,
        limit: usize,
        time: &TimeLimit,
        mut pick: impl FnMut(&[Scored], usize) -> Result<Vec<(Scored, Hit)>>,
    ) -> Result<Ranking<'a>> {
        let by_words = if closeness.is_some() { 1 } else { limit };
        let (mut query, mut trust) = (query.clone(), 1.0);
        let mut scores = self.word_scores(&query, time)?;
        let mut best = pick(&scores, by_words)?;
        let is_guess = best.is_empty();
        if is_guess && let Some(respelt) = self.respell(&query)? {
            (query, trust) = (respelt, TRUST_IN_NEAR_SPELLINGS);
            scores = self.word_scores(&query, time)?;
            best = pick(&scores, by_words)?;
        }
        let guess = if best.is_empty() { "are only the closest in meaning" } else { "include near spellings" };
        if let Some(closeness) = closeness {
            // Even the best match by words counts for little if it has little of the question.
            let scale = match best.first() {
                Some((first, _)) => trust * self.share_in(first.text, &query)?.sqrt() / first.score,
                None => 0.0,
            };
            let with_words = scores.len();
            let mut blended = blend(scores, scale, closeness);
            let least = pick(&blended, 1)?.first().map_or(0.0, |(first, _)| MIN_SHARE_OF_BEST * first.score);
            blended.extract_if(with_words.., |it| it.score < least).for_each(drop);
            best = pick(&blended, limit)?;
        }
        let warning = Violation::warning("inexact", format!("nothing has those words, so these results {guess}"));
        Ok(Ranking { query, closeness, warning: (is_guess && !best.is_empty()).then_some(warning), best })
    }

    /// The best text of each of the best `limit` files that `accept` lets through, best first.
    pub fn pick(
        &self,
        scores: &[Scored],
        limit: usize,
        time: &TimeLimit,
        mut accept: impl FnMut(&Hit) -> bool,
    ) -> Result<Vec<(Scored, Hit)>> {
        // A heap sorts only as many as are taken. No score is negative, so comparing its bits is enough.
        let mut heap = BinaryHeap::from_iter(scores.iter().map(|it| (it.score.to_bits(), it.text)));
        let mut file_of = self.database.prepare_cached(
            "SELECT files.path, summary FROM texts INDEXED BY files_of_texts JOIN files ON files.id = file
             LEFT JOIN notes ON notes.path = files.path WHERE texts.id = ?",
        )?;
        let (mut best, mut seen) = (Vec::new(), HashSet::new());
        while best.len() < limit
            && let Some((score, text)) = heap.pop()
        {
            time.check()?;
            // The vectors in memory may be of a text that has gone.
            let file: Option<(String, Option<String>)> = file_of.query_row([text], |row| row.try_into()).optional()?;
            if let Some((path, summary)) = file.filter(|(path, _)| seen.insert(path.clone())) {
                let hit = Hit::new(&path, summary.as_deref())?;
                best.extend(accept(&hit).then_some((Scored { text, score: f64::from_bits(score) }, hit)));
            }
        }
        Ok(best)
    }

    /// Gives each of the best its snippet, with `mark` on either side of every match.
    pub fn with_snippets(&self, ranking: Ranking<'_>, mark: &str, time: &TimeLimit) -> Result<Vec<(Hit, Snippet)>> {
        let snippets = Snippets::new(&ranking.query, mark);
        let with_snippet = |(Scored { text, .. }, hit): (Scored, Hit)| {
            time.check()?;
            let closest = ranking.closeness.and_then(|all| all.get(&text)).filter(|it| it.closeness >= MIN_CLOSENESS);
            let snippet = snippets.of(&self.text(text)?, &hit.summary.title, closest.map(|it| it.number as usize));
            Ok((hit, snippet))
        };
        ranking.best.into_iter().map(with_snippet).collect()
    }
}

/// Adds meaning to the scores by words, which must be in order of text. Texts that have only meaning come after them.
fn blend(mut scores: Vec<Scored>, scale: f64, closeness: &Closeness) -> Vec<Scored> {
    let by_meaning = |closest: &ClosestPassage| MEANING_WEIGHT * f64::from(closest.closeness.max(0.0));
    for found in &mut scores {
        let by_words = found.score * scale;
        // A text that waits to be embedded is taken to be as close as its words suggest, or it would rank too low.
        found.score = by_words + closeness.get(&found.text).map_or(by_words, by_meaning);
    }
    let has_words = |text: &i64| scores.binary_search_by_key(text, |it| it.text).is_ok();
    let others = closeness.iter().filter(|(text, closest)| closest.closeness >= MIN_CLOSENESS && !has_words(text));
    let others = Vec::from_iter(others.map(|(text, closest)| Scored { text: *text, score: by_meaning(closest) }));
    scores.extend(others);
    scores
}
