//! Asks the CLI how it is logged in, since only it knows all the places where it keeps a login.

use std::time::{Duration, Instant};

use anyhow::Result;
use config::ClaudeInstall;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::process::Process;
use super::session::bare_command;
use crate::Sandbox;

const PATIENCE: Duration = Duration::from_secs(15);
/// `auto` asks for each message, and the CLI takes a fifth of a second to answer.
const REMEMBERED: Duration = Duration::from_secs(60);
/// Someone who is told to log in shouldn't then wait a minute.
const LOGOUT_REMEMBERED: Duration = Duration::from_secs(5);
const MAX_LINES: usize = 100;

#[derive(Deserialize, Default, Clone)]
#[serde(default, rename_all = "camelCase")]
pub struct Login {
    pub logged_in: bool,
    auth_method: String,
    api_key_source: Option<String>,
    subscription_type: Option<String>,
}

impl Login {
    /// As opposed to a key or token in the environment.
    pub fn is_stored(&self) -> bool {
        self.auth_method == "claude.ai" || self.api_key_source.as_ref().is_some_and(|it| it.starts_with("/login"))
    }

    /// The CLI doesn't say which plan a token from `claude setup-token` is on.
    pub fn may_be_personal_subscription(&self, install: &ClaudeInstall) -> bool {
        match &*self.auth_method {
            "claude.ai" => !matches!(self.subscription_type.as_deref(), Some("team" | "enterprise")),
            "oauth_token" => install.variables.iter().any(|(name, _)| *name == "CLAUDE_CODE_OAUTH_TOKEN"),
            _ => false,
        }
    }
}

/// The last answer.
#[derive(Default)]
pub struct KnownLogin(Mutex<Option<HostResult>>);

struct HostResult {
    login: Login,
    variables: Vec<(&'static str, String)>,
    at: Instant,
}

impl Sandbox {
    /// If the CLI gives no answer, its last one stands, so that a passing fault doesn't move an agent to another executor.
    pub async fn claude_login(&self, install: &ClaudeInstall) -> Login {
        let mut known = self.claude_login.0.lock().await;
        let last = known.as_ref().filter(|answer| answer.variables == install.variables && install.program().is_ok());
        let is_fresh =
            |it: &&HostResult| it.at.elapsed() < if it.login.logged_in { REMEMBERED } else { LOGOUT_REMEMBERED };
        if let Some(answer) = last.filter(is_fresh) {
            return answer.login.clone();
        }
        let asked = tokio::time::timeout(PATIENCE, self.ask_for_login(install)).await.ok().and_then(Result::ok);
        let login = asked.or(last.map(|answer| answer.login.clone())).unwrap_or_default();
        *known = Some(HostResult { login: login.clone(), variables: install.variables.clone(), at: Instant::now() });
        login
    }

    async fn ask_for_login(&self, install: &ClaudeInstall) -> Result<Login> {
        let mut command = bare_command(self, install)?;
        // A turn runs without the user's settings, so a login that only those give doesn't count.
        command.args(["--setting-sources", "", "auth", "status"]).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let (mut process, mut lines) = (Process::spawn(command, String::new()).await?, Vec::new());
        while let Some(line) = process.next_line().await?.filter(|_| lines.len() < MAX_LINES) {
            lines.push(line);
        }
        Ok(serde_json::from_str(&lines.concat())?)
    }
}
