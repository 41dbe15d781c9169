//! Holds the configuration in force, and gives each caller the agent that it means for them.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::admission::{Caller, Sender, TurnedAway, identify, place};
use super::toolbox::{Toolbox, install_plugins};
use super::{Agent, Observer, Station, executors};
use crate::state::Event;
use crate::workspace::{Config, ConfigError, Contact, Name};

pub struct Reception {
    pub station: Arc<Station>,
    startup_role: Name,
    last_good: Mutex<Arc<Setup>>,
}

/// What all of a workspace's agents share, until the configuration is next read.
pub struct Setup {
    pub config: Config,
    pub tools: Toolbox,
    /// What is amiss without stopping any agent.
    pub warnings: Vec<String>,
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
        let (config, mut problems) = Config::inspect(&station.workspace, startup_role);
        let mut warnings = config.warnings.clone();
        warnings.extend(station.sandbox.cache_folder().err());
        problems.extend(executors::check_names(&config.manifest));
        let plugins = install_plugins(station, &config, &mut problems, &mut warnings);
        if !problems.is_empty() {
            return Err(ConfigError(problems));
        }
        let tools = Toolbox::load(station, plugins, config.manifest.limits, observer, &mut warnings).await;
        for gate in config.gates.values() {
            let idle = gate.hooks.iter().filter(|hook| !tools.names().any(|tool| hook.sees(tool)));
            warnings.extend(
                idle.map(|hook| format!("{}: the matcher of the hook {} fits no tool", gate.path, hook.script)),
            );
        }
        Ok(Arc::new(Self { config, tools, warnings }))
    }
}
