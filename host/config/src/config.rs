//! A workspace's configuration, whole.

use std::collections::HashMap;
use std::sync::Arc;

use gate::WsPath;
use indexmap::IndexMap;

use crate::gates::GateFile;
use crate::gates::roles::Scope;
use crate::space::{Routes, Space};
use crate::{
    ConfigError, Environment, Lock, Manifest, Name, PEOPLE, People, PromptPart, Roles, Sharing, Workspace, load,
};

#[derive(Default)]
pub struct Config {
    pub manifest: Manifest,
    pub lock: Lock,
    pub roles: Option<Roles>,
    /// Without a roster, only the terminal and those whom a connector vouches for are admitted.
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
    /// The denies and asks of each role that has some, and that a person may hold.
    pub role_gates: IndexMap<Name, GateFile>,
    /// The files that were read as they were last accepted, and not as they are on disk.
    pub unaccepted_files: Vec<WsPath>,
    pub warnings: Vec<String>,
}

impl Config {
    /// For commands that run no agent, and so can live with drift.
    pub fn load(workspace: &Workspace) -> Result<Self, ConfigError> {
        let (config, mistake) = Self::load_with_mistakes(workspace);
        mistake.map_or(Ok(config), Err)
    }

    pub fn load_with_mistakes(workspace: &Workspace) -> (Self, Option<ConfigError>) {
        let (config, problems) = load::read_all(workspace, None);
        (config, (!problems.is_empty()).then_some(ConfigError(problems)))
    }

    /// With the defaults for whatever can't be read.
    pub fn load_leniently(workspace: &Workspace) -> Self {
        load::read_all(workspace, None).0
    }

    /// For writes by actors and by people.
    pub fn commits_each_write(&self) -> bool {
        self.sharing.git.commit_per_write.unwrap_or(self.manifest.auto_commit)
    }

    pub fn hook_scripts(&self) -> impl Iterator<Item = &WsPath> {
        self.gates.values().flat_map(|gate| &gate.hooks).map(|hook| &hook.script)
    }

    pub fn check_persons_role(&self, role: &str) -> Result<(), String> {
        self.roles.as_ref().map_or(Ok(()), |roles| roles.check_use(role, Scope::Person))
    }

    /// Whether someone with `role` is kept from anything that someone with `other` isn't.
    pub fn may_have_less(&self, role: &Name, other: &Name) -> bool {
        let mut admitted = self.manifest.agents.values().flat_map(|agent| &agent.channels).flat_map(|it| &it.roles);
        let serve = &self.manifest.serve;
        (role != other && (self.role_gates.contains_key(role) || !self.profiles.contains_key(role)))
            || admitted.any(|roles| roles.contains(other) && !roles.contains(role))
            || (serve.is_approver(other) && !serve.is_approver(role))
    }

    /// Whether a channel or a schedule speaks of `space` by this name.
    pub fn names_space(&self, space: &Space, name: &str) -> bool {
        let named = Space { id: Some(name.into()), ..space.clone() }.evened();
        let mut posted_to = self.manifest.schedules.values().filter_map(|it| Some(it.space().ok()?.evened()));
        self.routes.find(space, Some(name), None) != self.routes.find(space, None, None)
            || posted_to
                .any(|it| (&it.connector, &it.id) == (&named.connector, &named.id) && self.routes.may_be_name(name))
    }

    /// A sentence on those who aren't listed.
    pub fn who_else_is_admitted(&self) -> String {
        match self.people.as_ref().map(|people| &people.default_role) {
            None => format!(
                "There is no {PEOPLE}, so only the terminal and full members of the bot's Slack workspace are admitted."
            ),
            Some(None) => format!("Only the people in {PEOPLE} are admitted, besides the terminal."),
            Some(Some(role)) => {
                format!("Anyone who can reach the bot is admitted as {role}, by defaultRole in {PEOPLE}.")
            }
        }
    }

    /// As much as could be read, and everything that must stop an agent from running under it.
    pub fn inspect(workspace: &Workspace, startup_role: &Name) -> (Self, Vec<String>) {
        let (config, mut problems) = load::read_all(workspace, Some(startup_role));
        // Until roles and agents read well, what they declare isn't known.
        let is_unsure =
            problems.iter().any(|it| [super::MANIFEST, super::ROLES].iter().any(|file| it.starts_with(file)));
        // `gates write` goes by pulled roles too, so what is accepted may drift. What it declares is in force.
        if !is_unsure && config.unaccepted_files.is_empty() {
            problems.extend(config.gates.values().filter(|gate| gate.drift().is_some()).map(|gate| {
                let state =
                    if gate.on_disk.is_some() { "it has drifted from" } else { "it hasn't been generated from" };
                format!("{}: {state} its agent's roles and rules; see `gates check`, then run `gates write`", gate.path)
            }));
        }
        (config, problems)
    }
}
