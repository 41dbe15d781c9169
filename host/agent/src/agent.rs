//! An agent, with the profile and the gate that were chosen for one caller.

use std::sync::Arc;

use access::NotebookUser;
use anyhow::Result;
use config::{AgentEntry, Config, Environment, GateFile, Manifest, Name, PromptPart};

use crate::admission::{Caller, Placement, Sender, TurnedAway, place};
use crate::principal::{CombinedGates, Principal, PrincipalKind};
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
        let unaccepted = match &setup.unaccepted {
            Some(config) => Some((config, place_in(config)?)),
            None => None,
        };
        let (config, placement) = match place_in(&setup.config) {
            Err(error) if unaccepted.is_some() && error.is::<TurnedAway>() => {
                Err(TurnedAway(format!("only what `sync` pulled admits {}; run `sync accept`", caller.sender)))?
            }
            placement => (&setup.config, placement?),
        };
        // The caller is limited by both the accepted configuration and any unaccepted one.
        let placements =
            || [(config, &placement)].into_iter().chain(unaccepted.as_ref().map(|(config, it)| (*config, it)));

        let name = placement.agent.name.clone();
        let own_gate = &config.gates[&placement.gate.name];
        let limits = placements().flat_map(|(config, placement)| {
            [&config.gates[&placement.gate.name]].into_iter().chain(role_gate(config, placement, &caller.sender))
        });
        // A plugin's stored state may hold text that it read, so a role with its own gate gets separate state.
        let gate_label = match role_gate(config, &placement, &caller.sender) {
            Some(_) => format!("{}+{}", placement.gate.name, placement.role.name),
            None => placement.gate.name.to_string(),
        };
        let admits = |tool: &str| {
            placements().all(|(config, placement)| {
                config.charters[&placement.agent.name].tool_filter.admits(tool)
                    && config.profiles[&placement.profile.name].tool_filter.admits(tool)
            })
        };
        let CombinedGates { gate, fingerprint, unaccepted_hooks } =
            CombinedGates::combine(&live_config.backend.workspace, own_gate, limits)?;
        let identity = config.manifest.agents[&name].identity.clone().unwrap_or_else(|| format!("agent:{name}"));
        let principal = Principal {
            name: name.to_string(),
            by: caller.by.clone(),
            tools: setup.tools.filtered(|tool| admits(tool.name())),
            user: setup.notebook_user(|sharing| NotebookUser::of_agent(&name, sharing)),
            gate,
            fingerprint,
            gate_label,
            unaccepted_hooks,
            kind: PrincipalKind::Agent { caller: caller.clone(), identity, gate: placement.gate.name.clone() },
            live_config,
            setup: setup.clone(),
        };
        Ok(Self { name, caller, placement, principal: Arc::new(principal) })
    }

    /// The person whom this agent's turns are charged to: the caller's id in the roster, or else the sender's name.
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

    /// Problems in the configuration that don't stop the agent from running.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.principal.gate_file().rules.warnings.iter().chain(&self.principal.setup.warnings)
    }

    /// The key that a conversation is stored under. It includes the gate and the profile, so that nobody resumes a
    /// conversation which holds text that was read with other permissions.
    pub fn conversation_key(&self, thread: &str) -> String {
        let Placement { space, profile, .. } = &self.placement;
        serde_json::json!([&self.name, space, thread, &self.principal.fingerprint, &profile.name]).to_string()
    }

    fn config(&self) -> &Config {
        &self.principal.setup.config
    }
}

/// Returns the gate of the sender's role, if the role has one. A schedule acts for the operator, so no role limits it.
fn role_gate<'a>(config: &'a Config, placement: &Placement, sender: &Sender) -> Option<&'a GateFile> {
    config.role_gates.get(&placement.role.name).filter(|_| !matches!(sender, Sender::Schedule(_)))
}
