//! Many people, agents and rules.

use std::time::Instant;

use serde_json::{Map, json};

use crate::measure::{ROUNDS, median, medians, report};
use crate::support::{MANIFEST, PEOPLE, ROLES, Workspace};
use crate::tools::sandboxed;

pub fn run() {
    let sizes = [0, 25, 50, 100, 200];
    let workspaces = sizes.map(organisation);
    let load = |workspace: &Workspace| {
        let start = Instant::now();
        workspace.sh("gates explain Read okf/a.md").prints("allow\n");
        start.elapsed()
    };
    let rounds: Vec<_> = (0..4 * ROUNDS).map(|_| workspaces.each_ref().map(load)).collect();
    let times: Vec<_> = (0..sizes.len()).map(|size| median(rounds.iter().map(|round| round[size]).collect())).collect();
    for (agents, time) in sizes.iter().zip(&times) {
        println!("Start and one verdict, with {agents} more agents, {0} people and {0} rules: {time:.2?}", 10 * agents);
    }
    let cost_per_agent = |index: usize| times[index].saturating_sub(times[0]).div_f64(sizes[index] as f64);
    report("Load time for each agent, at 200 against 50", cost_per_agent(4).div_duration_f64(cost_per_agent(2)), 1.5);

    let read = |workspace: &Workspace| sandboxed(workspace, "Read", &json!({"file_path": "okf/issues/a.md"}), 400);
    let [few, many] = medians(|| read(&workspaces[0]), || read(&workspaces[3]));
    let figures = format!("Read under 1,000 rules: {many:.2?}; what they add, against {few:.2?} under one");
    report(&figures, many.saturating_sub(few).div_duration_f64(few), 1.0);
}

/// Ten people and a role of ten rules for each agent. The default agent holds every role.
fn organisation(size: usize) -> Workspace {
    let workspace = Workspace::new();
    let (mut agents, mut roles) = (Map::new(), Map::new());
    for number in 0..size {
        let rules =
            |shapes: &[&str]| Vec::from_iter(shapes.iter().map(|shape| shape.replace('#', &number.to_string())));
        let role = json!({
            "scope": "agent",
            "allow": rules(&["Edit(okf/team#/**)", "Read(docs/#/*.md)", "Bash(python3 tools/#.py *)", "Skill(skill#)"]),
            "ask": rules(&["Edit(okf/policies/#/**)", "Edit(okf/*/plan#.md)"]),
            "deny": rules(&["Read(**/secrets#/**)", "Read(*.key#)", "Edit(okf/locked#.md)", "Read(okf/**/draft#-*)"]),
        });
        roles.insert(format!("role{number}"), role);
        let channels = [json!({"connector": "slack", "id": format!("C{number}")})];
        agents.insert(format!("agent{number}"), json!({"roles": [format!("role{number}")], "channels": channels}));
        workspace.write(&format!(".claude/agents/agent{number}.md"), "Helps.");
    }
    agents.insert("notes".into(), json!({"default": true, "allow": ["Read"], "roles": Vec::from_iter(roles.keys())}));
    roles.insert("member".into(), json!({"scope": "person"}));
    let person =
        |number| json!({"id": format!("p{number}"), "role": "member", "contacts": {"slack": format!("U{number}")}});
    let members = Vec::from_iter((0..10 * size).map(person));
    for (file, content) in
        [(MANIFEST, json!({"agents": agents})), (ROLES, json!({"roles": roles})), (PEOPLE, json!({"members": members}))]
    {
        workspace.write(file, serde_yaml::to_string(&content).unwrap());
    }
    workspace.install("puppet", "executor", "{}", "{}").configure("limits.steps", "1000");
    workspace.note("okf/issues/a.md", "A note", &"A line of an ordinary note, of no great length.\n".repeat(42));
    workspace.sh("gates write --force").succeeds();
    workspace
}
