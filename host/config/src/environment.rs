//! Environment variables, from the process and from the workspace's `.env`.
//!
//! The process's variables take precedence. No plugin or script is ever given the environment.

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs, io};

use base::secrets;

/// The variables that hold the credentials of the built-in plugins and of Claude Code.
const CREDENTIALS: [&str; 9] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "EMAIL_OAUTH_CLIENT_SECRET",
    "EMAIL_PASSWORD",
    "OPENAI_API_KEY",
    "SLACK_APP_TOKEN",
    "SLACK_BOT_TOKEN",
    "TELEGRAM_BOT_TOKEN",
];

#[derive(Default)]
pub struct Environment {
    variables: HashMap<String, String>,
    /// Why `.env` couldn't be read in full. The file may belong to another program, so this doesn't fail the load. It
    /// stops only executors and connectors.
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
                // The parser's own message is dropped, because it quotes the line and so could reveal a secret.
                Err(_) => {
                    _ = problem.get_or_insert(format!(
                        ".env: entry {number} is not NAME=value; put quotes around a value with spaces"
                    ))
                }
            }
        }
        let from_process =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        variables.extend(from_process.filter(|(_, value)| !value.is_empty()));
        Self { variables, problem }
    }

    /// Registers the credentials for redaction. `named` lists the variables that the configuration reads secrets from.
    pub fn hold_secrets<'a>(&'a self, named: impl Iterator<Item = &'a str>) {
        // Another program's secret is registered only if it looks random. Its password may be a word such as
        // `postgres`, which notes must be free to use.
        let is_other_programs_secret = |name: &&str| {
            let is_random = |value: &str| {
                value.len() >= 12 && value.contains(char::is_numeric) && value.contains(char::is_alphabetic)
            };
            ["KEY", "PASSWORD", "SECRET", "TOKEN"].iter().any(|word| name.ends_with(word))
                && self.get(name).is_some_and(is_random)
        };
        let others = self.variables.keys().map(String::as_str).filter(is_other_programs_secret);
        for name in named.chain(CREDENTIALS).chain(others) {
            if let Some(value) = self.get(name) {
                secrets::hold(name, value);
            }
        }
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}
