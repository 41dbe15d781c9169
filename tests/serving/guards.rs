//! A third party's connector, which does whatever its server says.

use std::collections::VecDeque;
use std::net::TcpListener;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message};

use super::{ADMIN, Team, write};
use crate::support::secrets::{guest_memory, holds, stored};
use crate::support::server::{Response, Server};
use crate::support::{PEOPLE, Workspace, eventually, slack, telegram};

struct Courier {
    steps: Arc<Mutex<VecDeque<Value>>>,
    server: Server,
}

impl Courier {
    /// `more` is the rest of both its requests and its grant, after its own server under `hosts`.
    fn install(workspace: &Workspace, more: &str) -> Self {
        let steps = Arc::<Mutex<VecDeque<Value>>>::default();
        let pending = steps.clone();
        let server = Server::start(move |request| {
            let step = pending.lock().pop_front_if(|_| request.url != "/post");
            Response::new(200, step.unwrap_or(json!(["wait"])))
        });
        let capabilities = format!("{{hosts: [$colour{more}}}");
        workspace.install("courier", "connector", &capabilities, &capabilities);
        workspace.configure("plugins.courier.settings.colour", &server.url);
        Self { steps, server }
    }

    fn bodies(&self, url: &str) -> Vec<Value> {
        self.server.requests().into_iter().filter(|request| request.url == url).map(|request| request.body).collect()
    }

    /// The outcome of a step that says something.
    fn attempt(&self, step: Value) -> String {
        let outcomes = || Vec::from_iter(self.bodies("/next").into_iter().filter(|body| body != "ok:" && body != ""));
        let before = outcomes().len();
        self.steps.lock().push_back(step);
        eventually("an outcome", || outcomes().get(before).map(|outcome| outcome.as_str().unwrap().into()))
    }
}

#[test]
fn a_third_partys_connector_carries_a_turn_and_speaks_only_for_its_own_contacts() {
    let Team { workspace, .. } = Team::with_puppet();
    let courier = Courier::install(&workspace, "]");
    workspace.replace(PEOPLE, "role: member\n    contacts:", "role: member\n    contacts:\n      courier: sam");
    let mut serve = workspace.start_serving();
    courier
        .steps
        .lock()
        .extend([ADMIN.0, "sam"].map(|sender| json!(["deliver", sender, sender, r#"[["say", "hello"]]"#])));

    let posts = eventually("two posts", || Some(courier.bodies("/post")).filter(|posts| posts.len() == 2));
    assert!(posts[0]["text"].as_str().unwrap().starts_with("Sorry") && posts[1]["text"] == "ok:hello\n");
    assert_eq!(workspace.events("asked")[0]["by"], "a-member (courier:sam)");
    courier.steps.lock().push_back(json!(["deliver", "two\nlines", "sam", "hello"]));
    serve.until("skipped a message: it needs an id and a space");
}

#[test]
fn a_connector_cannot_take_a_name_that_stands_for_another() {
    let workspace = Workspace::new();
    Courier::install(&workspace, "]");
    for name in ["Slack", "cli", "schedule"] {
        workspace.configure("plugins", &format!("{{{name}: {{path: plugins/courier}}}}"));
        workspace.sh("doctor").prints("that name is built in; choose another").lacks("connector Slack");
    }
}

#[test]
fn a_connector_reaches_only_what_it_was_granted() {
    let (workspace, bystander) = (Workspace::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = bystander.local_addr().unwrap();
    let refuses = |more: &str, steps: &[(&str, String)]| {
        let courier = Courier::install(&workspace, more);
        let _serve = workspace.start_serving();
        for (verb, target) in steps {
            let outcome = courier.attempt(json!([verb, target]));
            assert!(
                outcome.starts_with("err:forbidden") || outcome.starts_with("err:not_found"),
                "{target}: {outcome}"
            );
        }
    };
    let by_number = [("socket", "ws"), ("imap", "imap+insecure"), ("smtp", "smtp+insecure")]
        .map(|(verb, scheme)| (verb, format!("{scheme}://{address}")));
    refuses("], uses: [websocket], read: ['**']", &[&by_number[..], &[("read", "okf/index.md".into())]].concat());
    refuses(&format!(", 'http://{address}', 'imaps://{address}']"), &by_number);

    let by_name = by_number.map(|(verb, url)| (verb, url.replace("127.0.0.1", "localhost")));
    let wildcards =
        ["http", "imap+insecure", "smtp+insecure"].map(|scheme| format!(", '{scheme}://*:{}'", address.port()));
    refuses(&format!("{}], uses: [websocket]", wildcards.concat()), &by_name);
    bystander.set_nonblocking(true).unwrap();
    assert!(bystander.accept().is_err());
}

#[test]
fn the_inbox_is_closed_outside_listening() {
    let workspace = Workspace::new();
    let courier = Courier::install(&workspace, "]");
    courier.steps.lock().push_back(json!(["answer", "1", "sam"]));
    workspace.sh("doctor").prints("the inbox is open only to a connector that is listening");
}

#[test]
fn a_connector_that_crashes_comes_back_and_disturbs_no_other() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    let courier = Courier::install(&workspace, "]");
    courier.steps.lock().extend([json!(["explode"]), json!(["explode"])]);
    let mut serve = workspace.start_serving();
    serve.until("no such step: explode");
    telegram.dm(ADMIN.1, "unharmed");
    assert_eq!(telegram.text(1), "unharmed");
    assert!(courier.attempt(json!(["answer", "1", "sam"])).contains("no longer open"));
}

#[test]
fn a_secret_that_a_server_echoes_over_a_websocket_or_smtp_is_blanked() {
    const SECRET: &str = "dummy-echoed-credential";
    let login = || BASE64_STANDARD.encode(format!("\0user\0{SECRET}"));
    let [socket, smtp] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [socket_address, smtp_address] = [&socket, &smtp].map(|listener| listener.local_addr().unwrap());
    std::thread::spawn(move || {
        tungstenite::accept(socket.accept().unwrap().0).unwrap().send(Message::text(SECRET)).ok()
    });
    std::thread::spawn(move || {
        std::io::Write::write_all(&mut smtp.accept().unwrap().0, format!("421 {SECRET} {}\r\n", login()).as_bytes())
    });

    let (mut workspace, smtp_url) = (Workspace::new(), format!("smtp+insecure://{smtp_address}"));
    let secrets = format!("secrets: [{{env: PASSWORD, origin: '{smtp_url}', slot: login}}]");
    let courier = Courier::install(
        &workspace,
        &format!(", 'http://{socket_address}', '{smtp_url}'], uses: [websocket], {secrets}"),
    );
    let _serve = workspace.set_env("PASSWORD", SECRET).start_serving();
    for step in [json!(["socket", format!("ws://{socket_address}")]), json!(["smtp", smtp_url])] {
        let outcome = courier.attempt(step);
        assert!(outcome.contains(&"*".repeat(SECRET.len())) && !outcome.contains(&login()), "{outcome}");
    }
}

#[test]
fn no_credential_reaches_a_guest_the_log_or_the_disk() {
    let Team { mut workspace, slack, telegram } = Team::with_puppet();
    let credentials = [slack::BOT_TOKEN, slack::APP_TOKEN, telegram::TOKEN];
    telegram.fail(
        "getUpdates",
        telegram::error(502, &format!("no route to /bot{}/getUpdates", telegram::TOKEN), json!({})),
    );
    slack.fail("chat.postMessage", Response::new(500, json!({"error": credentials[..2].join(" ")})));
    let mut serve = workspace.start_serving();
    slack.dm(ADMIN.0, write("okf/issues/a.md"));
    slack.dm(ADMIN.0, json!([["say", format!("pasted by mistake: {}", slack::APP_TOKEN)]]));
    telegram.dm(ADMIN.1, write("okf/issues/b.md"));
    assert!(slack.text(2).contains("pasted") && telegram.text(1).starts_with("ok:"));

    let memory = if cfg!(target_os = "linux") { guest_memory(serve.id()) } else { Vec::new() };
    assert!(
        !cfg!(target_os = "linux") || holds(&memory, "Example") && holds(&memory, "notes_bot"),
        "these aren't the guests"
    );
    serve.terminate();
    // A connection that fails has the whole URL in its error.
    let unreachable =
        workspace.set_env("TELEGRAM_API_URL", "http://127.0.0.1:1").sh("doctor").exits(2).prints("/bot/getMe");
    let printed = serve.rest() + &unreachable.stdout + &unreachable.stderr;
    assert!(printed.contains("no route to /bot***") && !printed.contains(slack::TICKET));
    for (place, bytes) in [("a guest", memory), ("the output", printed.into_bytes()), ("the disk", stored(&workspace))]
    {
        assert_eq!(credentials.iter().find(|credential| holds(&bytes, credential)), None, "in {place}");
    }
}
