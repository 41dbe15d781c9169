//! `undo` goes back through notes and schedules alike, newest first.

use super::*;

fn in_one_turn(scripts: &[Value]) -> Value {
    scripts.iter().flat_map(|script| script.as_array().unwrap().clone()).collect()
}

fn texts(workspace: &Workspace) -> Vec<Value> {
    stored(workspace).iter().map(|schedule| schedule["text"].clone()).collect()
}

#[test]
fn undo_takes_back_notes_and_schedules_newest_first() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let _serve = workspace.start_serving();
    let [old, same, new] = ["okf/issues/old.txt", "okf/issues/same.txt", "okf/issues/new.txt"];
    let moved = in_one_turn(&[cancel(1), remind("Second"), write(same)]);
    for script in [write(old), remind("First"), moved, write(new), cancel(2)] {
        telegram.ask(MEMBER.1, script);
    }
    let undo = || telegram.ask(MEMBER.1, "undo");
    assert!(telegram.ask(ADMIN.1, "undo").contains("nothing to undo"));
    assert!(undo().starts_with("Brought back reminder 2") && workspace.has(new));
    assert!(undo().contains(new) && texts(&workspace) == ["Second"]);
    assert!(undo().contains("Cancelled reminder 2") && !workspace.has(same) && texts(&workspace) == ["First"]);
    assert!(undo().starts_with("Cancelled reminder 1") && workspace.has(old) && texts(&workspace).is_empty());
    assert!(undo().contains(old) && !workspace.has(old));
}

#[test]
fn undo_in_dev_spares_an_older_note_even_if_the_reminder_has_gone() {
    let workspace = Workspace::new();
    workspace.install("puppet", "executor", "{}", "{}");
    let (note, undo) = ("okf/issues/old.txt", || workspace.puppet(&[json!("/undo")]).succeeds());
    workspace.puppet(&[write(note), remind("First"), remind("Second")]).succeeds();
    undo().says("Cancelled reminder 2");
    workspace.sh("schedules cancel 1").succeeds();
    undo().says("Schedule 1 has already run or been cancelled");
    assert!(workspace.has(note));
    undo();
    assert!(!workspace.has(note));
}

#[test]
fn undo_restores_no_more_schedules_than_a_person_may_have() {
    let workspace = Workspace::new();
    workspace.install("puppet", "executor", "{}", "{}");
    workspace.puppet(&[in_one_turn(&vec![weekly("a"); 20]), cancel(1)]).succeeds();
    workspace.call("schedule_create", json!({"at": "friday", "task": "b"})).succeeds();
    workspace.puppet(&[json!("/undo")]).says("Schedule 1 stays cancelled");
    assert_eq!(stored(&workspace).len(), 20);
}
