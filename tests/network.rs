//! HTTP by granted host, with secrets that only the host holds. Every server is the test's own.

use serde_json::json;

use crate::support::Workspace;
use crate::support::server::{Response, Server};

const TOKEN: &str = "user:dummy/secret+value";

fn with_hosts(requested: &str, granted: &str) -> Workspace {
    let workspace = Workspace::wide_open();
    workspace.install("probe", "tool", &format!("{{hosts: ['{requested}']}}"), &format!("{{hosts: ['{granted}']}}"));
    workspace
}

fn hello() -> Server {
    Server::start(|_| Response::new(200, "hello"))
}

#[test]
fn a_host_must_be_both_requested_and_granted() {
    let (server, other) = (hello(), hello());
    let get = json!([["http", server.url]]);
    assert_eq!(with_hosts(&other.url, &server.url).probe(get.clone()), ["err:forbidden"]);
    assert_eq!(with_hosts(&server.url, &other.url).probe(get.clone()), ["err:forbidden"]);
    assert!(server.requests().is_empty());

    let workspace = with_hosts(&server.url, &server.url);
    let disguised = format!("{}@127.0.0.1:{}", server.url, other.port);
    let outcomes = workspace.probe(json!([
        ["http", server.url],
        ["http", other.url],
        ["http", disguised],
        ["connect", format!("127.0.0.1:{}", server.port)]
    ]));
    assert_eq!(outcomes[..2], ["ok:200  hello", "err:forbidden"]);
    assert!(
        outcomes[2].starts_with("err:") && outcomes[3].starts_with("err:") && other.requests().is_empty(),
        "{outcomes:?}"
    );
    assert_eq!(workspace.events("refusal")[0]["action"], format!("reach {}", other.url));
}

#[test]
fn websockets_and_mail_are_for_connectors_whatever_a_tool_is_granted() {
    let (workspace, server) = (Workspace::wide_open(), hello());
    let [socket, mailbox] = ["ws", "imap+insecure"].map(|scheme| server.url.replace("http", scheme));
    let capabilities = format!("{{hosts: ['{}', '{mailbox}'], uses: [websocket]}}", server.url);
    workspace.install("probe", "tool", &capabilities, &capabilities);
    assert_eq!(workspace.probe(json!([["socket", socket], ["imap", mailbox]])), ["err:forbidden"; 2]);
    assert!(server.requests().is_empty());
}

#[test]
fn a_redirect_is_not_followed() {
    let other = hello();
    let target = other.url.clone();
    let server = Server::start(move |_| Response::new(302, "moved").with("location", &target));
    assert_eq!(with_hosts(&server.url, &server.url).probe(json!([["http", server.url]])), ["ok:302  moved"]);
    assert!(other.requests().is_empty());
}

#[test]
fn a_wildcard_never_reaches_a_private_address() {
    let server = hello();
    let (any, by_name) = (format!("http://*:{}", server.port), format!("http://localhost:{}", server.port));
    let steps = json!([["http", server.url], ["http", by_name]]);
    assert_eq!(with_hosts(&any, &any).probe(steps), ["err:forbidden"; 2]);
    assert!(server.requests().is_empty());
    assert_eq!(with_hosts(&any, &by_name).probe(json!([["http", by_name]])), ["ok:200  hello"]);
}

fn with_secret(server: &Server, other: &Server, slot: &str) -> Workspace {
    let mut workspace = Workspace::wide_open();
    let capabilities = |env| {
        format!("{{hosts: ['{0}', '{1}'], secrets: [{{{env} origin: '{0}', slot: '{slot}'}}]}}", server.url, other.url)
    };
    workspace.set_env("TOKEN", TOKEN).install("probe", "tool", &capabilities(""), &capabilities("env: TOKEN,"));
    workspace
}

#[test]
fn a_secret_goes_in_one_slot_for_one_origin_and_never_comes_back() {
    for (slot, sent) in [
        ("bearer", "Bearer user:dummy/secret+value"),
        ("basic", "Basic dXNlcjpkdW1teS9zZWNyZXQrdmFsdWU="),
        ("header:x-key", "user:dummy/secret+value"),
        ("query:key", "/?a=1&key=user%3Adummy%2Fsecret%2Bvalue"),
    ] {
        let echo = |request: &crate::support::server::Request| {
            let seen = request.header("authorization").or(request.header("x-key")).unwrap_or(&request.url);
            Response::new(200, seen).with("x-echo", seen)
        };
        let (server, other) = (Server::start(echo), Server::start(echo));
        let workspace = with_secret(&server, &other, slot);
        let outcomes = workspace.probe(json!([["http", format!("{}/?a=1&key=mine", server.url)], ["http", other.url]]));

        assert_eq!(echo(&server.requests()[0]).body, sent);
        assert_eq!(server.requests()[0].header("accept-encoding"), Some("identity"));
        assert!(
            outcomes[0].contains("*********") && !outcomes[0].contains("secret") && !outcomes[0].contains("dXNl"),
            "{outcomes:?}"
        );
        assert_eq!(outcomes[1], "ok:200 / /");
        workspace.run(&["log", "--json"]).succeeds().lacks("dummy");
    }
}

#[test]
fn a_response_that_cannot_be_checked_for_the_secret_is_refused() {
    let (server, other) = (Server::start(|_| Response::new(200, "x").with("content-encoding", "gzip")), hello());
    assert_eq!(with_secret(&server, &other, "bearer").probe(json!([["http", server.url]])), ["err:forbidden"]);
}

#[test]
fn a_plugin_cannot_name_the_variable_itself() {
    let server = hello();
    let mut workspace = Workspace::wide_open();
    let requests = format!("{{hosts: ['{0}'], secrets: [{{env: TOKEN, origin: '{0}', slot: bearer}}]}}", server.url);
    workspace.set_env("TOKEN", TOKEN).install("probe", "tool", &requests, &format!("{{hosts: ['{}']}}", server.url));
    workspace.probe(json!([["http", server.url]]));
    assert_eq!(server.requests()[0].header("authorization"), None);
}

#[test]
fn an_executor_reaches_only_its_granted_host() {
    let (server, other, workspace) = (hello(), hello(), Workspace::new());
    let (both, one) =
        (format!("{{hosts: ['{}', '{}']}}", server.url, other.url), format!("{{hosts: ['{}']}}", server.url));
    let steps = json!([["http", server.url], ["http", other.url]]);
    workspace.install("puppet", "executor", &both, &one).puppet(&[steps]).prints("ok:hello\nerr:forbidden");
    assert!(other.requests().is_empty());
}
