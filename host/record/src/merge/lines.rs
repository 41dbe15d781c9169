//! Merges text by lines. Unlike git, it doesn't treat adjacent changes, such as two appends, as a conflict.

use std::ops::Range;
use std::time::Instant;

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::diff::TIMEOUT;

/// One side's replacement for a run of the base's lines.
#[derive(PartialEq)]
struct Hunk {
    old: Range<usize>,
    new: String,
}

/// Returns `None` if both sides changed the same line in different ways. Where both added lines at the same place, ours
/// come first. Every line of the result ends in `\n`.
pub fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
    let base: Vec<_> = base.lines().collect();
    let mut hunks: Vec<_> = [ours, theirs].into_iter().flat_map(|side| hunks(&base, side)).collect();
    hunks.sort_by_key(|hunk| (hunk.old.start, hunk.old.end));

    let mut kept = Vec::<Hunk>::new();
    for mut hunk in hunks {
        let Some(last) = kept.last_mut() else {
            kept.push(hunk);
            continue;
        };
        if hunk.old.start < last.old.end && hunk != *last {
            // Overlapping hunks conflict unless both only remove lines.
            if !last.new.is_empty() || !hunk.new.is_empty() {
                return None;
            }
            last.old.end = last.old.end.max(hunk.old.end);
        } else if hunk.old.is_empty() && hunk.old.start == last.old.end {
            // Lines added to a section that the other side removed would seem to belong to the section before it.
            if last.new.is_empty() && hunk.old.start < base.len() {
                return None;
            }
            hunk.new.drain(..last.shared_addition_len(&hunk.new));
            last.new += &hunk.new;
        } else if hunk != *last {
            kept.push(hunk);
        }
    }
    let (mut merged, mut copied) = (String::new(), 0);
    for hunk in kept {
        merged.extend([joined(&base[copied..hunk.old.start]), hunk.new]);
        copied = hunk.old.end;
    }
    Some(merged + &joined(&base[copied..]))
}

fn hunks(base: &[&str], side: &str) -> Vec<Hunk> {
    let side: Vec<_> = side.lines().collect();
    let mut hunks = Vec::new();
    for operation in capture_diff_slices_deadline(Algorithm::Myers, base, &side, Some(Instant::now() + TIMEOUT)) {
        match operation.as_tag_tuple() {
            (DiffTag::Equal, ..) => {}
            // Make one hunk per line, since both sides may have made some of the same edits, such as ticking a
            // checkbox.
            (_, old, new) if old.len() == new.len() => {
                hunks.extend(old.zip(new).map(|(old, new)| Hunk { old: old..old + 1, new: joined(&side[new..=new]) }))
            }
            (_, old, new) => hunks.push(Hunk { old, new: joined(&side[new]) }),
        }
    }
    hunks
}

impl Hunk {
    /// Returns how many bytes at the start of `addition` this hunk also adds. `addition` comes right after this hunk.
    fn shared_addition_len(&self, addition: &str) -> usize {
        if !self.old.is_empty() {
            let ends_with_it = self.new.strip_suffix(addition).is_some_and(|rest| rest.ends_with('\n'));
            return if ends_with_it { addition.len() } else { 0 };
        }
        // Only whole paragraphs and list items count, since two different ones may begin alike, as code blocks do.
        let starts_a_block =
            |rest: &str| rest.is_empty() || ["\n", "- ", "* ", "|"].iter().any(|it| rest.starts_with(it));
        let lines = self.new.split_inclusive('\n').zip(addition.split_inclusive('\n'));
        let (mut end, mut shared) = (0, 0);
        for (line, _) in lines.take_while(|(ours, theirs)| ours == theirs) {
            end += line.len();
            let rests = [&self.new[end..], &addition[end..]];
            if rests.contains(&"") || (line != "\n" && rests.into_iter().all(starts_a_block)) {
                shared = end;
            }
        }
        shared
    }
}

fn joined(lines: &[&str]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// Each letter is a line.
    fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
        let [base, ours, theirs] =
            [base, ours, theirs].map(|text| String::from_iter(text.chars().flat_map(|line| [line, '\n'])));
        super::merge(&base, &ours, &theirs).map(|merged| merged.replace('\n', ""))
    }

    #[test]
    fn only_two_changes_to_one_line_conflict() {
        for (base, ours, theirs, merged) in [
            ("abc", "Abc", "aBc", Some("ABc")),
            ("abc", "ABc", "aBC", Some("ABC")),
            ("a", "ax", "ay", Some("axy")),
            ("a", "ax", "axy", Some("axy")),
            ("a", "Ax", "ax", Some("Ax")),
            ("ax", "axy", "a", Some("ay")),
            ("abc", "ac", "abC", Some("aC")),
            ("abcd", "ad", "ab", Some("a")),
            ("abc", "ac", "abxc", None),
            ("abc", "aXc", "aYc", None),
            ("abc", "ac", "aBc", None),
            ("abcd", "ad", "abxcd", None),
        ] {
            assert_eq!(merge(base, ours, theirs).as_deref(), merged, "{base} {ours} {theirs}");
        }
    }

    #[test]
    fn two_appends_share_only_the_whole_paragraphs_that_both_begin_with() {
        let merged = |ours: &str, theirs: &str| super::merge("", ours, theirs).unwrap();
        assert_eq!(merged("\n# Budget\n\nYes\n", "\nYes\n"), "\n# Budget\n\nYes\n\nYes\n");
        assert_eq!(merged("\nshared\n\na\n", "\nshared\n\nb\n"), "\nshared\n\na\n\nb\n");
        assert_eq!(merged("```\na\n```\n", "```\nb\n```\n"), "```\na\n```\n```\nb\n```\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_merge_keeps_every_new_line_and_no_removed_one(ours in "[-.+*]{8}", theirs in "[-.+*]{8}") {
            // Each of the base's lines is removed, kept, followed by a new line, or replaced with one.
            let side = |edits: &str, new: &str| -> String {
                let edit = |((edit, old), new)| match edit {
                    '-' => vec![],
                    '.' => vec![old],
                    '+' => vec![old, new],
                    _ => vec![new],
                };
                edits.chars().zip('a'..).zip(new.chars()).flat_map(edit).collect()
            };
            let (base, ours, theirs) = ("abcdefgh", side(&ours, "ABCDEFGH"), side(&theirs, "12345678"));
            prop_assert_eq!(merge(base, &ours, base), Some(ours.clone()));
            prop_assert_eq!(merge(base, &ours, &ours), Some(ours.clone()));
            let merged = merge(base, &ours, &theirs);
            prop_assert_eq!(merged.is_some(), merge(base, &theirs, &ours).is_some());
            for line in merged.iter().flat_map(|_| base.chars().chain(ours.chars()).chain(theirs.chars())) {
                let stays = !base.contains(line) || (ours.contains(line) && theirs.contains(line));
                prop_assert_eq!(merged.as_ref().unwrap().matches(line).count(), usize::from(stays), "{}", line);
            }
        }
    }
}
