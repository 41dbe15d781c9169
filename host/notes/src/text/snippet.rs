//! Picks the passage of a text that answers a question. SQLite's own `snippet` and `highlight` take time that grows
//! with the square of the matches, which is seconds for a pasted log.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::passages::{self, Passage};
use super::query::{Phrase, Query};
use super::words::{self, Word, span_of, stem};
use super::{Place, Text};

const WORDS_SHOWN: usize = 48;
/// With no word to point at, any sentence of the passage may be the answer.
const WORDS_SHOWN_WITHOUT_MATCH: usize = 100;
/// How many words may come before the first match.
const LEAD_IN: usize = 16;
const MAX_CHARS: usize = 600;
const MAX_HEADING_CHARS: usize = 120;
/// The passage that is closest in meaning counts as if it had this many more of the question's words.
const CLOSEST_PASSAGE_BONUS: f64 = 1.25;

pub struct Snippets<'a> {
    phrases: Vec<&'a Phrase>,
    /// Stemming is slow, so a word is skipped unless it starts as one of these does.
    starts: Vec<&'a [u8]>,
    /// It stands on either side of each match.
    mark: &'a str,
}

#[derive(Default)]
pub struct Snippet {
    pub text: String,
    pub place: Option<Place>,
}

/// Which phrase was found, and in which of the text's words.
struct Match {
    phrase: usize,
    words: Range<usize>,
}

impl<'a> Snippets<'a> {
    pub fn new(query: &'a Query, mark: &'a str) -> Self {
        let phrases = Vec::from_iter(query.phrases().collect::<BTreeSet<_>>());
        // The stemmer changes a second letter only in short words, such as "dying".
        let start = |stem: &'a String| stem.as_bytes().get(..if stem.len() > 3 { 2 } else { 1 });
        let starts = BTreeSet::from_iter(phrases.iter().copied().flatten().filter_map(start));
        Self { phrases, starts: starts.into_iter().collect(), mark }
    }

    /// `closest` is the number of the passage that is closest in meaning, if that is known. A heading that only
    /// repeats `title` is left out.
    pub fn of(&self, text: &Text, title: &str, closest: Option<usize>) -> Snippet {
        let (body, words) = (&text.body, words::split(&text.body));
        let mut matches = self.matches(body, &words);
        let offset_of = |found: &Match| words[found.words.start].span.start;
        let (mut passages, mut closest) = (passages::split(text), closest);
        if let Some(Place::Row(first)) = text.place {
            // The columns' names are shown before any row, so their own row is no answer.
            let data = body.trim_end().find('\n').filter(|_| first == 1).map_or(0, |end| end + 1);
            matches.retain(|found| offset_of(found) >= data);
            passages[0].span.start = data.clamp(passages[0].span.start, passages[0].span.end);
            if !matches.is_empty() {
                (passages, closest) = (lines_of(body), None);
            }
        }
        let matches_in = |number: usize| {
            // A match in a heading counts for the passage below it.
            let start = number.checked_sub(1).map_or(0, |before| passages[before].span.end);
            let [first, end] =
                [start, passages[number].span.end].map(|at| matches.partition_point(|it| offset_of(it) < at));
            &matches[first..end]
        };
        let best = self.best_passage(Vec::from_iter((0..passages.len()).map(matches_in)), closest);
        let Passage { heading, span } = passages[best].clone();

        let first_word = span.end - body[span.clone()].trim_start().len();
        let place = text.place_of(self.densest(matches_in(best)).map_or(first_word, |word| words[word].span.start));
        let place = place.filter(|_| !words.is_empty());
        let heading = if heading.is_empty() { text.readable(&text.columns) } else { text.readable(&body[heading]) };
        let passage = text.readable(&body[span]);
        let mut shown = self.excerpt(&passage, MAX_CHARS);
        if ![title, "", &passage].contains(&&*heading) {
            shown = format!("{} › {shown}", self.excerpt(&heading, MAX_HEADING_CHARS));
        }
        Snippet { text: shown, place }
    }

    /// The earliest passage with the most phrases. One that many passages have says little about which to show.
    fn best_passage(&self, matches: Vec<&[Match]>, closest: Option<usize>) -> usize {
        let phrases = Vec::from_iter(matches.iter().map(|found| BTreeSet::from_iter(found.iter().map(|it| it.phrase))));
        let mut spread = vec![0.0_f64; self.phrases.len()];
        phrases.iter().flatten().for_each(|phrase| spread[*phrase] += 1.0);
        let score = |number: &usize| {
            let bonus = if closest == Some(*number) { CLOSEST_PASSAGE_BONUS } else { 0.0 };
            phrases[*number].iter().fold(bonus, |sum, phrase| sum + spread[*phrase].sqrt().recip())
        };
        (0..phrases.len()).rev().max_by(|a, b| score(a).total_cmp(&score(b))).unwrap_or(0)
    }

    /// The stretch of one line of text that has the most phrases, from the start of a sentence if one is near.
    fn excerpt(&self, text: &str, max_chars: usize) -> String {
        let words = words::split(text);
        let matches = self.matches(text, &words);
        let mut shown = match self.densest(&matches) {
            Some(found) if words.len() > WORDS_SHOWN => {
                let starts_sentence = |word: &usize| {
                    let gap = word.checked_sub(1).map(|before| &text[words[before].span.end..words[*word].span.start]);
                    gap.is_none_or(|gap| [". ", "? ", "! ", "。"].iter().any(|end| gap.contains(end)))
                };
                let first = (found.saturating_sub(LEAD_IN)..=found).rev().find(starts_sentence);
                let first = first.unwrap_or(found.saturating_sub(LEAD_IN / 2));
                first..words.len().min(first + WORDS_SHOWN)
            }
            _ => 0..words.len().min(WORDS_SHOWN_WITHOUT_MATCH),
        };
        let start = if shown.start == 0 { 0 } else { words[shown.start].span.start };
        let limit = text[start..].char_indices().nth(max_chars).map_or(text.len(), |(at, _)| start + at);
        shown.end = shown.end.min(words.partition_point(|word| word.span.end <= limit));
        let is_cut = shown.end < words.len() && !shown.is_empty();
        let end = if is_cut { words[shown.end - 1].span.end } else { limit };

        let (mut excerpt, mut copied) = (String::from(if start > 0 { "…" } else { "" }), start);
        for found in matches.iter().filter(|it| shown.start <= it.words.start && it.words.end <= shown.end) {
            let span = span_of(&words[found.words.clone()]);
            if copied < span.end {
                let from = span.start.max(copied);
                excerpt.extend([&text[copied..from], self.mark, &text[from..span.end], self.mark]);
                copied = span.end;
            }
        }
        excerpt + &text[copied..end] + if end < text.len() { "…" } else { "" }
    }

    /// Finds the phrases in the text, in order of their first word.
    fn matches(&self, text: &str, words: &[Word]) -> Vec<Match> {
        let may_match = |word: &&str| {
            let start = &word.as_bytes()[..word.len().min(2)];
            let is_like = |wanted: &&[u8]| start.get(..wanted.len()).is_some_and(|it| it.eq_ignore_ascii_case(wanted));
            !start.iter().all(u8::is_ascii_alphanumeric) || self.starts.iter().any(is_like)
        };
        let groups = Vec::from_iter((0..words.len()).map(|word| word..word + 1).chain(words::compounds(words)));
        let (mut known, mut stems) = (HashMap::new(), Vec::new());
        let number_of_stem = |group: &Range<usize>| {
            let spelling = Some(&text[span_of(&words[group.clone()])]).filter(may_match)?;
            Some(*known.entry(spelling).or_insert_with(|| {
                stems.push(stem(spelling));
                stems.len() - 1
            }))
        };
        let numbers = Vec::from_iter(groups.iter().map(number_of_stem));

        let mut matches = Vec::new();
        for (at, group) in groups.iter().enumerate().filter(|(at, _)| numbers[*at].is_some()) {
            // A phrase runs through the words that follow. A compound stands alone.
            let following = if at < words.len() { &numbers[at..words.len()] } else { &numbers[at..=at] };
            for (phrase, wanted) in self.phrases.iter().enumerate() {
                let found = following.iter().take(wanted.len()).map(|number| number.map(|it| &stems[it]));
                if found.eq(wanted.iter().map(Some)) {
                    matches.push(Match { phrase, words: group.start..group.end + wanted.len() - 1 });
                }
            }
        }
        matches.sort_by_key(|found| (found.words.start, std::cmp::Reverse(found.words.end)));
        matches
    }

    /// The first word of the earliest stretch that has the most different phrases.
    fn densest(&self, matches: &[Match]) -> Option<usize> {
        let (mut counts, mut different, mut first) = (vec![0; self.phrases.len()], 0, 0);
        let (mut most, mut best) = (0, None);
        for last in matches {
            counts[last.phrase] += 1;
            different += usize::from(counts[last.phrase] == 1);
            // A match is dropped once it is too far back, or a later one has the same phrase.
            while matches[first].words.start + WORDS_SHOWN - LEAD_IN <= last.words.start
                || counts[matches[first].phrase] > 1
            {
                counts[matches[first].phrase] -= 1;
                different -= usize::from(counts[matches[first].phrase] == 0);
                first += 1;
            }
            if different > most {
                (most, best) = (different, Some(matches[first].words.start));
            }
        }
        best
    }
}

/// Each row of a table is a passage of its own.
fn lines_of(body: &str) -> Vec<Passage> {
    let mut end = 0;
    let passage = |line: &str| {
        end += line.len();
        Passage { heading: 0..0, span: end - line.len()..end }
    };
    body.split_inclusive('\n').map(passage).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn snippet(question: &str, body: &str, closest: Option<usize>) -> String {
        let of_body = |query| Snippets::new(&query, "|").of(&Text::of_note(body), "Title", closest).text;
        Query::parse(question).map(of_body).unwrap_or_default()
    }

    #[test]
    fn matches_are_marked_in_any_form_that_the_search_finds() {
        assert_eq!(snippet("scheduling cafe", "Schedules, at the **Café**.", None), "|Schedules|, at the |Café|.");
        assert_eq!(snippet("東京", "明日は東京へ、京都へ", None), "明日は|東京|へ、京都へ");
        assert_eq!(snippet("github email", "`useGitHubKey` by e-mail", None), "use|GitHub|Key by |e-mail|");
        assert_eq!(snippet("zebra", "# Title\nNone here.", None), "None here.");
    }

    #[test]
    fn the_passage_that_answers_is_shown_with_its_heading() {
        let body = "# Deploy\nWe deploy daily.\n## Rollback\nRun the last deploy again.\n## Alerts\nPage the owner.";
        assert_eq!(snippet("deploy rollback", body, None), "|Rollback| › Run the last |deploy| again.");
        assert_eq!(snippet("who to call on a deploy", body, Some(2)), "Alerts › Page the owner.");
    }

    #[test]
    fn the_stretch_with_the_most_terms_is_shown_from_the_start_of_its_sentence() {
        let log = "error again.\n".repeat(10_000);
        let shown = snippet("disk error", &format!("{log}Then the disk had an error\n{log}"), None);
        assert!(shown.starts_with("…|error| again. Then the |disk| had") && shown.ends_with('…'), "{shown}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Default::default() })]

        #[test]
        fn marks_come_in_pairs_around_the_texts_own_words(question in "[abBé東京 /]{1,9}", text in "[abBé東京\u{301} ./\n]{0,1500}") {
            let shown = snippet(&question, &text, None);
            prop_assert_eq!(shown.matches('|').count() % 2, 0);
            let letters = |text: &str| text.replace(['|', '…', ';', ' ', '\n'], "");
            prop_assert!(letters(&text).contains(&letters(&shown)));
        }
    }
}
