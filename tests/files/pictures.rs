//! How the executors give a picture to a model, and what they do when it takes none.

use serde_json::{Value, json};

use super::assert_has;
use crate::support::dialects::{Dialect, Imitation, Step};
use crate::support::media::{png, speckled_png};
use crate::support::{Workspace, openai};

fn read(path: &str) -> (&'static str, Value) {
    ("Read", json!({"file_path": path}))
}

/// The size in a PNG's header, for each picture in a request, in order.
fn widths_in(request: &Value) -> Vec<u8> {
    use base64::Engine;
    let text = request.to_string();
    let width = |(start, _)| base64::prelude::BASE64_STANDARD.decode(&text[start..][..32]).unwrap()[19];
    text.match_indices("iVBORw0KGgo").map(width).collect()
}

#[test]
fn each_api_gets_a_picture_with_its_result_for_one_turn() {
    for (dialect, shape) in [
        (Dialect::Anthropic, r#""source":{"data":"iVBOR"#),
        (Dialect::Responses, r#"{"image_url":"data:image/png;base64,iVBOR"#),
        (Dialect::Mistral, r#"{"image_url":{"url":"data:image/png;base64,iVBOR"#),
    ] {
        let mut workspace = Workspace::new();
        workspace.write("okf/a.png", png(30, 20)).write("okf/b.png", png(40, 20)).write("okf/c.png", png(50, 20));
        let model = Imitation::serve(dialect, &mut workspace);
        model.will([Step::call("Glob", json!({"pattern": "okf/*"}))]);
        workspace.dev(&["an earlier turn"]).succeeds();

        let calls = vec![read("okf/a.png"), read("okf/index.md"), read("okf/b.png")];
        model.will([Step { calls, ..Step::default() }, Step { calls: vec![read("okf/c.png")], ..Step::default() }]);
        workspace.dev(&["look"]).succeeds().lacks("doesn't take");
        assert_eq!(widths_in(&model.last_request()), [30, 40, 50], "{dialect:?}");
        assert_has(&model.last_request().to_string(), shape);

        workspace.dev(&["and now?"]).succeeds();
        assert_has(&model.last_request().to_string(), "A picture of 30 × 20 pixels.");
        assert_eq!((widths_in(&model.last_request()), model.faults()), (vec![], vec![]), "{dialect:?}");
    }
}

#[test]
fn a_model_that_takes_no_pictures_is_told_so_and_the_turn_goes_on() {
    for (status, message) in [
        (400, "unknown variant `image_url`, expected `text`"),
        (400, "Bad request"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported"),
    ] {
        let mut workspace = Workspace::new();
        workspace.write("okf/a.png", png(30, 20));
        let server = openai::serve(&mut workspace, move |request| {
            let results = request["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "tool");
            match Vec::from_iter(results.map(|result| result["content"].as_str().unwrap())) {
                _ if !widths_in(request).is_empty() => openai::error(status, message),
                results if results.len() < 2 => openai::call("Read", read("okf/a.png").1),
                results => openai::say(&results.concat()),
            }
        });
        let turn = workspace.dev(&["look"]).succeeds().says("the model doesn't take the picture").lacks("is attached");
        assert_eq!(turn.stdout.matches("can't be shown, since this model doesn't take it").count(), 2);
        assert_eq!(server.requests().len(), 4);
    }
}

#[test]
fn a_picture_is_not_charged_by_its_bytes_when_the_server_reports_no_usage() {
    let mut workspace = Workspace::new();
    workspace.write("okf/a.png", speckled_png(200));
    let silent = openai::stream_using(&[json!({"content": "done"})], "stop", Value::Null);
    let server = openai::script(&mut workspace, vec![openai::call("Read", read("okf/a.png").1), silent]);
    workspace.dev(&["look"]).succeeds();
    let [first, second] = [0, 1].map(|at| server.requests()[at].body.to_string().len() as u64);
    let charged = workspace.events("usage").pop().unwrap()["input_tokens"].as_u64().unwrap();
    assert!(second > first + 12_000, "the picture should be large");
    assert!((2000..3000).contains(&(charged - first / 4)), "{charged} tokens, after {first} and {second} bytes");
}

#[test]
fn only_the_latest_twenty_pictures_are_sent() {
    let mut workspace = Workspace::new();
    let model = Imitation::serve(Dialect::Responses, &mut workspace);
    let calls = (1..=21).map(|width| {
        workspace.write(&format!("okf/{width}.png"), png(width, 1));
        read(&format!("okf/{width}.png"))
    });
    model.will([Step { calls: calls.collect(), ..Step::default() }]);
    workspace.dev(&["look"]).succeeds();
    assert_eq!(widths_in(&model.last_request()), Vec::from_iter(2..=21));
    assert_has(&model.last_request().to_string(), r"1 × 1 pixels.\n(The picture is no longer attached");
}
