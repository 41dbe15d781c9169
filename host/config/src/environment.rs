//! The host's environment, over the workspace's `.env`. No guest is ever given it.

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs, io};

use base::secrets;

/// What the built-in plugins and Claude Code log in with.
const CREDENTIALS: [&str; 8] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "EMAIL_PASSWORD",
    "OPENAI_API_KEY",
    "SLACK_APP_TOKEN",
    "SLACK_BOT_TOKEN",
    "TELEGRAM_BOT_TOKEN",
];

#[derive(Default)]
pub struct Environment {
    variables: HashMap<String, String>,
    /// What couldn't be read. The file may be another program's, so that stops only an executor.
    pub problem: Option<String>,
}

impl Environment {
    pub fn load(root: &Path) -> Self {
        let (mut variables, mut problem) = (HashMap::new(), None);
        let text = fs::read_to_string(root.join(".env")).unwrap_or_else(|error| {
            // A folder of this name is a Python virtual environment.
            if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::IsADirectory) {
                problem = Some(format!(".env: {error}"));
            }
            String::new()
        });
        for (number, entry) in (1..).zip(dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes())) {
            match entry {
                Ok((name, value)) => _ = variables.insert(name, value),
                // The parser's own message quotes the line, secret and all.
                Err(_) => {
                    _ = problem.get_or_insert(format!(
                        ".env: entry {number} is not NAME=value; put quotes around a value with spaces"
                    ))
                }
            }
        }
        let real =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        variables.extend(real.filter(|(_, value)| !value.is_empty()));
        Self { variables, problem }
    }

    /// Puts the credentials under the secret rule. `named` are the variables that the configuration takes some from.
    pub fn hold_secrets<'a>(&'a self, named: impl Iterator<Item = &'a str>) {
        // Another program's password may be a word such as `postgres`, which notes must be free to use.
        let is_others_secret = |name: &&str| {
            let is_random = |value: &str| {
                value.len() >= 12 && value.contains(char::is_numeric) && value.contains(char::is_alphabetic)
            };
            ["KEY", "PASSWORD", "SECRET", "TOKEN"].iter().any(|word| name.ends_with(word))
                && self.get(name).is_some_and(is_random)
        };
        let others = self.variables.keys().map(String::as_str).filter(is_others_secret);
        for name in named.chain(CREDENTIALS).chain(others) {
            self.get(name).into_iter().for_each(|value| secrets::hold(name, value));
        }
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}
