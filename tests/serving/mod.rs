//! `serve` as a chat host, against imitations of Slack and Telegram. Email is in the peer suite.

mod approvals;
mod chat_support;
pub mod courier;
mod crashes;
mod credentials;
mod guards;
mod operation;
mod people;
mod pulled;
mod reminders;
mod rendering;
mod schedules;
mod slack;
mod slack_content;
mod slack_files;
mod telegram;
mod telegram_content;
mod telegram_files;
mod webhooks;

use serde_json::{Value, json};

use crate::support::anthropic::{self, parrot};
use crate::support::server::Server;
use crate::support::slack::Slack;
use crate::support::telegram::Telegram;
use crate::support::{PEOPLE, Workspace};

/// Each person's handles on Slack and Telegram.
const ADMIN: (&str, i64) = ("U0000000001", 1_000_000_001);
const MEMBER: (&str, i64) = ("U0000000002", 1_000_000_002);
const STRANGER: (&str, i64) = ("U0000000009", 1_000_000_009);

/// The team example, on both services.
struct Team {
    workspace: Workspace,
    slack: Slack,
    telegram: Telegram,
}

impl Team {
    fn new() -> Self {
        let mut workspace = Workspace::team();
        workspace.replace(PEOPLE, "email: admin@example.com", &format!("telegram: {}", ADMIN.1));
        workspace.configure("serve.ratePerSender", "9999/sec");
        Self { slack: Slack::join(&mut workspace), telegram: Telegram::join(&mut workspace), workspace }
    }

    fn with_parrot() -> (Self, Server) {
        let mut team = Self::new();
        let model = anthropic::serve(&mut team.workspace, parrot);
        (team, model)
    }

    /// Each message is the puppet's script.
    fn with_puppet() -> Self {
        let team = Self::new();
        team.workspace.install("puppet", "executor", "{}", "{}");
        team.workspace.configure("agents.notes.executor", "puppet").configure("agents.reviewer.executor", "puppet");
        team
    }
}

fn write(path: &str) -> Value {
    json!([["call", "Write", {"file_path": path, "content": "Some text."}]])
}
