//! A connector's webhook, and all that the host checks before the connector sees a request.

use serde_json::json;

use super::courier::Courier;
use crate::support::webhook::{Receiver, SECRET, response, signed};
use crate::support::{Workspace, eventually};

const POST: &str = "POST /webhooks/courier";
const SIGNATURE: &str = "{env: HOOK, origin: webhook, slot: 'header:X-Hub-Signature-256', hmac: {prefix: sha256=}}";

fn with_secrets(secrets: &str) -> (Workspace, Courier) {
    let mut workspace = Workspace::new();
    let courier = Courier::install(&workspace, &format!("], secrets: [{secrets}]"));
    workspace.set_env("HOOK", SECRET).sh("members add kim --contact courier:kim").succeeds();
    workspace.configure("agents.notes.executor", "offline");
    (workspace, courier)
}

fn message(id: &str) -> String {
    json!([["deliver", id, "kim", "what did we decide?"]]).to_string()
}

impl Receiver {
    fn post(&self, body: &str) -> (u16, String) {
        self.request(POST, &signed(SECRET, body), body)
    }
}

#[test]
fn a_signed_message_is_stored_before_the_answer_and_then_gets_a_reply() {
    let (workspace, courier) = with_secrets(SIGNATURE);
    let receiver = Receiver::start(&workspace);
    let (status, answer) = receiver.post(&message("1"));
    assert_eq!((status, workspace.stored_messages()), (200, 1), "{answer}");
    assert!(answer.contains("content-type: application/json") && answer.contains("hooks.example.com"), "{answer}");
    assert!(!answer.to_lowercase().contains("x-hub-signature"), "{answer}");
    eventually("the reply", || courier.bodies("/post").pop());
}

#[test]
fn a_request_that_proves_nothing_never_reaches_the_connector() {
    let (workspace, _courier) = with_secrets(SIGNATURE);
    let (mut receiver, body) = (Receiver::start(&workspace), message("1"));
    let empty = "X-Hub-Signature-256: sha256=\r\n".into();
    for headers in [String::new(), empty, signed("another-secret", &body), signed(SECRET, &message("2"))] {
        assert_eq!(receiver.request(POST, &headers, &body).0, 401, "{headers}");
    }
    receiver.serve.until("it isn't signed with the value of HOOK");
    for (line, status) in
        [("GET /webhooks/courier", 405), ("PUT /webhooks/courier", 405), ("POST /webhooks/slack", 404)]
    {
        assert_eq!(receiver.request(line, &signed(SECRET, &body), &body).0, status, "{line}");
    }
    assert_eq!(workspace.stored_messages(), 0);
}

#[test]
fn there_is_no_webhook_without_a_granted_secret_that_is_long_enough() {
    let (mut workspace, _courier) = with_secrets(SIGNATURE);
    let body = message("1");
    let status =
        |workspace: &Workspace, secret| Receiver::start(workspace).request(POST, &signed(secret, &body), &body).0;
    assert_eq!(status(workspace.set_env("HOOK", ""), ""), 404);
    assert_eq!(status(workspace.set_env("HOOK", "hunter2"), "hunter2"), 404);
    workspace.sh("doctor").prints("HOOK could be guessed");

    // A new version can't weaken the check that was granted.
    workspace.set_env("HOOK", SECRET).replace("plugins/courier/plugin.yaml", "sha256=}", "sha256=, algorithm: sha1}");
    assert_eq!(status(&workspace, SECRET), 404);
}

#[test]
fn a_replay_never_reaches_the_connector_even_after_a_restart_with_its_message_forgotten() {
    let (workspace, _courier) = with_secrets(SIGNATURE);
    assert!(Receiver::start(&workspace).post(&message("1")).1.contains("outcomes"));
    workspace.sql("DELETE FROM messages");

    let mut receiver = Receiver::start(&workspace);
    let in_capitals = signed(SECRET, &message("1")).to_uppercase().replace("SHA256=", "sha256=");
    for (status, answer) in [receiver.post(&message("1")), receiver.request(POST, &in_capitals, &message("1"))] {
        assert!(status == 200 && answer.ends_with("already received"), "{answer}");
    }
    receiver.serve.until("it repeats one that was already taken");
    assert_eq!(workspace.stored_messages(), 0);
}

#[test]
fn replays_that_race_their_original_reach_the_connector_once() {
    let (workspace, _courier) = with_secrets(SIGNATURE);
    let (receiver, body) = (Receiver::start(&workspace), json!([["wait"], ["wait"]]).to_string());
    let headers = format!("{}content-length: {}\r\n", signed(SECRET, &body), body.len());
    let answers = [(); 5].map(|()| receiver.begin(POST, &headers, &body)).map(response);
    assert_eq!(answers.iter().filter(|(_, answer)| answer.contains("outcomes")).count(), 1, "{answers:?}");
}

#[test]
fn an_oversized_body_is_refused_however_its_length_is_given() {
    let (workspace, _courier) = with_secrets(SIGNATURE);
    let receiver = Receiver::start(&workspace);
    let promised = format!("{}content-length: {}\r\n", signed(SECRET, ""), (4 << 20) + 1);
    assert_eq!(response(receiver.begin(POST, &promised, "")).0, 413);

    let body = message("1") + &" ".repeat(4 << 20);
    let chunked = format!("{}transfer-encoding: chunked\r\n", signed(SECRET, &body));
    let (status, _) = response(receiver.begin(POST, &chunked, &format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len())));
    assert!([0, 413].contains(&status) && workspace.stored_messages() == 0, "{status}");
}

#[test]
fn strangers_unfinished_bodies_can_fill_only_so_much_memory() {
    let (workspace, _courier) = with_secrets(SIGNATURE);
    let mut receiver = Receiver::start(&workspace);
    let (headers, most) = (format!("{}content-length: {}\r\n", signed("", ""), 4 << 20), " ".repeat((4 << 20) - 1));
    let held = [(); 18].map(|()| receiver.begin(POST, &headers, &most));
    receiver.serve.until("too many requests are waiting");
    assert_eq!(receiver.post(&message("1")).0, 200);
    drop(held);
    eventually("room", || (receiver.post(&(message("2") + &most[..600 << 10])).0 == 200).then_some(()));
}

#[test]
fn only_authentic_requests_count_towards_the_rate() {
    let (workspace, _courier) = with_secrets(SIGNATURE);
    let receiver = Receiver::start(workspace.configure("serve.ratePerWebhook", "2/hour"));
    for _ in 0..3 {
        assert_eq!(receiver.request(POST, &signed("wrong", ""), "").0, 401);
    }
    let answers = ["1", "1", "1", "2", "3"].map(|id| receiver.post(&message(id)));
    assert_eq!(answers.each_ref().map(|(status, _)| *status), [200, 200, 200, 200, 429]);
    assert!(answers[4].1.contains("retry-after: ") && workspace.stored_messages() == 2);
}

#[test]
fn a_message_that_wasnt_stored_is_answered_with_503_and_its_retry_is_taken() {
    let (workspace, _courier) = with_secrets(SIGNATURE);
    let receiver = Receiver::start(&workspace);
    assert_eq!(receiver.post("not JSON").0, 400);
    assert_eq!(receiver.post(r#"[["no such step"]]"#).0, 503);

    // The courier ignores the failure, and says that all is well.
    workspace.sql("CREATE TRIGGER full BEFORE INSERT ON messages BEGIN SELECT raise(ABORT, 'full'); END");
    assert_eq!(receiver.post(&message("1")).0, 503);
    workspace.sql("DROP TRIGGER full");
    assert_eq!((receiver.post(&message("1")).0, workspace.stored_messages()), (200, 1));
}

#[test]
fn a_message_that_is_over_its_senders_rate_is_never_acknowledged() {
    let (workspace, _courier) = with_secrets(SIGNATURE);
    let receiver = Receiver::start(workspace.configure("serve.ratePerSender", "1/hour"));
    assert_eq!(["1", "2", "3", "3"].map(|id| receiver.post(&message(id)).0), [200, 429, 429, 429]);
    assert_eq!(workspace.stored_messages(), 1);
}

#[test]
fn withdrawing_the_secret_closes_a_running_webhook() {
    let (mut workspace, _courier) =
        with_secrets(&format!("{SIGNATURE}, {{env: TOKEN, origin: $colour, slot: bearer}}"));
    workspace.set_env("HOOK", "").set_env("TOKEN", "dummy-token").write(".env", format!("HOOK={SECRET}"));
    let mut receiver = Receiver::start(&workspace);
    assert_eq!(receiver.post(&message("1")).0, 200);
    workspace.write(".env", "HOOK=");
    receiver.serve.until("reloaded the configuration");
    assert_eq!(receiver.post(&message("2")).0, 404);
}

#[test]
fn a_new_version_cant_drop_one_of_two_checks_unasked() {
    let token = "{env: HOOK, origin: webhook, slot: bearer}";
    let (workspace, _courier) = with_secrets(&format!("{SIGNATURE}, {token}"));
    let both = workspace.read("plugins/courier/plugin.yaml");
    workspace.project("pinned", "courier", &both).sh("plugin add pinned --yes").succeeds();
    workspace.replace("plugins/courier/plugin.yaml", &format!("{SIGNATURE}, "), "");
    assert_eq!(Receiver::start(&workspace).request(POST, &format!("authorization: Bearer {SECRET}\r\n"), "[]").0, 401);

    workspace.project("pinned", "courier", &workspace.read("plugins/courier/plugin.yaml"));
    workspace.sh("plugin update pinned --yes-unless-more").fails("take requests without the old check of header:");
}

#[test]
fn a_request_with_a_signed_time_is_remembered_for_longer_than_it_is_valid() {
    let timed = SIGNATURE.replace("sha256=}", "sha256=, timestamp: X-Time, signs: '{timestamp}.{body}'}");
    let (workspace, _courier) = with_secrets(&timed);
    let sent = jiff::Timestamp::now().as_second() - 240;
    let headers = format!("{}x-time: {sent}\r\n", signed(SECRET, &format!("{sent}.[]")));
    assert!(Receiver::start(&workspace).request(POST, &headers, "[]").1.contains("outcomes"));
    workspace.sql("INSERT INTO webhook_requests VALUES (NULL, 'courier', x'00', unixepoch() - 1)");

    let receiver = Receiver::start(&workspace);
    let state = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    let count = || state.query_row("SELECT count(*) FROM webhook_requests", [], |row| row.get::<_, u32>(0)).unwrap();
    eventually("pruning", || (count() < 2).then_some(()));
    assert!(receiver.request(POST, &headers, "[]").1.ends_with("already received"));
}

#[test]
fn a_token_is_checked_and_the_connector_sees_it_nowhere() {
    let secrets = "{env: HOOK, origin: webhook, slot: bearer}, \
                   {env: HOOK, origin: webhook, slot: 'query:hub.verify_token', method: GET}";
    let (workspace, _courier) = with_secrets(secrets);
    let receiver = Receiver::start(&workspace);
    let handshake =
        |token| receiver.request(&format!("GET /webhooks/courier?hub.verify_token={token}&hub.challenge=77"), "", "");
    assert!(handshake(SECRET).1.ends_with("\r\n\r\n77"));
    assert_eq!(handshake("guess").0, 401);
    assert_eq!(receiver.request(POST, "authorization: Bearer guess\r\n", "[]").0, 401);

    let headers = format!("authorization: Bearer {SECRET}\r\nx-original-url: /?t={SECRET}\r\ncookie: a=CANARY\r\n");
    let (status, answer) =
        receiver.request(&format!("{POST}?t={SECRET}"), &headers, &json!([["say", SECRET]]).to_string());
    assert!(status == 200 && answer.contains("x-original-url"), "{answer}");
    assert!(!answer.contains(SECRET) && !answer.contains("CANARY"), "{answer}");
}

#[test]
fn a_webhooks_secret_is_shown_at_add_and_is_sent_to_no_server() {
    let mut workspace = Workspace::new();
    let manifest = format!("kind: connector\nrequests: {{secrets: [{SIGNATURE}]}}");
    workspace.project("old", "v1/courier", &manifest).sh("plugin add old --yes").fails("add `export_webhook!`");
    workspace.project("tool", "probe", &manifest.replace("connector", "tool"));
    workspace.sh("plugin add tool --yes").exits(2).says("only a connector can have a webhook");
    let added = workspace.project("new", "courier", &manifest).sh("plugin add new --yes --secret HOOK").succeeds();
    added.says("be sent POST requests through `serve`, if they are signed with the value of HOOK");

    let courier = Courier::install(&workspace, &format!("], secrets: [{SIGNATURE}]"));
    workspace.set_env("HOOK", SECRET).sh("doctor");
    let sent = courier.server.requests();
    assert!(!sent.is_empty() && !format!("{sent:?}").contains(SECRET));
}
