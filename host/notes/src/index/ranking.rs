//! Scores texts by their words and their meaning, and picks the best files.

use std::collections::{BinaryHeap, HashMap, HashSet};

use anyhow::Result;
use rusqlite::{OptionalExtension, params};

use super::{Hit, Index};
use crate::call::TimeLimit;
use crate::text::query::{Query, any_of};
use crate::text::snippet::{Snippet, Snippets};

/// How well a row of `words` matches, with a weight for each of its columns.
const WORD_SCORES: &str =
    "SELECT rowid, -bm25(words, 6, 6, 4, 1, 2, 2, 6, 1) FROM words WHERE words MATCH ? ORDER BY rowid";
const TITLE_SCORES: &str = "SELECT rowid, -bm25(titles) FROM titles WHERE titles MATCH ?";
/// These two were chosen on half of the Cranfield questions. `docs/reference/performance.md` has the method.
const TITLE_WEIGHT: f64 = 2.0;
const MEANING_WEIGHT: f64 = 2.0;
/// A text that has none of the question's words must be this close in meaning, and have this share of the best score.
/// A short question is seldom very close to its answer, so the first is low, and nonsense sometimes passes it.
const MIN_CLOSENESS: f32 = 0.1;
const MIN_SHARE_OF_BEST: f64 = 0.4;
/// A near spelling is only a guess, and the word may have been meant as it was typed.
const TRUST_IN_NEAR_SPELLINGS: f64 = 0.3;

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
}

impl Index {
    /// `pick` gives the best of some texts that the caller may see, as [`Self::pick`] does. Every step that depends on
    /// what was found asks it, so a text that it refuses takes no place and sets no scale.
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
        if best.is_empty()
            && let Some(respelt) = self.respell(&query)?
        {
            (query, trust) = (respelt, TRUST_IN_NEAR_SPELLINGS);
            scores = self.word_scores(&query, time)?;
            best = pick(&scores, by_words)?;
        }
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
        Ok(Ranking { query, closeness, best })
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

    fn word_scores(&self, query: &Query, time: &TimeLimit) -> Result<Vec<Scored>> {
        let scores = |select: &str, expression: String| -> Result<Vec<Scored>> {
            let mut select = self.database.prepare_cached(select)?;
            let rows = select.query_and_then([expression], |row| {
                time.check()?;
                Ok(Scored { text: row.get(0)?, score: row.get(1)? })
            })?;
            rows.collect()
        };
        let mut found = scores(WORD_SCORES, query.ranking_expression("title_compounds compounds"))?;
        // The shorter a question is, the likelier it is to name a title.
        let title_weight = TITLE_WEIGHT / (query.subject.len() as f64).sqrt();
        for title in scores(TITLE_SCORES, query.subject_expression("title_compounds"))? {
            if let Ok(at) = found.binary_search_by_key(&title.text, |it| it.text) {
                found[at].score += title_weight * title.score;
            }
        }
        Ok(found)
    }

    /// How much of the question a text has, from 0 to 1. A rarer term is more of it.
    fn share_in(&self, text: i64, query: &Query) -> Result<f64> {
        let texts: f64 = self.database.prepare_cached("SELECT count(*) FROM texts")?.query_row([], |row| row.get(0))?;
        let mut count =
            self.database.prepare_cached("SELECT count(*), total(rowid = ?1) FROM words WHERE words MATCH ?2")?;
        let (mut found, mut all) = (0.0, 0.0);
        for term in &query.subject {
            let (matches, is_in_text): (f64, f64) =
                count.query_row(params![text, any_of(&term.phrases)], |row| row.try_into())?;
            let rarity = ((texts + 1.0) / (matches + 0.5)).ln();
            found += rarity * is_in_text;
            all += rarity;
        }
        // A text may match only by two words joined, which is no term.
        Ok(if found > 0.0 { found / all } else { (2.0 / query.subject.len() as f64).min(1.0) })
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
