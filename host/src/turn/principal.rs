//! Whoever tool calls are made as: a resident agent for one caller, or an outside actor with a token.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;

use super::admission::Caller;
use super::toolbox::Toolbox;
use super::{Reception, Setup};
use crate::failure::Failure;
use crate::gate::{Gate, Hook, writes};
use crate::mcp::ToolInfo;
use crate::notebook_api::{Need, need_of};
use crate::record::{Author, Generated, Rights};
use crate::state::Token;
use crate::workspace::{Authority, Config, GateFile, Manifest, Name, Standing, View, Workspace};

pub struct Principal {
    pub name: String,
    /// How the log names whoever asked.
    pub by: String,
    pub gate: Arc<Gate>,
    /// Equal for callers under the same rules.
    pub fingerprint: String,
    /// What plugins' stored state is kept under.
    pub gate_label: String,
    /// Pulled hooks, which don't run until they are accepted, and meanwhile refuse all that they would see.
    pub(super) unaccepted_hooks: Vec<Hook>,
    pub tools: Toolbox,
    pub standing: Arc<Standing>,
    pub(super) holder: Holder,
    pub(super) reception: Arc<Reception>,
    pub(super) setup: Arc<Setup>,
}

pub(super) enum Holder {
    Agent { caller: Caller, identity: String, gate: Name },
    Actor { token: Token, client_version: String, gate: Option<Name> },
}

/// What a caller's own gate and the limits on it add up to.
pub(super) struct Rules {
    pub gate: Arc<Gate>,
    pub fingerprint: String,
    pub unaccepted_hooks: Vec<Hook>,
}

impl Rules {
    pub fn combine<'a>(
        workspace: &Workspace,
        own: &GateFile,
        limits: impl Iterator<Item = &'a GateFile>,
    ) -> Result<Self> {
        let (mut gate, mut fingerprints) = (own.gate(workspace)?, IndexSet::from([own.fingerprint()]));
        let mut unaccepted_hooks = Vec::new();
        for limit in limits.filter(|limit| !std::ptr::eq(*limit, own) && fingerprints.insert(limit.fingerprint())) {
            gate = Arc::new(gate.within(&*limit.gate(workspace)?));
            unaccepted_hooks.extend(limit.hooks_beyond(own).cloned());
        }
        Ok(Self { gate, fingerprint: Vec::from_iter(fingerprints).join("+"), unaccepted_hooks })
    }
}

impl Principal {
    /// The token alone says who it is. The client's version is its own word, and only labels its notes.
    pub fn of_actor(reception: &Arc<Reception>, token: Token, client_version: String) -> Result<Arc<Self>> {
        let setup = reception.setup();
        let label_in = |config: &Config| config.sharing.actor(&token.actor).and_then(|it| it.gate.clone());
        let (standing, label) = (setup.standing(|it| Standing::of_actor(&token.actor, it)), label_in(&setup.config));
        let has_gates_tools = setup.configs().all(|config| label_in(config).is_some()) && standing.has(Need::Read);
        let limits = setup.unaccepted.iter().map(|config| &config.actor_gates[&label_in(config)]);
        let Rules { gate, fingerprint, unaccepted_hooks } =
            Rules::combine(&reception.station.workspace, &setup.config.actor_gates[&label], limits)?;
        Ok(Arc::new(Self {
            name: token.actor.clone(),
            by: format!("{} ({})", token.actor, token.label),
            gate,
            fingerprint,
            gate_label: label.as_deref().unwrap_or_default().into(),
            unaccepted_hooks,
            tools: setup.tools.narrowed(|tool| has_gates_tools || need_of(tool).is_some()),
            standing,
            holder: Holder::Actor { token, client_version, gate: label },
            reception: reception.clone(),
            setup,
        }))
    }

    /// The same caller, under the configuration as it is now. Fails if that has a mistake, or turns them away.
    pub(super) async fn renewed(self: &Arc<Self>) -> Result<Arc<Self>> {
        self.reception.refresh().await.map_err(Failure::while_broken)?;
        if Arc::ptr_eq(&self.setup, &self.reception.setup()) {
            return Ok(self.clone());
        }
        let Holder::Agent { caller, .. } = &self.holder else { bail!("the configuration has changed; call again") };
        let now = self.reception.agent_for(caller)?.principal.clone();
        ensure!(now.name == self.name, "this space now belongs to the agent {}; send the message again", now.name);
        Ok(now)
    }

    pub fn manifest(&self) -> &Manifest {
        &self.setup.config.manifest
    }

    pub fn gate_file(&self) -> &GateFile {
        match &self.holder {
            Holder::Agent { gate, .. } => &self.setup.config.gates[gate],
            Holder::Actor { gate, .. } => &self.setup.config.actor_gates[gate],
        }
    }

    pub fn offered_tools(&self) -> impl Iterator<Item = &ToolInfo> {
        let may_use = |tool: &str| {
            self.standing.has(need_of(tool).unwrap_or(if writes(tool) { Need::Write } else { Need::Read }))
        };
        self.tools.offered(&self.gate).map(|tool| &tool.info).filter(move |info| may_use(&info.name))
    }

    pub(super) fn view(&self, authority: Arc<Authority>, tool: &str) -> Result<View> {
        let files = self.reception.station.workspace.files()?;
        Ok(View::new(files, &self.gate, &self.standing, authority, tool, self.manifest().timezone.clone()))
    }

    pub(super) fn generated(&self) -> Generated {
        let version = match &self.holder {
            Holder::Agent { .. } => env!("CARGO_PKG_VERSION"),
            Holder::Actor { client_version, .. } => client_version,
        };
        Generated::now(&format!("{}/{version}", self.name))
    }

    pub(super) fn rights(&self) -> Rights {
        Rights::Agent { standing: self.standing.clone(), generated: self.generated() }
    }

    pub(super) fn author(&self, turn: &str) -> Author {
        let name = self.name.clone();
        match &self.holder {
            Holder::Agent { identity, .. } => {
                let (identity, asked_by, turn) = (identity.clone(), self.by.clone(), turn.into());
                Author::Agent { name, identity, asked_by, turn }
            }
            Holder::Actor { token, .. } => Author::Actor { name, label: token.label.clone(), token: token.id.clone() },
        }
    }
}
