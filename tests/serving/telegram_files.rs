//! Files on Telegram.

use serde_json::json;

use super::chat_support::{assert_kept, heard, keeper, noise, sending, with};
use super::{MEMBER, STRANGER, Team};
use crate::support::anthropic::prompt;
use crate::support::media::{pdf, png};
use crate::support::server::Response;
use crate::support::telegram::{GROUP, MAX_DOWNLOAD_BYTES, TOPIC, error, forwarded};

#[test]
fn a_forward_a_picture_and_a_pdf_end_in_one_commit() {
    let Team { mut workspace, telegram, .. } = Team::new();
    let model = keeper(&mut workspace, &["photo.jpg", "terms.pdf"]);
    let _serve = workspace.start_serving();
    let (picture, terms) = (png(8, 8), pdf(&["The terms"]));
    let forward = |caption, fields| forwarded(with(telegram.captioned(MEMBER.1, MEMBER.1, caption), &fields));
    let (photo, document) = (telegram.photo(&*picture), telegram.document("terms.pdf", &*terms));
    telegram.push_together(&[
        telegram.draft(MEMBER.1, MEMBER.1, "write this down"),
        forward("we chose intervals", json!({"photo": photo})),
        forward("", json!({"document": document})),
    ]);

    telegram.posts(1);
    let (own, quoted) = heard(&model, 0);
    assert_eq!(own, "write this down");
    assert!(quoted.contains("we chose intervals\n  [photo]") && quoted.contains("terms.pdf"), "{quoted}");
    assert_kept(&workspace, &[("photo.jpg", &picture), ("terms.pdf", &terms)]);
}

#[test]
fn files_are_found_in_an_album_a_reply_and_a_rich_message() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let message = |caption, fields| with(telegram.captioned(MEMBER.1, GROUP, caption), &fields);
    let document = |name: &str| telegram.document(name, *b"text");
    let attached = |turn: usize| {
        telegram.posts(turn + 1);
        let asked = prompt(&model.requests()[turn].body);
        Vec::from_iter(
            asked
                .lines()
                .filter_map(|line| Some(line.strip_prefix("/tmp/attachments/")?.split(' ').next()?.to_owned())),
        )
    };
    let in_album = |caption, name| message(caption, json!({"media_group_id": "1", "document": document(name)}));
    telegram.push_together(&[in_album("", "a.txt"), in_album("@notes_bot both", "b.txt")]);
    assert_eq!(attached(0), ["a.txt", "b.txt"]);

    let mut voice = with(document(""), &json!({"duration": 3, "mime_type": "audio/ogg"}));
    voice.as_object_mut().unwrap().remove("file_name");
    let parent = with(telegram.captioned(STRANGER.1, GROUP, ""), &json!({"voice": voice}));
    let rich =
        json!({"blocks": [{"type": "collage", "blocks": [{"type": "document", "document": document("c.txt")}]}]});
    telegram.push("message", &message("@notes_bot this", json!({"rich_message": rich, "reply_to_message": parent})));
    assert_eq!(attached(1), ["c.txt", "voice.ogg"]);
    assert_eq!(heard(&model, 1).1, "In reply to Someone:\n  [voice: duration: 3 s]");
}

#[test]
fn many_files_with_long_names_do_not_lose_the_message() {
    let (Team { workspace, telegram, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let file = |number| {
        let document = telegram.document(&format!("{number}{}.txt", "名".repeat(300)), *b"text");
        with(telegram.captioned(MEMBER.1, MEMBER.1, ""), &json!({"media_group_id": "1", "document": document}))
    };
    telegram.push_together(&Vec::from_iter((0..90).map(file)));
    let asked = heard(&model, 0).0;
    assert_eq!(asked.matches(".txt (").count(), 20, "{asked}");
    assert!(asked.contains("one message can bring 20 files"));
}

#[test]
fn a_strangers_file_is_never_fetched() {
    let Team { workspace, telegram, .. } = Team::new();
    let _serve = workspace.start_serving();
    telegram.send_document(STRANGER.1, "read this", "a.pdf", *b"text");
    assert!(telegram.text(1).contains("can't take requests"));
    assert_eq!(["getFile", "download"].map(|method| telegram.calls(method).len()), [0; 2]);
}

#[test]
fn the_largest_files_go_both_ways_and_a_larger_one_is_explained() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let (incoming, outgoing) = (noise(MAX_DOWNLOAD_BYTES), noise(25 << 20));
    let _serve = workspace.write("okf/out.bin", &outgoing).start_serving();
    telegram.send_document(MEMBER.1, sending(&["/tmp/attachments/in.bin"]), "in.bin", &*incoming);
    telegram.dm(MEMBER.1, sending(&["okf/out.bin"]));
    assert!(telegram.files(2) == [("in.bin".into(), incoming), ("out.bin".into(), outgoing)]);

    telegram.send_document(MEMBER.1, "[]", "over.bin", noise(26 << 20));
    assert!(telegram.text(3).contains("over.bin: Telegram lets a bot download only files of up to 20 MB"));
    assert_eq!(telegram.calls("download").len(), 1);
}

#[test]
fn a_grant_without_the_files_slot_carries_text_and_says_what_to_add() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    let grant = "{hosts: [$apiUrl], secrets: [{env: TELEGRAM_BOT_TOKEN, origin: $apiUrl, slot: 'segment:bot'}]}";
    let _serve = workspace.configure("plugins.telegram.grant", grant).start_serving();
    assert_eq!(telegram.ask(MEMBER.1, "hello"), "hello");
    telegram.send_document(MEMBER.1, "read this", "a.pdf", *b"text");
    assert!(telegram.text(2).contains("with the slot segment:file/bot"));
}

#[test]
fn an_upload_stays_in_its_topic_and_resumes_after_a_crash() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    workspace.write("okf/a.csv", "a").write("okf/b.csv", "b");
    telegram.fail("sendDocument", Response::new(200, r#"{"ok": true}"#));
    telegram.fail("sendDocument", error(429, "Too Many Requests", json!({"retry_after": 500})));
    let mut serve = workspace.start_serving();
    let message = telegram.draft(MEMBER.1, GROUP, &format!("@notes_bot {}", sending(&["okf/a.csv", "okf/b.csv"])));
    telegram.push("message", &with(message, &json!({"message_thread_id": TOPIC, "is_topic_message": true})));
    serve.until("trying again");
    drop(serve);

    let _serve = workspace.start_serving();
    assert_eq!(telegram.files(1), [("b.csv".into(), b"b".into())]);
    let (posts, upload) = (telegram.calls("sendMessage"), &telegram.calls("sendDocument")[0]);
    assert_eq!((posts.len(), &upload["message_thread_id"]), (1, &json!(TOPIC)));
    assert_eq!(upload["reply_parameters"], posts[0]["reply_parameters"]);

    telegram.fail("sendDocument", error(400, "Bad Request: not enough rights to send documents", json!({})));
    telegram.dm(MEMBER.1, sending(&["okf/a.csv"]));
    assert!(telegram.text(2).starts_with("ok:") && telegram.text(3).contains("couldn't be sent"));
}
