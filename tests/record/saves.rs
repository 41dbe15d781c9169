//! A person saves a note while an agent changes it.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use serde_json::json;

use super::{PLAN, append, with_plan};
use crate::support::{StdioClient, Workspace};

/// Has an agent append for as long as a person makes `count` saves, and gives the lines that it was told were saved.
fn append_during_saves(workspace: &Workspace, count: u64, save: impl Fn(&str) + Sync) -> Vec<String> {
    let (mut agent, mut acknowledged) = (StdioClient::connect(workspace), Vec::new());
    agent.call("notebook_read", json!({"notebook": "issues", "id": "/plan"}));
    std::thread::scope(|scope| {
        let person = scope.spawn(|| {
            for number in 0..count {
                save(&format!("- person {number}.\n"));
                std::thread::sleep(Duration::from_millis(number * 7 % 38));
            }
        });
        for number in (0..).take_while(|number| !person.is_finished() || *number == 0) {
            let line = format!("- agent {number}.");
            match agent.call("notebook_update", json!({"notebook": "issues", "id": "/plan", "append": line})) {
                refusal if refusal.starts_with("error: ") => assert!(refusal.contains("try again"), "{refusal}"),
                _ => acknowledged.push(line),
            }
        }
    });
    acknowledged
}

#[test]
fn appends_by_a_person_and_an_agent_all_land_once() {
    let workspace = with_plan();
    let save = |line: &str| File::options().append(true).open(workspace.path(PLAN)).unwrap().write_all(line.as_bytes());
    let mut lines = append_during_saves(&workspace, 268, |line| save(line).unwrap());
    let note = workspace.read(PLAN);
    assert_eq!(note.matches("- agent").count(), lines.len());
    lines.extend((0..268).map(|number| format!("- person {number}.")));
    assert_eq!(Vec::from_iter(lines.iter().filter(|line| note.matches(*line).count() != 1)), [""; 0]);
}

#[test]
fn an_editors_saves_all_land_and_what_they_overwrite_is_in_git() {
    let workspace = with_plan();
    let acknowledged = append_during_saves(&workspace, 150, |line| {
        fs::write(workspace.path("draft"), workspace.read(PLAN) + line).unwrap();
        fs::rename(workspace.path("draft"), workspace.path(PLAN)).unwrap();
    });
    let (note, history) = (workspace.read(PLAN), workspace.git(&["log", "--all", "-p"]));
    assert_eq!(Vec::from_iter((0..150).filter(|number| !note.contains(&format!("- person {number}.")))), [0; 0]);
    assert_eq!(Vec::from_iter(acknowledged.iter().filter(|line| !history.contains(*line))), [""; 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_note_that_a_person_is_typing_into_is_not_replaced_and_no_part_of_the_call_is_kept() {
    let workspace = with_plan();
    let mut typist = File::options().append(true).open(workspace.path(PLAN)).unwrap();
    let steps = json!({"steps": [["write", "okf/a", "a"], ["append", PLAN, "agent\n"]]});
    workspace.call("mcp__probe__run", steps).fails("another program has it open for writing");
    typist.write_all(b"typed\n").unwrap();
    drop(typist);
    append(&workspace, "later").succeeds();
    assert!(workspace.read(PLAN).ends_with("three\ntyped\n\nlater\n") && !workspace.has("okf/a"));
}

#[test]
fn a_save_that_a_crash_left_under_the_scratch_name_is_kept() {
    let workspace = Workspace::new();
    workspace.write("okf/a.txt", "old").commit_everything().put("okf/a.txt", "agent").succeeds();
    let journal = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    journal.execute("UPDATE changes SET stage = 'promised'", []).unwrap();
    workspace.write("okf/.openstation.tmp", "old, and saved").dev(&[]).succeeds();
    let kept = workspace.snapshot().into_iter().find(|(path, _)| path.starts_with("okf/saved-by-hand-"));
    assert_eq!(kept.unwrap().1.unwrap(), "old, and saved");
}
