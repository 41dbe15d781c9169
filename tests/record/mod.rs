//! Nothing is lost when agents, people and git work on the same notes.

mod formats;
mod git_commands;
mod journal;
mod merging;
mod model;
mod moving;
mod proposals;
mod remotes;
mod saves;
mod taking_back;

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Chat, Run, Workspace};

const PLAN: &str = "okf/issues/plan.md";

fn update(workspace: &Workspace, id: &str, form: &str, value: Value) -> Run {
    workspace.call("notebook_update", json!({"notebook": "issues", "id": id, form: value}))
}

fn append(workspace: &Workspace, text: &str) -> Run {
    update(workspace, "/plan", "append", json!(text))
}

fn replace(workspace: &Workspace, old: &str, new: &str) -> Run {
    update(workspace, "/plan", "replace", json!({"old_string": old, "new_string": new}))
}

fn read(workspace: &Workspace, id: &str) -> Value {
    workspace.call("notebook_read", json!({"notebook": "issues", "id": id})).succeeds().json()
}

/// With the puppet and the probe, and a committed note whose lines are `one`, `two` and `three`.
fn with_plan() -> Workspace {
    let workspace = Workspace::wide_open();
    workspace.commit_everything().file_note("Plan", "one\ntwo\nthree").succeeds();
    workspace
}

/// Makes a call in a turn that stays open, and so uncommitted, while `meanwhile` runs. Gives the call's answer.
fn during_a_turn(chat: &mut Chat, tool: &str, arguments: Value, meanwhile: impl FnOnce()) -> String {
    let answer = chat.send(json!([["call", tool, arguments], ["say", "waiting"], ["loop"]])).until("ok:waiting");
    meanwhile();
    chat.interrupt().until("cancelled");
    answer
}

fn proposal(slug: &str) -> Value {
    json!({
        "slug": slug, "name": format!("The {slug} notebook"), "description": "What a small group of us keeps to itself for now.",
        "scope": "Drafts", "rationale": "It is needed.", "types": [{"name": "Note", "description": "Any."}],
        "confirm_distinct": true,
    })
}

fn note_in(slug: &str, title: &str, body: &str) -> Value {
    json!({"notebook": slug, "type": "Note", "title": title, "description": "A test.", "body": body})
}

#[track_caller]
fn sync<const N: usize>(clones: [&Workspace; N]) {
    for clone in clones {
        clone.sh("sync").succeeds();
        assert_eq!(clone.git(&["status", "--porcelain"]), "");
    }
}

fn add_hook(workspace: &Workspace, name: &str, script: &str) {
    let path = format!(".git/hooks/{name}");
    workspace.write(&path, format!("#!/bin/sh\n{script}\n"));
    set_permissions(workspace.path(&path), Permissions::from_mode(0o755)).unwrap();
}

/// The first command that a message quotes, without its leading `git`.
fn advised_command(message: &str) -> &str {
    message.split('`').find_map(|part| part.strip_prefix("git ")).unwrap_or_else(|| panic!("{message}"))
}

/// Runs the command that the log's last word on a discarded change gives.
fn do_as_the_log_says(workspace: &Workspace) {
    let log = workspace.sh("log").succeeds().stdout;
    let line = log.lines().rfind(|line| line.contains("were discarded")).unwrap_or_else(|| panic!("{log}"));
    workspace.git(&["reflog", "expire", "--expire=now", "--all"]);
    workspace.git(&["gc", "-q", "--prune=now"]);
    workspace.git(&Vec::from_iter(advised_command(line).split(' ')));
}
