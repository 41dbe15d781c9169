//! Keeps what a person discards. Each lost version becomes a commit beside the branch, which the log then names.

use anyhow::Result;
use git2::Oid;

use super::current_content;
use super::git::{Edits, Git, NewCommit};
use super::history::Step;
use super::merge::{merge_files, shows_change};
use crate::gate::WsPath;
use crate::state::Event;
use crate::workspace::Files;

/// No fetch or push carries these unless it is told to.
const REFERENCES: &str = "refs/openstation/discarded";

/// Changes to one file that aren't on the branch as commits of their own. A person may have kept their text or not.
pub struct Unreplayed {
    pub path: WsPath,
    /// The committed version that they began from.
    pub start: Option<Oid>,
    pub steps: Vec<Step>,
}

/// Gives one event for each commit that it makes. A file has more than one only if its lost versions differ.
pub fn set_aside(git: &Git, files: &Files, unreplayed: Vec<Unreplayed>) -> Result<Vec<Event>> {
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
        let message = format!("Bring back discarded changes to {}\n", what.replace(char::is_control, " "));
        let id = git.store_commits(&[NewCommit { author: None, message, edits }])?[0];
        git.repository.reference(&format!("{REFERENCES}/{id}"), id, true, "")?;
        Ok(Event::Discarded { paths, commit: id.to_string() })
    };
    commits.into_iter().map(keep).collect()
}

/// The versions whose text is neither on disk nor in HEAD, newest first, each merged with HEAD's where it can be.
fn lost_versions(git: &Git, files: &Files, file: &Unreplayed, at_head: Option<Oid>) -> Result<Vec<Option<Oid>>> {
    let (start, head) = (git.content(file.start)?, git.content(at_head)?);
    let (mut kept, mut lost) = (vec![head.clone()], Vec::new());
    kept.extend(current_content(files, &file.path).ok());
    for Step { from, to } in runs(file).into_iter().rev().filter(|run| run.from != run.to && run.to != at_head) {
        let (before, after) = (git.content(from)?, git.content(to)?);
        if !kept.iter().any(|text| shows_change(text.as_deref(), before.as_deref(), after.as_deref())) {
            match merge_files(&file.path, [&start, &head, &after].map(Option::as_deref)) {
                Some(merged) if merged != after && merged != head => {
                    lost.push(merged.map(|bytes| git.repository.blob(&bytes)).transpose()?)
                }
                _ => lost.push(to),
            }
            kept.push(after);
        }
    }
    Ok(lost)
}

/// Steps that follow on from each other become one. A gap between two is a person's save, and is a step too.
fn runs(Unreplayed { start, steps, .. }: &Unreplayed) -> Vec<Step> {
    let mut runs = Vec::<Step>::new();
    for step in steps {
        match runs.last_mut() {
            Some(last) if last.to == step.from => last.to = step.to,
            last => {
                let by_hand = Step { from: last.map_or(*start, |last| last.to), to: step.from };
                runs.extend([by_hand, *step]);
            }
        }
    }
    runs
}
