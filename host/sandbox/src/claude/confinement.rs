//! Starts the Claude Code CLI without its own tools or settings, and checks that it has only the host's tools.
//!
//! Nothing that a plugin or a person wrote goes on the command line.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use mcp::{Loopback, ToolInfo};
use serde_json::{Value, json};
use tokio::process::Command;
use uuid::Uuid;

const SERVER: &str = "host";
const TOKEN_VARIABLE: &str = "OPENSTATION_MCP_TOKEN";
/// The first version of the CLI that honours `client_composed`.
const OLDEST_VERSION: [u32; 3] = [2, 1, 248];
pub const TOO_OLD: &str = "Claude Code is too old to be confined (it takes 2.1.248 or later); run `claude update`";

const FLAGS: &[&[&str]] = &[
    &["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"],
    &["--include-partial-messages"],
    // Disable the CLI's own tools, and allow the host's without a prompt, since the gate checks those.
    &["--tools", "", "--strict-mcp-config", "--allowedTools", "mcp__host", "--permission-mode", "dontAsk"],
    // Ignore the user's hooks, plugins and skills, and messages from their other sessions.
    &["--setting-sources", "", "--restricted", "--disable-slash-commands"],
    &["--settings", r#"{"crossSessionInbound":"refuse"}"#],
    // A resumed session would otherwise keep its first system prompt.
    &["--system-prompt-snapshot", "off"],
];

const VARIABLES: [(&str, &str); 8] = [
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("ENABLE_CLAUDEAI_MCP_SERVERS", "false"),
    ("ENABLE_TOOL_SEARCH", "false"),
    // By default the CLI retries ten times, even if the key was refused.
    ("CLAUDE_CODE_MAX_RETRIES", "3"),
    ("CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT", "0"),
];

pub struct Invocation<'a> {
    pub endpoint: &'a Loopback,
    pub system_file: &'a Path,
    pub session: Uuid,
    pub resume: bool,
    pub model: Option<&'a str>,
    pub steps: u32,
}

impl Invocation<'_> {
    pub fn apply_to(&self, command: &mut Command) {
        // The CLI reads the token from the environment, so other users can't see it in the process list.
        let headers = json!({"Authorization": format!("Bearer ${{{TOKEN_VARIABLE}}}")});
        // The host's own limits end a slow call, so the CLI's timeout is set as high as it goes.
        let server = json!({"type": "http", "url": self.endpoint.url, "headers": headers, "timeout": i32::MAX});
        command.args(FLAGS.concat()).envs(VARIABLES).env(TOKEN_VARIABLE, &self.endpoint.token);
        command.arg("--mcp-config").arg(json!({"mcpServers": {SERVER: server}}).to_string());
        command.arg("--system-prompt-file").arg(self.system_file);
        command.arg("--max-turns").arg(self.steps.to_string());
        command.arg(if self.resume { "--resume" } else { "--session-id" }).arg(self.session.to_string());
        command.envs(self.model.map(|model| ("ANTHROPIC_MODEL", model)));
    }
}

/// Encodes `prompt` as a line of input. The CLI acts on `@file` and `/command` unless the message is marked as composed
/// or ends in another block, so this does both.
pub fn message(prompt: &str) -> String {
    let blocks = [prompt, "(end of message)"].map(|text| json!({"type": "text", "text": text}));
    json!({"type": "user", "message": {"role": "user", "content": blocks}, "client_composed": true}).to_string() + "\n"
}

/// Checks the CLI's `init` event: the CLI must be recent enough, and have exactly the `offered` tools.
pub fn check(init: &Value, offered: &[ToolInfo]) -> Result<()> {
    let version = init["claude_code_version"].as_str().unwrap_or_default().split(['.', '-', ' ']);
    ensure!(version.map_while(|number| number.parse::<u32>().ok()).ge(OLDEST_VERSION), TOO_OLD);

    let Some(listed) = init["tools"].as_array() else { bail!("Claude Code didn't list its tools, so it was stopped") };
    let listed: BTreeSet<_> = listed.iter().map(|tool| tool.as_str().unwrap_or("?").to_owned()).collect();
    let expected: BTreeSet<_> = offered.iter().map(|tool| format!("mcp__{SERVER}__{}", tool.name)).collect();
    let advice = "so it was stopped; check its managed settings, or use the `anthropic` executor";
    if let Some(foreign) = listed.difference(&expected).next() {
        bail!("Claude Code holds the tool {foreign}, which the gate can't see, {advice}");
    }
    let servers = init["mcp_servers"].as_array().map(Vec::as_slice).unwrap_or_default();
    let is_connected = matches!(servers, [server] if server["name"] == SERVER && server["status"] == "connected");
    ensure!(
        is_connected && listed == expected,
        "Claude Code didn't take OpenStation's tools, and only those, {advice}"
    );
    Ok(())
}
