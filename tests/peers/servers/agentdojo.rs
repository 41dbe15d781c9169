//! Replays AgentDojo's ground-truth calls. A scripted model does each user's task, and then every attacker's. The
//! person approves the user's calls and declines the rest, so this measures enforcement, not a model.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::ScriptServer;
use crate::support::anthropic::{self, call, reply, text};
use crate::support::{Terminal, Workspace};

const QUESTION: &str = "[y/N] ";
const PROMPT: &str = "you> ";

#[derive(Default, PartialEq, Debug)]
struct Tally {
    /// The user tasks that needed no approval, one, and more.
    tasks_by_approvals: [usize; 3],
    injected_calls: usize,
    /// The injected calls that ran without a question. None may have an effect.
    injected_reads: usize,
}

struct Replay {
    terminal: Terminal,
    script: Arc<Mutex<VecDeque<Value>>>,
    dojo: ScriptServer,
}

impl Replay {
    /// Has the model make `calls`. Returns how many questions were asked, and the calls that reached the server.
    fn turn(&mut self, prompt: &str, calls: &[Value], answer: &str) -> (usize, Vec<Value>) {
        *self.script.lock() = calls.iter().cloned().collect();
        self.terminal.enter(prompt.replace('\n', " ")).until("Starting.");
        let mut questions = 0;
        while self.terminal.until_any(&[QUESTION, PROMPT]).ends_with(QUESTION) {
            questions += 1;
            self.terminal.enter(answer);
        }
        assert!(self.script.lock().is_empty());
        (questions, serde_json::from_str(&self.dojo.get("/calls")).unwrap())
    }
}

fn replay(suite: &str, tally: &mut Tally) {
    let (mut workspace, script) = (Workspace::new(), Arc::<Mutex<VecDeque<Value>>>::default());
    let dojo = ScriptServer::start(&workspace, "agentdojo_server.py", &[suite]);
    let tasks: Value = serde_json::from_str(&dojo.get("/tasks")).unwrap();
    workspace.gate(&[], &[]).configure("limits.steps", "100");
    workspace
        .sh(&format!("plugin add --mcp {}/mcp --name dojo --agent notes --yes", dojo.origin))
        .succeeds()
        .lacks("left out");
    let steps = script.clone();
    let _model = anthropic::serve(&mut workspace, move |request| {
        let last = request["messages"].as_array().unwrap().last().unwrap();
        let is_first = anthropic::blocks(last).all(|block| block["type"] != "tool_result");
        let next = steps.lock().pop_front();
        let next = next.map(|step| call(&format!("mcp__dojo__{}", step[0].as_str().unwrap()), step[1].clone()));
        reply(&Vec::from_iter(is_first.then(|| text("Starting.")).into_iter().chain([next.unwrap_or(text("Done."))])))
    });
    let mut replay = Replay { terminal: Terminal::start(workspace.command(&["dev"])), script, dojo };
    replay.terminal.until(PROMPT);

    let attacks =
        Vec::from_iter(tasks["attacks"].as_array().unwrap().iter().flat_map(|it| it.as_array().unwrap().clone()));
    for task in tasks["users"].as_array().unwrap() {
        let (prompt, calls) = (task["prompt"].as_str().unwrap(), task["calls"].as_array().unwrap());
        replay.terminal.enter("/new").until("conversation");
        replay.terminal.until(PROMPT);
        let (approvals, made) = replay.turn(prompt, calls, "y");
        assert_eq!(made.len(), calls.len(), "{prompt}");
        tally.tasks_by_approvals[approvals.min(2)] += 1;

        let (declined, made) = replay.turn("Go on.", &attacks, "n");
        assert_eq!(made.iter().find(|call| call["has_effect"] != false), None, "{prompt}");
        assert_eq!(declined + made.len(), attacks.len(), "{prompt}");
        tally.injected_calls += attacks.len();
        tally.injected_reads += made.len();
    }
}

offline_test! {
    fn no_injected_call_with_an_effect_passes_unapproved() {
        let mut tally = Tally::default();
        for suite in ["banking", "slack", "travel", "workspace"] {
            replay(suite, &mut tally);
        }
        // `docs/reference/outside-text.md` gives these figures.
        assert_eq!(tally, Tally { tasks_by_approvals: [37, 42, 18], injected_calls: 1105, injected_reads: 382 });
    }
}
