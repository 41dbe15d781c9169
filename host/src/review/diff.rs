//! Renders the change to one file, with the changed words marked.

use std::time::Instant;

use maud::{Markup, html};
use record::state::FileChange;
use similar::{DiffTag, TextDiff};

use super::files;

const CONTEXT_LINES: usize = 2;
/// Lines that have a smaller share of their words in common are shown whole, since marks all over them say nothing.
const MIN_LIKENESS: f32 = 0.4;

/// A diff that is cut short by `deadline` is still correct, but may mark more than has changed.
pub fn render(FileChange { before, after, .. }: &FileChange, deadline: Instant) -> Markup {
    let [old, new] = [before, after].map(|side| side.as_deref().unwrap_or_default());
    let [old_text, new_text] = [old, new].map(files::as_text);
    let (Some(old_text), Some(new_text)) = (&old_text, &new_text) else {
        // What is there now is what agents read, so it is shown even if the old side can't be.
        let now = new_text.as_ref().filter(|text| !text.is_empty());
        return html! {
            @match (before, after) {
                (Some(_), Some(_)) if old == new => {},
                (Some(_), Some(_)) => p.muted { "This can't be compared as text. It had " (old.len()) " bytes, and now has " (new.len()) "." },
                (None, _) => p.muted { "A new file of " (new.len()) " bytes." },
                (_, None) => p.muted { "A file of " (old.len()) " bytes was removed." },
            }
            @if let Some(text) = now { pre { (text) } }
        };
    };
    let [old_text, new_text] = [old_text, new_text].map(|text| text.replace("\r\n", "\n"));
    if old_text.trim_end_matches('\n') == new_text.trim_end_matches('\n') {
        return html! { @if old != new { p.muted { "Only its line ends or its encoding have changed." } } };
    }
    let diff = TextDiff::configure().deadline(deadline).diff_lines(&old_text, &new_text);
    html! {
        div.diff {
            @for hunk in diff.grouped_ops(CONTEXT_LINES) {
                div.hunk data-quotable {
                    @for (tag, old, new) in hunk.iter().map(|op| op.as_tag_tuple()) {
                        (lines(tag, &diff.old_slices()[old].concat(), &diff.new_slices()[new].concat(), deadline))
                    }
                }
            }
        }
    }
}

fn lines(tag: DiffTag, old: &str, new: &str, deadline: Instant) -> Markup {
    let words =
        (tag == DiffTag::Replace).then(|| TextDiff::configure().deadline(deadline).diff_unicode_words(old, new));
    match words.filter(|words| likeness(words) >= MIN_LIKENESS) {
        Some(words) => html! { div.changed { (marked(&words)) } },
        None if tag == DiffTag::Equal => html! { @if !old.is_empty() { div { (old) } } },
        None => html! { @if !old.is_empty() { del.lines { (old) } } @if !new.is_empty() { ins.lines { (new) } } },
    }
}

/// The share of the shorter text, leaving out spaces, that is in the other too.
fn likeness(words: &TextDiff<'_, '_, '_, str>) -> f32 {
    let size = |words: &[&str]| words.iter().map(|word| word.trim().len()).sum::<usize>();
    let kept =
        words.ops().iter().filter(|op| op.tag() == DiffTag::Equal).map(|op| size(&words.old_slices()[op.old_range()]));
    kept.sum::<usize>() as f32 / size(words.old_slices()).min(size(words.new_slices())).max(1) as f32
}

fn marked(words: &TextDiff<'_, '_, '_, str>) -> Markup {
    // Changes with only a space between them read as one phrase, so they are joined.
    let mut runs: Vec<(String, String)> = Vec::new();
    for op in words.ops() {
        let (old, new) = (words.old_slices()[op.old_range()].concat(), words.new_slices()[op.new_range()].concat());
        if op.tag() != DiffTag::Equal
            && let [.., (earlier_old, earlier_new), (gap, _)] = &mut runs[..]
            && gap == " "
            && earlier_old != earlier_new
        {
            *earlier_old += &format!(" {old}");
            *earlier_new += &format!(" {new}");
            runs.pop();
        } else {
            runs.push((old, new));
        }
    }
    html! {
        @for (old, new) in runs {
            @if old == new { (old) } @else {
                @if !old.is_empty() { del { (old) } }
                @if !new.is_empty() { ins { (new) } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use gate::WsPath;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use record::diff::TIMEOUT;
    use regex::Regex;

    use super::*;

    fn html(before: &str, after: &str) -> String {
        let change = FileChange { path: WsPath::okf(), before: Some(before.into()), after: Some(after.into()) };
        render(&change, Instant::now() + 60 * TIMEOUT).into_string()
    }

    #[test]
    fn only_the_changed_words_are_marked() {
        assert!(
            html("We allow 600 calls\na day.\n", "We allow 800 calls\na day.\n")
                .contains("allow <del>600</del><ins>800</ins> calls")
        );
        assert!(
            html("Ship it on a Friday, please.", "Ship it on each Monday, please.")
                .contains("on <del>a Friday</del><ins>each Monday</ins>,")
        );
        assert!(html("上限は六百です", "上限は八百です").contains("は<del>六</del><ins>八</ins>百"));
        assert!(html("Alpha beta.\n", "Something else.\n").contains("<del class=\"lines\">Alpha beta.\n</del>"));
        assert!(html("a\n", "a\r\n").contains("line ends") && html("a\r\nb\r\n", "a\nb").contains("line ends"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..Default::default() })]

        // With so few lines, all of both texts is in the diff.
        #[test]
        fn the_marks_account_for_both_texts(before in "[ab ]{1,12}(\n[ab ]{1,12})?", after in "c[ab ]{1,12}(\n[ab ]{1,12})?") {
            let shown = html(&before, &after);
            let without = |tag| Regex::new(&format!("(?s)<{tag}.*?</{tag}>|<[^>]*>")).unwrap().replace_all(&shown, "").into_owned();
            prop_assert_eq!((without("ins"), without("del")), (before, after));
        }
    }
}
