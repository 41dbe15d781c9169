//! Signing in to a mailbox with OAuth. Dovecot and aiosmtpd check each token with an imitated token server.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use url::Url;

use super::token_server::{CLIENT_SECRET, TokenServer};
use super::{ADMIN, connected};
use crate::support::anthropic::{self, parrot};
use crate::support::mail::{ADDRESS, MailServers};
use crate::support::secrets::{guest_memory, holds};
use crate::support::server::{Response, Server};
use crate::support::{Chat, Terminal, Workspace};

fn set_up() -> (Workspace, TokenServer, MailServers) {
    let mut workspace = Workspace::team();
    let tokens = TokenServer::join(&mut workspace, "EMAIL");
    let mail = MailServers::join_with_tokens(&mut workspace, &tokens.introspection_url());
    (workspace, tokens, mail)
}

/// Starts a sign-in, and returns the address that the browser ends at.
fn begin(workspace: &Workspace, tokens: &TokenServer, name: &str) -> (Chat, Url) {
    let mut login = Chat::start(workspace.command(&["plugin", "login", name]));
    let callback = tokens.consent(&login.until("Paste that page's address"));
    (login, callback)
}

fn sign_in(workspace: &Workspace, tokens: &TokenServer) {
    let (mut login, callback) = begin(workspace, tokens, "email");
    login.send(callback).until("signed in to notes@example.org");
    assert_eq!(login.close(), Some(0));
}

fn load(page: &Url) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", page.port().unwrap())).unwrap(), String::new());
    write!(stream, "GET /?{} HTTP/1.0\r\n\r\n", page.query().unwrap()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn serve_waits_for_a_sign_in_then_answers_and_no_plugin_or_model_sees_a_token() {
    let (mut workspace, tokens, mut mail) = set_up();
    let model = anthropic::serve(&mut workspace, parrot);
    workspace.sh("doctor").exits(2).prints("nobody has signed in to the mailbox; run `plugin login email`");
    let mut serve = workspace.start_serving();
    serve.until("run `plugin login email`");

    let (mut login, callback) = begin(&workspace, &tokens, "email");
    let forged = Url::parse(&callback.as_str().replace("state=", "state=x")).unwrap();
    assert!(load(&forged).contains("This isn't the sign-in"));
    login.send(forged).until("that isn't this sign-in's last page");
    assert!(load(&callback).contains("You can close this page"));
    login.until("signed in to notes@example.org");
    serve.until("email: connected");

    let [access, refresh] = {
        let account = tokens.account();
        [account.access.clone(), account.refresh.clone()]
    }
    .map(Option::unwrap);
    mail.write(ADMIN, "tokens", "", &format!("Here: {access} {refresh}."));
    assert_eq!(mail.sent()["subject"], "Re: tokens");
    assert_eq!(tokens.account().issued, 1, "a token that is still good is used again");
    let (memory, asked) = (guest_memory(serve.id()), model.requests()[0].body.to_string());
    assert!(holds(&memory, "Here: ***") && asked.contains("Here: ***"));
    serve.terminate();
    for bytes in [memory, asked.into_bytes(), serve.rest().into_bytes()] {
        assert!(["dummy-access", "dummy-refresh", CLIENT_SECRET].iter().all(|secret| !holds(&bytes, secret)));
    }
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn tokens_are_renewed_when_they_expire_or_are_refused_and_the_newest_refresh_token_is_kept() {
    let (mut workspace, tokens, mut mail) = set_up();
    let _model = anthropic::serve(workspace.set_env("EMAIL_SMTP_URL", &mail.starttls_smtp), parrot);
    tokens.account().seconds = 1;
    sign_in(&workspace, &tokens);
    assert_eq!(tokens.account().issued, 3, "IMAP and SMTP each needed a new one");
    tokens.account().is_like_google = true;
    workspace.sh("doctor").succeeds().prints("connector email: notes@example.org");

    // Several processes find the token expired, and only one may spend the refresh token.
    {
        let mut account = tokens.account();
        (account.seconds, account.is_like_google) = (3600, false);
    }
    let doctors = [(); 3].map(|()| Chat::start(workspace.command(&["doctor"])));
    assert_eq!((doctors.map(|mut doctor| doctor.close()), tokens.account().issued), ([Some(0); 3], 6));

    tokens.account().access = None;
    let _serve = connected(&workspace);
    tokens.account().access = None;
    mail.write(ADMIN, "renewed", "", "hi");
    assert_eq!((&mail.sent()["subject"], tokens.account().issued), (&json!("Re: renewed"), 8));
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn each_way_that_a_sign_in_fails_says_what_to_do() {
    let (mut workspace, tokens, _mail) = set_up();
    let (mut login, callback) = begin(&workspace, &tokens, "email");
    login.send(callback.as_str().replace("code=dummy-code", "error=access_denied&error_description=Not+now"));
    login.until("the provider didn't allow the sign-in: Not now");
    tokens.account().seconds = 1;
    sign_in(&workspace, &tokens);

    let elsewhere = Server::start(|_| Response::new(200, ""));
    for (fault, advice) in [
        (Response::new(503, "busy"), "gave no token: it answered 503"),
        (Response::new(200, "<html>"), "check EMAIL_OAUTH_TOKEN_URL"),
        (Response::new(307, "").with("location", &elsewhere.url), "check EMAIL_OAUTH_TOKEN_URL"),
    ] {
        tokens.account().fault = Some(fault);
        workspace.sh("doctor").exits(2).prints(advice);
    }
    tokens.account().fault = None;
    assert!(elsewhere.requests().is_empty());
    workspace
        .set_env("EMAIL_OAUTH_CLIENT_SECRET", "dummy-wrong")
        .sh("doctor")
        .exits(2)
        .prints("EMAIL_OAUTH_CLIENT_SECRET");
    workspace.env.pop();
    workspace.sh("doctor").succeeds();

    tokens.account().is_mailbox_closed = true;
    workspace.sh("doctor").exits(2).prints("refused the token of notes@example.org (").prints("sign in as notes@");
    {
        let mut account = tokens.account();
        (account.is_mailbox_closed, account.refresh) = (false, None);
    }
    let asked_before = tokens.server.requests().len();
    for _ in 0..2 {
        let report = workspace.sh("doctor").exits(2).prints("has expired or was revoked (AADSTS700082");
        report.prints("run `plugin login email`").lacks("dummy-refresh").lacks("Trace ID");
    }
    assert_eq!(tokens.server.requests().len(), asked_before + 1, "a refused token isn't tried again at once");
    sign_in(&workspace, &tokens);
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn a_token_goes_only_to_the_servers_and_the_app_that_it_was_given_for() {
    let (mut workspace, tokens, mail) = set_up();
    sign_in(&workspace, &tokens);
    let other_issuer = format!("{}/other", tokens.server.url);
    for (variable, value, cause) in [
        ("EMAIL_IMAP_URL", &*mail.starttls_imap, "the sign-in is for imaps://127.0.0.1"),
        ("EMAIL_SMTP_URL", &mail.starttls_smtp, "the sign-in is for imaps://127.0.0.1"),
        ("EMAIL_OAUTH_TOKEN_URL", &other_issuer, "nobody has signed in"),
        ("EMAIL_OAUTH_CLIENT_ID", "other-app", "nobody has signed in"),
    ] {
        workspace.set_env(variable, value).sh("doctor").exits(2).prints(cause).prints("run `plugin login email`");
        workspace.env.pop();
    }
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn a_third_partys_connector_signs_in_if_it_is_granted_a_login_and_cannot_piece_a_token_together() {
    let mut workspace = Workspace::team();
    let tokens = TokenServer::join(&mut workspace, "COURIER");
    let mut mail = MailServers::join_with_tokens(&mut workspace, &tokens.introspection_url());
    let imap = mail.starttls_imap.clone();
    let smtp = workspace.env.iter().find(|(name, _)| name == "EMAIL_SMTP_URL").unwrap().1.clone();
    let mut steps = [
        json!(["imap-in-pieces", imap, ADDRESS, "1"]),
        json!(["smtp", smtp]),
        json!(["imap-in-pieces", imap, "a\u{1}b", "1"]),
    ]
    .into_iter();
    let script = Server::start(move |_| Response::new(200, steps.next().unwrap()));
    let install = |servers: &[&str]| {
        let secrets = Vec::from_iter(servers.iter().map(|it| json!({"env": "UNUSED", "origin": it, "slot": "login"})));
        let access = json!({"hosts": [script.url, imap, smtp], "secrets": secrets}).to_string();
        workspace
            .install("courier", "connector", &access, &access)
            .configure("plugins.courier.settings.colour", &script.url);
    };
    install(&[]);
    workspace.sh("plugin login courier").fails("grant it a `login`");

    install(&[&imap, &smtp]);
    mail.write(ADMIN, "", "", "Before dummy-refresh-1 after.");
    let (mut login, callback) = begin(&workspace, &tokens, "courier");
    login.send(callback).until("signed in to ok:Before *************** after.");
    // The fixture gives another user's name, and the server's refusal quotes the whole login.
    workspace
        .sh("doctor")
        .prints("refused the token of notes (535 5.7.3 No: ")
        .prints("****")
        .lacks("MGEwYTBh")
        .lacks("UNUSED");
    workspace.sh("doctor").prints("the user's name holds a control character");
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn an_address_longer_than_a_terminals_line_can_be_pasted() {
    let (workspace, tokens, _mail) = set_up();
    let mut login = Terminal::start(workspace.command(&["plugin", "login", "email"]));
    let callback = tokens.consent(&login.until("address here."));
    login.enter(callback.as_str().replace('?', &format!("?padding={}&", "a".repeat(5000))));
    assert!(login.until_any(&["signed in to", "that isn't"]).ends_with("signed in to"));
    assert_eq!(login.wait(), Some(0));
}

#[test]
fn a_built_in_provider_needs_no_addresses_and_its_tokens_go_nowhere_else() {
    let mut workspace = Workspace::team();
    workspace.sh("plugin login email").fails("put EMAIL_OAUTH_PROVIDER and EMAIL_OAUTH_CLIENT_ID in .env");
    workspace.set_env("EMAIL_ADDRESS", ADDRESS).set_env("EMAIL_OAUTH_CLIENT_ID", "notes-app");
    // Nothing is contacted until a code comes back, and none does.
    for (provider, expected) in [
        (
            "microsoft",
            ["imaps://outlook.office365.com:993", "/common/oauth2/v2.0/authorize?", "offline_access", "localhost"],
        ),
        ("google", ["smtp://smtp.gmail.com:587", "https://accounts.google.com/", "access_type=offline", "127.0.0.1"]),
    ] {
        workspace.set_env("EMAIL_OAUTH_PROVIDER", provider);
        let shown = Chat::start(workspace.command(&["plugin", "login", "email"])).until("Paste");
        assert!(expected.iter().all(|text| shown.contains(text)), "{shown}");
    }
    workspace.set_env("EMAIL_IMAP_URL", "imaps://127.0.0.1:1").set_env("EMAIL_SMTP_URL", "smtps://127.0.0.1:1");
    workspace.sh("doctor").exits(2).prints("imaps://127.0.0.1:1 can't have this provider's tokens");
}
