//! Takes out the reasoning that some models write between tags, in the midst of their text.

use serde_json::Value;

const TAGS: [(&str, &str); 4] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<thought>", "</thought>"), ("[THINK]", "[/THINK]")];

/// What to show for one piece of a stream.
#[derive(Default, Debug, PartialEq)]
pub struct Visible {
    /// All that was shown before turned out to be reasoning.
    pub retracts: bool,
    pub text: String,
}

/// A tag in code, or one that is never closed in the middle of a reply, is only being talked about, and stays.
#[derive(Default)]
pub struct ReasoningFilter {
    /// What can't be judged yet: the start of a tag, or a block from its opening tag on.
    held: String,
    /// The tag that ends the block in `held`.
    closing: Option<&'static str>,
    last_shown: Option<char>,
    /// Backticks seen so far. Inline code and fences both have an odd number before their text.
    backticks: usize,
    has_seen_tag: bool,
}

impl ReasoningFilter {
    pub fn push(&mut self, piece: &str) -> Visible {
        let mut visible = Visible::default();
        piece.chars().for_each(|character| self.take(character, &mut visible));
        visible
    }

    /// Gives what was held back and has proved to be text.
    pub fn finish(self) -> String {
        let is_unfinished_reasoning = self.closing.is_some() && self.last_shown.is_none_or(|last| last == '\n');
        if is_unfinished_reasoning { String::new() } else { self.held }
    }

    fn take(&mut self, character: char, visible: &mut Visible) {
        self.held.push(character);
        if let Some(closing) = self.closing {
            if self.held.ends_with(closing) {
                (self.held, self.closing) = (String::new(), None);
            }
            return;
        }
        while !self.held.is_empty() && !self.may_be_tag() {
            let first = self.held.remove(0);
            // The blank lines after reasoning aren't the reply's own.
            if self.last_shown.is_some() || !(self.has_seen_tag && first.is_whitespace()) {
                visible.text.push(first);
                self.last_shown = Some(first).filter(|_| self.last_shown.is_some() || !first.is_whitespace());
                self.backticks += usize::from(first == '`');
            }
        }
        if let Some((_, closing)) = TAGS.into_iter().find(|(opening, _)| self.held == *opening) {
            (self.closing, self.has_seen_tag) = (Some(closing), true);
        } else if TAGS.iter().any(|(_, closing)| self.held == *closing) {
            *self = Self { has_seen_tag: true, ..Self::default() };
            *visible = Visible { retracts: true, text: String::new() };
        }
    }

    fn may_be_tag(&self) -> bool {
        // Some chat templates write the opening tag themselves, so a reply can have only the closing one.
        let may_close = !self.has_seen_tag && !matches!(self.last_shown, Some(' ' | '"' | '\'' | '('));
        let begins = |tag: &str| tag.starts_with(&self.held);
        self.backticks.is_multiple_of(2)
            && TAGS.iter().any(|(open, close)| begins(open) || (may_close && begins(close)))
    }
}

/// Only a block ahead of an argument's own text is dropped, since a note may well quote such tags.
pub fn drop_reasoning_from_arguments(arguments: &mut Value) {
    match arguments {
        Value::String(text) => {
            let after = |(opening, closing)| Some(text.trim_start().strip_prefix(opening)?.split_once(closing)?.1);
            if let Some(rest) = TAGS.into_iter().find_map(after).map(str::trim_start).filter(|rest| !rest.is_empty()) {
                *text = rest.into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(drop_reasoning_from_arguments),
        Value::Object(fields) => fields.values_mut().for_each(drop_reasoning_from_arguments),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn shown(pieces: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let (mut filter, mut shown) = (ReasoningFilter::default(), String::new());
        for piece in pieces {
            let Visible { retracts, text } = filter.push(piece.as_ref());
            shown = if retracts { text } else { shown + &text };
        }
        shown + &filter.finish()
    }

    #[test]
    fn reasoning_goes_and_talk_of_tags_stays_wherever_the_stream_is_split() {
        let reasoning = [
            ("<think>a `b</think>\n\nDone.", "Done."),
            ("[THINK]a[/THINK]One <thought>b</thought>two", "One two"),
            ("Hm, é.\n</think>\n\nDone.", "Done."),
            ("<think>cut short", ""),
            ("Done.\n<think>cut short", "Done.\n"),
            ("a <<think>b</think>c", "a <c"),
        ];
        let talk = [
            "Use `<think>a</think>` there.",
            "```\n<think>a\n</think>\n```",
            "The <think> tag opens it.",
            "It ends at </think>, they say.",
            "  1 < 2, [THIN], <thinker> <thi",
        ];
        for (sent, expected) in reasoning.into_iter().chain(talk.map(|text| (text, text))) {
            for (at, _) in sent.char_indices() {
                assert_eq!(shown([&sent[..at], &sent[at..]]), expected, "{sent:?} split at {at}");
            }
        }
    }

    #[test]
    fn an_argument_loses_only_a_leading_block() {
        let kept = ["Models write <think>a</think> first.", "<think>a</think>"];
        let mut arguments = json!({"fields": {"body": "<think>a</think>\nThe plan."}, "kept": kept});
        drop_reasoning_from_arguments(&mut arguments);
        assert_eq!(arguments, json!({"fields": {"body": "The plan."}, "kept": kept}));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_reasoning_is_shown_and_no_answer_is_lost(
            reasoning in "[X`<>/ \né\\[]{0,30}",
            answer in "[a-c][a-c`<>/ \né\\[]{0,30}",
            size in 1..9_usize,
        ) {
            let sent: Vec<char> = format!("<think>{reasoning}</think>\n{answer}").chars().collect();
            prop_assert_eq!(shown(sent.chunks(size).map(String::from_iter)), answer);
        }
    }
}
