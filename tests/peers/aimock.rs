//! `@copilotkit/aimock`, an imitation of the OpenAI API that other people wrote.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::anthropic::example_note;
use crate::support::{Chat, Workspace};

/// Answers the requests that follow `prompt` with these fixtures, in order.
fn in_order(prompt: &str, fixtures: Vec<Value>) -> Vec<Value> {
    let place = |(index, mut fixture): (usize, Value)| {
        fixture["match"] = json!({"userMessage": prompt, "sequenceIndex": index});
        fixture
    };
    fixtures.into_iter().enumerate().map(place).collect()
}

#[test]
#[ignore = "needs llmock on PATH"]
fn openai_calls_tools_and_rides_out_failures() {
    let say = |text: &str| json!({"response": {"content": text}});
    let write =
        |arguments: String| json!({"response": {"toolCalls": [{"name": "notebook_write", "arguments": arguments}]}});
    let fail =
        |status: u16| json!({"response": {"error": {"message": "no", "type": "server_error"}, "status": status}});
    let whole = write(example_note().to_string());
    let mut cut = whole.clone();
    (cut["truncateAfterChunks"], cut["latency"]) = (json!(4), json!(20));
    let fixtures = [
        in_order("file it", vec![fail(429), fail(529), cut, whole, say("Filed.")]),
        in_order("garble it", vec![write("[1]".into()), say("Sorry.")]),
        in_order("refuse it", vec![fail(401)]),
    ];

    let mut workspace = Workspace::new();
    workspace.write("../fixtures.json", json!({"fixtures": fixtures.concat()}).to_string());
    let mut mock = Command::new("llmock");
    mock.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &workspace.home);
    mock.args(["-p", "0", "-f"]).arg(workspace.path("../fixtures.json"));
    let mut mock = Chat::start(mock);
    let greeting = mock.until("http://127.0.0.1:");
    let url = format!("{}/v1", greeting[greeting.find("http://").unwrap()..].trim());
    workspace.set_env("OPENAI_BASE_URL", &url).set_env("OPENAI_API_KEY", "dummy-key");

    let chat = workspace.dev(&["file it"]).succeeds().says("answered 429").says("answered 529").prints("Filed.");
    assert_eq!(chat.stderr.matches("trying again").count(), 3, "{}", chat.stderr);
    workspace.dev(&["garble it"]).succeeds().says("weren't a JSON object").prints("Sorry.");
    workspace.dev(&["refuse it"]).fails("401: no; check the API key");
    assert_eq!(workspace.events("tool_call").len(), 1);
    assert_eq!(workspace.git(&["log", "--format=%s"]), "Add okf/issues/use-interval-schedules.md");
}
