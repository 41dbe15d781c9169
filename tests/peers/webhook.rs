//! The GitHub connector from `plugin new --kind webhook`, built from source, against an imitation of GitHub's API.

use std::collections::HashMap;
use std::time::Instant;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::authoring::{guide, shell};
use crate::support::server::{Response, Server};
use crate::support::webhook::{Receiver, SECRET, response, signed};
use crate::support::{Workspace, eventually};

const POST: &str = "POST /webhooks/github";
const KILLS: u32 = 60;

/// Each comment is on an issue of its own number.
fn comment(number: u32) -> String {
    let comment = json!({"id": number, "body": "/notes what did we decide?", "created_at": "2026-05-03T09:00:00Z", "user": {"id": 42}});
    let repository = json!({"full_name": "team/app", "private": true});
    json!({"action": "created", "repository": repository, "issue": {"number": number}, "comment": comment}).to_string()
}

/// Follows the guide, up to where it starts `serve`.
fn follow_the_guide() -> (Workspace, Server) {
    let (mut workspace, mut comments) = (Workspace::absent(), HashMap::<String, Vec<Value>>::new());
    let api = Server::start(move |request| match request.url.split_once('?') {
        Some((path, _)) => Response::new(200, json!(comments.entry(path.into()).or_default())),
        None if request.url == "/user" => Response::new(200, json!({"login": "bot"})),
        None => {
            comments.entry(request.url.clone()).or_default().push(request.body.clone());
            Response::new(201, "{}")
        }
    });
    let script = guide("writing-a-connector.md").replace("--yes", &format!("--yes --set apiUrl={}", api.url));
    shell(&workspace, &script).succeeds().prints("5 passed, 0 failed");
    workspace.configure("serve.ratePerSender", "9999/sec").configure("agents.notes.executor", "offline");
    workspace.set_env("GITHUB_TOKEN", "dummy-token").set_env("GITHUB_WEBHOOK_SECRET", SECRET);
    (workspace, api)
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn the_example_refuses_a_wrong_signature_a_replay_and_an_oversized_body_and_survives_kills() {
    let (workspace, api) = follow_the_guide();
    workspace.sh("doctor").prints(r#"connector github: it comments as "bot""#);
    let mut receiver = Receiver::start(&workspace);
    let post = |receiver: &Receiver, body: &str| receiver.request(POST, &signed(SECRET, body), body);
    assert_eq!(receiver.request(POST, &signed("another-secret", &comment(0)), &comment(0)).0, 401);
    let oversized = format!("{}content-length: 5000000\r\n", signed(SECRET, ""));
    assert_eq!(response(receiver.begin(POST, &oversized, "")).0, 413);
    assert_eq!(workspace.stored_messages(), 0);
    assert_eq!(post(&receiver, &comment(0)).0, 200);
    assert!(post(&receiver, &comment(0)).1.ends_with("already received"));

    let replies = |number: u32| {
        let url = format!("/repos/team/app/issues/{number}/comments");
        Vec::from_iter(api.requests().into_iter().filter(|request| request.url == url))
    };
    let first = eventually("the reply", || replies(0).pop());
    assert_eq!(first.header("authorization"), Some("Bearer dummy-token"));
    assert!(!first.body["body"].as_str().unwrap().contains("invit"), "{first:?}");

    // Each round kills `serve` at a random share of the time that its first request takes.
    let (mut random, mut unanswered) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[22; 32]), 0);
    for number in (1..=KILLS).map(|round| round * 2) {
        let start = Instant::now();
        assert_eq!(post(&receiver, &comment(number - 1)).0, 200);
        let (time, body) = (start.elapsed(), comment(number));
        let sent = receiver.begin(POST, &format!("{}content-length: {}\r\n", signed(SECRET, &body), body.len()), &body);
        std::thread::sleep(time.mul_f64(random.random_range(0.0..1.0_f64).powi(2)));
        drop(receiver);
        let was_answered = response(sent).0 == 200;
        assert!(!was_answered || workspace.stored_messages() == number + 1, "{number} was answered, and then lost");
        receiver = Receiver::start(&workspace);
        if !was_answered {
            unanswered += 1;
            assert_eq!(post(&receiver, &body).0, 200);
        }
        assert_eq!(workspace.stored_messages(), number + 1);
    }
    eventually("the outbox", || (workspace.unanswered_messages() == 0).then_some(()));
    assert!((0..=2 * KILLS).all(|number| replies(number).len() == 1));
    assert!(unanswered > 0, "no kill fell inside a request");
    println!("{KILLS} kills, {unanswered} of them before the answer");
}
