//! Whoever tool calls are made as: a resident agent for one caller, or an outside actor with a token.

use std::sync::Arc;

use anyhow::Result;

use super::admission::Caller;
use super::reception::{Reception, Setup};
use super::toolbox::Toolbox;
use crate::gate::{Gate, writes};
use crate::mcp::ToolInfo;
use crate::notebook_api::{Need, need_of};
use crate::record::{Author, Generated, Rights};
use crate::state::Token;
use crate::workspace::{Authority, GateFile, Manifest, Name, Standing, View};

pub struct Principal {
    pub name: String,
    /// How the log names whoever asked.
    pub by: String,
    pub gate: Arc<Gate>,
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

impl Principal {
    /// The token alone says who it is. The client's version is its own word, and only labels its notes.
    pub fn of_actor(reception: &Arc<Reception>, token: Token, client_version: String) -> Result<Arc<Self>> {
        let setup = reception.setup();
        let sharing = &setup.config.sharing;
        let (standing, label) =
            (Standing::of_actor(&token.actor, sharing), sharing.actor(&token.actor).and_then(|it| it.gate.clone()));
        let has_gates_tools = label.is_some() && standing.has(Need::Read);
        Ok(Arc::new(Self {
            name: token.actor.clone(),
            by: format!("{} ({})", token.actor, token.label),
            gate: setup.config.actor_gates[&label].gate(&reception.station.workspace)?,
            tools: setup.tools.narrowed(|tool| has_gates_tools || need_of(tool).is_some()),
            standing: Arc::new(standing),
            holder: Holder::Actor { token, client_version, gate: label },
            reception: reception.clone(),
            setup,
        }))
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

    /// What plugins' stored state is kept under.
    pub fn gate_label(&self) -> &str {
        match &self.holder {
            Holder::Agent { gate, .. } => gate,
            Holder::Actor { gate, .. } => gate.as_deref().unwrap_or_default(),
        }
    }

    pub fn offered_tools(&self) -> impl Iterator<Item = &ToolInfo> {
        let may_use = |tool: &str| {
            self.standing.has(need_of(tool).unwrap_or(if writes(tool) { Need::Write } else { Need::Read }))
        };
        self.tools.offered(&self.gate).map(|tool| &tool.info).filter(move |info| may_use(&info.name))
    }

    pub(super) fn view(&self, authority: Arc<Authority>, tool: &str) -> Result<View> {
        Ok(View::new(self.reception.station.workspace.files()?, &self.gate, &self.standing, authority, tool))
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
