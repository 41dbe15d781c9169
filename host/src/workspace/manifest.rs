//! `.openstation/openstation.yaml`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;

use super::grant::Capabilities;
use super::{ConfigError, Name, Workspace};
use crate::suggest::did_you_mean;

pub const MANIFEST: &str = ".openstation/openstation.yaml";

pub type Settings = serde_json::Map<String, serde_json::Value>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Manifest {
    #[serde(default = "yes")]
    pub auto_commit: bool,
    pub agents: IndexMap<Name, AgentEntry>,
    #[serde(default)]
    pub plugins: IndexMap<Name, PluginEntry>,
    #[serde(default)]
    pub limits: Limits,
}

fn yes() -> bool {
    true
}

#[derive(Deserialize, Default, Clone)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AgentEntry {
    pub identity: Option<String>,
    pub default: bool,
    pub executor: Option<Name>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub profile: Option<Name>,
    pub claude_settings: Option<Name>,
}

#[derive(Deserialize, Default, Clone)]
#[serde(default, deny_unknown_fields)]
pub struct PluginEntry {
    /// The folder that holds its `plugin.yaml`. A built-in plugin has none.
    pub path: Option<PathBuf>,
    pub settings: Settings,
    pub grant: Option<Capabilities>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    tool_seconds: NonZeroU32,
    turn_seconds: NonZeroU32,
    memory_mb: NonZeroU32,
    pub steps: NonZeroU32,
    pub history_turns: u32,
    pub claude_processes: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        let positive = |number| NonZeroU32::new(number).expect("no default is zero");
        Self {
            tool_seconds: positive(30),
            turn_seconds: positive(900),
            memory_mb: positive(256),
            steps: positive(25),
            history_turns: 50,
            claude_processes: positive(4),
        }
    }
}

impl Limits {
    pub fn tool_time(&self) -> Duration {
        Duration::from_secs(self.tool_seconds.get().into())
    }

    pub fn turn_time(&self) -> Duration {
        Duration::from_secs(self.turn_seconds.get().into())
    }

    pub fn memory_bytes(&self) -> usize {
        (self.memory_mb.get() as usize).saturating_mul(1 << 20)
    }
}

impl Manifest {
    pub fn load(workspace: &Workspace) -> Result<Self, ConfigError> {
        let text = workspace.config_text(MANIFEST, "run `init` to create it")?;
        let manifest: Self = super::yaml::parse(&text).map_err(|cause| ConfigError::in_file(MANIFEST, cause))?;
        let defaults: Vec<_> =
            manifest.agents.iter().filter(|(_, agent)| agent.default).map(|(name, _)| &**name).collect();
        match defaults.len() {
            _ if manifest.agents.is_empty() => Err(ConfigError::in_file(MANIFEST, "`agents` is empty; add one")),
            0 | 1 => Ok(manifest),
            _ => Err(ConfigError::in_file(
                MANIFEST,
                format!("{} all have `default: true`; keep one", defaults.join(", ")),
            )),
        }
    }

    /// A built-in plugin needs no entry.
    pub fn plugin(&self, name: &str) -> PluginEntry {
        name.parse::<Name>().ok().and_then(|name| self.plugins.get(&name).cloned()).unwrap_or_default()
    }

    /// The agent named, or else the default or only one.
    pub fn agent(&self, wanted: Option<&str>) -> Result<(&Name, &AgentEntry), ConfigError> {
        let is_chosen = |(name, agent): &(&Name, &AgentEntry)| match wanted {
            Some(wanted) => &***name == wanted,
            None => agent.default || self.agents.len() == 1,
        };
        self.agents.iter().find(is_chosen).ok_or_else(|| {
            let problem = match wanted {
                Some(name) => {
                    format!("there is no agent `{name}`{}", did_you_mean(name, self.agents.keys().map(|name| &**name)))
                }
                None => "no agent has `default: true`; set it on one, or pass --agent".into(),
            };
            ConfigError::in_file(MANIFEST, problem)
        })
    }
}
