//! A workspace's whole configuration, and the ways to load it.

use std::collections::HashMap;
use std::sync::Arc;

use gate::WsPath;
use indexmap::IndexMap;

use crate::gates::GateFile;
use crate::gates::roles::Scope;
use crate::space::{Routes, Space};
use crate::{
    ConfigError, Environment, Lock, Manifest, Name, PEOPLE, People, PinnedTools, PromptPart, PythonLock, Roles,
    Sharing, Workspace, load,
};

#[derive(Default)]
pub struct Config {
    pub manifest: Manifest,
    pub lock: Lock,
    /// The accepted tools of each outside MCP server. A server that has none pinned is absent.
    pub pinned_tools: IndexMap<Name, PinnedTools>,
    pub python_lock: PythonLock,
    pub roles: Option<Roles>,
    /// The roster. Without one, only the terminal and the people that a connector vouches for are admitted.
    pub people: Option<People>,
    pub env: Environment,
    pub routes: Routes,
    pub charters: HashMap<Name, PromptPart>,
    /// The profiles that the configuration refers to and that exist on disk.
    pub profiles: HashMap<Name, PromptPart>,
    /// The gates, by label.
    pub gates: IndexMap<Name, GateFile>,
    pub sharing: Arc<Sharing>,
    /// The gates for actors, by the label in the actor's entry. `None` is the gate for actors that name no label.
    pub actor_gates: HashMap<Option<Name>, GateFile>,
    /// A gate for each role that a person may hold and that has deny or ask rules.
    pub role_gates: IndexMap<Name, GateFile>,
    /// The files that `sync` has changed. Their last accepted version was read instead of the version on disk.
    pub unaccepted_files: Vec<WsPath>,
    pub warnings: Vec<String>,
}

impl Config {
    /// Loads the configuration without checking generated gates for drift. It suits commands that run no agent.
    pub fn load(workspace: &Workspace) -> Result<Self, ConfigError> {
        let (config, mistake) = Self::load_with_errors(workspace);
        mistake.map_or(Ok(config), Err)
    }

    /// Like `load`, but also returns as much of the configuration as could be read when there are mistakes.
    pub fn load_with_errors(workspace: &Workspace) -> (Self, Option<ConfigError>) {
        let (config, problems) = load::read_all(workspace, None);
        (config, (!problems.is_empty()).then_some(ConfigError(problems)))
    }

    /// Loads the configuration, ignoring mistakes. Anything that can't be read gets its default.
    pub fn load_leniently(workspace: &Workspace) -> Self {
        load::read_all(workspace, None).0
    }

    /// Whether each write by an actor or a person gets its own commit.
    pub fn commits_each_write(&self) -> bool {
        self.sharing.git.commit_per_write.unwrap_or(self.manifest.auto_commit)
    }

    pub fn hook_scripts(&self) -> impl Iterator<Item = &WsPath> {
        self.gates.values().flat_map(|gate| &gate.hooks).map(|hook| &hook.script)
    }

    pub fn check_person_role(&self, role: &str) -> Result<(), String> {
        self.roles.as_ref().map_or(Ok(()), |roles| roles.check_use(role, Scope::Person))
    }

    /// Whether someone with `role` may be restricted in some way that someone with `other` isn't.
    pub fn may_be_more_restricted(&self, role: &Name, other: &Name) -> bool {
        let channels = self.manifest.agents.values().flat_map(|agent| &agent.channels);
        let mut role_lists = channels.flat_map(|channel| &channel.roles);
        let serve = &self.manifest.serve;
        let has_own_restrictions = self.role_gates.contains_key(role) || !self.profiles.contains_key(role);
        let misses_a_channel = role_lists.any(|roles| roles.contains(other) && !roles.contains(role));
        let misses_approving = serve.is_approver(other) && !serve.is_approver(role);
        (role != other && has_own_restrictions) || misses_a_channel || misses_approving
    }

    /// Whether a channel or a schedule refers to `space` by this name.
    pub fn names_space(&self, space: &Space, name: &str) -> bool {
        let named = Space { id: Some(name.into()), ..space.clone() }.normalised();
        let changes_route = self.routes.find(space, Some(name), None) != self.routes.find(space, None, None);
        let mut targets = self.manifest.schedules.values().filter_map(|schedule| schedule.space().ok());
        let is_schedule_target = targets.any(|target| {
            let target = target.normalised();
            target.connector == named.connector && target.id == named.id
        });
        changes_route || (is_schedule_target && self.routes.may_be_name(name))
    }

    /// A sentence that tells the operator what happens to people who aren't on the roster.
    pub fn describe_admission(&self) -> String {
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

    /// Loads the configuration for running agents. Returns as much as could be read, and every problem that must stop
    /// an agent from running, including gate drift.
    pub fn inspect(workspace: &Workspace, startup_role: &Name) -> (Self, Vec<String>) {
        let (config, mut problems) = load::read_all(workspace, Some(startup_role));
        // Drift can't be judged while the manifest or the roles have mistakes, because they declare the gates.
        let declarations_have_mistakes =
            problems.iter().any(|it| [super::MANIFEST, super::ROLES].iter().any(|file| it.starts_with(file)));
        // `gates write` also uses pulled roles that aren't accepted yet, so a gate file may differ from the accepted
        // configuration. That isn't an error: the accepted declarations are the ones in force.
        if !declarations_have_mistakes && config.unaccepted_files.is_empty() {
            problems.extend(config.gates.values().filter(|gate| gate.drift().is_some()).map(|gate| {
                let state =
                    if gate.on_disk.is_some() { "it has drifted from" } else { "it hasn't been generated from" };
                format!("{}: {state} its agent's roles and rules; see `gates check`, then run `gates write`", gate.path)
            }));
        }
        (config, problems)
    }
}
