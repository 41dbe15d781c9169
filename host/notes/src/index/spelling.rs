//! Finds the words in the notes that a misspelt word may stand for.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::Result;
use rusqlite::{Connection, params};

use super::Index;
use crate::text::query::{Query, Term};
use crate::text::words::stem;

/// A word stays here when its last note has gone. That does no harm, since it then matches nothing.
pub const SCHEMA: &str =
    "CREATE TABLE IF NOT EXISTS vocabulary (letters INTEGER, word TEXT, PRIMARY KEY (letters, word)) WITHOUT ROWID;";

const LETTERS: RangeInclusive<usize> = 4..=24;
/// A shorter word is within one letter of too many others, so it can only have had two letters swapped.
const LETTERS_FOR_ONE_MISTAKE: usize = 5;
const LETTERS_FOR_TWO_MISTAKES: usize = 9;
/// Each word takes a scan of the vocabulary.
const MAX_WORDS: usize = 8;

/// `word` must be folded.
pub(super) fn add_word(database: &Connection, word: &str) -> Result<()> {
    if let Some(letters) = letters_in(word) {
        database
            .prepare_cached("INSERT OR IGNORE INTO vocabulary VALUES (?, ?)")?
            .execute(params![letters as u32, word])?;
    }
    Ok(())
}

/// `None` for what isn't spelt, such as a number or an id, where a near miss is something else.
fn letters_in(word: &str) -> Option<usize> {
    Some(word.chars().count()).filter(|letters| LETTERS.contains(letters) && !word.contains(char::is_numeric))
}

impl Index {
    /// The query with each word replaced by the near spellings that notes have, if there are any.
    pub(super) fn respell(&self, query: &Query) -> Result<Option<Query>> {
        let typed = query.subject.iter().filter_map(|term| term.word.as_deref());
        let mut terms = Vec::new();
        for (word, letters) in typed.filter_map(|word| Some((word, letters_in(word)?))).take(MAX_WORDS) {
            // All are kept. If only some were, a denied note's word could take the place of another, and so show.
            let stems = BTreeSet::from_iter(self.near_spellings(word, letters)?.iter().map(|it| vec![stem(it)]));
            let phrases = Vec::from_iter(stems);
            terms.extend((!phrases.is_empty()).then_some(Term { phrases, word: None }));
        }
        Ok((!terms.is_empty()).then(|| Query::of_terms(terms)))
    }

    fn near_spellings(&self, typed: &str, letters: usize) -> Result<Vec<String>> {
        let mistakes = if letters >= LETTERS_FOR_TWO_MISTAKES { 2 } else { 1 };
        let sorted = |word: &str| {
            let mut letters = Vec::from_iter(word.chars());
            letters.sort();
            letters
        };
        let mut query = self.database.prepare_cached("SELECT word FROM vocabulary WHERE letters BETWEEN ? AND ?")?;
        let (mut rows, mut near) =
            (query.query([(letters - mistakes) as u32, (letters + mistakes) as u32])?, Vec::new());
        while let Some(row) = rows.next()? {
            let word = row.get_ref(0)?.as_str()?;
            // Few people mistype a first letter, and "wants" isn't "pants". Measuring the distance is slow, and each
            // mistake brings in at most one letter.
            if !word.starts_with(|first| typed.chars().take(2).any(|it| it == first))
                || word.chars().filter(|letter| !typed.contains(*letter)).count() > mistakes
            {
                continue;
            }
            let distance = strsim::osa_distance(typed, word);
            if distance <= mistakes && (letters >= LETTERS_FOR_ONE_MISTAKE || sorted(word) == sorted(typed)) {
                near.push(word.to_owned());
            }
        }
        Ok(near)
    }
}
