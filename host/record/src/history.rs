//! Turns the journal's uncommitted changes into commits that each hold one author's work.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use files::Files;
use gate::WsPath;
use git2::Oid;

use crate::commit_message::{self, Line};
use crate::discarded::Unreplayed;
use crate::git::{Git, NewCommit};
use crate::state::JournalEntry;
use crate::{Outcome, StoredNotebook, adopt, current_content, discarded};

pub struct Commit {
    pub id: String,
    pub subject: String,
}

/// One file's change from one blob to another. `None` means that there is no file.
#[derive(Clone, Copy)]
pub struct Step {
    pub from: Option<Oid>,
    pub to: Option<Oid>,
}

/// The changes that will become one commit. `entry` gives their author; without one, they are a person's own edits.
#[derive(Default)]
struct Group<'a> {
    entry: Option<&'a JournalEntry>,
    steps: BTreeMap<&'a WsPath, Step>,
    /// Maps the latest path of each moved file to its first.
    moves: BTreeMap<&'a WsPath, &'a WsPath>,
    /// The files in which more than links has changed.
    edited: HashSet<&'a WsPath>,
}

/// Commits `entries`, and sets aside any changes that a person has discarded meanwhile. Passing `stored` avoids reading
/// an adopted notebook again.
pub fn commit(git: &Git, files: &Files, entries: &[JournalEntry], stored: Option<&StoredNotebook>) -> Result<Outcome> {
    let mut by_path = BTreeMap::<&WsPath, Vec<&JournalEntry>>::new();
    for entry in entries.iter().filter(|entry| !entry.is_folder) {
        by_path.entry(&entry.change.path).or_default().push(entry);
    }
    let (mut outcome, mut commits) = (Outcome::default(), Vec::new());
    for entry in entries.iter().filter(|entry| entry.is_folder) {
        commits.extend(adopt::build_commit(
            git,
            files,
            entry,
            stored,
            |path| by_path.contains_key(path),
            &mut outcome,
        )?);
    }

    let (mut steps, mut blobs, mut unreplayed) = (Vec::new(), HashMap::new(), Vec::new());
    let (draft, mut staged) = (git.draft_index()?, Group::default());
    let (mut head, mut earlier_heads) = (git.lookup(git.head)?, HashMap::new());
    by_path.retain(|path, entries| {
        let name = git.path_of(path);
        let Some(why) = git.reason_not_to_commit(&name, head.blob(&name).is_some()) else { return true };
        let verb = if entries.last().is_some_and(|entry| entry.change.after.is_none()) { "deleted" } else { "saved" };
        outcome.warnings.push(format!("{path} was {verb} but not committed, so git can't undo it: {why}"));
        false
    });
    git.store_together(by_path.values().flatten().filter_map(|entry| entry.change.after.as_deref()))?;
    for (path, entries) in by_path {
        let name = git.path_of(path);
        let at_head = head.blob(&name);
        let first_head = earlier_heads.entry(entries[0].head).or_insert_with_key(|id| git.lookup(*id).ok());
        let committed_then = first_head.as_mut().and_then(|head| head.blob(&name));

        let store = |content: &Option<Vec<u8>>| git.store(&name, content.as_deref());
        let step = |entry: &JournalEntry| {
            anyhow::Ok(Step { from: store(&entry.change.before)?, to: store(&entry.change.after)? })
        };
        let mut file_steps = entries.into_iter().map(|entry| Ok((entry, step(entry)?))).collect::<Result<Vec<_>>>()?;
        let superseded =
            file_steps.drain(..count_superseded(git, files, path, [committed_then, at_head], &file_steps)?);
        unreplayed.push(Unreplayed {
            path: path.clone(),
            start: committed_then,
            steps: superseded.map(|it| it.1).collect(),
        });

        // The commit replaces the index's entry. If that is the only copy of a staged version, commit it first.
        let is_only_copy = |blob: &Oid| {
            !file_steps.is_empty() && file_steps.iter().all(|(_, step)| ![step.from, step.to].contains(&Some(*blob)))
        };
        let start = draft.index.get_path(name.as_ref(), 0).map(|entry| entry.id).filter(is_only_copy).or(at_head);
        staged.steps.insert(path, Step { from: at_head, to: start });
        blobs.insert(path, start);
        steps.extend(file_steps);
    }
    steps.sort_by_key(|(entry, _)| entry.id);

    for group in [staged].into_iter().chain(group(steps, blobs)) {
        commits.extend(build_commit(git, &group)?);
    }
    outcome.notices = discarded::set_aside(git, Some(files), &unreplayed)?;
    let made = git.commit(draft, &commits)?.into_iter().zip(commits).map(|(id, commit)| Commit {
        id: id.to_string(),
        subject: commit.message.lines().next().unwrap_or_default().into(),
    });
    Ok(Outcome { commits: made.collect(), ..outcome })
}

/// Counts the steps at the start of one file's list that a person has since committed or thrown away by hand.
/// `committed_then` is the file's blob in HEAD when the first step was made, and `at_head` is its blob in HEAD now.
fn count_superseded(
    git: &Git,
    files: &Files,
    path: &WsPath,
    [committed_then, at_head]: [Option<Oid>; 2],
    steps: &[(&JournalEntry, Step)],
) -> Result<usize> {
    let (Some((_, first)), Some((last, _))) = (steps.first(), steps.last()) else { return Ok(0) };
    let edited = current_content(files, path).ok().filter(|on_disk| *on_disk != last.change.after);
    if let Some(on_disk) = &edited
        && git.store(&git.path_of(path), on_disk.as_deref())? == at_head
    {
        return Ok(steps.len());
    }
    if at_head.is_none() || [committed_then, first.from].contains(&at_head) {
        return Ok(0);
    }
    // A person's commit may be newer than any step that they have edited over, so those steps aren't replayed.
    let edited_over = match edited {
        Some(_) => Some(steps.len() - 1),
        None => steps.windows(2).rposition(|pair| pair[0].1.to != pair[1].1.from),
    };
    let committed = steps.iter().rposition(|(_, step)| step.to == at_head);
    Ok(committed.or(edited_over).map_or(0, |last| last + 1))
}

/// Groups the steps into as few commits as possible while keeping each file's changes in order. A difference that no
/// step explains is attributed to a person. `blobs` holds each file's starting version.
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
            let has_same_owner = |group: &Group| group.entry.map(|it| it.batch) == owner.map(|it| it.batch);
            let place = match groups[earliest..].iter().position(has_same_owner) {
                Some(offset) => earliest + offset,
                None => {
                    groups.push(Group { entry: owner, ..Group::default() });
                    groups.len() - 1
                }
            };
            let group = &mut groups[place];
            group.steps.entry(path).or_insert(step).to = step.to;
            if let Some(from) = owner.and_then(|entry| entry.moved_from.as_ref()) {
                let first = group.moves.remove(from).unwrap_or(from);
                group.moves.insert(path, first);
            }
            if !owner.is_some_and(|entry| entry.is_relink) {
                group.edited.insert(path);
            }
        }
    }
    groups
}

/// Builds the commit for a group, or returns `None` if the group changes nothing.
fn build_commit(git: &Git, group: &Group<'_>) -> Result<Option<NewCommit>> {
    let mut steps = group.steps.clone();
    steps.retain(|_, step| step.from != step.to);
    if steps.is_empty() {
        return Ok(None);
    }
    let mut moves = group.moves.clone();
    moves.retain(|to, from| {
        steps.get(to).is_some_and(|step| step.from.is_none()) && steps.get(from).is_some_and(|step| step.to.is_none())
    });
    let origins: HashSet<_> = moves.values().collect();
    let line = |(&path, step): (&&WsPath, &Step)| match (moves.get(path), step.from, step.to) {
        (Some(&from), ..) => Line::Move(from.clone(), path.clone()),
        (_, None, _) => Line::Add(path.clone()),
        (_, _, None) => Line::Remove(path.clone()),
        _ if group.edited.contains(path) => Line::Update(path.clone()),
        _ => Line::Relink(path.clone()),
    };
    let lines = Vec::from_iter(steps.iter().filter(|(path, _)| !origins.contains(path)).map(line));
    let author = group.entry.map(|entry| serde_json::from_str(&entry.author)).transpose()?;
    let (author, message) = commit_message::compose(git, author, &lines);
    let edits = steps.iter().map(|(path, step)| (git.path_of(path), step.to)).collect();
    Ok(Some(NewCommit { author, message, edits }))
}
