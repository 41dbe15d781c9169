//! The email connector against Dovecot and aiosmtpd, over TLS.

mod content;
mod files;
mod microsoft;
mod scripted_servers;
mod sign_in;
mod token_server;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::anthropic::{self, parrot, prompt};
use crate::support::mail::{ADDRESS, MailServers, PASSED, PASSWORD};
use crate::support::secrets::{guest_memory, holds, stored};
use crate::support::server::Server;
use crate::support::slack::{REVIEW, Slack};
use crate::support::telegram::Telegram;
use crate::support::{Chat, Workspace};

const ADMIN: &str = "admin@example.com";

fn with_parrot() -> (Workspace, MailServers, Server) {
    let mut workspace = Workspace::team();
    let (mail, model) = (MailServers::join(&mut workspace), anthropic::serve(&mut workspace, parrot));
    (workspace, mail, model)
}

fn connected(workspace: &Workspace) -> Chat {
    let mut serve = workspace.start_serving();
    serve.until("email: connected");
    serve
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn one_serve_answers_as_two_agents_on_three_connectors() {
    let mut workspace = Workspace::team();
    let (slack, telegram, mut mail) =
        (Slack::join(&mut workspace), Telegram::join(&mut workspace), MailServers::join(&mut workspace));
    let mut serve = connected(&workspace);
    slack.mention("U0000000002", REVIEW, None, "note: the review found nothing");
    telegram.dm(1_000_000_002, "note: standups move to ten");
    mail.write(ADMIN, "", "", "note: invoices go out on Mondays");

    assert!(slack.text(1).contains("okf/reviews/") && telegram.text(1).contains("okf/issues/"));
    assert!(mail.sent()["plain"].as_str().unwrap().contains("okf/issues/invoices"));
    for (path, agent, person) in [
        ("okf/reviews/*", "agent:reviewer", "a-member (slack:U0000000002)"),
        ("okf/issues/standups*", "agent:notes", "a-member (telegram:1000000002)"),
        ("okf/issues/invoices*", "agent:notes", "an-admin (email:admin@example.com)"),
    ] {
        let commit = workspace.git(&["log", "--", path]);
        assert!(commit.contains(agent) && commit.contains(person), "{commit}");
    }

    let memory = guest_memory(serve.id());
    assert!(holds(&memory, "mx.example.org"), "these aren't the guests");
    serve.terminate();
    assert!([memory, serve.rest().into_bytes(), stored(&workspace)].iter().all(|bytes| !holds(bytes, PASSWORD)));
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn a_reply_is_threaded_marked_and_sent_to_the_checked_address_even_when_the_turn_fails() {
    let mut workspace = Workspace::team();
    let mut mail = MailServers::join(&mut workspace);
    let _model = anthropic::script(&mut workspace, vec![anthropic::error(400, "INTERNAL")]);
    let _serve = connected(&workspace);
    let headers = "Message-ID: <3@example.com>\r\nReferences: <1@example.com>\r\n <2@example.com>\r\nReply-To: other@example.net\r\n";
    mail.write("The Admin <Admin@Example.com>", "RE: =?utf-8?q?Plan=0D=0ABcc:_other@example.net?=", headers, "hello");

    let reply = mail.sent();
    assert_eq!((&reply["recipients"], &reply["auto-submitted"]), (&json!([ADMIN]), &json!("auto-replied")));
    assert_eq!(reply["references"], "<1@example.com> <2@example.com> <3@example.com>");
    assert_eq!((&reply["in-reply-to"], reply.get("bcc")), (&json!("<3@example.com>"), None));
    assert!(
        reply["subject"].as_str().unwrap().starts_with("RE: Plan")
            && reply["plain"].as_str().unwrap().starts_with("Sorry")
    );
    assert!(!reply.to_string().contains("INTERNAL"));
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn a_reminder_is_sent_in_the_thread_that_asked_for_it() {
    let mut workspace = Workspace::team();
    let mut mail = MailServers::join(&mut workspace);
    workspace.install("puppet", "executor", "{}", "{}").configure("agents.notes.executor", "puppet");
    let mut serve = connected(&workspace);
    let script = json!([["call", "schedule_create", {"at": "friday", "text": "Send the invoice"}]]);
    mail.write(ADMIN, "", "Message-ID: <1@example.com>\r\n", &script.to_string());
    assert!(mail.sent()["plain"].as_str().unwrap().contains("Friday"));
    serve.terminate();

    let _serve = workspace.sql("UPDATE personal_schedules SET due = unixepoch()").start_serving();
    let reminder = mail.sent();
    assert_eq!((&reminder["recipients"], &reminder["in-reply-to"]), (&json!([ADMIN]), &json!("<1@example.com>")));
    assert!(reminder["plain"].as_str().unwrap().starts_with("Reminder: Send the invoice"));
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn robots_strangers_forgeries_and_old_mail_get_nothing() {
    let (workspace, mut mail, model) = with_parrot();
    mail.write(ADMIN, "from before the first run", "", "old");
    let mut serve = connected(&workspace);
    for header in [
        "Auto-Submitted: Auto-Replied",
        "Precedence: bulk",
        "Return-Path: <>",
        "List-Id: <team.example.com>",
        "Content-Type: multipart/report; boundary=b",
        "From: second@example.com",
    ] {
        mail.write(ADMIN, "robot", &format!("{header}\r\n"), "beep");
        serve.until("skipped mail");
    }
    let unproven = |results: &str| {
        format!("{results}From: {ADMIN}\r\nCc: Team: a@example.com, {ADDRESS};\r\nSubject: forged\r\n\r\nhi\r\n")
    };
    let results = |text: &str| format!("Authentication-Results: mx.example.org; {text}\r\n");
    let from_host = |host: &str, text: &str| results(text).replace("mx.example.org", &format!("{host}.mx.example.org"));
    // Fastmail gives its results in four headers, with DMARC's in the last.
    let spread = ["x-ptr=pass", "bimi=none", "arc=none"].map(|text| from_host("in-3", text)).concat();
    let passed = "dkim=none; dmarc=pass policy.applied-disposition=none (p=none,d=none) header.from=example.com";
    for forgery in [
        String::new(),
        PASSED.replace("mx.example.org", "mx.example.net"),
        results("dmarc=fail header.from=example.com") + PASSED,
        results("spf=pass smtp.mailfrom=example.com"),
        results("spf=none") + PASSED,
        results("none") + PASSED,
        results("auth=pass smtp.auth=other@example.org") + PASSED,
        PASSED.replace("mx.example.org", "evilmx.example.org"),
        // The provider's own host name varies, and the sender has written one that matches the setting.
        from_host("in-3", "dmarc=fail") + PASSED,
        "Authentication-Results: other.example.net; none\r\n".to_owned() + PASSED,
        spread.clone() + &PASSED.replace("mx.example.org", "mx.example.net"),
        spread.clone() + &from_host("in-3", "dmarc=none") + &from_host("in-3", passed),
        spread.clone() + "Received: from elsewhere\r\n" + &from_host("in-3", passed),
        results("dkim=pass header.d=ample.com; dkim=pass header.d=com; dmarc=pass header.from=example.net"),
        results(r#"spf=none smtp.mailfrom="x; dmarc=pass header.from=example.com "@example.net"#),
        results("spf=none smtp.helo=x; dmarc=pass header.from=example.com (; dmarc=fail (p=none)"),
        "Authentication-Results: spf=pass; dmarc=pass header.from=example.com\r\n".into(),
        results("dmarc=fail") + "X-MS-Exchange-Organization-AuthAs: Internal\r\n",
        results("spf=none (a (b); dmarc=pass header.from=example.com )"),
    ] {
        mail.deliver(unproven(&forgery));
        serve.until("nothing proves that it is from admin@example.com");
    }
    mail.write(&format!("{ADMIN}, other@example.com"), "two senders", "", "hi");
    serve.until("exactly one From");
    mail.write(ADMIN, "padded", &"X-Padding: 0123456789012345678901234567890123456789\r\n".repeat(21_000), "hi");
    serve.until("its headers are too long");
    mail.write(&format!("Notes <{}>", ADDRESS.to_uppercase()), "to myself", "", "hi");
    serve.until("the agent's own address");
    for to in ["To: other@example.net".into(), format!("To: {ADDRESS}\r\nTo: other@example.net")] {
        mail.deliver(format!("{PASSED}From: {ADMIN}\r\n{to}\r\n\r\nsent on by someone else"));
        serve.until("neither its To nor its Cc");
    }
    mail.write("stranger@example.com", "let me in", "Content-Type: text/html\r\n", &"<div>".repeat(100_000));
    serve.until("--contact email:stranger@example.com");

    mail.deliver(unproven(&results("dkim=pass (good signature) header.i=@example.com")).replace("forged", "real"));
    assert_eq!((&mail.sent()["subject"], model.requests().len()), (&json!("Re: real"), 1));
    mail.deliver(unproven(&(spread + &from_host("in-4", passed))).replace("forged", "spread"));
    assert_eq!(mail.sent()["subject"], "Re: spread");
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn html_other_encodings_and_quotes_are_read_and_the_reply_carries_no_markup() {
    let (workspace, mut mail, model) = with_parrot();
    let _serve = connected(&workspace);
    let head = format!("{PASSED}From: {ADMIN}\r\nTo: {ADDRESS}\r\nIn-Reply-To: <1@example.com>\r\n");
    let mut exchange = |rest: &[u8]| {
        mail.deliver([head.as_bytes(), rest].concat());
        (mail.sent(), prompt(&model.requests().pop().unwrap().body))
    };
    assert_eq!(exchange(b"Content-Type: text/plain; charset=iso-8859-1\r\n\r\ncaf\xe9").1, "café");
    assert_eq!(exchange(b"Content-Type: text/plain; charset=shift_jis\r\n\r\n\x93\xfa\x96\x7b").1, "日本");

    for quoting in [
        "\r\nmine\r\n\r\nOn Monday, Notes\r\n<notes@example.org> wrote:\r\n> theirs\r\n\r\n-- \r\nA signature",
        "\r\nmine\r\n\r\n---------- Forwarded message ---------\r\ntheirs",
        "\r\nmine\r\n\r\nFrom: Notes\r\nSent: Monday\r\n\r\ntheirs",
        "Content-Type: text/html\r\n\r\n<style>p {}</style><div>mine</div><blockquote><p>theirs</p></blockquote>",
    ] {
        let asked = exchange(quoting.as_bytes()).1;
        assert!(asked.starts_with("mine\n\n<quoted-") && asked.contains("theirs"), "{asked}");
    }

    let (reply, _) = exchange(
        b"\r\n**Bold** <script>x</script> ![pixel](https://example.net/p.png) [run](javascript:x)\r\n.\r\nend",
    );
    let html = reply["html"].as_str().unwrap();
    assert!(
        html.contains("<strong>Bold</strong> &lt;script&gt;")
            && !html.contains("<img")
            && !html.contains("href=\"java"),
        "{html}"
    );
    assert!(reply["plain"].as_str().unwrap().contains("\n.\nend"));
    assert_eq!(model.requests().pop().unwrap().body["messages"].as_array().unwrap().len(), 13, "it is all one thread");
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn mail_survives_a_restart_and_a_deferral_and_replies_are_capped() {
    let (workspace, mut mail, _model) = with_parrot();
    workspace.configure("plugins.email.settings.repliesPerHour", "3");
    let mut serve = connected(&workspace);
    mail.write(ADMIN, "bounce", "", "hi");
    serve.until("gave up on a reply");
    serve.terminate();

    mail.write(ADMIN, "defer", "", "sent while it was down");
    let mut serve = connected(&workspace);
    serve.until("451");
    assert_eq!(mail.sent()["subject"], "Re: defer");
    mail.write(ADMIN, "third", "", "hi");
    mail.write(ADMIN, "fourth", "", "hi");
    serve.until("has had 3 replies in an hour");
    assert_eq!(mail.sent()["subject"], "Re: third");
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn a_schedule_can_mail_and_an_ask_by_mail_is_refused() {
    let mut workspace = Workspace::team();
    let mut mail = MailServers::join(&mut workspace);
    let mut serve = connected(&workspace);
    mail.write(ADMIN, "", "", r#"run Write {"file_path": "okf/policies/tone.md", "content": "Be brief."}"#);
    assert!(mail.sent()["plain"].as_str().unwrap().contains("needs an approval"));
    serve.until("nobody could be asked");
    serve.terminate();

    workspace.configure("schedules.digest", &format!("{{every: 1s, prompt: help, space: 'email:{ADMIN}'}}"));
    let _serve = workspace.start_serving();
    let digest = mail.sent();
    assert_eq!((&digest["auto-submitted"], &digest["recipients"]), (&json!("auto-generated"), &json!([ADMIN])));
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn tls_is_checked_and_never_dropped_and_a_bad_password_names_its_variable() {
    let (mut workspace, mail, _model) = with_parrot();
    let mut doctor_with = |variable: &str, value: &str| {
        let report = workspace.set_env(variable, value).sh("doctor");
        workspace.env.pop();
        report
    };
    doctor_with("EMAIL_IMAP_URL", &mail.starttls_imap).succeeds().prints("connector email: notes@example.org");
    doctor_with("EMAIL_SMTP_URL", &mail.starttls_smtp).succeeds();
    doctor_with("EMAIL_SMTP_URL", &mail.plain_smtp).exits(2).prints("STARTTLS");
    doctor_with("EMAIL_SMTP_URL", &mail.plain_smtp.replace("smtp:", "smtp+insecure:")).succeeds();
    doctor_with("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt").exits(2).prints("certificate isn't trusted");
    for (variable, url) in [("EMAIL_IMAP_URL", &mail.starttls_imap), ("EMAIL_SMTP_URL", &mail.starttls_smtp)] {
        doctor_with(variable, &url.replace("p://", "ps://")).exits(2).prints("doesn't start with TLS on this port");
        doctor_with(variable, &url.replace("127.0.0.1", "localhost"))
            .exits(2)
            .prints("certificate is for another name");
    }
    doctor_with("EMAIL_PASSWORD", "dummy-wrong-credential")
        .exits(2)
        .prints("check EMAIL_PASSWORD")
        .lacks("dummy-wrong");
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn the_password_is_blanked_in_a_mail_that_quotes_it() {
    let (workspace, mut mail, model) = with_parrot();
    let _serve = connected(&workspace);
    mail.write(ADMIN, "welcome", "", &format!("Yours is {PASSWORD}."));
    mail.sent();
    let asked = model.requests()[0].body.to_string();
    assert!(asked.contains(&format!("Yours is {}.", "*".repeat(PASSWORD.len()))), "{asked}");

    let encoded = BASE64_STANDARD.encode(format!("Yours: {PASSWORD}. Keep it."));
    mail.write(ADMIN, "again", "MIME-Version: 1.0\r\nContent-Transfer-Encoding: base64\r\n", &encoded);
    let reply = mail.sent()["html"].to_string();
    assert!(reply.contains("Keep it.") && !reply.contains("credential"), "{reply}");
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn a_mail_that_the_server_fails_to_give_is_asked_for_again() {
    let (workspace, mut mail, _model) = with_parrot();
    connected(&workspace).terminate();
    mail.write(ADMIN, "unreadable at first", "", "hi");
    mail.set_readable(false);
    let mut serve = workspace.start_serving();
    serve.until("a connector stopped");
    serve.terminate();
    mail.set_readable(true);
    let _serve = workspace.start_serving();
    assert_eq!(mail.sent()["subject"], "Re: unreadable at first");
}
