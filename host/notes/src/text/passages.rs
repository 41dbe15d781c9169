//! Cuts a text into passages, each short enough for a sentence model and about one thing.

use std::ops::Range;

use memchr::memmem;
use pulldown_cmark::{Event, Parser, Tag};

use super::Text;
use crate::MARKDOWN;

/// About 160 English words, which is within what small models were trained on.
const PASSAGE_BYTES: usize = 1000;
/// A section's last passage may be this much longer, so that it isn't followed by a few stray words.
const SLACK_BYTES: usize = 250;
/// Where a passage may end, best first.
const BREAKS: [&[&str]; 4] = [&["\n\n"], &[".\n", "\n- ", "\n* "], &[". ", "? ", "! ", "。"], &["\n", " "]];

/// Both are ranges of the text's body.
#[derive(Clone)]
pub struct Passage {
    /// The nearest heading above it, with its Markdown. It is empty if there is none.
    pub heading: Range<usize>,
    pub span: Range<usize>,
}

/// Every text has at least one passage. Text that is added at the end changes only the last ones.
pub fn split(text: &Text) -> Vec<Passage> {
    let body = &text.body;
    let headings = if text.place.is_none() { headings_in(body) } else { Vec::new() };
    let ends = headings.iter().map(|heading| heading.start).chain([body.len()]);
    let mut passages = Vec::new();
    for (heading, end) in std::iter::once(0..0).chain(headings.iter().cloned()).zip(ends) {
        let mut start = heading.end;
        while start < end {
            let span = start..start + length_of_first(&body[start..end]);
            start = span.end;
            passages
                .extend((!body[span.clone()].trim().is_empty()).then(|| Passage { heading: heading.clone(), span }));
        }
    }
    if passages.is_empty() {
        passages.push(Passage { heading: 0..0, span: 0..body.floor_char_boundary(PASSAGE_BYTES) });
    }
    passages
}

fn headings_in(markdown: &str) -> Vec<Range<usize>> {
    let events = Parser::new_ext(markdown, MARKDOWN).into_offset_iter();
    events.filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. }))).map(|(_, span)| span).collect()
}

fn length_of_first(section: &str) -> usize {
    if section.len() <= PASSAGE_BYTES + SLACK_BYTES {
        return section.len();
    }
    let [least, most] = [PASSAGE_BYTES / 2, PASSAGE_BYTES].map(|length| section.floor_char_boundary(length));
    // A list's marker stays with its item.
    let after = |mark: &&str| {
        let at = memmem::rfind(&section.as_bytes()[least..most], mark.as_bytes())?;
        Some(least + at + mark.find(['-', '*']).unwrap_or(mark.len()))
    };
    BREAKS.iter().find_map(|marks| marks.iter().filter_map(after).max()).unwrap_or(most)
}

/// What a model is given for a passage. The title and the heading say what its "it" and "this" are about.
pub fn for_model(title: &str, description: &str, text: &Text, passages: &[Passage], number: usize) -> String {
    let Passage { heading, span } = passages[number].clone();
    let [heading, words] = [heading, span].map(|span| text.readable(&text.body[span]));
    let description = if number == 0 { description } else { "" };
    let context = [title, description, &text.columns, if heading == title { "" } else { &heading }];
    let context = context.map(|part| &part[..part.floor_char_boundary(SLACK_BYTES)]);
    Vec::from_iter(context.into_iter().chain([&*words]).filter(|part| !part.is_empty())).join("\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_passage_is_given_with_its_title_and_heading_and_code_has_no_headings() {
        let text = Text::of_note("# Deploys\nIntro.\n\nRolling *back*\n---\n```\n# a comment\n```\n## Empty\n");
        let passages = split(&text);
        let given = Vec::from_iter((0..passages.len()).map(|it| for_model("Deploys", "How.", &text, &passages, it)));
        assert_eq!(given, ["Deploys\nHow.\nIntro.", "Deploys\nRolling back\n# a comment"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(23), failure_persistence: None, cases: 64, ..Default::default() })]

        #[test]
        fn passages_are_short_and_hold_every_word(body in "(word|é東| |\\. |\n\n|\n- word|\n# H\n|。){0,1500}") {
            let text = Text::of_note(&body);
            let pieces = Vec::from_iter(split(&text).into_iter().map(|passage| &body[passage.span]));
            prop_assert!(pieces.iter().all(|piece| piece.len() <= PASSAGE_BYTES + SLACK_BYTES));
            prop_assert_eq!(pieces.concat().matches('東').count(), body.matches('東').count());
        }
    }
}
