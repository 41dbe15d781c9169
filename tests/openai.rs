//! The `openai` executor, against a strict imitation of the API. `peers/` has an independent one.

use serde_json::{Value, json};

use crate::support::anthropic::example_note;
use crate::support::openai::{KEY, call, error, say, script, serve, start, stream};
use crate::support::server::{Response, Server};
use crate::support::{Chat, Workspace, anthropic, run};

fn results(server: &Server) -> Vec<String> {
    let messages = server.requests().pop().unwrap().body["messages"].take();
    let results = messages.as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    results.map(|message| message["content"].as_str().unwrap().into()).collect()
}

#[test]
fn it_files_a_note_and_logs_its_usage() {
    let mut workspace = Workspace::new();
    let server = script(&mut workspace, vec![call("notebook_write", example_note())]);
    workspace.configure("agents.notes.model", "small").configure("plugins.openai.settings.maxTokens", "99");
    workspace.dev(&["file it"]).succeeds().says("Executor: openai (small)").says("committed").prints("done").lacks(KEY);

    let request = &server.requests()[1];
    assert_eq!(request.header("authorization"), Some(&*format!("Bearer {KEY}")));
    assert_eq!((&request.body["model"], &request.body["max_tokens"]), (&json!("small"), &json!(99)));
    workspace.run(&["log"]).prints("used 11 input and 7 output tokens of small (cache: 5 read, 0 written)");
}

#[test]
fn an_agent_with_its_own_server_gets_only_the_key_that_it_names() {
    let mut workspace = Workspace::new();
    let (usual, own) = (script(&mut workspace, vec![]), start(|_| say("mine")));
    workspace.set_env("OWN_KEY", "dummy-own-key").configure("agents.notes.baseUrl", &format!("{}/v1/", own.url));
    workspace.dev(&["hi"]).exits(2).says("agents.notes.executor").says("name one");
    workspace.configure("agents.notes.executor", "openai").dev(&["hi"]).succeeds().prints("mine");
    workspace.configure("agents.notes.apiKeyEnv", "OWN_KEY").dev(&["hi"]).succeeds();

    let keys: Vec<_> = own.requests().iter().map(|request| request.header("authorization").map(String::from)).collect();
    assert_eq!(keys, [None, Some("Bearer dummy-own-key".into())]);
    assert!(usual.requests().is_empty());

    run(&mut workspace.command(&["dev", "--executor", "offline"]), "what is new?").succeeds();
    workspace.configure("agents.notes.baseUrl", &own.url).dev(&["hi"]).fails("most base URLs end in /v1");
    workspace
        .configure("agents.notes.apiKeyEnv", "sk-CANARY")
        .dev(&[])
        .exits(2)
        .says("name of a variable")
        .lacks("CANARY");
    workspace.configure("agents.notes.baseUrl", "localhost:8080").dev(&[]).exits(2).says("agents.notes.baseUrl");
}

#[test]
fn passing_failures_are_retried_and_nothing_is_done_twice() {
    let mut workspace = Workspace::new();
    let whole = call("notebook_write", example_note());
    let cut = |mut response: Response| {
        response.body.truncate(response.body.find(r#"data: {"choices":[{"delta":{},"#).unwrap());
        response
    };
    let under_200 = Response::new(200, json!({"error": {"message": "upstream", "code": 502}}))
        .with("content-type", "application/json");
    let responses =
        vec![error(429, "slow"), error(529, "busy"), cut(whole.clone()), whole, cut(say("Half")), under_200];
    let _server = script(&mut workspace, responses);

    workspace
        .dev(&["file it"])
        .succeeds()
        .says("429: slow; trying")
        .says("529")
        .says("ended early")
        .says("502: upstream");
    assert_eq!(workspace.events("tool_call").len(), 1);
    assert_eq!(workspace.events("replied")[0]["reply"], "done");
}

#[test]
fn a_final_failure_is_a_clear_reply_and_keeps_what_was_written() {
    let mut workspace = Workspace::new();
    let spent = Response::new(429, json!({"error": {"message": "No credit", "code": "insufficient_quota"}}));
    let server = script(&mut workspace, vec![call("notebook_write", example_note()), error(401, KEY), spent]);
    let chat = workspace.dev(&["a", "b", "c"]).fails("; check the API key").says("429: No credit").lacks(KEY);
    chat.says("committed").prints("done");
    assert_eq!(server.requests().len(), 4, "nothing should be retried or rejected");
}

#[test]
fn a_call_that_is_malformed_or_cut_off_is_not_run() {
    let mut workspace = Workspace::new();
    let mut cut_off = call("notebook_write", example_note());
    cut_off.body = cut_off.body.replace(r#""finish_reason":"tool_calls""#, r#""finish_reason":"length""#);
    let server =
        script(&mut workspace, vec![call("Write", json!("{\"file_path\": ")), cut_off, stream(&[], "content_filter")]);
    workspace.dev(&["a", "b", "c"]).fails("filter stopped").prints("output limit").prints("done");
    assert!(workspace.events("tool_call").is_empty());
    assert!(results(&server)[0].contains("not a JSON object"));
}

#[test]
fn the_ways_that_servers_spell_calls_are_all_understood() {
    let read = |path: &str| json!({"name": "Read", "arguments": {"file_path": path}});
    let pieces = |pieces: Value| stream(&[json!({"tool_calls": pieces})], "stop");
    let whole = json!({"choices": [{"message": {"tool_calls": [{"id": "a", "function": read("a")}, {"id": "b", "function": read("b")}]}}]});
    for response in [
        pieces(json!([{"index": 0, "id": "a", "function": read("a")}, {"index": 0, "id": "b", "function": read("b")}])),
        pieces(json!([{"function": read("a")}, {"function": read("b")}])),
        pieces(json!([
            {"index": 0, "id": "a", "function": {"name": "Read"}},
            {"index": 1, "id": "b", "function": read("b")},
            {"index": 0, "function": {"arguments": "{\"file_path\": \"a\"}"}},
        ])),
        Response::new(200, whole).with("content-type", "application/json"),
    ] {
        let mut workspace = Workspace::new();
        let server = script(&mut workspace, vec![response]);
        workspace.write("a", "first").write("b", "second").dev(&["read", "thanks"]).succeeds();
        assert_eq!(results(&server), ["     1\tfirst\n", "     1\tsecond\n"]);
    }
}

#[test]
fn history_stays_valid_at_every_limit_and_after_a_kill() {
    for limit in 0..=3 {
        let mut workspace = Workspace::wide_open();
        let mut first = Some(call("mcp__probe__run", json!({"steps": [["sleep"]]})));
        let server =
            serve(&mut workspace, move |_| first.take().unwrap_or_else(|| call("Glob", json!({"pattern": "okf/*"}))));
        workspace.configure("limits", &format!("{{steps: 1, historyTurns: {limit}}}"));
        Chat::start(workspace.command(&["dev"])).send("go").until("call mcp__probe__run");
        workspace.dev(&["one", "two", "three"]).succeeds().prints("step limit (1)");
        assert_eq!((server.requests().len(), results(&server).len()), (4, limit));
    }
}

/// Reads a large file in each turn, and refuses a request of over 30 KB, as `refusal`.
fn small_model(request: &Value, is_mid_turn: bool, [read, done, refusal]: [Response; 3]) -> Response {
    match request.to_string().len() {
        30_000.. => refusal,
        _ if is_mid_turn => done,
        _ => read,
    }
}

#[test]
fn a_long_conversation_is_cut_to_fit_the_model() {
    for (executor, is_told) in [("openai", true), ("openai", false), ("anthropic", true), ("anthropic", false)] {
        let mut workspace = Workspace::new();
        workspace.gate(&["Read(big)"], &[]);
        let big = || json!({"file_path": "big"});
        let last = |request: &Value| request["messages"].as_array().unwrap().last().unwrap().to_string();
        let server = match executor {
            "openai" => serve(&mut workspace, move |request| {
                let refusal = error(400, "the request exceeds the available context size");
                small_model(
                    request,
                    last(request).contains("tool_call_id"),
                    [call("Read", big()), say("done"), refusal],
                )
            }),
            _ => anthropic::serve(&mut workspace, move |request| {
                let read = anthropic::reply(&[anthropic::thinking(request), anthropic::call("Read", big())]);
                let (done, refusal) =
                    (anthropic::reply(&[anthropic::text("done")]), anthropic::error(400, "prompt is too long"));
                small_model(request, last(request).contains("tool_result"), [read, done, refusal])
            }),
        };
        if is_told {
            workspace.configure(&format!("plugins.{executor}.settings.maxInputTokens"), "8000");
        }
        let chat = workspace.write("big", "周 word ".repeat(5000)).dev(&["go"; 6]).succeeds();
        assert_eq!(chat.stdout.matches("done").count(), 6);
        let refused = server.requests().len() - 12;
        assert!(if is_told { refused == 0 } else { (1..=3).contains(&refused) }, "{executor}: {refused} refused");
        workspace.dev(&[&"long ".repeat(8000), "go"]).fails("send a shorter message").prints("done");
    }
}

#[test]
fn a_refusal_that_cutting_did_not_cure_costs_later_turns_nothing() {
    let mut workspace = Workspace::new();
    let server = serve(&mut workspace, |request| match request.to_string().contains("HUGE") {
        true => error(400, "the request exceeds the available context size"),
        false => say("done"),
    });
    workspace.dev(&[&"FIRST ".repeat(500), "HUGE", "again"]).fails("send a shorter message");
    let last = server.requests().pop().unwrap().body.to_string();
    assert!(last.contains("FIRST") && last.contains("again") && !last.contains("HUGE"));
}

#[test]
fn a_size_learnt_from_one_model_is_not_held_against_another() {
    let mut workspace = Workspace::new();
    let server =
        serve(&mut workspace, |request| match request["model"] != "large" && request.to_string().len() > 30_000 {
            true => error(400, "the request exceeds the available context size"),
            false => say("done"),
        });
    workspace.gate(&[], &[]).dev(&[&"FIRST ".repeat(3000), &"second ".repeat(2000)]).succeeds().says("too long");
    workspace.configure("agents.notes.model", "large").dev(&["third"]).succeeds();
    assert!(server.requests().pop().unwrap().body.to_string().contains("FIRST"));
    workspace.configure("plugins.openai.settings.maxInputTokens", "30k").dev(&[]).exits(2).says("`maxInputTokens` is");
}
