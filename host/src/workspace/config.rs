//! A workspace's configuration, whole.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::gates::GateFile;
use super::space::Routes;
use super::{ConfigError, Environment, Lock, Manifest, Name, People, PromptPart, Roles, Sharing, Workspace, survey};

#[derive(Default)]
pub struct Config {
    pub manifest: Manifest,
    pub lock: Lock,
    pub roles: Option<Roles>,
    /// Without a roster, everyone has the startup role.
    pub people: Option<People>,
    pub env: Environment,
    pub routes: Routes,
    pub charters: HashMap<Name, PromptPart>,
    /// Those that anything refers to, and that are there.
    pub profiles: HashMap<Name, PromptPart>,
    /// By label.
    pub gates: IndexMap<Name, GateFile>,
    pub sharing: Arc<Sharing>,
    /// By the label that an actor names, if it names one.
    pub actor_gates: HashMap<Option<Name>, GateFile>,
    pub warnings: Vec<String>,
}

impl Config {
    /// For commands that run no agent, and so can live with drift.
    pub fn load(workspace: &Workspace) -> Result<Self, ConfigError> {
        let (config, problems) = survey::survey(workspace, None);
        if problems.is_empty() { Ok(config) } else { Err(ConfigError(problems)) }
    }

    /// With the defaults for whatever can't be read.
    pub fn load_leniently(workspace: &Workspace) -> Self {
        survey::survey(workspace, None).0
    }

    /// For writes by actors and by people.
    pub fn commits_each_write(&self) -> bool {
        self.sharing.git.commit_per_write.unwrap_or(self.manifest.auto_commit)
    }

    /// As much as could be read, and everything that must stop an agent from running under it.
    pub fn inspect(workspace: &Workspace, startup_role: &Name) -> (Self, Vec<String>) {
        let (config, mut problems) = survey::survey(workspace, Some(startup_role));
        // Until roles and agents read well, what they declare isn't known.
        if !problems.iter().any(|problem| [super::MANIFEST, super::ROLES].iter().any(|file| problem.starts_with(file)))
        {
            problems.extend(config.gates.values().filter(|gate| gate.drift().is_some()).map(|gate| {
                let state =
                    if gate.on_disk.is_some() { "it has drifted from" } else { "it hasn't been generated from" };
                format!("{}: {state} its agent's roles and rules; see `gates check`, then run `gates write`", gate.path)
            }));
        }
        (config, problems)
    }
}
