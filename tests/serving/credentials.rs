//! A connector's credentials go to their own servers, and nowhere else.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;
use tokio_tungstenite::tungstenite::{self, Message};

use super::courier::Courier;
use super::{ADMIN, Team, write};
use crate::support::secrets::{guest_memory, holds, stored};
use crate::support::server::Response;
use crate::support::{Workspace, slack, telegram};

const SECRET: &str = "dummy-echoed-credential";

/// An IMAP server's URL, and the login that it is sent before it hangs up.
fn overhear_login() -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("imap+insecure://{}", listener.local_addr().unwrap());
    let overhear = move || {
        let mut stream = listener.accept().unwrap().0;
        stream.write_all(b"* OK ready\r\n").unwrap();
        BufReader::new(stream).lines().next().unwrap().unwrap()
    };
    (url, std::thread::spawn(overhear))
}

#[test]
fn a_password_goes_only_to_its_own_mail_server() {
    let (mut workspace, [own, other]) = (Workspace::new(), [(); 2].map(|()| overhear_login()));
    let secrets = format!("secrets: [{{env: PASSWORD, origin: '{}', slot: login}}]", own.0);
    let courier = Courier::install(&workspace, &format!(", '{}', '{}'], {secrets}", own.0, other.0));
    let _serve = workspace.set_env("PASSWORD", SECRET).start_serving();
    for ((url, login), gets_it) in [(own, true), (other, false)] {
        assert!(courier.attempt(json!(["imap", url])).contains("broke off the login"));
        assert_eq!(login.join().unwrap().contains(SECRET), gets_it);
    }
}

#[test]
fn a_secret_that_a_server_echoes_over_a_websocket_or_smtp_is_blanked() {
    // After a name of this length, the login doesn't hold the secret's own base64.
    let login = || BASE64_STANDARD.encode(format!("\0notes\0{SECRET}"));
    let [socket, smtp] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [socket_address, smtp_address] = [&socket, &smtp].map(|listener| listener.local_addr().unwrap());
    std::thread::spawn(move || {
        [Message::text(SECRET), Message::binary(SECRET)]
            .map(|echo| tungstenite::accept(socket.accept().unwrap().0).unwrap().send(echo).ok())
    });
    std::thread::spawn(move || smtp.accept().unwrap().0.write_all(format!("421 {SECRET} {}\r\n", login()).as_bytes()));

    let (mut workspace, smtp_url) = (Workspace::new(), format!("smtp+insecure://{smtp_address}"));
    let secrets = format!("secrets: [{{env: PASSWORD, origin: '{smtp_url}', slot: login}}]");
    let courier = Courier::install(
        &workspace,
        &format!(", 'http://{socket_address}', '{smtp_url}'], uses: [websocket], {secrets}"),
    );
    let _serve = workspace.set_env("PASSWORD", SECRET).start_serving();
    let listen = json!(["socket", format!("ws://{socket_address}")]);
    for step in [listen.clone(), listen, json!(["smtp", smtp_url])] {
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
