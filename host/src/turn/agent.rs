//! An agent, put together from the workspace's configuration as it is now.

use std::sync::Arc;

use super::toolbox::Toolbox;
use super::{Observer, Station};
use crate::gate::Gate;
use crate::workspace::{AgentEntry, ConfigError, Document, Environment, Fields, Manifest, Name, Workspace, load_gate};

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

        let charter = read_charter(workspace, &name);
        let advice = format!("`{profile_name}` can't be used without a profile; write one, or choose another role");
        let profile = read_part(workspace, &format!(".openstation/profiles/{profile_name}.md"), &advice);
        let ((charter, charter_fields), (profile, profile_fields), gate, env) =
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
        tools.narrow(&charter_fields);
        tools.narrow(&profile_fields);
        let (role, gate) = (selection.role.clone(), Arc::new(gate));
        Ok(Self { name, entry, manifest, env, role, profile_name, charter, profile, gate_label, gate, tools, warnings })
    }

    pub fn identity(&self) -> String {
        self.entry.identity.clone().unwrap_or_else(|| format!("agent:{}", self.name))
    }

    /// The gate and profile are part of it, so nobody inherits what was read under other authority.
    pub fn conversation_key(&self, space: &str, thread: &str) -> String {
        serde_json::json!([&*self.name, space, thread, self.gate.fingerprint(), &*self.profile_name]).to_string()
    }
}

fn read_charter(workspace: &Workspace, name: &Name) -> Result<(String, Fields), ConfigError> {
    let file = format!(".claude/agents/{name}.md");
    match read_part(workspace, &file, "it is the agent's charter; write one that says what the agent is for")? {
        (body, _) if body.is_empty() => {
            Err(ConfigError::in_file(file, "the charter is empty; say what the agent is for"))
        }
        charter => Ok(charter),
    }
}

fn read_part(workspace: &Workspace, file: &str, advice: &str) -> Result<(String, Fields), ConfigError> {
    let text = workspace.config_text(file, advice)?;
    let document = Document::split(&text);
    Ok((document.body.trim().into(), document.loose_fields()))
}
