use serde_json::json;

use crate::support::dialects::{Dialect, Imitation};
use crate::support::openai::{say, script, start};
use crate::support::server::{Request, Response, Server};
use crate::support::{Workspace, anthropic, repository};

/// `plugin test` answers in place of the network, so nothing goes to these addresses.
#[test]
fn only_openais_own_address_gets_responses_by_default() {
    let (workspace, built) = (Workspace::absent(), repository().join("host/builtin"));
    let wasm = zstd::decode_all(std::fs::File::open(built.join("openai.wasm.zst")).unwrap()).unwrap();
    workspace
        .write("../../copy/plugin.wasm", wasm)
        .write("../../copy/plugin.yaml", std::fs::read(built.join("openai.yaml")).unwrap());
    let case = |(base, api, path): (&str, Option<&str>, &str)| {
        let exchange = json!({"method": "POST", "url": format!("{base}/{path}"), "status": 400, "body": "reached"});
        let expect = json!({"error": "failed", "text": "reached"});
        json!({"name": base, "settings": {"baseUrl": base, "api": api}, "prompt": "hi", "http": [exchange], "expect": expect})
    };
    let cases = [
        ("https://api.openai.com/v1", None, "responses"),
        ("https://eu.api.openai.com/v1", None, "responses"),
        ("https://api.openai.com/v1", Some("chat-completions"), "chat/completions"),
        ("https://api.openai.com.example/v1", None, "chat/completions"),
        ("https://models.example/v1", Some("responses"), "responses"),
    ];
    workspace
        .write("../../copy/tests.yaml", json!(cases.map(case)).to_string())
        .sh("plugin test copy")
        .succeeds()
        .prints("5 passed");
}

#[test]
fn effort_is_spelt_as_each_api_wants() {
    for (dialect, executor, place) in [
        (Dialect::Responses, "openai", "/reasoning/effort"),
        (Dialect::OpenAiChat, "openai", "/reasoning_effort"),
        (Dialect::Anthropic, "anthropic", "/output_config/effort"),
    ] {
        let mut workspace = Workspace::new();
        let model = Imitation::serve(dialect, &mut workspace);
        workspace.configure(&format!("plugins.{executor}.settings.reasoningEffort"), "Low").dev(&["hi"]).succeeds();
        assert_eq!(model.last_request().pointer(place), Some(&json!("low")));
    }
}

#[test]
fn extra_fields_and_headers_are_sent_and_cannot_replace_the_key_or_the_model() {
    let mut workspace = Workspace::new();
    let server = anthropic::script(&mut workspace, vec![]);
    let settings = "{extraHeaders: {anthropic-workspace-id: wrkspc_1, Anthropic-Version: 2026-10-21, x-api-key: other, n: 1}, \
        reasoningEffort: low, extraBody: {output_config: {more: 1}, cache_control: null}}";
    workspace.configure("plugins.anthropic.settings", settings).dev(&["hi"]).succeeds();
    let request = &server.requests()[0];
    let headers =
        ["anthropic-workspace-id", "anthropic-version", "x-api-key", "n"].map(|name| request.header(name).unwrap());
    assert_eq!(headers, ["wrkspc_1", "2026-10-21", anthropic::KEY, "1"]);
    assert_eq!(
        (&request.body["output_config"], request.body.get("cache_control")),
        (&json!({"effort": "low", "more": 1}), None)
    );

    let with = |settings| workspace.configure("plugins.anthropic.settings", settings).dev(&["hi"]);
    with("{extraBody: {model: dearer}}").fails("`extraBody` can't replace `model`");
    with("{extraHeaders: {'two words': a}}").fails("check the setting `extraHeaders`");
    with("{extraHeaders: 'name: value'}").exits(2).says("under the setting `extraHeaders`, write `name: value` lines");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn an_agent_has_settings_of_its_own_which_cannot_move_the_key() {
    let mut workspace = Workspace::team();
    let (usual, other) = (script(&mut workspace, vec![]), start(|_| say("other")));
    workspace
        .configure("agents.reviewer.settings", "{extraBody: {seed: 1}}")
        .sh("doctor")
        .exits(2)
        .prints("name the one");
    workspace.configure("agents.reviewer.executor", "openai").configure("plugins.openai.settings.maxTokens", "9");
    workspace.sh("doctor --models").succeeds();
    let sent = Vec::from_iter(usual.requests().iter().map(|it| json!([it.body["seed"], it.body["max_tokens"]])));
    assert_eq!(sent, [json!([null, 9]), json!([1, 9])]);

    workspace.configure("agents.notes.executor", "openai").configure("agents.notes.settings", "{extraBody: {seed: 2}}");
    workspace.sh("agents add third").succeeds();
    workspace.sh("doctor --models --agent third").succeeds();
    assert_eq!(usual.requests()[2].body["seed"], 2);

    let with =
        |settings: &str| workspace.configure("agents.reviewer.settings", settings).sh("doctor --models").exits(2);
    with("{reasoningEfort: low}")
        .prints("agents.reviewer.settings: openai: it has no setting `reasoningEfort`; did you mean");
    with("{api: respond}").prints("write `responses` or `chat`");
    with(&format!("{{baseUrl: '{}/v1'}}", other.url)).prints("write `baseUrl` beside `settings`");
    assert!(other.requests().is_empty());
}

#[test]
fn a_wrong_address_gets_advice_that_fits_it() {
    let page = |request: &Request| match request.url.contains("page") {
        true => Response::new(200, "<html>").with("content-type", "text/html"),
        false => Response::new(404, "no"),
    };
    let (workspace, server) = (Workspace::new(), Server::start(page));
    let ask = |executor, path: &str| {
        workspace
            .configure("agents.notes.executor", executor)
            .configure("agents.notes.baseUrl", &format!("{}{path}", server.url));
        workspace.dev(&["hi"]).exits(1).lacks("trying again")
    };
    ask("openai", "/page").says("answered with a web page").says("most base URLs end in /v1");
    ask("anthropic", "/v1").says("take /v1 off");
    ask("openai", "/v1/?api-version=preview").lacks("most base URLs");
    assert_eq!(server.requests()[2].url, "/v1/chat/completions?api-version=preview");
    workspace.configure("plugins.openai.settings.api", "responses");
    ask("openai", "/v1").says("needs `api: chat`");
}
