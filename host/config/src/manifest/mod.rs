//! The manifest, `.openstation/openstation.yaml`, which declares agents, plugins, limits, schedules and budgets.

pub mod budget;
pub mod price;
pub mod schedule;
pub mod serving;
pub mod zone;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use base::suggest::did_you_mean;
use gate::Effect;
use indexmap::IndexMap;
use jiff::{Timestamp, ZonedDateTime};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer};

use crate::manifest::serving::Serving;
use crate::manifest::zone::Zone;
use crate::name::Id;
use crate::space::{CONNECTORS, Space, SpaceType};
use crate::{Budget, Capabilities, ConfigError, McpServer, Name, Prices, Schedule};

pub const MANIFEST: &str = ".openstation/openstation.yaml";

pub type Settings = serde_json::Map<String, serde_json::Value>;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(extend("required" = ["agents"])))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "`agents`, with each agent under its name")]
pub struct Manifest {
    /// Commit each turn that changes `okf/`.
    pub auto_commit: bool,
    pub agents: IndexMap<Name, AgentEntry>,
    pub plugins: IndexMap<Name, PluginEntry>,
    pub limits: Limits,
    /// Prompts that `serve` sends to an agent at set times.
    pub schedules: IndexMap<Name, Schedule>,
    pub serve: Serving,
    /// An IANA time zone, such as `Europe/Paris`. The default is the machine's.
    pub timezone: Option<Zone>,
    /// Caps on what agents' models may use.
    pub budgets: Vec<Budget>,
    /// What each model costs, by the model's name.
    pub prices: Prices,
}

impl Default for Manifest {
    fn default() -> Self {
        let (agents, plugins, limits, schedules, serve, timezone, budgets, prices) = Default::default();
        Self { auto_commit: true, agents, plugins, limits, schedules, serve, timezone, budgets, prices }
    }
}

#[derive(Deserialize, Default, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "an agent's keys, such as `executor`")]
pub struct AgentEntry {
    /// The name that git commits give for this agent.
    pub identity: Option<String>,
    /// Send this agent the messages that no channel matches.
    pub default: bool,
    pub executor: Option<Name>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    /// The variable that holds the key for `baseUrl`.
    pub api_key_env: Option<String>,
    /// Settings for this agent's executor. They override the executor's settings under `plugins`.
    pub settings: Settings,
    pub profile: Option<Name>,
    /// The label of its gate. The default is its name.
    pub claude_settings: Option<Name>,
    /// The roles that `gates write` makes its gate from.
    pub roles: Vec<Name>,
    /// The required roles that it doesn't hold, each with the reason.
    pub exempt: IndexMap<Name, Option<String>>,
    allow: Vec<String>,
    ask: Vec<String>,
    deny: Vec<String>,
    /// The spaces where it answers.
    pub channels: Vec<Channel>,
}

impl AgentEntry {
    pub fn rules(&self, effect: Effect) -> &[String] {
        match effect {
            Effect::Allow => &self.allow,
            Effect::Ask => &self.ask,
            Effect::Deny => &self.deny,
        }
    }

    pub fn declares_gate(&self) -> bool {
        !self.roles.is_empty() || Effect::ALL.iter().any(|effect| !self.rules(*effect).is_empty())
    }

    pub fn gate_label<'a>(&'a self, name: &'a Name) -> &'a Name {
        self.claude_settings.as_ref().unwrap_or(name)
    }
}

#[derive(Deserialize, Default, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    default,
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a channel's keys, such as `connector` or `id`"
)]
pub struct Channel {
    /// `slack`, `telegram`, `email`, `cli`, or a connector plugin's name.
    #[serde(deserialize_with = "never_blank")]
    pub connector: Option<String>,
    #[serde(rename = "type", deserialize_with = "in_any_case")]
    pub kind: Option<SpaceType>,
    #[serde(deserialize_with = "never_blank")]
    pub id: Option<Id>,
    /// The person roles that it admits. Without the key, it admits every role.
    #[serde(deserialize_with = "never_blank")]
    pub roles: Option<Vec<Name>>,
    pub profile: Option<Name>,
    /// The label of the gate that applies here.
    #[serde(deserialize_with = "never_blank")]
    pub claude_settings: Option<Name>,
}

/// Deserializes an optional key, but rejects a blank value. Use it where leaving the key out widens access, so that a
/// value left blank by mistake doesn't do the same.
pub fn never_blank<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Deserializes a keyword in any letter case. Like `never_blank`, it rejects a blank value.
pub fn in_any_case<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    never_blank(String::deserialize(deserializer)?.trim().to_lowercase().into_deserializer())
}

impl Channel {
    pub fn pattern(&self) -> Space {
        Space { connector: self.connector.clone(), kind: self.kind, id: self.id.as_ref().map(|id| id.0.clone()) }
    }
}

#[derive(Deserialize, Default, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct PluginEntry {
    /// A folder with a `plugin.yaml`, or a `.wasm` file. The plugin is reloaded when it changes. Leave this out for a
    /// plugin that is built in or pinned in `plugins.lock`.
    pub path: Option<PathBuf>,
    pub settings: Settings,
    pub grant: Option<Capabilities>,
    /// The outside MCP server that the tools come from, in place of a component.
    pub mcp: Option<McpServer>,
    /// The plugin's tools that may send without an approval, even after a conversation has read text from outside.
    pub safe: Vec<String>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    tool_seconds: NonZeroU32,
    turn_seconds: NonZeroU32,
    memory_mb: NonZeroU32,
    journal_mb: NonZeroU32,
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
            journal_mb: positive(200),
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

    pub fn journal_bytes(&self) -> u64 {
        u64::from(self.journal_mb.get()) * 1_000_000
    }

    pub fn memory_bytes(&self) -> usize {
        (self.memory_mb.get() as usize).saturating_mul(1 << 20)
    }
}

impl Manifest {
    /// The current time in the workspace's time zone.
    pub fn now(&self) -> ZonedDateTime {
        Timestamp::now().to_zoned_datetime(Zone::or_system(self.timezone.as_ref()))
    }

    /// Returns a plugin's entry, or an empty one if it has none. A built-in plugin needs no entry.
    pub fn plugin(&self, name: &str) -> PluginEntry {
        self.plugins.get(name).cloned().unwrap_or_default()
    }

    /// The variables that agents' keys and plugins' secrets come from.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        let granted = self.plugins.values().flat_map(|plugin| &plugin.grant).flat_map(|grant| &grant.secrets);
        let keys = self.agents.values().filter_map(|agent| agent.api_key_env.as_deref());
        let of_servers = self.servers().flat_map(|(_, server)| [&server.token_env, &server.client_secret_env]);
        granted.map(|secret| &secret.env).chain(of_servers).filter_map(Option::as_deref).chain(keys)
    }

    pub fn servers(&self) -> impl Iterator<Item = (&Name, &McpServer)> {
        self.plugins.iter().filter_map(|(name, entry)| Some((name, entry.mcp.as_ref()?)))
    }

    /// Checks that a connector exists. A channel with a misspelt connector would never match, so its restrictions would
    /// never apply.
    pub fn check_connector(&self, typed: &str) -> Result<(), String> {
        let installed = self.plugins.keys().map(|name| &**name);
        let known: Vec<_> = CONNECTORS.into_iter().chain(installed).collect();
        match known.contains(&&*typed.to_lowercase()) {
            true => Ok(()),
            false => Err(format!("there is no connector `{typed}`{}", did_you_mean(typed, known))),
        }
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
