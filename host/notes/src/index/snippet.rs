//! Picks the passage of a note that best shows why a search found it. SQLite's own `snippet` and `highlight` take time that
//! grows with the square of the matches, which is seconds for a pasted log.

use std::collections::HashMap;
use std::ops::Range;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::query::readable;

const WORDS_SHOWN: usize = 32;
/// How many words may come before the first match.
const LEAD_IN: usize = 8;
const MAX_CHARS: usize = 600;

pub struct Snippets {
    stemmer: Stemmer,
    /// The stems of each term of the search, which must occur together.
    terms: Vec<Vec<String>>,
}

/// Which term was found, and in which of the text's words.
struct Match {
    term: usize,
    words: Range<usize>,
}

impl Snippets {
    /// `terms` and each text are in the form that the index stores.
    pub fn new(terms: &[String]) -> Self {
        let mut snippets = Self { stemmer: Stemmer::create(Algorithm::English), terms: Vec::new() };
        let stems = |term: &String| Vec::from_iter(words_in(term).into_iter().map(|word| snippets.stem(&term[word])));
        snippets.terms = terms.iter().map(stems).filter(|stems| !stems.is_empty()).collect();
        snippets
    }

    /// Returns the best passage of `text`, with `mark` on either side of each match.
    pub fn of(&self, text: &str, mark: &str) -> String {
        let words = words_in(text);
        let matches = self.matches(text, &words);
        let first = self.best_start(&matches).saturating_sub(LEAD_IN).min(words.len().saturating_sub(WORDS_SHOWN));
        let shown = first..words.len().min(first + WORDS_SHOWN);

        let (mut snippet, mut copied) =
            if first == 0 { (String::new(), 0) } else { ("…".into(), words[first].start) };
        for Match { words: found, .. } in
            matches.iter().filter(|it| shown.start <= it.words.start && it.words.end <= shown.end)
        {
            let (start, end) = (words[found.start].start.max(copied), words[found.end - 1].end);
            if start < end {
                snippet.extend([&text[copied..start], mark, &text[start..end], mark]);
                copied = end;
            }
        }
        match shown.end < words.len() {
            true => snippet.extend([&text[copied..words[shown.end - 1].end], "…"]),
            false => snippet += &text[copied..],
        }
        readable(&snippet).chars().take(MAX_CHARS).collect()
    }

    /// Finds the terms in the text, in order of their first word.
    fn matches(&self, text: &str, words: &[Range<usize>]) -> Vec<Match> {
        // Stemming is slow, and never changes a word's first letter, so words with another initial are skipped.
        let initials: String = self.terms.iter().flatten().filter_map(|stem| stem.chars().next()).collect();
        let may_match =
            |word: &str| word.starts_with(|c: char| !c.is_ascii() || initials.contains(c.to_ascii_lowercase()));
        let mut stems = HashMap::new();
        for word in words.iter().map(|word| &text[word.clone()]).filter(|word| may_match(word)) {
            stems.entry(word).or_insert_with(|| self.stem(word));
        }
        let stems: Vec<_> = words.iter().map(|word| stems.get(&text[word.clone()])).collect();

        let mut matches = Vec::new();
        for start in (0..words.len()).filter(|start| stems[*start].is_some()) {
            for (term, wanted) in self.terms.iter().enumerate() {
                let words = start..start + wanted.len();
                if stems.get(words.clone()).is_some_and(|found| found.iter().copied().eq(wanted.iter().map(Some))) {
                    matches.push(Match { term, words });
                }
            }
        }
        matches
    }

    /// The first word of the earliest stretch that has the most different terms.
    fn best_start(&self, matches: &[Match]) -> usize {
        let (mut counts, mut different, mut first) = (vec![0; self.terms.len()], 0, 0);
        let (mut most, mut best) = (0, 0);
        for last in matches {
            counts[last.term] += 1;
            different += usize::from(counts[last.term] == 1);
            // A match is dropped once it is too far back, or a later one has the same term.
            while matches[first].words.start + WORDS_SHOWN - LEAD_IN <= last.words.start
                || counts[matches[first].term] > 1
            {
                counts[matches[first].term] -= 1;
                different -= usize::from(counts[matches[first].term] == 0);
                first += 1;
            }
            if different > most {
                (most, best) = (different, matches[first].words.start);
            }
        }
        best
    }

    fn stem(&self, word: &str) -> String {
        let plain: String = word.to_lowercase().nfd().filter(|c| !is_combining_mark(*c)).collect();
        self.stemmer.stem(&plain).into()
    }
}

fn words_in(text: &str) -> Vec<Range<usize>> {
    let words = text.split(|c: char| !c.is_alphanumeric() && (c.is_ascii() || !is_combining_mark(c)));
    let range_of = |word: &str| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.len()
    };
    words.filter(|word| !word.is_empty()).map(range_of).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Snippets;
    use crate::index::query::{Query, tokenisable};

    fn snippet(question: &str, text: &str) -> String {
        Query::parse(question).map_or(String::new(), |query| Snippets::new(&query.terms).of(&tokenisable(text), "|"))
    }

    #[test]
    fn matches_are_marked_in_any_form_that_the_search_finds() {
        assert_eq!(snippet("scheduling cafe", "# Our\nSchedules, at the Café."), "# Our |Schedules|, at the |Café|.");
        assert_eq!(snippet("東京", "明日は東京へ、京都へ"), "明日は|東京|へ、京都へ");
        assert_eq!(snippet("zebra", "None here."), "None here.");
    }

    #[test]
    fn the_stretch_with_the_most_terms_is_shown() {
        let log = "error again\n".repeat(10_000);
        let shown = snippet("disk error", &format!("{log}the disk had an error\n{log}"));
        assert!(shown.starts_with('…') && shown.ends_with('…') && shown.contains("the |disk| had"), "{shown}");
        assert_eq!(shown.split(' ').count(), 32);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Default::default() })]

        #[test]
        fn marks_come_in_pairs_around_the_texts_own_words(question in "[abé東京 /]{1,9}", text in "[abé東京\u{301} /\n]{0,200}") {
            let shown = snippet(&question, &text);
            prop_assert_eq!(shown.matches('|').count() % 2, 0);
            let letters = |text: &str| text.replace(['|', '…', ' ', '\n'], "");
            prop_assert!(letters(&text).contains(&letters(&shown)));
        }
    }
}
