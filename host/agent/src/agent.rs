//! An agent as one caller meets it: with the profile and the gate that were resolved for them.

use std::sync::Arc;

use access::NotebookUser;
use anyhow::Result;
use config::{AgentEntry, Config, Environment, GateFile, Manifest, Name, PromptPart};

use crate::admission::{Caller, Placement, Sender, TurnedAway, place};
use crate::principal::{Holder, Principal, Rules};
use crate::{Backend, LiveConfig, Setup};

pub struct Agent {
    pub name: Name,
    pub caller: Caller,
    pub placement: Placement,
    pub principal: Arc<Principal>,
}

impl Agent {
    pub(crate) fn new(live_config: Arc<LiveConfig>, setup: Arc<Setup>, caller: Caller) -> Result<Self> {
        let place_in = |config| place(config, &live_config.startup_role, &caller);
        let unaccepted = setup.unaccepted.as_ref().map(|config| anyhow::Ok((config, place_in(config)?))).transpose()?;
        let (config, placement) = match place_in(&setup.config) {
            Err(error) if unaccepted.is_some() && error.is::<TurnedAway>() => {
                Err(TurnedAway(format!("only what `sync` pulled admits {}; run `sync accept`", caller.sender)))?
            }
            placement => (&setup.config, placement?),
        };
        let placed = || [(config, &placement)].into_iter().chain(unaccepted.as_ref().map(|(config, it)| (*config, it)));

        let name = placement.agent.name.clone();
        let (own, role) = (&config.gates[&placement.gate.name], role_gate(config, &placement, &caller.sender));
        let limits = placed().flat_map(|(config, placement)| {
            [&config.gates[&placement.gate.name]].into_iter().chain(role_gate(config, placement, &caller.sender))
        });
        // Stored state may hold what was read, so it isn't shared with those whose role hides more.
        let label = role
            .map_or(placement.gate.name.to_string(), |_| format!("{}+{}", placement.gate.name, placement.role.name));
        let admits = |tool: &str| {
            placed().all(|(config, placement)| {
                config.charters[&placement.agent.name].tool_filter.admits(tool)
                    && config.profiles[&placement.profile.name].tool_filter.admits(tool)
            })
        };
        let Rules { gate, fingerprint, unaccepted_hooks } =
            Rules::combine(&live_config.backend.workspace, own, limits)?;
        let identity = config.manifest.agents[&name].identity.clone().unwrap_or_else(|| format!("agent:{name}"));
        let principal = Principal {
            name: name.to_string(),
            by: caller.by.clone(),
            tools: setup.tools.narrowed(|tool| admits(tool.name())),
            user: setup.user(|sharing| NotebookUser::of_agent(&name, sharing)),
            gate,
            fingerprint,
            gate_label: label,
            unaccepted_hooks,
            holder: Holder::Agent { caller: caller.clone(), identity, gate: placement.gate.name.clone() },
            live_config,
            setup: setup.clone(),
        };
        Ok(Self { name, caller, placement, principal: Arc::new(principal) })
    }

    /// Whose spending its turns are: their id in the roster, or else how they are known.
    pub fn person(&self) -> String {
        self.placement.person.clone().unwrap_or_else(|| self.caller.sender.to_string())
    }

    pub fn backend(&self) -> &Backend {
        &self.principal.live_config.backend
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
        serde_json::json!([&self.name, space, thread, &self.principal.fingerprint, &profile.name]).to_string()
    }

    fn config(&self) -> &Config {
        &self.principal.setup.config
    }
}

/// A schedule is the operator's own, and no person who holds a role.
fn role_gate<'a>(config: &'a Config, placement: &Placement, sender: &Sender) -> Option<&'a GateFile> {
    config.role_gates.get(&placement.role.name).filter(|_| !matches!(sender, Sender::Schedule(_)))
}
