//! An agent as one caller meets it: with the profile and the gate that were resolved for them.

use std::sync::Arc;

use super::admission::{Caller, Placement};
use super::principal::{Holder, Principal};
use super::reception::{Reception, Setup};
use crate::workspace::{AgentEntry, Config, ConfigError, Environment, Manifest, Name, PromptPart, Standing};

pub struct Agent {
    pub name: Name,
    pub caller: Caller,
    pub placement: Placement,
    pub principal: Arc<Principal>,
}

impl Agent {
    pub(super) fn new(
        reception: Arc<Reception>,
        setup: Arc<Setup>,
        caller: Caller,
        placement: Placement,
    ) -> Result<Self, ConfigError> {
        let (config, name) = (&setup.config, placement.agent.name.clone());
        let ceilings = [&config.charters[&name].ceiling, &config.profiles[&placement.profile.name].ceiling];
        let identity = config.manifest.agents[&name].identity.clone().unwrap_or_else(|| format!("agent:{name}"));
        let principal = Principal {
            name: name.to_string(),
            by: caller.by.clone(),
            gate: config.gates[&placement.gate.name].gate(&reception.station.workspace)?,
            tools: setup.tools.narrowed(|tool| ceilings.iter().all(|ceiling| ceiling.admits(tool))),
            standing: Arc::new(Standing::of_agent(&name, &config.sharing)),
            holder: Holder::Agent { caller: caller.clone(), identity, gate: placement.gate.name.clone() },
            reception,
            setup,
        };
        Ok(Self { name, caller, placement, principal: Arc::new(principal) })
    }

    pub fn manifest(&self) -> &Manifest {
        &self.config().manifest
    }

    pub fn entry(&self) -> &AgentEntry {
        &self.manifest().agents[&self.name]
    }

    pub fn env(&self) -> &Environment {
        &self.config().env
    }

    pub fn charter(&self) -> &PromptPart {
        &self.config().charters[&self.name]
    }

    pub fn profile(&self) -> &PromptPart {
        &self.config().profiles[&self.placement.profile.name]
    }

    /// What is amiss without stopping it.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.principal.gate_file().rules.warnings.iter().chain(&self.principal.setup.warnings)
    }

    /// The gate and profile are part of it, so nobody inherits what was read under other authority.
    pub fn conversation_key(&self, thread: &str) -> String {
        let Placement { space, profile, .. } = &self.placement;
        serde_json::json!([&self.name, space, thread, self.principal.gate_file().fingerprint(), &profile.name])
            .to_string()
    }

    fn config(&self) -> &Config {
        &self.principal.setup.config
    }
}
