//! Our requests to `/responses`, and our imitation's streams, as OpenAI's Python SDK sees them.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::dialects::{Dialect, Imitation, Step, hold_conversation};
use crate::support::media::png;
use crate::support::{Workspace, repository, run};

fn judge(requests: &[Value], streams: &[String]) -> Value {
    let (scratch, mut python) = (Workspace::absent(), Command::new("python3"));
    python.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &scratch.home);
    let given = json!({"requests": requests, "streams": streams}).to_string();
    run(python.arg(repository().join("tests/peers/openai_sdk.py")), &given).succeeds().json()
}

#[test]
#[ignore = "needs the openai package"]
fn it_takes_our_requests_and_reads_our_imitations_streams() {
    let (model, mut workspace) = (hold_conversation(Dialect::Responses), Workspace::new());
    let tuned = Imitation::serve(Dialect::Responses, &mut workspace);
    workspace.configure("plugins.openai.settings", "{api: responses, reasoningEffort: high, maxTokens: 99}");
    tuned.will([Step::call("Read", json!({"file_path": "okf/a.png"}))]);
    workspace.write("okf/a.png", png(30, 20)).dev(&["look"]).succeeds();
    assert!(tuned.last_request().to_string().contains("input_image"));

    let requests = Vec::from_iter(model.server.requests().into_iter().map(|it| it.body).chain([tuned.last_request()]));
    let verdicts = judge(&requests, &model.streams());
    assert_eq!(verdicts["problems"], json!(vec![Value::Null; requests.len()]));
    assert_eq!(verdicts["current"], json!(vec![true; requests.len()]), "the default model is deprecated");
    let first_turn = json!([
        ["Filing.", ["notebook_write", "presets_list"]],
        ["", ["notebook_search"]],
        ["Do not deploy on Fridays.", []]
    ]);
    assert_eq!(json!(verdicts["replies"].as_array().unwrap()[..3]), first_turn);

    // The same checks fail on what the API would refuse.
    let mut broken = [(); 5].map(|()| requests[1].clone());
    broken[0]["messages"] = json!([]);
    broken[1]["tools"][0].as_object_mut().unwrap().remove("strict");
    broken[2]["input"][1].as_object_mut().unwrap().remove("summary");
    broken[3]["input"][3]["index"] = json!(0);
    (broken[4]["model"], broken[4]["store"]) = (json!("gpt-5"), json!("never"));
    let verdicts = judge(&broken, &[]);
    assert!(verdicts["problems"].as_array().unwrap().iter().all(Value::is_string), "{verdicts}");
    assert_eq!(verdicts["current"][4], false);
}
