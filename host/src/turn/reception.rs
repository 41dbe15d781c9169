//! Holds the configuration in force, and gives each caller the agent that it means for them.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use parking_lot::Mutex;

use super::admission::{Caller, Sender, TurnedAway, identify, place};
use super::toolbox::{Toolbox, install_plugins, outside_a_turn};
use super::{Agent, Observer, Station, executors};
use crate::gate::Effect;
use crate::gate::command::could_run;
use crate::sandbox::{Plugin, Programs};
use crate::state::Event;
use crate::workspace::{Config, ConfigError, Contact, GateFile, Name, PluginKind, Sources};

pub struct Reception {
    pub station: Arc<Station>,
    startup_role: Name,
    last_good: Mutex<Arc<Setup>>,
}

/// What all of a workspace's agents share, until the configuration is next read.
pub struct Setup {
    pub config: Config,
    pub plugins: Vec<Arc<Plugin>>,
    pub tools: Toolbox,
    pub programs: Arc<Programs>,
    /// What is amiss without stopping any agent.
    pub warnings: Vec<String>,
    sources: Option<Sources>,
}

impl Reception {
    pub async fn open(
        station: &Arc<Station>,
        startup_role: Name,
        observer: &Arc<dyn Observer>,
    ) -> Result<Arc<Self>, ConfigError> {
        let last_good = Mutex::new(Setup::load(station, &startup_role, observer).await?);
        Ok(Arc::new(Self { station: station.clone(), startup_role, last_good }))
    }

    /// After an error, the last good configuration stays in force.
    pub async fn reload(&self, observer: &Arc<dyn Observer>) -> Result<(), ConfigError> {
        let setup = Setup::load(&self.station, &self.startup_role, observer).await?;
        if let (Some(problem), None) = (&setup.config.env.problem, &self.setup().config.env.problem) {
            return Err(ConfigError::new(problem));
        }
        *self.last_good.lock() = setup;
        Ok(())
    }

    /// False only if reading the configuration again would change nothing.
    pub fn may_be_outdated(&self) -> bool {
        !self.setup().sources.as_ref().is_some_and(Sources::are_unchanged)
    }

    /// Fails unless the plugin could be run.
    pub async fn examine(&self, plugin: &Arc<Plugin>, observer: &Arc<dyn Observer>) -> Result<()> {
        self.station.sandbox.examine(&outside_a_turn(plugin, self.setup().config.manifest.limits, observer)).await
    }

    pub fn setup(&self) -> Arc<Setup> {
        self.last_good.lock().clone()
    }

    /// Someone who is turned away is logged.
    pub fn receive(self: &Arc<Self>, caller: &Caller) -> Result<Arc<Agent>> {
        self.agent_for(caller).or_else(|error| {
            if let Some(TurnedAway(reason)) = error.downcast_ref() {
                let event =
                    Event::TurnedAway { by: caller.by.clone(), via: caller.space.to_string(), reason: reason.clone() };
                self.station.state.log(&crate::random::hex(6), caller.agent.as_deref().unwrap_or("-"), &event)?;
            }
            Err(error)
        })
    }

    /// For a caller who is only supposed.
    pub fn agent_for(self: &Arc<Self>, caller: &Caller) -> Result<Arc<Agent>> {
        self.agent_under(self.setup(), caller)
    }

    /// Under the files as they are now, which this doesn't put in force.
    pub(super) async fn agent_as_on_disk(
        self: &Arc<Self>,
        caller: &Caller,
        observer: &Arc<dyn Observer>,
    ) -> Result<Arc<Agent>> {
        self.agent_under(Setup::load(&self.station, &self.startup_role, observer).await?, caller)
    }

    /// A stranger has none.
    pub fn role_of(&self, contact: &Contact) -> Option<Name> {
        identify(&self.setup().config, &self.startup_role, &Sender::Contact(contact.clone()))
            .ok()
            .map(|(_, role)| role.name)
    }

    /// Whether anyone on this connector may answer an `ask`.
    pub fn has_approver_on(&self, connector: &str) -> bool {
        let config = &self.setup().config;
        let is_approver = |role: &Name| config.manifest.serve.is_approver(role);
        let Some(people) = &config.people else { return is_approver(&self.startup_role) };
        let there =
            people.members.iter().filter(|it| it.handles().any(|(name, _)| name.eq_ignore_ascii_case(connector)));
        there.filter_map(|person| person.role.as_ref()).chain(&people.default_role).any(is_approver)
    }

    fn agent_under(self: &Arc<Self>, setup: Arc<Setup>, caller: &Caller) -> Result<Arc<Agent>> {
        let placement = place(&setup.config, &self.startup_role, caller)?;
        Ok(Arc::new(Agent::new(self.clone(), setup, caller.clone(), placement)?))
    }
}

impl Setup {
    async fn load(
        station: &Station,
        startup_role: &Name,
        observer: &Arc<dyn Observer>,
    ) -> Result<Arc<Self>, ConfigError> {
        let started = SystemTime::now();
        let (config, mut problems) = tokio::task::block_in_place(|| Config::inspect(&station.workspace, startup_role));
        let mut warnings = config.warnings.clone();
        warnings.extend(station.sandbox.cache_folder().err());
        problems.extend(executors::check_names(&config.manifest));
        let plugins =
            Vec::from_iter(install_plugins(station, &config, &mut problems, &mut warnings).into_iter().map(Arc::new));
        if !problems.is_empty() {
            return Err(ConfigError(problems));
        }
        let earlier_warnings = warnings.len();
        let tools = Toolbox::load(station, &plugins, config.manifest.limits, observer, &mut warnings).await;
        // A plugin that failed to list its tools gets another try.
        let sources = if warnings.len() == earlier_warnings {
            Sources::of(station.workspace.root(), &config, started)
        } else {
            None
        };
        for gate in config.gates.values() {
            let idle = gate.hooks.iter().filter(|hook| !tools.names().any(|tool| hook.sees(tool)));
            warnings.extend(
                idle.map(|hook| format!("{}: the matcher of the hook {} fits no tool", gate.path, hook.script)),
            );
        }
        let commands = plugins.iter().filter(|plugin| plugin.kind == PluginKind::Command);
        let programs = Arc::new(commands.map(|plugin| (plugin.name().into(), plugin.clone())).collect());
        let mut setup = Self { config, plugins, tools, programs, warnings, sources };
        setup.warnings.extend(setup.idle_command_rules());
        Ok(Arc::new(setup))
    }

    /// Whether an allow rule's command line names a program that is here.
    pub fn has_program_for(&self, rule: &str) -> bool {
        self.programs.keys().map(String::as_str).chain(["python3"]).any(|program| could_run(rule, program))
    }

    fn idle_command_rules(&self) -> Vec<String> {
        let in_gate = |gate: &GateFile| {
            let rules = gate.policy().into_iter().flat_map(|policy| &policy.rules);
            let allows = rules.filter(|(effect, _)| *effect == Effect::Allow).map(|(_, rule)| rule);
            let lines = allows.filter_map(|rule| rule.strip_prefix("Bash(")?.strip_suffix(')'));
            let why = "only `python3 SCRIPT` and the commands from `plugin add` run here";
            let idle = lines.filter(|line| !self.has_program_for(line.trim()));
            Vec::from_iter(idle.map(|line| format!("allow rule Bash({line}) in {} has no effect: {why}", gate.path)))
        };
        self.config.gates.values().flat_map(in_gate).collect()
    }
}
