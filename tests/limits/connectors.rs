//! What a connector may receive and hand in.

use std::net::TcpListener;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message};

use super::{KIB, MIB, letters};
use crate::support::server::{Response, Server};
use crate::support::{Workspace, eventually};

/// Has the courier take these steps under `serve`. `more` follows its own server under `hosts`.
fn run_courier(workspace: &Workspace, more: &str, steps: Vec<Value>) -> (Vec<String>, String) {
    let (count, mut steps) = (steps.len(), steps.into_iter());
    let server = Server::start(move |request| {
        let step = if request.url == "/next" { steps.next() } else { None };
        Response::new(200, step.unwrap_or(json!(["wait"])))
    });
    let capabilities = format!("{{uses: [websocket], hosts: [$colour{more}]}}");
    workspace.install("courier", "connector", &capabilities, &capabilities);
    let mut serve = workspace.configure("plugins.courier.settings.colour", &server.url).start_serving();
    // Each request for a step has the outcome of the one before.
    let outcomes = eventually("each step's outcome", || {
        let requests = server.requests().into_iter().filter(|request| request.url == "/next").skip(1).take(count);
        Some(Vec::from_iter(requests.map(|request| request.body.as_str().unwrap().into())))
            .filter(|it| it.len() == count)
    });
    serve.terminate();
    (outcomes, serve.rest())
}

#[test]
fn a_messages_id() {
    let workspace = Workspace::team();
    let deliver = |size| json!(["deliver", letters(size), "sam", "hello"]);
    let (_, log) = run_courier(&workspace, "", vec![deliver(KIB + 1), deliver(KIB)]);
    assert_eq!(log.matches("ids are one line of up to 1024 bytes").count(), 1, "{log}");
}

#[test]
fn a_reply_address() {
    // It is passed as JSON, so its quotes count.
    let deliver = |size| json!(["deliver", "1", "sam", "hello", letters(size - 2)]);
    let (_, log) = run_courier(&Workspace::team(), "", vec![deliver(16 * KIB + 1), deliver(16 * KIB)]);
    assert_eq!(log.matches("its address is over 16384 bytes").count(), 1, "{log}");
}

#[test]
fn the_id_of_someone_who_presses_a_button() {
    let press = |size| json!(["answer", "1", letters(size)]);
    let (outcomes, _) = run_courier(&Workspace::team(), "", vec![press(KIB + 1), press(KIB)]);
    assert!(outcomes[0].starts_with("err:invalid") && outcomes[1].starts_with("err:not_found"), "{outcomes:?}");
}

#[test]
fn a_websocket_message() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for size in [4 * MIB + 1, 4 * MIB] {
            // Binary, since the courier would send text back whole.
            let _ = tungstenite::accept(listener.accept().unwrap().0).unwrap().send(Message::binary(vec![0; size]));
        }
    });
    let steps = vec![json!(["socket", format!("ws://{address}")]); 2];
    let (outcomes, _) = run_courier(&Workspace::new(), &format!(", 'http://{address}'"), steps);
    assert!(outcomes[0].contains("4194305 > 4194304") && outcomes[1].starts_with("ok:\0"), "{outcomes:?}");
}

#[test]
fn an_http_requests_body() {
    // The courier sends back what it fetched, as a JSON string, where each of these takes six bytes: one too many in all.
    let page = Server::start(|_| Response::new(200, "\u{1}".repeat((32 * MIB - r#""ok:""#.len()) / 6) + "xxxx"));
    let url = page.url.clone();
    let steps = Server::start(move |_| Response::new(200, json!(["http", url])));
    let (workspace, capabilities) = (Workspace::new(), format!("{{hosts: [$colour, '{}']}}", page.url));
    workspace.install("courier", "connector", &capabilities, &capabilities);
    let log =
        workspace.configure("plugins.courier.settings.colour", &steps.url).start_serving().until("a connector stopped");
    assert!(log.contains("the request is larger than the host allows"), "{log}");
    assert!(steps.requests().iter().all(|request| request.body == ""));
}
