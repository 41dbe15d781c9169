//! An outside MCP server's entry under `plugins`, and the file that pins its tools.

use formats::yaml::Source;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ConfigError, Origin, PluginEntry, Slot, Workspace};

#[derive(Deserialize, Serialize, Default, Clone, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a server's keys, such as `url`")]
pub struct McpServer {
    /// The server's streamable HTTP endpoint.
    pub url: String,
    /// The variable that holds its token. Without it, the server may ask for an OAuth sign-in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_env: Option<String>,
    /// Where that token goes: `bearer`, which is the default, `header:NAME` or `query:KEY`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub token_slot: Option<Slot>,
    /// The id of an OAuth client that was registered by hand, or the address of a client's metadata document.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// The variable that holds that client's secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_secret_env: Option<String>,
    /// The port on 127.0.0.1 that a sign-in returns to. The default is any free one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callback_port: Option<u16>,
}

impl McpServer {
    /// Returns the scheme, host and port, which can be shown. The rest of the address may hold a key.
    pub fn origin(&self) -> Result<Origin, String> {
        Origin::parse_url(&self.url)
            .map_err(|_| "it is not an address like https://mcp.example.com/mcp, with no user or password".into())
    }
}

impl PluginEntry {
    pub(crate) fn check_server(&self, name: &str, source: &mut Source) {
        let Some(server) = &self.mcp else { return };
        if let Err(problem) = server.origin() {
            source.report(format!("plugins.{name}.mcp.url"), problem);
        }
        if self.path.is_some() || self.grant.is_some() || !self.settings.is_empty() {
            let problem = "an MCP server takes no `path`, `grant` or `settings`, since it runs elsewhere; remove them";
            source.report(format!("plugins.{name}"), problem);
        }
    }
}

/// The tools that the operator accepted, as the server at `url` described them.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PinnedTools {
    pub url: String,
    pub tools: Vec<Value>,
}

impl PinnedTools {
    pub fn file(plugin: &str) -> String {
        format!(".openstation/servers/{plugin}.json")
    }

    pub fn load(workspace: &Workspace, plugin: &str) -> Result<Option<Self>, ConfigError> {
        let file = Self::file(plugin);
        let damaged = |cause| ConfigError::in_file(&file, format!("{cause}; restore it from git, or delete it"));
        workspace.optional_config_text(&file)?.map(|text| serde_json::from_str(&text).map_err(damaged)).transpose()
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }
}
