//! Turns the journal's uncommitted changes into commits that each hold one author's work.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use git2::Oid;

use super::git::{Git, NewCommit};
use super::{Author, Outcome, current_content};
use crate::gate::WsPath;
use crate::state::JournalEntry;
use crate::workspace::Files;

pub struct Commit {
    pub id: String,
    pub subject: String,
}

/// The changes of closed batches, and the earlier changes to the same files that they build on.
pub fn due(mut entries: Vec<JournalEntry>) -> Vec<JournalEntry> {
    let mut built_on = HashSet::new();
    entries.reverse();
    entries.retain(|entry| {
        if !entry.is_open {
            built_on.insert(entry.change.path.clone());
        }
        built_on.contains(&entry.change.path)
    });
    entries.reverse();
    entries
}

/// One file going from one blob to another.
#[derive(Clone, Copy)]
struct Step {
    from: Option<Oid>,
    to: Option<Oid>,
}

/// A commit to be. With no entry to speak for it, it is a person's own edits.
#[derive(Default)]
struct Group<'a> {
    entry: Option<&'a JournalEntry>,
    steps: BTreeMap<&'a WsPath, Step>,
}

pub fn commit(git: &Git, files: &Files, entries: &[JournalEntry]) -> Result<Outcome> {
    let mut by_path = BTreeMap::<&WsPath, Vec<&JournalEntry>>::new();
    for entry in entries {
        by_path.entry(&entry.change.path).or_default().push(entry);
    }
    let (mut warnings, mut steps, mut blobs) = (Vec::new(), Vec::new(), HashMap::new());
    let (draft, mut staged) = (git.draft_index()?, Group::default());
    for (path, entries) in by_path {
        let at_head = git.blob_at_head(&git.path_of(path))?;
        if let Some(why) = git.objection_to(&git.path_of(path), at_head.is_some()) {
            warnings.push(format!("{path} was saved but not committed, so git can't undo it: {why}"));
            continue;
        }
        let own = uncommitted_steps(git, files, path, at_head, entries)?;
        // The commit replaces the index's entry, which may be the only copy of that version.
        let is_only_copy =
            |blob: &Oid| !own.is_empty() && own.iter().all(|(_, step)| ![step.from, step.to].contains(&Some(*blob)));
        let start =
            draft.index.get_path(git.path_of(path).as_ref(), 0).map(|entry| entry.id).filter(is_only_copy).or(at_head);
        staged.steps.insert(path, Step { from: at_head, to: start });
        blobs.insert(path, start);
        steps.extend(own);
    }
    steps.sort_by_key(|(entry, _)| entry.id);

    let groups = [staged].into_iter().chain(group(steps, blobs));
    let commits = groups.filter_map(|group| describe(git, &group).transpose()).collect::<Result<Vec<_>>>()?;
    let made = git.commit(draft, &commits)?.into_iter().zip(commits).map(|(id, commit)| Commit {
        id: id.to_string(),
        subject: commit.message.lines().next().unwrap_or_default().into(),
    });
    Ok(Outcome { commits: made.collect(), warnings })
}

/// One file's changes, less those that a person has since committed or thrown away by hand.
fn uncommitted_steps<'a>(
    git: &Git,
    files: &Files,
    path: &WsPath,
    at_head: Option<Oid>,
    entries: Vec<&'a JournalEntry>,
) -> Result<Vec<(&'a JournalEntry, Step)>> {
    let store = |content: &Option<Vec<u8>>| git.store(&git.path_of(path), content.as_deref());
    let step = |entry: &'a JournalEntry| {
        Ok((entry, Step { from: store(&entry.change.before)?, to: store(&entry.change.after)? }))
    };
    let mut steps = entries.into_iter().map(step).collect::<Result<Vec<_>>>()?;

    let is_as_journaled =
        |on_disk: &Option<Vec<u8>>| steps.last().is_some_and(|(last, _)| last.change.after == *on_disk);
    let on_disk = current_content(files, path);
    if let Ok(on_disk) = &on_disk
        && !is_as_journaled(on_disk)
        && store(on_disk)? == at_head
    {
        steps.clear();
    } else if at_head.is_some() && steps.first().is_some_and(|(_, first)| first.from != at_head) {
        // A person's commit may be newer than any step that they have edited over, so those don't replay.
        let edited_over = match on_disk.is_ok_and(|on_disk| !is_as_journaled(&on_disk)) {
            true => steps.len().checked_sub(1),
            false => steps.windows(2).rposition(|pair| pair[0].1.to != pair[1].1.from),
        };
        let committed = steps.iter().rposition(|(_, step)| step.to == at_head);
        steps.drain(..committed.or(edited_over).map_or(0, |last| last + 1));
    }
    Ok(steps)
}

/// As few commits as keep each file's changes in order. What no step explains is a person's.
fn group<'a>(steps: Vec<(&'a JournalEntry, Step)>, mut blobs: HashMap<&'a WsPath, Option<Oid>>) -> Vec<Group<'a>> {
    let mut groups = vec![Group::default()];
    for (entry, step) in steps {
        let path = &entry.change.path;
        let by_hand = Step { from: blobs.insert(path, step.to).flatten(), to: step.from };
        for (owner, step) in [(None, by_hand), (Some(entry), step)] {
            if step.from == step.to {
                continue;
            }
            let earliest = groups.iter().rposition(|group| group.steps.contains_key(path)).unwrap_or(0);
            let is_owners = |group: &Group| group.entry.map(|it| it.batch) == owner.map(|it| it.batch);
            let place = groups[earliest..].iter().position(is_owners).map_or(groups.len(), |offset| earliest + offset);
            if place == groups.len() {
                groups.push(Group { entry: owner, ..Group::default() });
            }
            groups[place].steps.entry(path).or_insert(step).to = step.to;
        }
    }
    groups
}

/// Messages hold paths and names, and none of what anyone said. `None` if the group changes nothing.
fn describe(git: &Git, group: &Group<'_>) -> Result<Option<NewCommit>> {
    let steps: Vec<_> = group.steps.iter().filter(|(_, step)| step.from != step.to).collect();
    let verb = |step: &Step| match (step.from, step.to) {
        (None, _) => "Add",
        (_, None) => "Remove",
        _ => "Update",
    };
    let (action, what, list) = match steps[..] {
        [] => return Ok(None),
        [(path, step)] => (verb(step), path.to_string(), String::new()),
        _ => {
            let list: String = steps.iter().map(|(path, step)| format!("{} {path}\n", verb(step))).collect();
            ("Change", format!("{} files in okf/", steps.len()), list + "\n")
        }
    };
    let one_line = |text: &str| text.replace(char::is_control, " ");
    let (author, message) = match group.entry.map(|entry| serde_json::from_str(&entry.author)).transpose()? {
        None => (None, format!("Keep edits made by hand to {what}\n\n{list}OpenStation was about to change them.\n")),
        Some(Author::Undo { asked_by }) => {
            (None, format!("Undo changes to {what}\n\n{list}Asked-by: {}\n", one_line(&asked_by)))
        }
        Some(Author::Person { action, name }) => {
            (git.stand_in_for(&name), format!("{action} {what}\n\n{list}By: {}\n", one_line(&name)))
        }
        Some(Author::Actor { name, label, token }) => {
            let label = one_line(&label);
            let message =
                format!("{action} {what} ({name}, {label})\n\n{list}Actor: {name}\nLabel: {label}\nToken: {token}\n");
            (Some((name.clone(), format!("{name}@actors.openstation.invalid"))), message)
        }
        Some(Author::Agent { name, identity, asked_by, turn }) => {
            let trailers = format!("Agent: {}\nAsked-by: {}\nTurn: {turn}\n", one_line(&identity), one_line(&asked_by));
            let email = format!("{name}@agents.openstation.invalid");
            (Some((name, email)), format!("{action} {what}\n\n{list}{trailers}"))
        }
    };
    let edits = steps.iter().map(|(path, step)| (git.path_of(path), step.to)).collect();
    Ok(Some(NewCommit { author, message, edits }))
}
