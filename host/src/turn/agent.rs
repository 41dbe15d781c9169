//! An agent as one caller meets it: with the profile and the gate that were resolved for them.

use std::sync::Arc;

use super::admission::{Caller, Placement};
use super::reception::{Reception, Setup};
use super::toolbox::Toolbox;
use crate::gate::Gate;
use crate::mcp::ToolInfo;
use crate::workspace::{AgentEntry, ConfigError, Environment, GateFile, Manifest, Name, PromptPart};

pub struct Agent {
    pub name: Name,
    pub caller: Caller,
    pub placement: Placement,
    pub gate: Arc<Gate>,
    pub tools: Toolbox,
    pub(super) reception: Arc<Reception>,
    setup: Arc<Setup>,
}

impl Agent {
    pub(super) fn new(
        reception: Arc<Reception>,
        setup: Arc<Setup>,
        caller: Caller,
        placement: Placement,
    ) -> Result<Self, ConfigError> {
        let gate = setup.config.gates[&placement.gate.name].gate(&reception.station.workspace)?;
        let (name, tools) = (placement.agent.name.clone(), setup.tools.clone());
        let mut agent = Self { name, caller, placement, gate, tools, reception, setup };
        agent.tools = agent.tools.narrowed(&agent.charter().ceiling).narrowed(&agent.profile().ceiling);
        Ok(agent)
    }

    pub fn manifest(&self) -> &Manifest {
        &self.setup.config.manifest
    }

    pub fn entry(&self) -> &AgentEntry {
        &self.manifest().agents[&self.name]
    }

    pub fn env(&self) -> &Environment {
        &self.setup.config.env
    }

    pub fn charter(&self) -> &PromptPart {
        &self.setup.config.charters[&self.name]
    }

    pub fn profile(&self) -> &PromptPart {
        &self.setup.config.profiles[&self.placement.profile.name]
    }

    pub fn gate_file(&self) -> &GateFile {
        &self.setup.config.gates[&self.placement.gate.name]
    }

    /// What is amiss without stopping it.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.gate_file().rules.warnings.iter().chain(&self.setup.warnings)
    }

    pub fn offered_tools(&self) -> impl Iterator<Item = &ToolInfo> {
        self.tools.offered(&self.gate).map(|tool| &tool.info)
    }

    pub fn identity(&self) -> String {
        self.entry().identity.clone().unwrap_or_else(|| format!("agent:{}", self.name))
    }

    /// The gate and profile are part of it, so nobody inherits what was read under other authority.
    pub fn conversation_key(&self, thread: &str) -> String {
        let Placement { space, profile, .. } = &self.placement;
        serde_json::json!([&self.name, space, thread, self.gate_file().fingerprint(), &profile.name]).to_string()
    }
}
