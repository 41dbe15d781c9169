//! The imitations of Slack and Telegram, and a post of ours, as `slack_sdk` and `python-telegram-bot` see them.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::slack::{self, GENERAL, Slack};
use crate::support::telegram::{self, GROUP, Telegram};
use crate::support::{PEOPLE, Workspace, repository, run};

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

    slack.mention(ADMIN, GENERAL, None, "hello");
    slack.press(ADMIN, question, 0);
    let seen = drive(&workspace, &["slack", &slack.url, slack::BOT_TOKEN, slack::APP_TOKEN, &question.to_string()]);
    let expected = json!({
        "bot": slack::BOT,
        "kinds": ["message", "app_mention", "interactive"],
        "button": "approve",
        "name": "general",
        "guest": true,
        "thread": 2,
        "blank": "no_text",
        "stranger": "invalid_auth",
    });
    assert_eq!(seen, expected);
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
