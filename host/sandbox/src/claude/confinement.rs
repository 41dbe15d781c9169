//! How the CLI is started with nothing of its own, and how the host checks that it was.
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
/// The first to honour `client_composed`.
const OLDEST_VERSION: [u32; 3] = [2, 1, 248];
pub const TOO_OLD: &str = "Claude Code is too old to be confined (it takes 2.1.248 or later); run `claude update`";

const FLAGS: &[&[&str]] = &[
    &["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"],
    &["--include-partial-messages"],
    // None of its own tools, and ours without a prompt: the gate does the judging.
    &["--tools", "", "--strict-mcp-config", "--allowedTools", "mcp__host", "--permission-mode", "dontAsk"],
    // None of the user's hooks, plugins or skills, and no messages from their other sessions.
    &["--setting-sources", "", "--restricted", "--disable-slash-commands"],
    &["--settings", r#"{"crossSessionInbound":"refuse"}"#],
    // A resumed session would otherwise keep its first system prompt.
    &["--system-prompt-snapshot", "off"],
];

const SWITCHES: [(&str, &str); 8] = [
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("ENABLE_CLAUDEAI_MCP_SERVERS", "false"),
    ("ENABLE_TOOL_SEARCH", "false"),
    // Its default is ten, even for a refused key.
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
        // The CLI fills the token in, so other users can't see it in the process list.
        let headers = json!({"Authorization": format!("Bearer ${{{TOKEN_VARIABLE}}}")});
        // The host's own limits end a slow call, so the CLI's is out of the way.
        let server = json!({"type": "http", "url": self.endpoint.url, "headers": headers, "timeout": i32::MAX});
        command.args(FLAGS.concat()).envs(SWITCHES).env(TOKEN_VARIABLE, &self.endpoint.token);
        command.arg("--mcp-config").arg(json!({"mcpServers": {SERVER: server}}).to_string());
        command.arg("--system-prompt-file").arg(self.system_file);
        command.arg("--max-turns").arg(self.steps.to_string());
        command.arg(if self.resume { "--resume" } else { "--session-id" }).arg(self.session.to_string());
        command.envs(self.model.map(|model| ("ANTHROPIC_MODEL", model)));
    }
}

/// The CLI acts on `@file` and `/command` unless the message is marked as composed, or ends in another block.
pub fn message(prompt: &str) -> String {
    let blocks = [prompt, "(end of message)"].map(|text| json!({"type": "text", "text": text}));
    json!({"type": "user", "message": {"role": "user", "content": blocks}, "client_composed": true}).to_string() + "\n"
}

/// Judges the event in which the CLI lists what it holds.
pub fn check(init: &Value, offered: &[ToolInfo]) -> Result<()> {
    let version = init["claude_code_version"].as_str().unwrap_or_default().split(['.', '-', ' ']);
    ensure!(version.map_while(|number| number.parse::<u32>().ok()).ge(OLDEST_VERSION), TOO_OLD);

    let Some(held) = init["tools"].as_array() else { bail!("Claude Code didn't list its tools, so it was stopped") };
    let held: BTreeSet<_> = held.iter().map(|tool| tool.as_str().unwrap_or("?").to_owned()).collect();
    let ours: BTreeSet<_> = offered.iter().map(|tool| format!("mcp__{SERVER}__{}", tool.name)).collect();
    let advice = "so it was stopped; check its managed settings, or use the `anthropic` executor";
    if let Some(foreign) = held.difference(&ours).next() {
        bail!("Claude Code holds the tool {foreign}, which the gate can't see, {advice}");
    }
    let servers = init["mcp_servers"].as_array().map(Vec::as_slice).unwrap_or_default();
    let is_connected = matches!(servers, [server] if server["name"] == SERVER && server["status"] == "connected");
    ensure!(is_connected && held == ours, "Claude Code didn't take OpenStation's tools, and only those, {advice}");
    Ok(())
}
