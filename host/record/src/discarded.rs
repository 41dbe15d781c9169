//! Keeps a copy of the changes that a person discards. Each lost version is *set aside*: it becomes a commit that is on
//! no branch, and the event log gives that commit's id.

use anyhow::Result;
use files::Files;
use formats::Document;
use gate::WsPath;
use git2::Oid;

use crate::commit_message::one_line;
use crate::current_content;
use crate::git::{Edits, Git, NewCommit};
use crate::history::Step;
use crate::merge::{merge_files, shows_change};
use crate::state::{Event, JournalEntry, State};

/// The prefix of the references to those commits. Git doesn't fetch or push them unless it is told to.
const REFERENCES: &str = "refs/openstation/discarded";

/// Changes to one file that have no commit of their own on the branch. A person may or may not have kept their text.
pub struct Unreplayed {
    pub path: WsPath,
    /// The committed version that the changes started from.
    pub start: Option<Oid>,
    pub steps: Vec<Step>,
}

/// Whether `set_aside` would find any lost version.
pub fn is_any_lost(git: &Git, files: Option<&Files>, unreplayed: &[Unreplayed]) -> Result<bool> {
    let mut head = git.lookup(git.head)?;
    for file in unreplayed {
        if !lost_versions(git, files, file, head.blob(&git.path_of(&file.path)))?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Stores the lost versions as commits, and returns one event for each commit. A file is in several commits only if it
/// has several different lost versions. Without `files`, text that is only on disk counts as lost.
pub fn set_aside(git: &Git, files: Option<&Files>, unreplayed: &[Unreplayed]) -> Result<Vec<Event>> {
    let (mut head, mut commits) = (git.lookup(git.head)?, Vec::<(Vec<String>, Edits)>::new());
    for file in unreplayed.iter().filter(|file| !file.steps.is_empty()) {
        let name = git.path_of(&file.path);
        for (number, blob) in lost_versions(git, files, file, head.blob(&name))?.into_iter().enumerate() {
            commits.resize_with(commits.len().max(number + 1), Default::default);
            commits[number].0.push(file.path.to_string());
            commits[number].1.insert(name.clone(), blob);
        }
    }
    let keep = |(paths, edits): (Vec<String>, Edits)| {
        let what = if let [path] = &paths[..] { path.clone() } else { format!("{} files in okf/", paths.len()) };
        let message = format!("Bring back discarded changes to {}\n", one_line(&what));
        let id = git.store_commits(&[NewCommit { author: None, message, edits }])?[0];
        git.repository.reference(&format!("{REFERENCES}/{id}"), id, true, "")?;
        Ok(Event::Discarded { paths, commit: id.to_string() })
    };
    commits.into_iter().map(keep).collect()
}

/// Finds the changes just before `entry` that were overwritten by an old copy of the file, such as an editor's stale
/// buffer or a `git stash pop` that raced a commit. Our commit of that copy would otherwise remove them silently.
pub fn overwritten_before(git: &Git, state: &State, entry: &JournalEntry) -> Result<Option<Unreplayed>> {
    let (path, found) = (&entry.change.path, entry.change.before.as_deref());
    let was_overwritten = |it: &JournalEntry| {
        let (before, after) = (it.change.before.as_deref(), it.change.after.as_deref());
        after != found && !shows_change(found, before, after) && shows_change(found, after, before)
    };
    let Some(last) = state.journal().change_before(entry)?.filter(was_overwritten) else { return Ok(None) };
    let (name, after) = (git.path_of(path), last.change.after.clone());
    // If HEAD lacks the change too, the person has reverted it or switched branches.
    if last.is_settled {
        let committed = git.content(git.lookup(git.head)?.blob(&name))?;
        if !shows_change(committed.as_deref(), last.change.before.as_deref(), after.as_deref()) {
            return Ok(None);
        }
    }
    let mut first = last;
    while let Some(earlier) = state.journal().change_before(&first)?.filter(was_overwritten) {
        first = earlier;
    }
    // A person who rewords a line starts from the newest version, and so has its `generated`.
    let generated =
        |text: Option<&[u8]>| Document::split(&String::from_utf8_lossy(text?)).loose_fields().get("generated").cloned();
    let oldest = first.change.before.as_deref();
    if found != oldest && generated(found) == generated(after.as_deref()) {
        return Ok(None);
    }
    let (from, to) = (git.store(&name, oldest)?, git.store(&name, after.as_deref())?);
    Ok(Some(Unreplayed { path: path.clone(), start: from, steps: vec![Step { from, to }] }))
}

/// Returns the versions whose text is neither on disk nor in HEAD, newest first. Each is merged with HEAD's version
/// where possible.
fn lost_versions(
    git: &Git,
    files: Option<&Files>,
    file: &Unreplayed,
    at_head: Option<Oid>,
) -> Result<Vec<Option<Oid>>> {
    let (start, head) = (git.content(file.start)?, git.content(at_head)?);
    let (mut kept, mut lost) = (vec![head.clone()], Vec::new());
    if let Some(files) = files
        && let Ok(on_disk) = current_content(files, &file.path)
    {
        kept.push(on_disk);
    }
    for Step { from, to } in joined_steps(file).into_iter().rev().filter(|run| run.from != run.to && run.to != at_head)
    {
        let (before, after) = (git.content(from)?, git.content(to)?);
        if !kept.iter().any(|text| shows_change(text.as_deref(), before.as_deref(), after.as_deref())) {
            match merge_files(&file.path, [&start, &head, &after].map(Option::as_deref)) {
                Ok(merged) if merged != after && merged != head => {
                    lost.push(merged.map(|bytes| git.repository.blob(&bytes)).transpose()?)
                }
                _ => lost.push(to),
            }
            kept.push(after);
        }
    }
    Ok(lost)
}

/// Joins each run of consecutive steps into one step. A gap between two steps is a person's save, and becomes a step
/// too.
fn joined_steps(Unreplayed { start, steps, .. }: &Unreplayed) -> Vec<Step> {
    let mut joined = Vec::<Step>::new();
    for step in steps {
        match joined.last_mut() {
            Some(last) if last.to == step.from => last.to = step.to,
            last => {
                let by_hand = Step { from: last.map_or(*start, |last| last.to), to: step.from };
                joined.extend([by_hand, *step]);
            }
        }
    }
    joined
}
