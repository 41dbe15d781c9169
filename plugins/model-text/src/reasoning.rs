//! Removes the reasoning that some models write between tags in their text.

use serde_json::Value;

const TAGS: [(&str, &str); 4] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<thought>", "</thought>"), ("[THINK]", "[/THINK]")];

/// Some chat templates write the opening `<think>` themselves, so the reply contains only the closing tag.
const LONE_CLOSING_TAG: &str = "</think>";
/// The arguments that hold a note's text. Others, such as text to search for, must stay as they are.
const WRITTEN_ARGUMENTS: [&str; 3] = ["body", "content", "append"];

/// What to show for one piece of a stream.
#[derive(Default, Debug, PartialEq)]
pub struct Visible {
    /// Whether everything shown so far turned out to be reasoning, and must be retracted.
    pub retracts: bool,
    pub text: String,
}

/// Removes reasoning from streamed text. A tag that is only being mentioned is kept, such as a tag in code or a tag
/// used as a word in a sentence.
#[derive(Default)]
pub struct ReasoningFilter {
    /// Whether the reply may begin in the middle of reasoning.
    pub may_lack_opening_tag: bool,
    /// Text that is held back until it can be classified: the start of a possible tag, or an unclosed block.
    held: String,
    /// The tags of the block in `held`.
    block: Option<(&'static str, &'static str)>,
    position: Position,
    has_seen_tag: bool,
}

impl ReasoningFilter {
    pub fn push(&mut self, piece: &str) -> Visible {
        let mut visible = Visible::default();
        piece.chars().for_each(|character| self.take(character, &mut visible));
        visible
    }

    /// Ends the stream, and decides whether the text that was held back is shown.
    pub fn finish(self) -> Visible {
        let is_word =
            |(opening, _): (&str, _)| !self.position.is_line_start() || self.held[opening.len()..].starts_with(' ');
        let retracts = self.held == LONE_CLOSING_TAG && self.position.last != Some(' ');
        let is_text = !retracts && self.block.is_none_or(is_word);
        Visible { retracts, text: if is_text { self.held } else { String::new() } }
    }

    fn take(&mut self, character: char, visible: &mut Visible) {
        if self.held == LONE_CLOSING_TAG && (character.is_alphanumeric() || "\r\n".contains(character)) {
            *self = Self { has_seen_tag: true, ..Self::default() };
            *visible = Visible { retracts: true, text: String::new() };
        }
        self.held.push(character);
        if let Some((opening, closing)) = self.block {
            if let Some(inside) = self.held[opening.len()..].strip_suffix(closing) {
                let is_example = inside.starts_with(' ') || !inside.contains(char::is_alphanumeric);
                let block = std::mem::take(&mut self.held);
                if is_example && !self.position.is_line_start() {
                    block.chars().for_each(|character| self.show(character, visible));
                }
                self.block = None;
            }
            return;
        }
        while !self.held.is_empty() && !self.may_be_tag() {
            let first = self.held.remove(0);
            self.show(first, visible);
        }
        self.block = TAGS.into_iter().find(|(opening, _)| self.held == *opening);
        self.has_seen_tag |= self.block.is_some();
    }

    fn show(&mut self, character: char, visible: &mut Visible) {
        // Skip the whitespace between the reasoning and the start of the reply.
        if self.position.has_text || !(self.has_seen_tag && character.is_whitespace()) {
            visible.text.push(character);
            self.position.advance(character);
        }
    }

    fn may_be_tag(&self) -> bool {
        let lone = Some(LONE_CLOSING_TAG).filter(|_| self.may_lack_opening_tag && !self.has_seen_tag);
        !self.position.is_in_code() && TAGS.iter().map(|tags| tags.0).chain(lone).any(|tag| tag.starts_with(&self.held))
    }
}

/// Tracks the end of the text shown so far, to tell whether it is inside Markdown code.
#[derive(Default)]
struct Position {
    last: Option<char>,
    has_text: bool,
    is_in_fence: bool,
    // The remaining fields count characters in the current line.
    indent: usize,
    after_indent: usize,
    backticks: usize,
}

impl Position {
    fn advance(&mut self, character: char) {
        match character {
            '\n' => (self.indent, self.after_indent, self.backticks) = (0, 0, 0),
            ' ' if self.is_line_start() => self.indent += 1,
            _ => {
                self.after_indent += 1;
                self.backticks += usize::from(character == '`');
                self.is_in_fence ^= (self.after_indent, self.backticks) == (3, 3);
            }
        }
        self.has_text |= !character.is_whitespace();
        self.last = Some(character);
    }

    fn is_line_start(&self) -> bool {
        self.after_indent == 0
    }

    fn is_in_code(&self) -> bool {
        self.is_in_fence || self.backticks % 2 == 1 || (self.has_text && self.indent >= 4)
    }
}

/// Removes a reasoning block from the start of a note's text. Later blocks are kept, since a note may quote such tags.
pub fn drop_reasoning_from_arguments(arguments: &mut Value) {
    for key in WRITTEN_ARGUMENTS {
        let Some(Value::String(text)) = arguments.get_mut(key) else { continue };
        let after = |(opening, closing)| Some(text.trim_start().strip_prefix(opening)?.split_once(closing)?.1);
        if let Some(rest) = TAGS.into_iter().find_map(after).map(str::trim_start).filter(|rest| !rest.is_empty()) {
            *text = rest.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn shown(pieces: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let mut filter = ReasoningFilter { may_lack_opening_tag: true, ..ReasoningFilter::default() };
        let mut all = Vec::from_iter(pieces.into_iter().map(|piece| filter.push(piece.as_ref())));
        all.push(filter.finish());
        all.into_iter().fold(String::new(), |shown, it| if it.retracts { it.text } else { shown + &it.text })
    }

    #[test]
    fn reasoning_goes_and_talk_of_tags_stays_wherever_the_stream_is_split() {
        let reasoning = [
            ("<think>a `b</think>\n\nDone.", "Done."),
            ("[THINK]a[/THINK]One <thought>b</thought>two", "One two"),
            ("Hm, é.\n</think>\n\nDone.", "Done."),
            ("Hm. </think>\r\nDone.", "Done."),
            ("Say \"Done.\"</think>Done.", "Done."),
            ("A stray ` tick\n```\ncode\n```\n</think>\nDone.", "Done."),
            ("I will call a tool.\n</think>", ""),
            ("<think>\n\n</think>\n\nDone.", "Done."),
            ("<think>cut short", ""),
            ("Done.\n<think>cut short", "Done.\n"),
            ("a <<think>b</think>c", "a <c"),
        ];
        let talk = [
            "Use `<think>a</think>` there.",
            "```\n<think>a\n</think>\n```",
            "The <think> tag opens it.",
            "<think> tags hold reasoning.",
            "Options:\n[THINK] before you deploy",
            "Wrap it in <think> and </think> tags, as in <think>…</think>.",
            "It fails on **</think>** alone, and on </think>",
            "It printed:\n\n    hmm</think>\n\nDone.",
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
        let (leading, quoting) = ("<think>a</think>\nThe plan.", "Models write <think>a</think> first.");
        let mut arguments = json!({"body": leading, "content": quoting, "old_string": leading});
        drop_reasoning_from_arguments(&mut arguments);
        assert_eq!(arguments, json!({"body": "The plan.", "content": quoting, "old_string": leading}));
    }

    #[test]
    fn a_lone_closing_tag_is_text_where_reasoning_comes_another_way() {
        let text = "The log ends with:\n</think>\nwhich is the bug.";
        assert_eq!(ReasoningFilter::default().push(text), Visible { retracts: false, text: text.into() });
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_reasoning_is_shown_and_no_answer_is_lost(
            reasoning in "[X`<>/ \né\\[]{0,30}",
            answer in "[a-c][a-c`<>/ \né\\[]{0,30}",
            opening in "(<think>)?",
            size in 1..9_usize,
        ) {
            let sent: Vec<char> = format!("{opening}{}\n</think>\n{answer}", reasoning.replace("```", "`")).chars().collect();
            prop_assert_eq!(shown(sent.chunks(size).map(String::from_iter)), answer);
        }
    }
}
