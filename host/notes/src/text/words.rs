//! Splits text into words, and gives each the one form in which the index stores it. Notes, questions and snippets
//! all go through here, so they can't disagree on what a word is.

use std::ops::Range;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Nobody searches for more than this as one word. A longer one is stored by its start.
const MAX_WORD_BYTES: usize = 96;

#[derive(Clone)]
pub struct Word {
    pub span: Range<usize>,
    pub joint: Joint,
}

/// How a word is attached to the one before it.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Joint {
    Apart,
    /// As in `e-mail`, `user_id` and `node.js`.
    Punctuation,
    /// As in `userId` and `utf8`.
    Touching,
    /// Both are characters of a script that is written without spaces, where each character counts as a word.
    Unspaced,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Lower,
    Upper,
    Digit,
    Unspaced,
    /// It belongs to the character before it.
    Mark,
    Other,
}

pub fn split(text: &str) -> Vec<Word> {
    let mut words = Vec::<Word>::new();
    // The class of the last character, and of the last one that was in a word.
    let (mut previous, mut last_in_word) = (Class::Other, Class::Other);
    let mut end = 0;
    while let Some(character) = text[end..].chars().next() {
        let (class, at) = (class_of(character), end);
        end += character.len_utf8();
        // Most characters only lengthen a word, and a search spends much of its time here.
        while class == Class::Lower && text.as_bytes().get(end).is_some_and(u8::is_ascii_lowercase) {
            end += 1;
        }
        if let ('+' | '#', Some(word)) =
            (character, words.last_mut().filter(|word| word.span == (at.saturating_sub(1)..at)))
        {
            word.span.end += sign_at_start(&text[at..]).len();
        }
        let joint = match (previous, class) {
            (_, Class::Other) | (Class::Other, Class::Mark) => {
                previous = Class::Other;
                continue;
            }
            (_, Class::Mark) | (Class::Lower | Class::Upper, Class::Lower) | (Class::Digit, Class::Digit) => None,
            (Class::Upper, Class::Upper) => starts_word(&text[end..]).then_some(Joint::Touching),
            (Class::Unspaced, Class::Unspaced) => Some(Joint::Unspaced),
            (Class::Unspaced, _) | (_, Class::Unspaced) => Some(Joint::Apart),
            (Class::Other, _) => {
                let gap = words.last().map_or("", |last| &text[last.span.end..at]);
                // Joining numbers would make 35 of 3.5.
                let may_join = last_in_word != Class::Unspaced && (last_in_word, class) != (Class::Digit, Class::Digit);
                let is_joined = may_join && matches!(gap, "-" | "_" | "." | "\u{2010}" | "\u{2011}");
                Some(if is_joined { Joint::Punctuation } else { Joint::Apart })
            }
            _ => Some(Joint::Touching),
        };
        match (joint, words.last_mut()) {
            (None, Some(word)) => word.span.end = end,
            _ => words.push(Word { span: at..end, joint: joint.unwrap_or(Joint::Apart) }),
        }
        if class != Class::Mark {
            (previous, last_in_word) = (class, class);
        }
    }
    with_codes_whole(words)
}

/// After a single letter, these signs make the name of a language, such as C++.
fn sign_at_start(rest: &str) -> &'static str {
    let is_at_start =
        |sign: &&str| rest.strip_prefix(*sign).is_some_and(|after| !after.starts_with(char::is_alphanumeric));
    ["++", "#"].into_iter().find(is_at_start).unwrap_or_default()
}

/// A hash or base64 changes case every few characters, and its pieces are no words. So it is kept as one.
fn with_codes_whole(words: Vec<Word>) -> Vec<Word> {
    let is_code = |run: &[Word]| run.len() > 4 && span_of(run).len() < 3 * run.len();
    let runs = || words.chunk_by(|_, next| next.joint == Joint::Touching);
    if words.iter().all(|word| word.joint != Joint::Touching) || !runs().any(is_code) {
        return words;
    }
    let whole = |run: &[Word]| vec![Word { span: span_of(run), joint: run[0].joint }];
    runs().flat_map(|run| if is_code(run) { whole(run) } else { run.to_vec() }).collect()
}

/// Whether the capital before `rest` starts a word, as the S of `HTTPServer` does. The L of `URLs` doesn't.
fn starts_word(rest: &str) -> bool {
    let mut letters = rest.chars().filter(|c| class_of(*c) != Class::Mark).take_while(|c| c.is_lowercase());
    letters.next().is_some_and(|first| first != 's' || letters.next().is_some())
}

/// The groups of words that are also stored as one, as ranges of `words`. `my_GitHubToken` gives the whole,
/// `GitHubToken`, and each two neighbours.
pub fn compounds(words: &[Word]) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::new(), 0);
    for whole in words.chunk_by(|_, next| matches!(next.joint, Joint::Punctuation | Joint::Touching)) {
        let end = start + whole.len();
        if whole.len() > 2 {
            found.push(start..end);
            let mut first = start;
            for run in whole.chunk_by(|_, next| next.joint == Joint::Touching) {
                found.extend((2 < run.len() && run.len() < whole.len()).then_some(first..first + run.len()));
                first += run.len();
            }
        }
        found.extend((start + 1..end).map(|second| second - 1..second + 1));
        start = end;
    }
    found
}

/// The bytes that some neighbouring words cover.
pub fn span_of(words: &[Word]) -> Range<usize> {
    words.first().map_or(0, |first| first.span.start)..words.last().map_or(0, |last| last.span.end)
}

/// A word or a compound without its case, accents, punctuation and variant forms.
pub fn fold(word: &str) -> String {
    let mut folded = String::with_capacity(word.len());
    if word.is_ascii() {
        folded.extend(word.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()));
        match word.get(1..) {
            Some("++") => folded += "pp",
            Some("#") => folded += "sharp",
            _ => {}
        }
    } else {
        // Going by way of capitals makes ß equal ss, and both forms of sigma equal.
        let caseless =
            word.nfkd().flat_map(char::to_lowercase).flat_map(char::to_uppercase).flat_map(char::to_lowercase);
        for character in caseless.filter(|c| class_of(*c) != Class::Other && !is_optional(*c)) {
            match character {
                'æ' => folded += "ae",
                'œ' => folded += "oe",
                'ø' => folded.push('o'),
                'ł' => folded.push('l'),
                'đ' => folded.push('d'),
                other => folded.push(other),
            }
        }
    }
    folded.truncate(folded.floor_char_boundary(MAX_WORD_BYTES));
    folded
}

/// The form in which a word or a compound is stored. It has no space or ASCII punctuation, and may be empty.
pub fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(&fold(word)).into()
}

fn class_of(character: char) -> Class {
    match character {
        'a'..='z' => Class::Lower,
        'A'..='Z' => Class::Upper,
        '0'..='9' => Class::Digit,
        '\0'..='\x7f' => Class::Other,
        // These are the rest of a decomposed Korean syllable, and half-width Japanese voicing marks.
        '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}' => Class::Mark,
        _ if is_combining_mark(character) || is_optional(character) => Class::Mark,
        _ if character.is_numeric() => Class::Digit,
        _ if !character.is_alphabetic() => Class::Other,
        _ if is_unspaced(character) => Class::Unspaced,
        _ if character.is_uppercase() => Class::Upper,
        _ => Class::Lower,
    }
}

/// Whether a word is the same word without this: accents, Hebrew and Arabic vowel signs, and invisible characters.
/// The marks of other scripts, such as Hindi's vowels, are part of the spelling.
fn is_optional(character: char) -> bool {
    matches!(character, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5bd}' | '\u{5bf}' | '\u{5c1}' | '\u{5c2}' | '\u{5c7}'
        | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}'
        | '\u{ad}' | '\u{200c}' | '\u{200d}' | '\u{2060}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}

/// Thai, Lao, Burmese, Khmer, Korean, Japanese and Chinese. Korean has spaces, but joins its endings to its words.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1100}'..='\u{115f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3005}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}'
        | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9d}' | '\u{20000}'..='\u{323af}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn stored(text: &str) -> String {
        let words = split(text);
        let spans = words.iter().map(|word| word.span.clone());
        let spans = spans.chain(compounds(&words).into_iter().map(|group| span_of(&words[group])));
        Vec::from_iter(spans.map(|span| fold(&text[span]))).join(" ")
    }

    #[test]
    fn an_identifier_is_stored_in_parts_and_joined() {
        assert_eq!(stored("HTTPServer, URLs"), "http server urls httpserver");
        assert_eq!(stored("e-mail utf8 3.5. End"), "e mail utf 8 3 5 end email utf8");
        assert_eq!(stored("a_GitHubKey"), "a git hub key agithubkey githubkey agit github hubkey");
        assert_eq!(stored("3b7c0f1 aGVsbG8gd29y"), "3b7c0f1 agvsbg8gd29y");
        assert_eq!(stored("C++, C# and C + a#b, +"), "cpp csharp and c a b");
        assert_eq!(stored("用Rust写"), "用 rust 写");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(23), failure_persistence: None, ..Default::default() })]

        #[test]
        fn both_unicode_forms_give_the_same_words(text in "[aÉéİßΣςйがパ한글क़िệ東ก้ _1-]{0,24}") {
            prop_assert_eq!(stored(&String::from_iter(text.nfc())), stored(&String::from_iter(text.nfd())));
        }

        #[test]
        fn no_stem_has_a_character_that_the_index_would_split_at(text in ".{0,40}") {
            for word in split(&text) {
                prop_assert!(stem(&text[word.span]).chars().all(|c| !c.is_ascii() || c.is_ascii_alphanumeric()));
            }
        }
    }
}
