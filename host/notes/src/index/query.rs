//! Turns a question into an FTS5 query, and text into the form that the index stores.

use std::collections::BTreeSet;

use base::text::single_spaced;

const MAX_TERMS: usize = 48;

/// This invisible character separates tokens in scripts that are written without spaces.
const TOKEN_BREAK: char = '\u{200b}';

/// Words that hold a sentence together and say nothing of its subject.
const FILLER: &str = "a about after again all also am an and any anything are aren't as at be been before being between \
    but by can can't cannot could did didn't do does doesn't don't each for from had has have he her here his how i i'm \
    if in into is isn't it it's its just may me might more much my no not of on or our out over please shall she should \
    so some something than that that's the their them then there these they this those to under up us was we we're we've \
    were what what's when where which while who whom whose why will with won't would you your";

/// Words that ask about a subject. They break ties between notes that are on it.
const FRAMING: &str = "agree agreed ask asked conclude concluded decide decided discuss discussed explain find get happen \
    happened know look mean means mention mentioned note noted notes recall remember said say says search see settle \
    settled show talk talked tell think thought told way ways work works write written wrote";

pub struct Query {
    /// The FTS5 expression. Every term is quoted, so nothing that the user typed acts as syntax.
    pub expression: String,
    /// The words and phrases that it looks for, in the form that the index stores.
    pub terms: Vec<String>,
}

impl Query {
    /// `None` if the question has no words at all.
    pub fn parse(question: &str) -> Option<Self> {
        let question = question.to_lowercase().replace('’', "'");
        let chunks = question.split_whitespace().map(|chunk| chunk.trim_matches(|c: char| !c.is_alphanumeric()));
        let chunks: Vec<_> = chunks.filter(|chunk| !chunk.is_empty()).take(4 * MAX_TERMS).collect();
        let is_in = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);

        let (mut subject, mut framing, mut pairs) = (Vec::new(), Vec::new(), Vec::new());
        let mut previous = None;
        for &chunk in &chunks {
            if is_in(FILLER, chunk) || is_in(FRAMING, chunk) {
                framing.extend(is_in(FRAMING, chunk).then(|| chunk.to_owned()));
                previous = None;
                continue;
            }
            let word = chunk.trim_end_matches("'s");
            subject.extend(terms(word));
            pairs.extend(previous.replace(word).map(|before| format!("{before} {word}")));
        }
        let (terms, required) = match (subject.is_empty(), framing.is_empty()) {
            (true, true) => (first_terms(chunks), None),
            (true, false) => (first_terms(&framing), None),
            // The subject decides what matches, and counts twice; the rest only moves matches up.
            _ => (first_terms(subject.iter().chain(&pairs).chain(&framing)), Some(first_terms(&subject))),
        };
        let expression = Vec::from_iter(required.iter().chain([&terms]).map(|terms| any_of(terms))).join(" AND ");
        (!terms.is_empty()).then_some(Self { expression, terms })
    }
}

/// The words that say what a text is about, roughly stemmed.
pub fn subject_words(text: &str) -> BTreeSet<String> {
    let text = tokenisable(&text.to_lowercase());
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && !FILLER.split_whitespace().any(|it| it == *word));
    words.map(|word| word.trim_end_matches('s').into()).collect()
}

/// A word as typed, and its parts if it is `src/main` or in a script without spaces.
fn terms(word: &str) -> Vec<String> {
    let mut terms = vec![word.to_owned()];
    let parts = word.split(|c: char| !c.is_alphanumeric() || is_unspaced(c));
    terms.extend(parts.filter(|part| part.len() > 1 && *part != word).map(str::to_owned));
    let characters: Vec<_> = word.chars().collect();
    terms.extend(characters.windows(2).filter(|pair| pair.iter().all(|c| is_unspaced(*c))).map(String::from_iter));
    terms
}

fn first_terms(terms: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let terms = terms.into_iter().map(|term| tokenisable(term.as_ref()).replace('"', " "));
    indexmap::IndexSet::<_>::from_iter(terms).into_iter().take(MAX_TERMS).collect()
}

fn any_of(terms: &[String]) -> String {
    format!("({})", Vec::from_iter(terms.iter().map(|term| format!("\"{term}\""))).join(" OR "))
}

/// Makes each Chinese, Japanese, Korean or Thai character a token, so that a phrase can match mid-sentence.
pub fn tokenisable(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\0' => spaced.push(' '),
            _ if is_unspaced(character) => spaced.extend([TOKEN_BREAK, character, TOKEN_BREAK]),
            _ => spaced.push(character),
        }
    }
    spaced
}

/// Indexed text as one readable line.
pub fn readable(indexed: &str) -> String {
    single_spaced(&as_typed(indexed))
}

pub fn as_typed(indexed: &str) -> String {
    indexed.replace(TOKEN_BREAK, "")
}

fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e01}'..='\u{e30}' | '\u{e40}'..='\u{e46}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7a3}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}
