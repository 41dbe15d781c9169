//! Mail servers that behave as Dovecot won't.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::{ADMIN, connected};
use crate::support::anthropic::{self, parrot, prompt};
use crate::support::mail::{ADDRESS, PASSED, PASSWORD};
use crate::support::{Workspace, eventually};

/// Starts a server that answers each line as `answer` says, with `TAG` standing for the line's first word. It also
/// gets the connection's earlier lines. Returns the port.
fn listen(greeting: &'static str, answer: impl Fn(&str, &str) -> String + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || {
                let (lines, mut earlier) = (BufReader::new(stream.try_clone()?).lines(), String::new());
                write!(stream, "{greeting}\r\n")?;
                lines.map_while(Result::ok).try_for_each(|line| {
                    let (tag, command) = line.split_once(' ').unwrap_or_default();
                    let text = answer(command, &earlier).replace("TAG", tag);
                    earlier += &line;
                    stream.write_all(text.as_bytes())
                })
            });
        }
    });
    port
}

fn usual(command: &str) -> String {
    match command.split(' ').next().unwrap() {
        "CAPABILITY" => "* CAPABILITY IMAP4rev1\r\nTAG OK done\r\n",
        "EXAMINE" => "* OK [UIDVALIDITY 1] a\r\n* OK [UIDNEXT 1] b\r\nTAG OK done\r\n",
        "ID" => "* BYE it wasn't offered\r\nnonsense\r\n",
        _ => "TAG OK done\r\n",
    }
    .into()
}

fn using(imap_port: u16) -> Workspace {
    let mut workspace = Workspace::team();
    let smtp_port = listen("hello there", |_, _| String::new());
    workspace
        .set_env("EMAIL_ADDRESS", ADDRESS)
        .set_env("EMAIL_PASSWORD", PASSWORD)
        .set_env("EMAIL_AUTHSERV_ID", "mx.example.org");
    workspace.set_env("EMAIL_IMAP_URL", &format!("imap+insecure://127.0.0.1:{imap_port}"));
    workspace.set_env("EMAIL_SMTP_URL", &format!("smtp+insecure://127.0.0.1:{smtp_port}"));
    workspace
}

#[test]
fn the_client_names_itself_to_a_server_that_offers_id() {
    let port = listen("* OK ready", |command, earlier| match command.split(' ').next().unwrap() {
        "CAPABILITY" => "* CAPABILITY IMAP4rev1 ID\r\nTAG OK done\r\n".into(),
        "ID" => "* ID (\"name\" \"a server\")\r\nTAG OK done\r\n".into(),
        "EXAMINE" if !earlier.contains("ID (\"name\" \"OpenStation\"") => "TAG NO EXAMINE Unsafe Login\r\n".into(),
        _ => usual(command),
    });
    // SMTP is tried only once the folder has opened.
    using(port).sh("doctor").prints("connector email: SMTP at");
}

#[test]
fn no_error_is_a_debug_dump() {
    for (greeting, failing, answer, expected) in [
        (
            "* OK ready",
            "EXAMINE",
            "TAG NO [TRYCREATE] No \"such\" folder\r\n",
            "can't open INBOX: the server answered: No \"such\" folder",
        ),
        (
            "* OK ready",
            "EXAMINE",
            "TAG BAD User is authenticated but not connected.\r\n",
            "answered: User is authenticated but",
        ),
        ("* OK ready", "EXAMINE", "* BYE Shutting down\r\n", "the server ended the session: Shutting down"),
        ("* OK ready", "EXAMINE", "TAG NO\r\n", "no reason given"),
        ("* OK ready", "CAPABILITY", "<html>\r\n", "the server's answer can't be read as IMAP"),
        ("* OK ready", "LOGIN", "TAG NO [UNAVAILABLE] Too many connections\r\n", "can't take a login just now"),
        ("* BYE Too busy", "", "", "it turned the connection away: Too busy"),
        ("<html>", "", "", "the server's answer can't be read as IMAP"),
        ("* OK ready", "LOGOUT", "", "the server's answer can't be read as SMTP"),
    ] {
        let port = listen(
            greeting,
            move |command, _| if command.starts_with(failing) { answer.into() } else { usual(command) },
        );
        using(port).sh("doctor").exits(2).prints(expected).lacks("Some(").lacks("code:").lacks("input:");
    }
}

#[test]
fn a_mail_whose_structure_is_unreadable_or_endless_is_still_read_and_the_model_is_told() {
    let head = format!("{PASSED}From: {ADMIN}\r\nTo: {ADDRESS}\r\n\r\n");
    for structure in ["(NIL NIL)".to_owned(), "(".repeat(100_000)] {
        let head = head.clone();
        let port = listen("* OK ready", move |command, _| {
            let section = |name: &str, text: &str| format!("BODY[{name}]<0> {{{}}}\r\n{text}", text.len());
            let item = match command {
                "UID SEARCH UID 1:*" => return "* SEARCH 1\r\nTAG OK done\r\n".into(),
                _ if command.contains("BODYSTRUCTURE") => format!("BODYSTRUCTURE {structure}"),
                _ if command.contains("[HEADER]") => section("HEADER", &head),
                _ if command.contains("[]") => section("", &format!("{head}Still here.")),
                _ => return usual(command),
            };
            format!("* 1 FETCH (UID 1 {item})\r\nTAG OK done\r\n")
        });
        let mut workspace = using(port);
        let model = anthropic::serve(&mut workspace, parrot);
        let _serve = connected(&workspace);
        let asked = prompt(&eventually("a turn", || model.requests().pop()).body);
        assert!(asked.starts_with("Still here.\n\n(The mail server couldn't list this mail's parts"), "{asked}");
    }
}
