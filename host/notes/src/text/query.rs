//! Turns a question into the terms to look for.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::words::{self, Joint, Word, fold, span_of, stem};

const MAX_TERMS: usize = 48;

/// Words that hold a sentence together and say nothing of its subject.
const FILLER: &str = "a about after again all also am an and any anybody anyone anything are aren't as at be been \
    before being between but by can can't cannot could did didn't do does doesn't don't during each ever for from had \
    has have he her here his how how's i i'm if in into is isn't it it's its just may me might more much my no not of \
    on or our out over please shall she should so some somebody someone something such than that that's the their them \
    then there there's these they this those through to under up us very was we we're we've were what what's when \
    when's where where's which while who who's whom whose why will with won't would you your";

/// Words that ask about a subject. They break ties between notes that are on it.
const FRAMING: &str = "agree agreed ask asked available conclude concluded decide decided discuss discussed exist \
    exists explain find get happen happened info information know known last latest look mean means mention mentioned \
    note noted notes possible recall recent recently remember said say says search see settle settled show talk talked \
    tell think thought told way ways work works write written wrote";

/// Before "with", these mean "choose", and aren't about the language Go.
const FORMS_OF_GO: &str = "go goes going gone went";

/// Stems that must occur together, in this order.
pub type Phrase = Vec<String>;

/// One thing that is asked about, with each way in which a note may have written it.
#[derive(Clone)]
pub struct Term {
    pub phrases: Vec<Phrase>,
    /// The word as it was typed, if it may be a misspelling of another.
    pub word: Option<String>,
}

#[derive(Clone)]
pub struct Query {
    /// A text matches if it has any of these.
    pub subject: Vec<Term>,
    /// Words that were typed apart, as one, so that "pay roll" and "pay-roll" find "payroll".
    joined: Vec<Phrase>,
    /// These only move a match up: neighbouring words as a phrase, the words that frame the question, and each
    /// repetition of a word.
    extras: Vec<Phrase>,
}

impl Query {
    /// `None` if the question has no words at all.
    pub fn parse(question: &str) -> Option<Self> {
        let question = question.replace('’', "'");
        let chunks = question.split_whitespace().map(|chunk| &chunk[span_of(&words::split(chunk))]);
        let chunks = Vec::from_iter(chunks.filter(|chunk| !chunk.is_empty()).take(4 * MAX_TERMS));

        let (mut subject, mut framing, mut pairs, mut joined) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut previous = None;
        for (&chunk, next) in chunks.iter().zip(chunks.iter().skip(1).chain([&""])) {
            let is_idiom = is_in(FORMS_OF_GO, chunk) && is_in("with", next) && chunk != "Go";
            if is_in(FILLER, chunk) || is_in(FRAMING, chunk) || is_idiom {
                framing.extend(is_in(FRAMING, chunk).then_some(chunk));
                previous = None;
                continue;
            }
            let chunk = chunk.trim_end_matches("'s");
            let mut terms = terms_in(chunk);
            // The pieces of `src/main` are the subject, and having them together is an extra.
            if terms.len() > 2 {
                pairs.extend(terms.remove(0).phrases);
            }
            subject.extend(terms);
            joined.extend(is_punctuated_compound(chunk).then(|| vec![stem(chunk)]));
            if let Some(before) = previous.replace(chunk) {
                pairs.push(phrase_of(before).pop().into_iter().chain(phrase_of(chunk).into_iter().take(1)).collect());
                joined.push(vec![stem(&format!("{before}{chunk}"))]);
            }
        }
        // Two words are often one name, though one of them is filler, as in "on call" and "log in".
        if let [first, second] = chunks[..] {
            pairs.push(phrase_of(&format!("{first} {second}")));
            joined.push(vec![stem(&format!("{first}{second}"))]);
        }
        if subject.is_empty() {
            let others = if framing.is_empty() { chunks } else { std::mem::take(&mut framing) };
            subject.extend(others.into_iter().map(term_of));
        }
        let (subject, repeated) = without_repeats(subject);
        let mut extras = first_distinct(pairs.into_iter().chain(framing.into_iter().map(phrase_of)));
        extras.extend(repeated.into_iter().take(MAX_TERMS));
        (!subject.is_empty()).then(|| Self { subject, joined: first_distinct(joined), extras })
    }

    pub fn of_terms(subject: Vec<Term>) -> Self {
        Self { subject, joined: Vec::new(), extras: Vec::new() }
    }

    /// The one word that the question is about, if it has no other.
    pub fn only_word(&self) -> Option<&str> {
        if let [term] = &self.subject[..] { term.word.as_deref() } else { None }
    }

    /// The FTS5 expression for the texts that match, in a table whose compounds are in the columns `compounds`.
    pub fn subject_expression(&self, compounds: &str) -> String {
        let typed = any_of(self.subject.iter().flat_map(|term| &term.phrases));
        if self.joined.is_empty() {
            return typed;
        }
        // A text that has "pay-roll" matches by its parts already, and mustn't gain by its hyphen.
        format!("({typed} OR - {{{compounds}}} : {})", any_of(&self.joined))
    }

    pub fn extras_expression(&self) -> Option<String> {
        (!self.extras.is_empty()).then(|| any_of(&self.extras))
    }

    pub fn phrases(&self) -> impl Iterator<Item = &Phrase> {
        let typed = self.subject.iter().flat_map(|term| &term.phrases);
        typed.chain(&self.joined).chain(&self.extras).filter(|phrase| !phrase.is_empty())
    }
}

/// A stem has no quotation mark, so nothing that the user typed acts as syntax.
pub fn any_of<'a>(phrases: impl IntoIterator<Item = &'a Phrase>) -> String {
    let quoted = phrases.into_iter().map(|phrase| format!("\"{}\"", phrase.join(" ")));
    format!("({})", Vec::from_iter(quoted).join(" OR "))
}

/// The words that say what a text is about, as stems.
pub fn subject_words(text: &str) -> BTreeSet<String> {
    let words = words::split(text);
    let whole_words = words.chunk_by(|_, next| next.joint == Joint::Touching).map(|run| &text[span_of(run)]);
    whole_words.filter(|word| !is_in(FILLER, word)).map(stem).collect()
}

/// What was typed between two spaces, and then its pieces if it is `src/main` or in a script without spaces.
fn terms_in(chunk: &str) -> Vec<Term> {
    let words = words::split(chunk);
    let piece = |words: &[Word]| &chunk[span_of(words)];
    let mut pieces = vec![chunk];
    for run in words.chunk_by(|_, next| matches!(next.joint, Joint::Touching | Joint::Unspaced)) {
        match run {
            [_, Word { joint: Joint::Unspaced, .. }, ..] => pieces.extend(run.windows(2).map(piece)),
            _ => pieces.extend(Some(piece(run)).filter(|piece| piece.len() > 1 && !is_in(FILLER, piece))),
        }
    }
    pieces.dedup();
    pieces.into_iter().map(term_of).collect()
}

fn term_of(typed: &str) -> Term {
    let words = words::split(typed);
    let is_one_run = words.iter().skip(1).all(|word| word.joint == Joint::Touching);
    let whole = (is_one_run && words.len() > 1).then(|| vec![stem(typed)]);
    Term {
        phrases: [phrase_of(typed)].into_iter().chain(whole).filter(|phrase| !phrase.is_empty()).collect(),
        word: is_one_run.then(|| fold(typed)),
    }
}

fn is_punctuated_compound(typed: &str) -> bool {
    let words = words::split(typed);
    words.iter().any(|word| word.joint == Joint::Punctuation) && words::compounds(&words).contains(&(0..words.len()))
}

fn phrase_of(text: &str) -> Phrase {
    words::split(text).into_iter().map(|word| stem(&text[word.span])).filter(|stem| !stem.is_empty()).collect()
}

/// Returns the first terms, each once, and the phrases of those that came again.
fn without_repeats(terms: Vec<Term>) -> (Vec<Term>, Vec<Phrase>) {
    let (mut distinct, mut repeated) = (Vec::<Term>::new(), Vec::new());
    for term in terms.into_iter().filter(|term| !term.phrases.is_empty()) {
        if distinct.iter().any(|earlier| earlier.phrases == term.phrases) {
            repeated.extend(term.phrases);
        } else if distinct.len() < MAX_TERMS {
            distinct.push(term);
        }
    }
    (distinct, repeated)
}

fn first_distinct(phrases: impl IntoIterator<Item = Phrase>) -> Vec<Phrase> {
    IndexSet::<_>::from_iter(phrases).into_iter().take(MAX_TERMS).collect()
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}
