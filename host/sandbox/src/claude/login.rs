//! Asks the CLI how it is logged in, since only it knows all the places where it keeps a login.

use std::time::{Duration, Instant};

use anyhow::Result;
use config::ClaudeInstall;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::process::Process;
use super::session::bare_command;
use crate::Sandbox;

const TIMEOUT: Duration = Duration::from_secs(15);
/// How long a login is cached. The `auto` executor checks it for each message, and the CLI takes a fifth of a second to
/// answer.
const LOGGED_IN_TTL: Duration = Duration::from_secs(60);
/// How long the lack of a login is cached. It is short, so that someone who is told to log in needn't then wait a
/// minute.
const LOGGED_OUT_TTL: Duration = Duration::from_secs(5);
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
    /// Whether the CLI has stored the login itself, rather than taking a key or token from the environment.
    pub fn is_stored(&self) -> bool {
        self.auth_method == "claude.ai" || self.api_key_source.as_ref().is_some_and(|it| it.starts_with("/login"))
    }

    /// Whether the login may be a personal plan. A token from `claude setup-token` counts, since the CLI doesn't say
    /// which plan it is on.
    pub fn may_be_personal_subscription(&self, install: &ClaudeInstall) -> bool {
        match &*self.auth_method {
            "claude.ai" => !matches!(self.subscription_type.as_deref(), Some("team" | "enterprise")),
            "oauth_token" => install.variables.iter().any(|(name, _)| *name == "CLAUDE_CODE_OAUTH_TOKEN"),
            _ => false,
        }
    }
}

/// The CLI's last answer about its login.
#[derive(Default)]
pub struct LoginCache(Mutex<Option<CachedLogin>>);

struct CachedLogin {
    login: Login,
    variables: Vec<(&'static str, String)>,
    checked_at: Instant,
}

impl Sandbox {
    /// Returns how the CLI is logged in. If the CLI doesn't answer, its last answer is used, so that a temporary fault
    /// doesn't move an agent to another executor.
    pub async fn claude_login(&self, install: &ClaudeInstall) -> Login {
        let mut cache = self.claude_login.0.lock().await;
        let last = cache.as_ref().filter(|answer| answer.variables == install.variables && install.program().is_ok());
        if let Some(answer) = last {
            let ttl = if answer.login.logged_in { LOGGED_IN_TTL } else { LOGGED_OUT_TTL };
            if answer.checked_at.elapsed() < ttl {
                return answer.login.clone();
            }
        }
        let asked = tokio::time::timeout(TIMEOUT, self.ask_for_login(install)).await.ok().and_then(Result::ok);
        let login = asked.or(last.map(|answer| answer.login.clone())).unwrap_or_default();
        *cache = Some(CachedLogin {
            login: login.clone(),
            variables: install.variables.clone(),
            checked_at: Instant::now(),
        });
        login
    }

    async fn ask_for_login(&self, install: &ClaudeInstall) -> Result<Login> {
        let mut command = bare_command(self, install)?;
        // A turn runs without the user's settings, so a login that depends on those settings doesn't count.
        command.args(["--setting-sources", "", "auth", "status"]).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let mut process = Process::spawn(command, String::new()).await?;
        let mut lines = Vec::new();
        while let Some(line) = process.next_line().await?.filter(|_| lines.len() < MAX_LINES) {
            lines.push(line);
        }
        Ok(serde_json::from_str(&lines.concat())?)
    }
}
