//! The identity that makes tool calls: an agent acting for one caller, or an outside actor with a token.

use std::sync::Arc;

use access::{Authority, Need, NotebookUser, View};
use anyhow::{Result, bail, ensure};
use config::{Config, GateFile, Manifest, Name, SCHEDULE, Workspace};
use errors::Failure;
use gate::{Gate, Hook};
use indexmap::IndexSet;
use record::state::Token;
use record::{Author, Generated, Rights};

use crate::admission::Caller;
use crate::tools::{Tool, Toolbox};
use crate::{LiveConfig, Setup};

pub struct Principal {
    pub name: String,
    /// The name in the log of whoever asked.
    pub by: String,
    pub gate: Arc<Gate>,
    /// Identifies the gate's rules. Callers under the same rules have the same fingerprint.
    pub fingerprint: String,
    /// The key that plugins' stored state is kept under.
    pub gate_label: String,
    /// Hooks that `sync` pulled. Until they are accepted they don't run, and every call that they match is refused.
    pub(crate) unaccepted_hooks: Vec<Hook>,
    pub tools: Toolbox,
    pub user: Arc<NotebookUser>,
    pub(crate) kind: PrincipalKind,
    pub(crate) live_config: Arc<LiveConfig>,
    pub(crate) setup: Arc<Setup>,
}

pub(crate) enum PrincipalKind {
    Agent { caller: Caller, identity: String, gate: Name },
    Actor { token: Token, client_version: String, gate: Option<Name> },
}

/// A caller's own gate, combined with the gates that limit it.
pub(crate) struct CombinedGates {
    pub gate: Arc<Gate>,
    pub fingerprint: String,
    pub unaccepted_hooks: Vec<Hook>,
}

impl CombinedGates {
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
    /// Creates the principal for an outside actor, whom the token alone identifies. `client_version` is unverified, and
    /// is used only to label the notes that the actor writes.
    pub fn of_actor(live_config: &Arc<LiveConfig>, token: Token, client_version: String) -> Result<Arc<Self>> {
        let setup = live_config.setup();
        let label_in = |config: &Config| config.sharing.actor(&token.actor).and_then(|it| it.gate.clone());
        let user = setup.notebook_user(|sharing| NotebookUser::of_actor(&token.actor, sharing));
        let label = label_in(&setup.config);
        let may_use_other_tools = setup.configs().all(|config| label_in(config).is_some()) && user.has(Need::Read);
        let limits = setup.unaccepted.iter().map(|config| &config.actor_gates[&label_in(config)]);
        let CombinedGates { gate, fingerprint, unaccepted_hooks } =
            CombinedGates::combine(&live_config.backend.workspace, &setup.config.actor_gates[&label], limits)?;
        Ok(Arc::new(Self {
            name: token.actor.clone(),
            by: token.holder(),
            gate,
            fingerprint,
            gate_label: label.as_deref().unwrap_or_default().into(),
            unaccepted_hooks,
            // An actor isn't a person, and has nowhere to be reminded.
            tools: setup
                .tools
                .filtered(|tool| (may_use_other_tools && tool.plugin() != SCHEDULE) || tool.for_gate.is_for_notes()),
            user,
            kind: PrincipalKind::Actor { token, client_version, gate: label },
            live_config: live_config.clone(),
            setup,
        }))
    }

    /// Returns the same caller's principal under the current configuration. Fails if the configuration has a mistake,
    /// or no longer admits the caller.
    pub(crate) async fn refreshed(self: &Arc<Self>) -> Result<Arc<Self>> {
        self.live_config.refresh().await.map_err(Failure::invalid_config)?;
        if Arc::ptr_eq(&self.setup, &self.live_config.setup()) {
            return Ok(self.clone());
        }
        let PrincipalKind::Agent { caller, .. } = &self.kind else {
            bail!("the configuration has changed; call again")
        };
        let current = self.live_config.agent_for(caller)?.principal.clone();
        ensure!(
            current.name == self.name,
            "this space now belongs to the agent {}; send the message again",
            current.name
        );
        Ok(current)
    }

    pub fn manifest(&self) -> &Manifest {
        &self.setup.config.manifest
    }

    pub fn gate_file(&self) -> &GateFile {
        match &self.kind {
            PrincipalKind::Agent { gate, .. } => &self.setup.config.gates[gate],
            PrincipalKind::Actor { gate, .. } => &self.setup.config.actor_gates[gate],
        }
    }

    /// Returns the tools that this principal could use, given its gate and its notebook rights.
    pub fn offered_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.offered(&self.gate).filter(|tool| self.user.has(tool.right_needed()))
    }

    /// The name of every tool in the workspace, whether or not this principal has it.
    pub fn all_tool_names(&self) -> impl Iterator<Item = &str> {
        self.setup.tools.names()
    }

    pub(crate) fn view(&self, authority: Arc<Authority>, tool: gate::Tool) -> Result<View> {
        let files = self.live_config.backend.workspace.files()?;
        Ok(View::new(files, &self.gate, &self.user, authority, tool, self.manifest().timezone.clone()))
    }

    pub(crate) fn generated(&self) -> Generated {
        let version = match &self.kind {
            PrincipalKind::Agent { .. } => env!("CARGO_PKG_VERSION"),
            PrincipalKind::Actor { client_version, .. } => client_version,
        };
        Generated::now(&format!("{}/{version}", self.name))
    }

    pub(crate) fn rights(&self) -> Rights {
        Rights::Agent { user: self.user.clone(), generated: self.generated() }
    }

    pub(crate) fn author(&self, turn: &str) -> Author {
        let name = self.name.clone();
        match &self.kind {
            PrincipalKind::Agent { identity, .. } => {
                let (identity, asked_by, turn) = (identity.clone(), self.by.clone(), turn.into());
                Author::Agent { name, identity, asked_by, turn }
            }
            PrincipalKind::Actor { token, .. } => {
                Author::Actor { name, label: token.label.clone(), token: token.id.clone() }
            }
        }
    }
}
