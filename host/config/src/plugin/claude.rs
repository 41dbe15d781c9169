//! Finds the user's Claude Code CLI, and picks the few environment variables that it is given.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::Environment;

const CREDENTIALS: [&str; 3] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];
/// The variables that Claude Code needs to find its login and reach the API.
const OTHER_VARIABLES: &str = "HOME USER LOGNAME PATH LANG TMPDIR CLAUDE_CONFIG_DIR ANTHROPIC_BASE_URL \
    HTTPS_PROXY https_proxy NODE_EXTRA_CA_CERTS SSL_CERT_FILE";

/// It has no `Debug`, since it holds credentials.
pub struct ClaudeInstall {
    program: Option<PathBuf>,
    pub variables: Vec<(&'static str, String)>,
}

impl ClaudeInstall {
    pub fn find(env: &Environment) -> Self {
        let is_program =
            |file: &PathBuf| file.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0);
        let folders = std::env::split_paths(env.get("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute());
        let program = folders.map(|folder| folder.join("claude")).find(is_program);

        let names = CREDENTIALS.into_iter().chain(OTHER_VARIABLES.split_whitespace());
        let mut variables: Vec<_> = names.filter_map(|name| Some((name, env.get(name)?.to_owned()))).collect();
        // The host's tools are served on loopback, which a proxy must never see.
        let direct = env.get("NO_PROXY").or(env.get("no_proxy")).into_iter().chain(["127.0.0.1"]).collect::<Vec<_>>();
        variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, direct.join(","))));
        Self { program, variables }
    }

    pub fn program(&self) -> Result<&Path, &'static str> {
        let advice = "Claude Code is not installed, or `claude` is not on PATH; \
            install it with `npm install -g @anthropic-ai/claude-code`, then run `claude auth login`";
        self.program.as_deref().ok_or(advice)
    }

    pub fn credentials(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().filter(|(name, _)| CREDENTIALS.contains(name)).map(|(_, value)| value.as_str())
    }
}
