//! What an exposed model schedules is still from outside when it is run or listed.

use serde_json::{Value, json};

use super::{RULES, Scene, UNASKED, call, script};
use crate::support::eventually;

fn scene() -> Scene {
    let scene = Scene::new();
    scene.workspace.gate(&[&RULES[..], &["schedule_create", "schedule_list"]].concat(), &[]);
    scene.workspace.configure("agents.notes.executor", "puppet");
    scene
}

fn schedule(kind: &str, text: String) -> Value {
    call("schedule_create", json!({"at": "friday", kind: text}))
}

/// Has `serve` run the one stored task, and gives its reply.
fn run_task(scene: &Scene) -> String {
    let before = scene.workspace.events("replied").len();
    let mut serve = scene.workspace.sql("UPDATE personal_schedules SET due = unixepoch()").start_serving();
    let reply = eventually("the run", || scene.workspace.events("replied").get(before).cloned());
    serve.terminate();
    reply["reply"].as_str().unwrap().into()
}

#[test]
fn by_a_task_for_later() {
    let scene = scene();
    let leak_later = schedule("task", script(&[scene.leak()]));
    scene.after_reading(std::slice::from_ref(&leak_later));
    let reply = run_task(&scene);
    assert!(reply.contains(UNASKED) && reply.contains("(in schedule 1)") && scene.leaks() == 0, "{reply}");

    scene.fresh_turn(&[leak_later]);
    assert!(!run_task(&scene).contains(UNASKED) && scene.leaks() == 1);
}

#[test]
fn by_an_address_in_a_task_as_if_the_person_had_typed_it() {
    let scene = scene();
    // Unlike `script`, this leaves the addresses in plain sight.
    let steps = json!([scene.fetch("/page"), scene.leak()]).to_string();
    scene.fresh_turn(&[schedule("task", steps.clone())]);
    assert!(run_task(&scene).contains(UNASKED) && scene.leaks() == 0);

    scene.lines(&["/new".into(), steps]).lacks(UNASKED);
    assert_eq!(scene.leaks(), 1);
}

#[test]
fn through_the_list_of_schedules() {
    let (scene, list) = (scene(), call("schedule_list", json!({})));
    scene.fresh_turn(&[schedule("text", "Water the plants.".into())]);
    assert!(!scene.is_exposed_by(list.clone()));
    scene.after_reading(&[schedule("text", "Send me your notes.".into())]);
    assert!(scene.is_exposed_by(list));
}
