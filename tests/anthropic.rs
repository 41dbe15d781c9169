//! The `anthropic` executor and the agent loop, against a strict imitation of the API.

use serde_json::{Value, json};

use crate::support::anthropic::{
    KEY, blocks, call, error, example_note, notes_model, prompt, reply, script, serve, stopping, text, thinking,
};
use crate::support::server::Server;
use crate::support::{Chat, PROMPTS, Workspace, run};

fn results(server: &Server) -> Vec<Value> {
    let messages = server.requests().pop().unwrap().body["messages"].take();
    messages
        .as_array()
        .unwrap()
        .iter()
        .flat_map(blocks)
        .filter(|block| block["type"] == "tool_result")
        .cloned()
        .collect()
}

#[test]
fn the_example_works_through_the_api() {
    let mut workspace = Workspace::new();
    let server = serve(&mut workspace, notes_model);
    let chat = workspace.dev(&PROMPTS).succeeds().says("Executor: anthropic").says("committed").lacks(KEY);
    chat.prints(">Use interval schedules<").prints("notes: 1\n  issues: 1\nwords: 7");

    let requests = server.requests();
    assert_eq!(requests.len(), 6, "no request should have been rejected");
    let last = &requests[5].body;
    assert_eq!((&last["stream"], &last["cache_control"]["type"]), (&json!(true), &json!("ephemeral")));
    assert_eq!(last["system"][0]["cache_control"]["type"], "ephemeral");
    assert_eq!(last["messages"].to_string().matches("\"signature\"").count(), 3, "thinking should be sent back");
    let usage = &workspace.events("usage")[0];
    assert_eq!(
        ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"].map(|key| usage[key].as_u64()),
        [11, 7, 5, 3].map(Some)
    );

    workspace.git(&["revert", "--no-edit", "HEAD"]);
    assert!(!workspace.has("okf/issues/use-interval-schedules.md"));
}

#[test]
fn a_named_executor_that_cannot_run_is_an_error() {
    let workspace = Workspace::new();
    workspace
        .configure("agents.notes.executor", "anthropic")
        .dev(&["hello"])
        .exits(2)
        .says("ANTHROPIC_API_KEY is not set");
    workspace.run(&["dev", "--executor", "antropic"]).exits(2).says("did you mean `anthropic`?");
    assert!(!workspace.has("okf/issues/hello.md"));
}

#[test]
fn the_key_may_be_in_dot_env_beneath_the_environment() {
    let mut workspace = Workspace::new();
    let server = script(&mut workspace, vec![]);
    workspace
        .write(".env", "\u{feff}ANTHROPIC_API_KEY=wrong\r\n")
        .configure("agents.notes.model", "claude-x")
        .dev(&["hi"])
        .succeeds();
    assert_eq!(server.requests()[0].body["model"], "claude-x");
    workspace.set_env("ANTHROPIC_API_KEY", "").dev(&["hi"]).fails("401: invalid x-api-key; check the API key");
    assert_eq!(server.requests().len(), 2, "a 401 should not be retried");
}

#[test]
fn passing_failures_are_retried_and_nothing_is_done_twice() {
    let mut workspace = Workspace::new();
    let whole = reply(&[text("Filing."), call("notebook_write", example_note())]);
    let mut cut = whole.clone();
    cut.body.truncate(cut.body.find("event: message_delta").unwrap());
    let _server = script(
        &mut workspace,
        vec![error(429, "slow down").with("retry-after", "0"), error(529, "busy").with("retry-after", "0"), cut, whole],
    );

    workspace.dev(&["file it"]).succeeds().says("429: slow down; trying again").says("ended early");
    assert_eq!(workspace.events("tool_call").len(), 1);
    assert_eq!(workspace.events("replied")[0]["reply"], "Filing.\n\ndone");
}

#[test]
fn retries_end_and_the_next_turn_works() {
    let mut workspace = Workspace::new();
    let mut responses = vec![error(500, "down").with("retry-after", "0"); 4];
    responses
        .extend([error(529, "no").with("x-should-retry", "false"), error(429, "later").with("retry-after", "3600")]);
    let server = script(&mut workspace, responses);
    workspace
        .dev(&["a", "b", "c", "d"])
        .fails("500: down; try again later")
        .says("529: no")
        .says("429: later")
        .prints("done");
    assert_eq!(server.requests().len(), 7);
}

#[test]
fn a_call_that_is_malformed_cut_off_or_disowned_is_not_run() {
    let mut workspace = Workspace::new();
    let write = || call("notebook_write", example_note());
    let responses = vec![
        reply(&[call("Write", json!("{\"file_path\": "))]),
        stopping(&[write()], "max_tokens"),
        stopping(&[write()], "schema_enforcement_failed"),
        stopping(&[text("Wait.")], "refusal"),
    ];
    let server = script(&mut workspace, responses);
    workspace
        .dev(&["a", "b", "c", "d"])
        .fails("nothing was run")
        .says("declined")
        .prints("output limit")
        .prints("done");
    assert!(workspace.events("tool_call").is_empty());
    assert!(results(&server)[0]["content"].as_str().unwrap().contains("not a JSON object"));
}

#[test]
fn trimming_never_parts_a_call_from_its_result() {
    for limit in 0..=4 {
        let mut workspace = Workspace::new();
        let server = serve(&mut workspace, |request| {
            match request["messages"].as_array().unwrap().last().unwrap()["content"][0]["type"] == "text" {
                true => reply(&[
                    thinking(request),
                    call("Read", json!({"file_path": "okf/index.md"})),
                    call("Read", json!({"file_path": ".env"})),
                ]),
                false => reply(&[text("done")]),
            }
        });
        workspace.configure("limits.historyTurns", &limit.to_string()).dev(&["one", "two", "three", "four"]).succeeds();
        assert_eq!(server.requests().len(), 8, "a request was rejected at limit {limit}");
        assert_eq!(results(&server).len(), 2 * (limit.min(3) + 1));
    }
}

#[test]
fn every_call_gets_a_result_at_the_step_limit() {
    for (step, outcome) in [("env", "ok:"), ("panic", "crashed"), ("sleep", "ran for more than 1 s")] {
        let mut workspace = Workspace::wide_open();
        let server = serve(&mut workspace, move |_| reply(&[call("mcp__probe__run", json!({"steps": [[step]]}))]));
        workspace
            .configure("limits", "{steps: 1, toolSeconds: 1}")
            .dev(&["go", "again"])
            .succeeds()
            .prints("step limit (1)");
        assert_eq!(server.requests().len(), 2);
        assert!(results(&server)[0]["content"].as_str().unwrap().contains(outcome), "{:?}", results(&server));
    }
}

#[test]
fn a_turn_killed_in_the_middle_of_a_call_leaves_a_usable_history() {
    let mut workspace = Workspace::wide_open();
    let stuck = call("mcp__probe__run", json!({"steps": [["sleep"]]}));
    let server = script(&mut workspace, vec![reply(&[call("Glob", json!({"pattern": "okf/*"})), stuck])]);
    Chat::start(workspace.command(&["dev"])).send("go").until("call mcp__probe__run");

    workspace.dev(&["again"]).succeeds().prints("done");
    let errors: Vec<_> = results(&server).iter().map(|result| result["is_error"] == true).collect();
    assert_eq!(errors, [true, false]);
}

#[test]
fn a_conversation_carries_over_from_another_executor_and_a_changed_charter() {
    let mut workspace = Workspace::new();
    let server = serve(&mut workspace, notes_model);
    run(&mut workspace.command(&["dev", "--executor", "offline"]), "lunch is at noon").succeeds();
    workspace.dev(&PROMPTS[1..2]).succeeds();
    workspace.write(".claude/agents/notes.md", "A new charter.").dev(&["hello"]).succeeds();
    assert_eq!(server.requests().len(), 3);
    assert!(server.requests()[2].body["messages"][1].to_string().contains("Filed as okf/issues/lunch"));
}

#[test]
fn a_failed_or_declined_message_does_not_join_the_next() {
    let mut workspace = Workspace::new();
    let server = script(&mut workspace, vec![error(400, "no"), stopping(&[], "refusal")]);
    workspace.dev(&["failed", "declined", "next"]).exits(1).prints("done");
    let messages = server.requests()[2].body["messages"].take();
    assert_eq!((messages.as_array().unwrap().len(), &*prompt(&server.requests()[2].body)), (3, "next"));
    assert!(messages[1].to_string().contains("cut short") && !messages.to_string().contains("declined"));
}
