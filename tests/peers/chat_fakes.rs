//! The imitations of Slack and Telegram, and a post of ours, as `slack_sdk` and `python-telegram-bot` see them.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::slack::{self, GENERAL, Slack};
use crate::support::telegram::{self, GROUP, Telegram};
use crate::support::{PEOPLE, Workspace, repository, run, slack_shapes};

const ADMIN: &str = "U0000000001";
const NEEDS_APPROVAL: &str = r#"run Write {"file_path": "okf/policies/tone.md", "content": "Be brief."}"#;

fn drive(workspace: &Workspace, arguments: &[&str]) -> Value {
    let mut python = Command::new("python3");
    python.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &workspace.home);
    run(python.arg(repository().join("tests/peers/chat_fakes.py")).args(arguments), "").succeeds().json()
}

#[test]
#[ignore = "needs slack_sdk"]
fn slack_sdk_takes_the_imitation_for_slack() {
    let (mut workspace, mut theirs) = (Workspace::team(), Workspace::absent());
    let (ours, slack) = (Slack::join(&mut workspace), Slack::join(&mut theirs));
    let _serve = workspace.start_serving();
    ours.dm(ADMIN, NEEDS_APPROVAL);
    let question = &ours.posts(1)[0];

    let mut message = slack.draft(ADMIN, GENERAL, "hello");
    message["files"] = json!([slack.file("a.txt", "some text")]);
    (message["blocks"], message["attachments"]) = (slack_shapes::alert_blocks(), json!([slack_shapes::table()]));
    slack.push(&message);
    slack.push(&slack::as_mention(&message));
    slack.press(ADMIN, question, 0);
    let seen = drive(&workspace, &["slack", &slack.url, slack::BOT_TOKEN, slack::APP_TOKEN, &question.to_string()]);
    let expected = json!({
        "bot": slack::BOT,
        "kinds": ["message", "app_mention", "interactive"],
        "button": "approve",
        "name": "general",
        "guest": true,
        "thread": 2,
        "file": "some text",
        "blocks": ["HeaderBlock", "SectionBlock", "ImageBlock", "RichTextBlock", "ContainerBlock", "DataVisualizationBlock", "TableBlock"],
        "blank": "no_text",
        "stranger": "invalid_auth",
    });
    assert_eq!(seen, expected);
    assert_eq!(slack.files(1), [("a.csv".into(), b"a,b".into())]);
    slack.wait_for_acknowledgements();
}

#[test]
#[ignore = "needs python-telegram-bot"]
fn python_telegram_bot_takes_the_imitation_for_telegram() {
    let (mut workspace, mut theirs) = (Workspace::team(), Workspace::absent());
    let (ours, telegram) = (Telegram::join(&mut workspace), Telegram::join(&mut theirs));
    let _serve = workspace.replace(PEOPLE, "email: admin@example.com", "telegram: 1").start_serving();
    ours.dm(1, NEEDS_APPROVAL);
    let question = &ours.posts(1)[0];

    for (status, parameters) in
        [(409, json!({})), (429, json!({"retry_after": 3})), (400, json!({"migrate_to_chat_id": GROUP}))]
    {
        telegram.fail("getUpdates", telegram::error(status, "No", parameters));
    }
    telegram.push("message", &telegram.draft(1, GROUP, "😀 @notes_bot hello"));
    telegram.press(1, question, 1);
    let expected = json!({
        "bot": "notes_bot",
        "mentions": ["@notes_bot"],
        "button": "decline",
        "polls": [2, 0],
        "bold": ["Approval needed"],
        "failures": ["Conflict", "RetryAfter", "ChatMigrated", "BadRequest", "InvalidToken"],
    });
    assert_eq!(drive(&workspace, &["telegram", &telegram.url, telegram::TOKEN, &question.to_string()]), expected);
}

#[test]
#[ignore = "needs python-telegram-bot"]
fn python_telegram_bot_reads_the_imitations_files_and_kinds_of_message() {
    let mut workspace = Workspace::absent();
    let telegram = Telegram::join(&mut workspace);
    telegram.send_document(1, "a caption", "a.txt", *b"some text");
    let mut photo = telegram::forwarded(telegram.captioned(1, 1, ""));
    (photo["photo"], photo["media_group_id"]) = (telegram.photo(*b"a picture"), "1".into());
    telegram.push("message", &photo);
    telegram.send_document(1, "", "large", vec![0; telegram::MAX_DOWNLOAD_BYTES + 1]);
    for fields in telegram::shapes().as_object().unwrap().values() {
        let mut message = telegram.captioned(1, 1, "");
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        telegram.push("message", &message);
    }
    let expected = json!({
        "document": "some text",
        "photo": "a picture",
        "origin": "Releases",
        "large": "BadRequest",
        // The library predates rich messages, and the other three are made up.
        "unknown": ["hologram", "new_flag", "new_thing_id", "rich_message"],
    });
    assert_eq!(drive(&workspace, &["telegram-content", &telegram.url, telegram::TOKEN]), expected);
    assert_eq!(telegram.files(1), [("a.csv".into(), b"a,b".into())]);
}
