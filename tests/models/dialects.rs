use serde_json::json;

use crate::support::anthropic::example_note;
use crate::support::dialects::{Dialect, Imitation, Step, THOUGHT, hold_conversation, responses};
use crate::support::openai::{call, error, say, script, serve, stream};
use crate::support::server::{Response, Server};
use crate::support::{Workspace, anthropic};

macro_rules! conversations {
    ($($name:ident: $dialect:ident,)*) => {$(
        #[test]
        fn $name() {
            hold_conversation(Dialect::$dialect);
        }
    )*};
}

conversations! {
    openai_responses: Responses,
    openai_chat: OpenAiChat,
    gemini: Gemini,
    deepseek: DeepSeek,
    openrouter: OpenRouter,
    mistral: Mistral,
    vllm: Vllm,
    ollama: Ollama,
    llama_cpp: LlamaCpp,
    anthropic_messages: Anthropic,
}

fn glob() -> Step {
    Step::call("Glob", json!({"pattern": "okf/*"}))
}

fn responses_script(workspace: &mut Workspace, replies: Vec<Response>) -> Server {
    let mut replies = replies.into_iter();
    let server = Server::start(move |request| match responses::fault(request) {
        Some(fault) => panic!("{fault}"),
        None => replies.next().unwrap_or_else(|| responses::reply(&Step::say("done"), 99, 16)),
    });
    workspace
        .set_env("OPENAI_BASE_URL", &format!("{}/v1", server.url))
        .configure("plugins.openai.settings.api", "Responses");
    server
}

#[test]
fn a_conversation_moves_between_services_without_their_private_fields() {
    let mut workspace = Workspace::new();
    for dialect in [Dialect::DeepSeek, Dialect::Mistral, Dialect::Responses, Dialect::Gemini, Dialect::Anthropic] {
        let model = Imitation::serve(dialect, &mut workspace);
        model.will([glob()]);
        workspace
            .configure("agents.notes.model", &format!("{dialect:?}"))
            .dev(&[&format!("for {dialect:?}")])
            .succeeds();
        assert_eq!(model.faults(), [""; 0]);
        assert!(model.last_request().to_string().contains("for DeepSeek"));
    }
}

#[test]
fn reasoning_items_go_back_in_the_turn_and_after_it() {
    let mut workspace = Workspace::new();
    let model = Imitation::serve(Dialect::Responses, &mut workspace);
    model.will([glob()]);
    workspace.dev(&["one", "two"]).succeeds();
    let last = model.last_request();
    let kinds =
        Vec::from_iter(last["input"].as_array().unwrap().iter().map(|item| item["type"].as_str().unwrap_or("user")));
    assert_eq!(kinds, ["user", "reasoning", "function_call", "function_call_output", "reasoning", "message", "user"]);
    assert_eq!(
        (&last["include"], &last["input"][5]["phase"]),
        (&json!(["reasoning.encrypted_content"]), &json!("final_answer"))
    );
    workspace.sh("log").prints("and 7 output tokens of gpt-6.2-sol (cache: 5 read, 3 written)");
}

#[test]
fn each_way_for_a_response_to_end_leaves_a_usable_history() {
    let mut workspace = Workspace::new();
    let write = |number| responses::items(&Step::call("notebook_write", example_note()), number);
    let ending = |items: &[_], status, more| responses::stream(items, 16, status, more);
    let incomplete =
        |number, reason| ending(&write(number), "incomplete", json!({"incomplete_details": {"reason": reason}}));
    let failed = |code| ending(&[], "failed", json!({"error": {"code": code, "message": format!("because {code}")}}));
    let replies = vec![
        incomplete(1, "max_output_tokens"),
        incomplete(2, "content_filter"),
        failed("server_error"),
        failed("invalid_prompt"),
        ending(&write(3)[..1], "completed", json!({})),
    ];
    let server = responses_script(&mut workspace, replies);
    let chat = workspace.dev(&["a", "FILTERED", "c", "d", "e"]).fails("filter stopped").prints("output limit");
    chat.says("because server_error; trying again").says("400: because invalid_prompt").prints("done");
    assert!(workspace.events("tool_call").is_empty());
    assert_eq!(server.requests().len(), 6);
    assert!(!server.requests()[5].body.to_string().contains("FILTERED"));
}

#[test]
fn reasoning_that_a_new_key_cannot_read_is_dropped() {
    let mut workspace = Workspace::new();
    let replies = vec![
        responses::reply(&glob(), 1, 16),
        responses::reply(&Step::say("FIRST"), 2, 16),
        error(400, "The encrypted content for item rs_1 could not be verified."),
    ];
    let server = responses_script(&mut workspace, replies);
    workspace.dev(&["one", "two"]).succeeds().prints("done");
    let last = server.requests()[3].body["input"].to_string();
    assert!(last.contains("FIRST") && last.contains("function_call_output") && !last.contains("rs_"), "{last}");
}

#[test]
fn a_server_that_refuses_its_own_field_is_asked_without_it() {
    let mut workspace = Workspace::new();
    let piece = json!({"index": 0, "id": "a", "function": {"name": "presets_list", "arguments": "{}"}});
    let mut first = Some(stream(&[json!({"channel": "analysis", "kept": "yes", "tool_calls": [piece]})], "tool_calls"));
    let server = serve(&mut workspace, move |request| {
        match ["\"channel\"", "stream_options"].into_iter().find(|field| request.to_string().contains(field)) {
            Some(field) => error(422, &format!("property {field} is unsupported")),
            None => first.take().unwrap_or_else(|| say("done")),
        }
    });
    workspace.dev(&["go"]).succeeds().prints("done");
    assert_eq!(server.requests().pop().unwrap().body["messages"][2]["kept"], "yes");
}

#[test]
fn reasoning_in_the_text_reaches_neither_the_reply_nor_a_note() {
    let mut workspace = Workspace::new();
    let mut note = example_note();
    note["body"] = format!("<think>{THOUGHT}</think>\nModels write `<think>` first.").into();
    let unopened = [THOUGHT, "\n</th", "ink>\n\nFiled."].map(|text| json!({"content": text}));
    let _server = script(&mut workspace, vec![call("notebook_write", note), stream(&unopened, "stop")]);
    workspace.dev(&["go"]).succeeds();
    assert_eq!(workspace.events("replied")[0]["reply"], "Filed.");
    let filed = workspace.read("okf/issues/use-interval-schedules.md");
    assert!(filed.contains("Models write `<think>` first.") && !filed.contains(THOUGHT), "{filed}");

    let tagged = anthropic::reply(&[anthropic::text(&format!("<think>{THOUGHT}</think>Hello."))]);
    let _server = anthropic::script(&mut workspace, vec![tagged]);
    workspace.dev(&["go"]).succeeds().prints("Hello.").lacks(THOUGHT);
}

#[test]
fn an_error_shows_the_servers_own_reason() {
    let mut workspace = Workspace::new();
    let raw = json!({"error": {"message": "the real cause"}}).to_string();
    let replies = vec![
        Response::new(400, json!([{"error": {"message": "in a list"}}])),
        Response::new(400, json!({"error": {"message": "Provider returned error", "metadata": {"raw": raw}}})),
        Response::new(403, "blocked by\nthe proxy"),
        error(400, "Function tools need /v1/responses"),
    ];
    let _server = script(&mut workspace, replies);
    let chat = workspace.dev(&["a", "b", "c", "d"]).fails("400: in a list").says("error: the real cause");
    chat.says("403: blocked by the proxy").says("`api: responses`");
}

#[test]
fn a_turn_that_ends_in_silence_says_what_it_did() {
    let mut workspace = Workspace::new();
    let model = Imitation::serve(Dialect::Mistral, &mut workspace);
    let write = Step { text: "Filing.", ..Step::call("notebook_write", example_note()) };
    model.will([write, Step::say(""), glob(), Step::say(" \n")]);
    workspace.dev(&["file it", "look", "thanks"]).succeeds();
    let replies =
        Vec::from_iter(workspace.events("replied").iter().map(|it| it["reply"].as_str().unwrap().trim().to_owned()));
    let changed = "Filing.\n\nI changed `okf/issues/use-interval-schedules.md`.";
    assert_eq!(replies, [changed, "I used my tools, and changed no files.", "done"]);
    assert_eq!(model.faults(), [""; 0]);
}

#[test]
fn a_reply_that_is_all_reasoning_is_not_passed_over_in_silence() {
    let mut workspace = Workspace::new();
    let model = Imitation::serve(Dialect::LlamaCpp, &mut workspace);
    model.will([Step::say("")]);
    workspace.dev(&["hi"]).says("gave no answer").lacks(THOUGHT);
}

#[test]
fn a_closing_tag_is_text_from_a_server_that_sends_reasoning_apart() {
    let text = "The log ends with:\n</think>\nwhich is the bug.";
    for dialect in [Dialect::Responses, Dialect::DeepSeek, Dialect::Anthropic] {
        let mut workspace = Workspace::new();
        let model = Imitation::serve(dialect, &mut workspace);
        model.will([Step::say(text)]);
        workspace.dev(&["hi"]).succeeds();
        assert_eq!(workspace.events("replied")[0]["reply"], text);
    }
}
