//! An agent, put together from the workspace's configuration as it is now.

use std::sync::Arc;

use super::toolbox::Toolbox;
use super::{Observer, Station};
use crate::gate::Gate;
use crate::mcp::ToolInfo;
use crate::workspace::{AgentEntry, ConfigError, Environment, Manifest, Name, PromptPart, load_gate};

/// What the command line says about who is acting.
#[derive(Clone)]
pub struct Selection {
    pub agent: Option<String>,
    /// Names the profile, unless the agent names its own.
    pub role: Name,
}

pub struct Agent {
    pub name: Name,
    pub entry: AgentEntry,
    pub manifest: Manifest,
    pub env: Environment,
    pub role: Name,
    pub profile_name: Name,
    pub charter: String,
    pub profile: String,
    pub gate_label: Name,
    pub gate: Arc<Gate>,
    pub tools: Toolbox,
    /// What is amiss without stopping the agent.
    pub warnings: Vec<String>,
}

impl Agent {
    pub async fn load(
        station: &Station,
        selection: &Selection,
        observer: &Arc<dyn Observer>,
    ) -> Result<Self, ConfigError> {
        let workspace = &station.workspace;
        let manifest = Manifest::load(workspace)?;
        let (name, entry) =
            manifest.agent(selection.agent.as_deref()).map(|(name, entry)| (name.clone(), entry.clone()))?;
        let profile_name = entry.profile.clone().unwrap_or(selection.role.clone());
        let gate_label = entry.claude_settings.clone().unwrap_or(name.clone());

        let (charter, profile) = (PromptPart::charter(workspace, &name), PromptPart::profile(workspace, &profile_name));
        let (charter, profile, gate, env) =
            match (charter, profile, load_gate(workspace, &gate_label), Environment::load(workspace.root())) {
                (Ok(charter), Ok(profile), Ok(gate), Ok(env)) => (charter, profile, gate, env),
                (a, b, c, d) => {
                    let errors = [a.err(), b.err(), c.err(), d.err()].into_iter().flatten();
                    return Err(ConfigError(errors.flat_map(|error| error.0).collect()));
                }
            };

        let mut warnings = gate.warnings.clone();
        warnings.extend(station.sandbox.cache_folder().err());
        let mut tools = Toolbox::load(station, &manifest, &env, observer, &mut warnings).await?;
        tools.narrow(&charter.ceiling);
        tools.narrow(&profile.ceiling);
        let (charter, profile) = (charter.text, profile.text);
        let (role, gate) = (selection.role.clone(), Arc::new(gate));
        Ok(Self { name, entry, manifest, env, role, profile_name, charter, profile, gate_label, gate, tools, warnings })
    }

    pub fn offered_tools(&self) -> impl Iterator<Item = &ToolInfo> {
        self.tools.offered(&self.gate).map(|tool| &tool.info)
    }

    pub fn identity(&self) -> String {
        self.entry.identity.clone().unwrap_or_else(|| format!("agent:{}", self.name))
    }

    /// The gate and profile are part of it, so nobody inherits what was read under other authority.
    pub fn conversation_key(&self, space: &str, thread: &str) -> String {
        serde_json::json!([&*self.name, space, thread, self.gate.fingerprint(), &*self.profile_name]).to_string()
    }
}
