//! Merges what a note's authors wrote by lines, and works out `generated`, `status` and `verified` from the result.

use formats::frontmatter::{edit, format_value};
use formats::{Document, Fields};
use indexmap::IndexMap;
use serde_yaml::Value;

use super::{changed_side, lines};
use crate::outside;
use crate::stamp::{Status, Verification, generated_change, is_host_key, marks, status_entry, verification};

/// One version of the note.
struct Side<'a> {
    text: &'a str,
    fields: Fields,
    authored: Authored,
    /// The frontmatter's lines for the host's keys.
    host_entries: String,
}

/// The parts of a note that its authors write: everything except the host's keys.
#[derive(PartialEq)]
struct Authored {
    frontmatter: Entries,
    body: String,
}

/// Each key's lines, with the comments above them. Comments at the end have no key.
type Entries = IndexMap<Option<String>, String>;

/// Returns `None` if there is a conflict. The texts must have `\n` line endings. If both sides' frontmatter parses, so
/// does the result's.
pub fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
    let parses = |text: &str| Document::split(text).fields().is_ok();
    let [Some(base), Some(ours), Some(theirs)] = [base, ours, theirs].map(Side::read) else {
        return lines::merge(base, ours, theirs).filter(|merged| parses(merged) || !parses(ours) || !parses(theirs));
    };
    let body = merge_text(&base.authored.body, &ours.authored.body, &theirs.authored.body)?;
    let authored =
        Authored { frontmatter: merge_entries([&base, &ours, &theirs].map(|side| &side.authored.frontmatter))?, body };

    // A side's `verified` and `generated` describe the merged text only if that side has exactly the same text.
    let exact: Vec<_> = [&ours, &theirs].into_iter().filter(|side| side.authored == authored).collect();
    let text = match exact.iter().max_by_key(|side| (side.is_verified(), side.generated_at())) {
        Some(side) => side.text.into(),
        None => std::cmp::max_by_key(&theirs, &ours, |side| side.generated_at()).with_authored(&authored),
    };
    let fields = Document::split(&text).fields().ok()?;

    let mut changes = Vec::new();
    let marks_kept = surviving_marks(&base, &ours, &theirs, &exact);
    if marks_kept != marks(&fields) {
        let spelling = serde_json::to_value(&marks_kept).ok().filter(|_| !marks_kept.is_empty());
        changes.push(("verified", spelling.as_ref().map(format_value)));
    }
    if exact.is_empty() {
        let origins = outside::joined(&outside::in_fields(&ours.fields), &outside::in_fields(&theirs.fields));
        changes.extend(generated_change(&fields, outside::KEY, (!origins.is_empty()).then(|| origins.into())));
    }
    let winner = side_with_winning_status(&base, &ours, &theirs)?;
    let is_stable = |side: &&Side<'_>| Status::of(&side.fields) == Status::Stable;
    let was_never_in_review = [&ours, &theirs].iter().all(|side| is_stable(side) && marks(&side.fields).is_empty());
    if is_stable(&winner) && !exact.iter().any(is_stable) && !was_never_in_review {
        changes.push(("status", Some("draft".into())));
    } else if winner.fields.get("status") != fields.get("status") {
        changes.push(status_entry(&winner.fields).unwrap_or(("status", None)));
    }
    if changes.is_empty() { Some(text) } else { edit(&text, &changes).ok().map(|edited| edited.text) }
}

fn merge_text(base: &str, ours: &str, theirs: &str) -> Option<String> {
    changed_side(base, ours, theirs).map(Into::into).or_else(|| lines::merge(base, ours, theirs))
}

/// Merges frontmatter one key at a time, so that an item of one list never ends up in another.
fn merge_entries([base, ours, theirs]: [&Entries; 3]) -> Option<Entries> {
    let mut merged = Entries::new();
    for key in ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(*key))) {
        let entry = match [base, ours, theirs].map(|side| side.get(key)) {
            [Some(base), Some(ours), Some(theirs)] => Some(merge_text(base, ours, theirs)?),
            [base, ours, theirs] => changed_side(base, ours, theirs)?.cloned(),
        };
        merged.extend(entry.map(|entry| (key.clone(), entry)));
    }
    Some(merged)
}

/// Returns the verification marks on the `exact` sides, except any that the other side removed.
fn surviving_marks(base: &Side<'_>, ours: &Side<'_>, theirs: &Side<'_>, exact: &[&Side<'_>]) -> Vec<Value> {
    let mut kept = Vec::new();
    for mark in exact.iter().flat_map(|side| marks(&side.fields)) {
        let [in_base, in_ours, in_theirs] = [base, ours, theirs].map(|side| marks(&side.fields).contains(mark));
        if changed_side(in_base, in_ours, in_theirs) == Some(true) && !kept.contains(mark) {
            kept.push(mark.clone());
        }
    }
    kept
}

/// Returns the side whose status wins. Returns `None`, a conflict, if the sides set different custom statuses.
fn side_with_winning_status<'a>(base: &Side<'_>, ours: &'a Side<'a>, theirs: &'a Side<'a>) -> Option<&'a Side<'a>> {
    let [was, our_value, their_value] = [&base.fields, &ours.fields, &theirs.fields].map(|it| it.get("status"));
    match (changed_side(was, our_value, their_value), Status::of(&ours.fields), Status::of(&theirs.fields)) {
        (Some(value), ..) => Some(if value == our_value { ours } else { theirs }),
        (None, Status::Custom, Status::Custom) => None,
        (None, our_status, their_status) => Some(if our_status >= their_status { ours } else { theirs }),
    }
}

impl<'a> Side<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let document = Document::split(text);
        let (mut frontmatter, mut host_entries, mut comments) = (Entries::new(), String::new(), String::new());
        for (key, entry) in document.frontmatter.iter().flat_map(|block| block.entries()) {
            match key {
                None => comments += entry,
                Some(key) if is_host_key(key) => host_entries += entry,
                Some(key) => {
                    *frontmatter.entry(Some(key.into())).or_default() += &(std::mem::take(&mut comments) + entry)
                }
            }
        }
        frontmatter.extend((!comments.is_empty()).then_some((None, comments)));
        let authored = Authored { frontmatter, body: document.body.into() };
        Some(Self { text, fields: document.fields().ok()?, authored, host_entries })
    }

    fn is_verified(&self) -> bool {
        verification(self.text, &self.fields) == Verification::Verified
    }

    fn generated_at(&self) -> Option<jiff::Timestamp> {
        self.fields.get("generated")?["at"].as_str()?.parse().ok()
    }

    /// Builds a note from the given authored content and this side's host keys.
    fn with_authored(&self, Authored { frontmatter, body }: &Authored) -> String {
        let bom = Document::split(self.text).bom;
        match String::from_iter(frontmatter.values().chain([&self.host_entries]).map(String::as_str)) {
            yaml if yaml.is_empty() => format!("{bom}{body}"),
            yaml => format!("{bom}---\n{yaml}---\n{body}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Generated;
    use crate::stamp::{stamp, verify, without_host_keys};

    const BY_HAND: &str = "---\ntype: Note\n---\none\ntwo\n";

    fn signature(by: &str, day: usize) -> Generated {
        Generated { at: format!("2027-01-{:02}T00:00:00Z", day + 1), ..Generated::now(by) }
    }

    fn fields(text: &str) -> Fields {
        Document::split(text).fields().unwrap()
    }

    /// Each letter is a step: an agent changes line `1` or `2` or appends, or a person verifies or sets a status.
    fn after(text: &str, who: &str, steps: &str) -> String {
        steps.chars().enumerate().fold(text.into(), |text: String, (day, step)| {
            let by_agent = |new: String| stamp(&new, Some(&fields(&text)), &signature(who, day)).unwrap().text;
            let marked = |status: &str| edit(&text, &[("status", Some(status.into()))]).unwrap().text;
            match step {
                '1' => by_agent(text.replace("one", "ONE")),
                '2' => by_agent(text.replace("two", "TWO")),
                'a' => by_agent(format!("{text}{who} {day}\n")),
                'v' => verify(&text, &signature(&format!("human:{who}"), day)).unwrap().text,
                'd' => marked("deprecated"),
                's' => marked("stable"),
                _ => marked("accepted"),
            }
        })
    }

    #[test]
    fn the_hosts_keys_follow_the_merged_text() {
        for (start, ours, theirs, status, verifiers) in [
            ("", "1", "2", "draft", 0),
            ("v", "1", "2", "draft", 0),
            ("a", "v", "2", "draft", 0),
            ("a", "1v", "2v", "draft", 0),
            ("a", "v", "v", "stable", 2),
            ("a", "1v", "s", "stable", 1),
            ("a", "v", "d", "deprecated", 1),
            ("v", "d", "2", "deprecated", 0),
            ("a", "c", "2v", "accepted", 1),
        ] {
            let base = after(BY_HAND, "first", start);
            let merged = merge(&base, &after(&base, "us", ours), &after(&base, "them", theirs)).unwrap();
            let fields = fields(&merged);
            assert_eq!((&*fields.text("status").unwrap(), marks(&fields).len()), (status, verifiers), "{merged}");
            assert_eq!(verification(&merged, &fields) == Verification::Verified, verifiers > 0, "{merged}");
        }
    }

    #[test]
    fn taking_back_a_first_edit_leaves_a_later_one_a_draft() {
        let first = after(BY_HAND, "agent", "1");
        let merged = merge(&first, &after(&first, "agent", "a"), BY_HAND).unwrap();
        assert!(merged.contains("status: draft") && merged.ends_with("---\none\ntwo\nagent 0\n"), "{merged}");
    }

    #[test]
    fn a_mark_of_outside_text_survives_a_merge_with_a_later_or_a_verified_side() {
        let base = after(BY_HAND, "first", "1");
        let exposed = Generated { outside: vec!["https://example.com/a".into()], ..signature("us", 0) };
        let ours = stamp(&base.replace("two", "TWO"), Some(&fields(&base)), &exposed).unwrap().text;
        for steps in ["sa", "av", "v"] {
            let theirs = after(&base, "them", steps);
            for merged in [merge(&base, &ours, &theirs), merge(&base, &theirs, &ours)].map(Option::unwrap) {
                assert_eq!(outside::in_fields(&fields(&merged)), exposed.outside, "{merged}");
            }
        }
        let verified = merge(&ours, &after(&ours, "us", "d"), &after(&ours, "them", "v")).unwrap();
        assert!(!verified.contains("outside"), "{verified}");
    }

    #[test]
    fn notes_that_no_agent_wrote_gain_no_keys() {
        let merged = merge(BY_HAND, &BY_HAND.replace("one", "1"), &BY_HAND.replace("two", "2"));
        assert_eq!(merged.unwrap(), "---\ntype: Note\n---\n1\n2\n");
    }

    #[test]
    fn two_values_for_a_key_of_peoples_own_conflict() {
        let with = |line: &str| BY_HAND.replace("Note\n", &format!("Note\n{line}\n"));
        assert_eq!(merge(BY_HAND, &with("owner: a"), &with("owner: b")), None);
        assert_eq!(merge(BY_HAND, &with("status: accepted"), &with("status: declined")), None);
        assert_eq!(merge(BY_HAND, &with("owner: a"), &with("due: b")), Some(with("owner: a\ndue: b")));
    }

    #[test]
    fn lists_merge_by_item_and_an_item_never_joins_another_list() {
        let note = |yaml: &str| format!("---\n{yaml}---\n");
        let base = note("may:\n- ann\n# Never\nbanned:\n- eve\n");
        let longer = base.replace("eve\n", "eve\n- mal\n");
        assert_eq!(merge(&base, &note("may:\n- ann\n"), &longer), None);
        assert_eq!(merge(&base, &base.replace("- eve", "- Eve"), &longer), Some(longer.replace("- eve", "- Eve")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_hosts_keys_never_conflict_and_only_verified_text_is_verified(
            start in "[avdsc]{0,3}", ours in "[1avdsc]{0,4}", theirs in "[2avdsc]{0,4}",
        ) {
            let base = after(BY_HAND, "first", &start);
            let sides = [after(&base, "us", &ours), after(&base, "them", &theirs)];
            let merged = merge(&base, &sides[0], &sides[1]).unwrap();
            if !marks(&fields(&merged)).is_empty() {
                let was_verified = |side: &String| Side::read(side).unwrap().is_verified();
                prop_assert!(sides.iter().any(|side| was_verified(side) && without_host_keys(side) == without_host_keys(&merged)));
                prop_assert!(was_verified(&merged));
            }
        }
    }
}
