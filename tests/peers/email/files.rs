//! Files that come with a mail, and go with a reply.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::content::{html, multipart, send};
use super::{ADMIN, connected, with_parrot};
use crate::support::anthropic::{self, one_call, prompt};
use crate::support::mail::MailServers;
use crate::support::media::{pdf, png};
use crate::support::server::Server;
use crate::support::{Workspace, eventually};

/// `headers` has no final line break.
fn encoded(headers: &str, bytes: &[u8]) -> String {
    let lines = Vec::from_iter(bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line))).join("\r\n");
    format!("{headers}\r\nContent-Transfer-Encoding: base64\r\n\r\n{lines}")
}

fn attached(name: &str, bytes: &[u8]) -> String {
    encoded(&format!("Content-Type: application/octet-stream\r\nContent-Disposition: attachment; {name}"), bytes)
}

/// Bytes that don't repeat soon, so that a piece out of place would show.
fn noise(size: usize) -> Vec<u8> {
    Vec::from_iter(0..=250).repeat(size / 251 + 1)[..size].into()
}

/// The model files a note with these attachments.
fn keeping(names: &[&str]) -> (Workspace, MailServers, Server) {
    let files = Vec::from_iter(names.iter().map(|name| format!("/tmp/attachments/{name}")));
    let note = json!({"notebook": "issues", "type": "Note", "title": "Offer", "description": "An offer.", "body": "It came by mail.", "files": files});
    calling("notebook_write", note)
}

fn calling(tool: &'static str, arguments: Value) -> (Workspace, MailServers, Server) {
    let mut workspace = Workspace::team();
    let (mail, model) =
        (MailServers::join(&mut workspace), anthropic::serve(&mut workspace, one_call(tool, arguments)));
    (workspace, mail, model)
}

fn kept(workspace: &Workspace, name: &str) -> Vec<u8> {
    std::fs::read(workspace.path(&format!("okf/issues/{name}"))).unwrap_or_else(|error| panic!("{name}: {error}"))
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn a_forward_a_picture_and_a_pdf_end_in_a_committed_note_that_links_them() {
    let (workspace, mut mail, model) = keeping(&["offer.pdf", "chart.png"]);
    let _serve = connected(&workspace);
    let (offer, chart) = (pdf(&["Ten chairs."]), png(30, 20));
    let forward = format!(
        "Content-Type: message/rfc822\r\n\r\nFrom: sales@example.net\r\nSubject: Chairs\r\nMIME-Version: 1.0\r\n{}",
        multipart("mixed", &["\r\nOur offer is attached.", &attached("filename=offer.pdf", &offer)])
    );
    let picture = encoded("Content-Type: image/png; name=chart.png\r\nContent-ID: <1@example.com>", &chart);
    let text = multipart("related", &[&html("Write this down. <img alt=Costs src='cid:1@example.com'>"), &picture]);
    send(
        &mut mail,
        ADMIN,
        "",
        &multipart("mixed", &[&multipart("alternative", &["\r\nWrite this down.", &text]), &forward]),
    );

    assert!(mail.sent()["plain"].as_str().unwrap().contains("okf/issues/offer.md"));
    let asked = prompt(&model.requests()[0].body);
    assert!(asked.starts_with("Write this down. [picture: Costs, attached as chart.png]"), "{asked}");
    assert!(asked.split_once("<quoted-").unwrap().1.contains("Our offer is attached."), "{asked}");
    let note = workspace.git(&["show", "HEAD:okf/issues/offer.md"]);
    assert!(note.contains("[offer.pdf](offer.pdf)") && note.contains("![chart.png](chart.png)"), "{note}");
    let committed = workspace.git(&["show", "--name-only", "--format=", "HEAD", "--", "okf/issues"]);
    assert_eq!(committed, "okf/issues/chart.png\nokf/issues/offer.md\nokf/issues/offer.pdf");
    assert_eq!([kept(&workspace, "offer.pdf"), kept(&workspace, "chart.png")], [offer, chart]);
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn names_are_decoded_and_attachments_come_before_logos() {
    let (workspace, mut mail, model) = with_parrot();
    let _serve = connected(&workspace);
    let parts = [
        encoded("Content-Type: image/png\r\nContent-ID: <logo>", b"a"),
        attached("filename*=utf-8''caf%C3%A9.txt", b"a"),
        attached("filename*0*=iso-8859-1''na%EFve;\r\n filename*1=\"-one\"; filename*2*=%2Ecsv", b"a"),
        attached("filename=\"=?utf-8?B?5pel5pysLnR4dA==?=\"", b"a"),
        attached("filename=\"../a \\\"b\\\"; c.txt\"", b"a"),
        attached(&format!("filename={}.pdf", "long".repeat(100)), b"a"),
        encoded("Content-Type: text/plain; name=inline.txt", b"not the sender's words"),
        encoded("Content-Type: application/pkcs7-signature; name=smime.p7s", b"a"),
    ];
    send(&mut mail, ADMIN, "", &multipart("mixed", &parts.each_ref().map(String::as_str)));
    mail.sent();
    let asked = prompt(&model.requests()[0].body);
    let names =
        Vec::from_iter(asked.lines().filter_map(|line| line.strip_prefix("/tmp/attachments/")?.split(' ').next()));
    let long = format!("{}.pdf", "long".repeat(20));
    assert_eq!(
        names,
        ["café.txt", "naïve-one.csv", "日本.txt", "a-b-c.txt", &long, "inline.txt", "picture-1.png"],
        "{asked}"
    );
    assert!(!asked.contains("sender's words"));

    send(&mut mail, ADMIN, "", &multipart("mixed", &[&*parts[5]; 120]));
    assert!(mail.sent()["plain"].as_str().unwrap().contains("too many files"));
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn large_files_pass_through_a_small_memory_and_neither_a_larger_one_nor_a_strangers_is_fetched() {
    let (workspace, mut mail, model) = keeping(&["large.bin", "table.csv"]);
    // The encoded file alone is larger than this.
    let mut serve = connected(workspace.configure("limits.memoryMb", "32"));
    let (large, table) = (noise(25 << 20), "café,a = b\r\n".repeat(100_000));
    let quoted_printable = format!(
        "Content-Type: text/csv; name=table.csv\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n{}",
        "caf=C3=A9,a=\r\n =3D b\r\n".repeat(100_000)
    );
    let [fits, too_large] = [attached("filename=large.bin", &large), attached("filename=film.mov", &noise(26 << 20))];
    send(&mut mail, "stranger@example.com", "", &multipart("mixed", &["\r\nlet me in", &fits]));
    serve.until("--contact email:stranger@example.com");
    send(
        &mut mail,
        ADMIN,
        "",
        &multipart("mixed", &["\r\nBefore.", &too_large, &fits, &quoted_printable, "\r\nAfter."]),
    );

    let reply = mail.sent()["plain"].to_string();
    assert!(reply.contains("okf/issues/offer.md"), "{reply}");
    assert!(reply.contains("film.mov") && reply.contains("over the limit of 25 MB"), "{reply}");
    assert!(prompt(&model.requests()[0].body).starts_with("Before.\nAfter."));
    assert!(kept(&workspace, "large.bin") == large && kept(&workspace, "table.csv") == table.as_bytes());
    serve.terminate();
    let sessions = eventually("three sessions", || Some(mail.bytes_fetched()).filter(|all| all.len() >= 3));
    assert!(sessions.iter().sum::<usize>() < fits.len() + quoted_printable.len() + (1 << 20), "{sessions:?}");
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn a_long_text_is_shortened_and_also_comes_whole_as_a_file() {
    let (workspace, mut mail, model) = keeping(&["part-1.txt"]);
    let _serve = connected(&workspace);
    let text = "A line of a long log.\r\n".repeat(200_000);
    mail.write(ADMIN, "", "", &text);
    mail.sent();
    assert!(prompt(&model.requests()[0].body).contains("too long to show in full"));
    assert!(kept(&workspace, "part-1.txt") == format!("{text}\r\n").as_bytes());
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn a_file_is_fetched_after_a_restart_and_one_whose_mail_is_gone_is_reported() {
    let mut workspace = Workspace::team();
    let mut mail = MailServers::join(&mut workspace);
    // The first message of the thread holds up the others until `serve` is killed.
    let (release, held) = std::sync::mpsc::channel::<()>();
    let model = anthropic::serve(&mut workspace, move |request| {
        let _ = held.recv();
        anthropic::parrot(request)
    });
    let mut serve = connected(&workspace);
    let with_file =
        |name: &str| format!("References: <1@example.com>\r\n{}", attached(&format!("filename={name}"), b"abc"));
    send(&mut mail, ADMIN, "", "References: <1@example.com>\r\n\r\nfirst");
    eventually("the first turn", || model.requests().pop());
    for name in ["gone.txt", "still-there.txt"] {
        send(&mut mail, ADMIN, "", &with_file(name));
    }
    send(&mut mail, ADMIN, "", "Precedence: bulk\r\n\r\nlast");
    serve.until("skipped mail 4");
    drop((serve, release));
    mail.delete(2);

    let _serve = workspace.start_serving();
    let [_, gone, there] = [(); 3].map(|()| mail.sent()["plain"].to_string());
    assert!(gone.contains("gone.txt: its mail is no longer in the mailbox"), "{gone}");
    assert!(there.contains("/tmp/attachments/still-there.txt (3 bytes)"), "{there}");
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn a_reply_carries_a_file_unchanged_and_goes_without_one_that_the_server_refuses() {
    for (name, kind, bytes) in
        [("résumé.csv", "text/csv", "a,b\n.\nc \r\n".into()), ("scan.pdf", "application/pdf", noise(25 << 20))]
    {
        let path = format!("okf/issues/{name}");
        let (workspace, mut mail, _model) = calling("SendFile", json!({"file_path": path}));
        let _serve = connected(workspace.write(&path, &bytes));
        mail.write(ADMIN, "the file", "Message-ID: <1@example.com>\r\n", "please");
        let (reply, digest) = (mail.sent(), format!("{:x}", Sha256::digest(&bytes)));
        assert_eq!(reply["files"], json!([{"name": name, "type": kind, "sha256": digest}]), "{reply}");
        assert!(
            reply["in-reply-to"] == "<1@example.com>" && reply["plain"].as_str().unwrap().contains("The tool said")
        );

        workspace.write(&path, "small");
        mail.write(ADMIN, "too big", "", "please");
        assert_eq!(mail.sent()["files"], json!([]));
        assert!(mail.sent()["plain"].as_str().unwrap().contains("couldn't be sent"));
    }
}
