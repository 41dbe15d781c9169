//! Scores texts by their words, with BM25.

use anyhow::Result;
use rusqlite::params;

use super::Index;
use super::ranking::Scored;
use crate::call::TimeLimit;
use crate::text::query::{Query, any_of};

/// How well a row of `words` matches, with a weight for each of its columns.
const IN_WORDS: &str =
    "SELECT rowid, -bm25(words, 6, 6, 4, 1, 2, 2, 6, 1) FROM words WHERE words MATCH ? ORDER BY rowid";
const IN_TITLES: &str = "SELECT rowid, -bm25(titles) FROM titles WHERE titles MATCH ?";
/// These were chosen on half of the Cranfield questions. `docs/reference/performance.md` has the method.
const EXTRAS_WEIGHT: f64 = 0.5;
const TITLE_WEIGHT: f64 = 1.0;

impl Index {
    /// Returns the texts that match, in order of their ids.
    pub(super) fn word_scores(&self, query: &Query, time: &TimeLimit) -> Result<Vec<Scored>> {
        let scores = |select: &str, expression: &str| -> Result<Vec<Scored>> {
            let mut select = self.database.prepare_cached(select)?;
            let rows = select.query_and_then([expression], |row| {
                time.check()?;
                Ok(Scored { text: row.get(0)?, score: row.get(1)? })
            })?;
            rows.collect()
        };
        let subject = query.subject_expression("title_compounds compounds");
        let mut found = scores(IN_WORDS, &subject)?;
        if let Some(extras) = query.extras_expression() {
            // This scores the subject again, but only for the few texts that have an extra too.
            let with_extras = scores(IN_WORDS, &format!("{subject} AND {extras}"))?;
            raise(&mut found, &with_extras, |alone, together| EXTRAS_WEIGHT * (together - alone));
        }
        // The shorter a question is, the likelier it is to name a title.
        let terms = query.subject.len() as f64;
        let title_weight = TITLE_WEIGHT * terms.sqrt().recip().max(2.0 / terms);
        let titles = scores(IN_TITLES, &query.subject_expression("title_compounds"))?;
        raise(&mut found, &titles, |_, title| title_weight * title);
        Ok(found)
    }

    /// How much of the question a text has, from 0 to 1. A rarer term is more of it.
    pub(super) fn share_in(&self, text: i64, query: &Query) -> Result<f64> {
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

/// Adds to each score of `found` what `gain` makes of it and of the same text's score in `others`.
fn raise(found: &mut [Scored], others: &[Scored], gain: impl Fn(f64, f64) -> f64) {
    for other in others {
        if let Ok(at) = found.binary_search_by_key(&other.text, |it| it.text) {
            found[at].score += gain(found[at].score, other.score).max(0.0);
        }
    }
}
