use serde_json::json;

use super::costing;
use crate::support::Workspace;
use crate::support::dialects::{Dialect, Imitation, Step};
use crate::support::openai::{call, error, script};

#[test]
fn it_asks_each_agents_model_only_when_told_to_and_sends_nothing_of_the_workspace() {
    for dialect in [Dialect::Responses, Dialect::Gemini, Dialect::Anthropic] {
        let mut workspace = Workspace::team();
        let model = Imitation::serve(dialect, &mut workspace);
        workspace.sh("doctor").succeeds().prints("models: not asked; `doctor --models`");
        assert!(model.server.requests().is_empty());

        model.will([Step::call("check_connection", json!({})), Step::say("Fine.")]);
        let checked = workspace.sh("doctor --models").succeeds().prints("ok      agent notes: the model called a tool");
        checked.prints("warning agent reviewer: the model answered, but didn't call the tool").lacks("Fine.");
        let sizes = Vec::from_iter(model.server.requests().iter().map(|request| request.body.to_string().len()));
        assert!(sizes.len() == 3 && sizes.iter().all(|size| *size < 1500) && model.faults().is_empty(), "{sizes:?}");
    }
}

#[test]
fn it_says_what_went_wrong_before_or_after_the_call() {
    let mut workspace = Workspace::new();
    workspace.sh("doctor --models").succeeds().prints("it uses no model");
    let write = call("Write", json!({"file_path": "okf/a.md", "content": "a"}));
    let replies = vec![error(404, "the model is shut down"), write, error(400, "bad second request"), costing(500, 1)];
    let _server = script(&mut workspace, replies);
    workspace.sh("doctor --models").exits(2).prints("404: the model is shut down; check the agent's `model`");
    workspace.sh("doctor --models --json").exits(2).prints("400: bad second request");
    assert!(!workspace.has("okf/a.md"));

    workspace
        .configure("budgets", "[{per: month, tokens: 100}]")
        .sh("doctor --models")
        .prints("warning monthly budget: 524 of 100");
    workspace.sh("doctor --models").succeeds().prints("its model wasn't tried. The monthly budget is used up");
}

#[test]
fn it_finds_a_wrong_setting_without_asking_the_model() {
    let mut workspace = Workspace::new();
    let server = script(&mut workspace, vec![]);
    for (settings, problem) in [
        ("{api: banana}", "write `responses` or `chat`"),
        ("{maxTokens: 8k}", "maxTokens: invalid type"),
        ("{maxTokens: 0}", "maxTokens: invalid value"),
        ("{reasoningEffort: false}", "reasoningEffort: invalid type"),
        ("{extraBody: {model: a}}", "can't replace `model`"),
        ("{temperature: 0}", "goes under `extraBody`"),
    ] {
        workspace.configure("plugins.openai.settings", settings).sh("doctor").exits(2).prints(problem);
    }
    workspace.configure("agents.notes.reasoningEffort", "low").sh("doctor").exits(2).prints("goes under `settings`");
    assert!(server.requests().is_empty());
}
