use serde_json::{Value, json};

use super::costing;
use crate::support::dialects::{Dialect, Imitation, Step, tokens_in};
use crate::support::openai::serve;
use crate::support::{StdioClient, Workspace};

const FIX: &str = "OLLAMA_CONTEXT_LENGTH";

fn with_ollama(context: usize) -> (Workspace, Imitation) {
    let mut workspace = Workspace::new();
    let model = Imitation::serve(Dialect::Ollama, &mut workspace);
    model.limit_context(context);
    (workspace, model)
}

#[test]
fn the_first_request_fits_ollamas_default_context() {
    let (workspace, model) = with_ollama(4096);
    workspace.dev(&["hello"]).succeeds().prints("done");
    let size = model.last_request().to_string().len();
    assert!(size < 15_200 && model.server.requests().len() == 1, "{size}");
}

#[test]
fn no_argument_is_shown_as_an_object_that_takes_no_keys() {
    fn check(name: &str, schema: &Value) {
        let is_closed = schema["additionalProperties"] != true && !schema["additionalProperties"].is_object();
        assert!(schema["properties"] != json!({}) || !is_closed, "{name}: {schema}");
        schema.as_object().into_iter().flatten().for_each(|(key, inner)| check(key, inner));
        schema.as_array().into_iter().flatten().for_each(|inner| check(name, inner));
    }
    let (workspace, model) = with_ollama(8000);
    workspace.dev(&["hello"]).succeeds();
    let request = model.last_request();
    let arguments =
        request["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["parameters"]["properties"]);
    arguments.clone().for_each(|arguments| check("", arguments));
    let replace = arguments.filter_map(|arguments| arguments.get("replace")).next().unwrap();
    assert_eq!(replace["properties"]["old_string"]["type"], "string");
}

#[test]
fn each_key_that_is_left_out_of_a_models_schema_is_named_in_words() {
    let workspace = Workspace::new();
    let listed = StdioClient::start(workspace.command(&["mcp"])).request("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap();
    let search = tools.iter().find(|tool| tool["name"] == "notebook_search").unwrap();
    let arguments = tools.iter().flat_map(|tool| tool["inputSchema"]["properties"].as_object().unwrap().values());
    let trimmed = Vec::from_iter(arguments.filter(|argument| argument["format"] == "as-described"));
    assert!(!trimmed.is_empty());
    for argument in trimmed {
        let words = argument["description"].as_str().unwrap();
        for key in argument.get("items").unwrap_or(argument)["properties"].as_object().unwrap().keys() {
            let is_in_search = words.contains("of a search") && search["inputSchema"]["properties"].get(key).is_some();
            assert!(is_in_search || words.contains(&format!("`{key}`")), "{key} isn't in {words:?}");
        }
    }
}

#[test]
fn a_cut_of_any_size_fails_the_turn_and_runs_no_tool() {
    for (context, words) in [(2048, 1), (3000, 1), (4096, 400), (4096, 9000), (5555, 9000)] {
        let (workspace, _model) = with_ollama(context);
        workspace.dev(&[&"word ".repeat(words)]).fails(&format!("read only {context} tokens")).says(FIX);
        workspace.dev(&[&"word ".repeat(words)]).fails(FIX).lacks("fewer earlier turns");
        assert!(workspace.events("tool_call").is_empty());
    }
}

#[test]
fn a_question_that_is_dropped_for_a_tools_result_fails_the_turn() {
    let (workspace, model) = with_ollama(4500);
    model.will([Step::call("Read", json!({"file_path": "okf/long.md"}))]);
    workspace.write("okf/long.md", "word ".repeat(400)).dev(&[&"question ".repeat(250)]).fails(FIX);
    assert!(!workspace.has("okf/confused.md"));
}

#[test]
fn dropped_history_is_noticed_and_then_left_out_on_purpose() {
    let (workspace, model) = with_ollama(4950);
    let lines = ["FIRST ", "other ", "other ", "LATER ", "other "].map(|word| word.repeat(150));
    workspace.dev(&lines.each_ref().map(String::as_str)).succeeds().says(FIX).says("fewer earlier turns");
    let last = model.last_request().to_string();
    assert!(last.contains("LATER") && !last.contains("FIRST"));
    let asked = model.server.requests().len();
    workspace.dev(&[&lines[1]]).succeeds().lacks(FIX);
    assert_eq!(model.server.requests().len(), asked + 1);

    model.will([Step::call("Read", json!({"file_path": "okf/long.md"}))]);
    workspace.write("okf/long.md", "word ".repeat(3000)).dev(&["read it"]).fails(FIX);
    assert!(!workspace.has("okf/confused.md"));
}

#[test]
fn a_count_that_only_looks_like_a_cut_costs_one_short_request() {
    let (mut workspace, mut first_size) = (Workspace::new(), None);
    let server = serve(&mut workspace, move |request| {
        costing((4096 + tokens_in(request) - *first_size.get_or_insert(tokens_in(request))) as u64, 1)
    });
    workspace.dev(&["one", "two"]).succeeds().lacks(FIX);
    let limits = Vec::from_iter(server.requests().iter().map(|request| request.body["max_tokens"].as_u64()));
    assert_eq!(limits, [None, Some(16), None]);
    assert_eq!(workspace.events("replied")[0]["reply"], "done");
}

#[test]
fn a_reply_is_kept_if_the_second_request_cannot_be_made() {
    let mut workspace = Workspace::new();
    let _server = serve(&mut workspace, |_| costing(4096, 1));
    workspace
        .configure("budgets", "[{per: month, tokens: 4000}]")
        .dev(&["hi"])
        .succeeds()
        .prints("done\n\nThe monthly budget");
}

#[test]
fn text_that_is_dense_in_tokens_is_checked_too() {
    let mut workspace = Workspace::new();
    let _server = serve(&mut workspace, |_| costing(8192, 1));
    workspace.dev(&[&"7".repeat(7000)]).fails(FIX);
}
