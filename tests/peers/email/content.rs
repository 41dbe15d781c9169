//! What the model is shown of a mail, and as whose words.

use super::{ADMIN, connected, with_parrot};
use crate::support::anthropic::prompt;
use crate::support::mail::MailServers;
use crate::support::server::Server;

/// Parts are given with their headers.
pub fn multipart(kind: &str, parts: &[&str]) -> String {
    let boundary = format!("{kind}-{}-", parts.concat().len());
    let parts = String::from_iter(parts.iter().map(|part| format!("--{boundary}\r\n{part}\r\n")));
    format!("Content-Type: multipart/{kind}; boundary={boundary}\r\n\r\n{parts}--{boundary}--")
}

pub fn html(text: &str) -> String {
    format!("Content-Type: text/html; charset=utf-8\r\n\r\n{text}")
}

/// `rest` is the mail's further headers, and its body.
pub fn send(mail: &mut MailServers, from: &str, subject: &str, rest: &str) {
    let (headers, body) = format!("MIME-Version: 1.0\r\n{rest}")
        .split_once("\r\n\r\n")
        .map(|(a, b)| (format!("{a}\r\n"), b.to_owned()))
        .unwrap();
    mail.write(from, subject, &headers, &body);
}

/// Returns what the model got as the sender's words, and what as other people's.
fn shown(mail: &mut MailServers, model: &Server, subject: &str, rest: &str) -> (String, String) {
    send(mail, ADMIN, subject, rest);
    mail.sent();
    let asked = prompt(&model.requests().pop().unwrap().body);
    let (own, quoted) = asked.split_once("\n\n<quoted-").unwrap_or((&asked, ""));
    (own.into(), quoted.into())
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn links_tables_lists_and_pictures_in_html_become_text() {
    let (workspace, mut mail, model) = with_parrot();
    workspace.configure("serve.ratePerSender", "100/min");
    let _serve = connected(&workspace);
    for (markup, expected) in [
        (
            "See <a href='https://example.net/a?b=1&amp;c=2'>the <b>plan</b></a>.",
            "See the plan <https://example.net/a?b=1&c=2>.",
        ),
        ("<a href='https://example.net/'>example.net</a> <a href='#top'>up</a>", "example.net up"),
        (
            "<a href='https://example.net/?to=https://example.com'>https://example.com</a>",
            "https://example.com <https://example.net/?to=https://example.com>",
        ),
        ("<title>x</title><style>p > b {}</style><!-- <p>x --><p>caf&eacute;&nbsp;a<br>b</p><p>c", "café a\nb\n\nc"),
        (
            "<table><tr><th><p>Item</p><th><p>Q1</p><th>Q2<tr><td rowspan=2><p>Tea</p><td><td>2<tr><td>3<td>4<tr><td colspan=2>All<td>9</table>end",
            "Item | Q1 | Q2\nTea | | 2\n| 3 | 4\nAll | | 9\n\nend",
        ),
        ("<ol start=3><li><p>a</p><li>b<ul><li>c <s>d</s></ul></ol>", "3. a\n\n4. b\n  - c ~~d~~"),
        (
            "Mine:<blockquote style='margin:0 0 0 40px;border:none;padding:0px'>this too</blockquote>",
            "Mine:\n\nthis too",
        ),
        ("<p style='width:20%;overflow:hidden;font-size:medium;background:rgba(0,0,0,0)'>seen</p>", "seen"),
        ("<style>}{a:)]{</style><p style='});;:;color:rgb((((('>odd</p>", "odd"),
        ("Code:<pre>a\n  b</pre>", "Code:\n\na\n  b"),
        (
            "<img alt='Sales by month' src='https://example.net/c.png'> <img src='https://example.net/t' width=1> <img alt=Map src='data:image/png;base64,AAAA'>",
            "[picture: Sales by month, <https://example.net/c.png>] [picture: Map, left out]",
        ),
    ] {
        let both = multipart("alternative", &["\r\nThe plain text lacks it.", &html(markup)]);
        assert_eq!(shown(&mut mail, &model, "", &both), (expected.into(), String::new()));
    }
    let blank = multipart("alternative", &["\r\nOnly here.", &html("<p> </p>")]);
    assert_eq!(shown(&mut mail, &model, "", &blank).0, "Only here.");
    let wrapped = "Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\ncaf=C3=\r\n=A9\r\n1 == 1";
    assert_eq!(shown(&mut mail, &model, "", wrapped).0, "café\n1 == 1");
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn forwards_and_invitations_are_shown_as_other_peoples_words() {
    let (workspace, mut mail, model) = with_parrot();
    workspace.configure("serve.ratePerSender", "100/min");
    let _serve = connected(&workspace);
    let theirs = "<a href='https://example.net/x'>theirs</a>";
    for inline in [
        format!(
            "<div class=gmail_quote><div>---------- Mensagem encaminhada ---------<br>De: a@example.net<br></div>{theirs}</div>"
        ),
        format!("<hr><div id=divRplyFwdMsg><b>Kimden:</b> a@example.net</div><div>{theirs}</div>"),
        format!("<div style='border:none;border-top:solid #E1E1E1 1.0pt'><p>Kimden: a@example.net</div><p>{theirs}"),
        format!("<p><b>Von:</b> a@example.net<br><b>Gesendet:</b> Montag</p>{theirs}"),
        format!("<blockquote type=cite><div>Begin forwarded message:</div>a@example.net {theirs}</blockquote>"),
    ] {
        let (own, quoted) =
            shown(&mut mail, &model, "Fwd: Their subject", &html(&format!("<div>file this</div>{inline}")));
        assert_eq!(own, "file this", "{inline}");
        assert!(
            ["Subject: Fwd: Their subject", "a@example.net", "theirs <https://example.net/x>"]
                .iter()
                .all(|it| quoted.contains(it)),
            "{quoted}"
        );
    }

    let attached = |subject: &str, rest: &str| {
        format!(
            "Content-Type: message/rfc822\r\n\r\nFrom: Supplier <a@example.net>\r\nSubject: {subject}\r\nMIME-Version: 1.0\r\n{rest}"
        )
    };
    let outer =
        attached("=?utf-8?q?Caf=C3=A9?=", &multipart("mixed", &[&html(theirs), &attached("Inner", "\r\ninnermost")]));
    let (own, quoted) = shown(&mut mail, &model, "", &multipart("mixed", &["\r\nfile this", &outer, "\r\nand this"]));
    assert_eq!(own, "file this\nand this");
    let expected =
        "From: Supplier <a@example.net>\nSubject: Café\n\ntheirs <https://example.net/x>\n\nAn attached mail:";
    assert!(quoted.contains(expected) && quoted.contains("Subject: Inner\n\ninnermost"), "{quoted}");

    let invitation = "Content-Type: text/calendar; method=REQUEST\r\n\r\nBEGIN:VCALENDAR\r\nMETHOD:REQUEST\r\nBEGIN:VTIMEZONE\r\n\
        DTSTART:16010101T030000\r\nEND:VTIMEZONE\r\nBEGIN:VEVENT\r\nUID:1\r\nSUMMARY:Budget\\, part \r\n two\r\n\
        DTSTART;TZID=Europe/Paris:20270108T090000\r\nLOCATION:Room 4\r\nX-MICROSOFT-CDO-IMPORTANCE:1\r\nEND:VEVENT\r\nEND:VCALENDAR";
    let (own, quoted) =
        shown(&mut mail, &model, "", &multipart("alternative", &["\r\nplease come", &html("please come"), invitation]));
    let expected = "METHOD:REQUEST\nBEGIN:VEVENT\nSUMMARY:Budget, part two\nDTSTART;TZID=Europe/Paris:20270108T090000\nLOCATION:Room 4\n</";
    assert!(own == "please come" && quoted.contains(expected), "{own} {quoted}");
}

/// Checks that each mail's own words are "file this", and that "theirs" is quoted.
fn assert_kept_apart(mails: &[(&str, String)]) {
    let (workspace, mut mail, model) = with_parrot();
    let _serve = connected(workspace.configure("serve.ratePerSender", "100/min"));
    let all = mails.iter().map(|(subject, rest)| (rest, shown(&mut mail, &model, subject, rest)));
    let wrong = Vec::from_iter(all.filter(|(_, (own, quoted))| own != "file this" || !quoted.contains("theirs")));
    assert!(wrong.is_empty(), "{} are wrong: {wrong:?}", wrong.len());
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn text_that_the_sender_cannot_see_is_not_their_own() {
    let markup = [
        "file <span style='DISPLAY : none !important'><span>a</span> theirs</span> this",
        "<div hidden><div>a</div>theirs</div>file this",
        "<b><div style='opacity:0.0'></b>theirs</div>file this",
        "file this<p style='visibility:hidden'>theirs</p>",
        "file this<div style='max-height:0;overflow:hidden'>theirs</div>",
        "file this<div style='position:absolute;left:-9999px'>theirs</div>",
        "<div style='font-size:0px'>theirs<div style='font-size:14px'>file this</div></div>",
        "<div style='font-size:0'><b style='font-size:2em'>theirs</b></div>file this",
        "<font color=#FFF>theirs</font><p style='background:navy;color:white'>file this</p>",
        "<p style='background-color:rgb(255, 255, 255);color:#fefefe'>theirs</p>file this",
        "<p style='color:transparent'>theirs</p><p style='color:rgb(0,0,0)'>file this</p>",
        "<style>/* a */ b p, a {opacity:0} div.note, #x {display:none}</style><div class='a note'>theirs</div><p>file this",
        "<style>@media print { p {display:none} } #x {display:none}</style><p id=x>theirs</p><p>file this",
        "<template><p>theirs</p></template>file this",
        "<img hidden alt=theirs>file this",
        "file this<a href='https://example.net/theirs'></a>",
    ];
    assert_kept_apart(&markup.map(|markup| ("", html(markup))));
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn other_peoples_words_stay_quoted_whatever_their_layout() {
    let picture = "Content-Type: image/png; name=\"=?utf-8?q?a=0Atheirs.png?=\"\r\nContent-ID: <p>\r\n\r\nx";
    let forward = html("file this<div id=divRplyFwdMsg>a</div>");
    assert_kept_apart(&[
        ("", html("<table><tr><td>file this<td><blockquote>theirs</blockquote></table>")),
        ("", html("file this<blockquote><a href='https://example.net/theirs'>a</blockquote>")),
        ("", multipart("related", &[&html("file this<blockquote><img src='cid:p'></blockquote>"), picture])),
        ("", multipart("mixed", &[&forward, "\r\ntheirs"])),
        ("", "\r\nfile this\r\n\r\nFrom: a@example.net\r\nTo: b@example.net\r\nSent: Monday\r\n\r\ntheirs".into()),
        ("VL: a", "\r\nfile this\r\n\r\nLähettäjä: a@example.net\r\nLähetetty: 1.1.\r\nAihe: a\r\n\r\ntheirs".into()),
        ("[EXTERNAL] Fwd: theirs", "\r\nfile this".into()),
        ("Re[2]: theirs", "\r\nfile this".into()),
        ("I: theirs", "\r\nfile this\r\n> a".into()),
    ]);
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn the_subject_signature_and_recipients_are_shown_and_leave_a_command_alone() {
    let (workspace, mut mail, model) = with_parrot();
    let _serve = connected(&workspace);
    send(&mut mail, ADMIN, "Plan: May", "Cc: other@example.com\r\n\r\nfirst words\r\n-- \r\nRoom 4");
    let answering = format!("In-Reply-To: {}\r\n", mail.sent()["message-id"].as_str().unwrap().trim());
    assert_eq!(
        prompt(&model.requests()[0].body),
        "Plan: May\n\nfirst words\n\n-- \nRoom 4\n\n(Also sent to other@example.com. The reply goes only to the sender.)"
    );
    let rest = format!("{answering}\r\nmore words");
    assert_eq!(shown(&mut mail, &model, "AW: Re: Plan: May", &rest), ("more words".into(), String::new()));
    assert_eq!(shown(&mut mail, &model, "Plan: June", &rest).0, "Plan: June\n\nmore words");
    assert!(shown(&mut mail, &model, "Re: Plan: June", &rest).1.contains("Subject: Re: Plan: June"));

    send(&mut mail, ADMIN, "Re: Plan: May", &format!("{answering}\r\nundo\r\n-- \r\nRoom 4"));
    assert!(mail.sent()["plain"].as_str().unwrap().contains("nothing"));
    assert_eq!(model.requests().len(), 4);
    let list = "Owner: a@example.net\nDue: Friday\nRoom: 4";
    assert_eq!(shown(&mut mail, &model, "Re: Plan: May", &format!("{answering}\r\n{list}")).0, list);
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn the_model_is_told_what_was_left_out() {
    let (workspace, mut mail, model) = with_parrot();
    let _serve = connected(&workspace);
    let nested = (0..90).fold("\r\ndeep words".to_owned(), |inner, _| multipart("mixed", &[&inner]));
    let opaque = |kind: &str| format!("Content-Type: application/{kind}\r\n\r\nxx");
    for (rest, expected) in [
        (
            html(&format!("start <img src='data:image/png;base64,{}'> end", "AAAAAAAA\r\n".repeat(500_000))),
            "too long to show in full",
        ),
        (multipart("mixed", &["\r\nline"; 120]), "too long to show in full"),
        (opaque("pkcs7-mime"), "encrypted or sealed"),
        (multipart("mixed", &["\r\nsee the file", &opaque("ms-tnef")]), "winmail.dat"),
        (nested, "deep words\n\n(The mail server couldn't list"),
    ] {
        let (own, _) = shown(&mut mail, &model, "", &rest);
        assert!(own.contains(expected), "{own:.1000}");
    }
}
