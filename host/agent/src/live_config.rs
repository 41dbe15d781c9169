//! Reloads the configuration when its files change, and gives each caller the agent that it assigns to them.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use config::{Config, ConfigError, Name, Sources};
use errors::Failure;
use record::state::{Event, NO_AGENT};
use sandbox::Plugin;
use tokio::sync::watch;

use crate::admission::{Caller, Sender, TurnedAway, identify};
use crate::observer::call_outside_turn;
use crate::setup::Setup;
use crate::{Agent, Backend, Observer};

/// If the files keep changing, they are used as they are after this many readings.
const MAX_READINGS: u32 = 20;
/// How soon a plugin that failed to list its tools gets another try.
const RETRY_PLUGINS_AFTER: Duration = Duration::from_secs(60);

pub struct LiveConfig {
    pub backend: Arc<Backend>,
    pub startup_role: Name,
    observer: Arc<dyn Observer>,
    latest: watch::Sender<Arc<LoadedConfig>>,
    /// This is held while the files are read, so that concurrent callers cause only one reading.
    reload_lock: tokio::sync::Mutex<()>,
}

/// The result of the last attempt to read the configuration.
pub struct LoadedConfig {
    /// The last setup that loaded. While `error` is set, use it only for settings that grant nothing.
    pub setup: Arc<Setup>,
    pub error: Option<ConfigError>,
    /// The files that were read. It is `None` if their stamps might miss a change, which forces another reading.
    sources: Option<Sources>,
    read_at: Instant,
}

impl LoadedConfig {
    fn is_current(&self) -> bool {
        (self.setup.tools.is_complete || self.read_at.elapsed() < RETRY_PLUGINS_AFTER)
            && self.sources.as_ref().is_some_and(Sources::are_unchanged)
    }
}

impl LiveConfig {
    pub async fn open(
        backend: &Arc<Backend>,
        startup_role: Name,
        observer: &Arc<dyn Observer>,
    ) -> Result<Arc<Self>, ConfigError> {
        // Most commands finish before anything could change, so the first reading doesn't wait for the files to settle.
        let started = SystemTime::now();
        let (setup, sources) = Setup::load(backend, &startup_role, observer).await;
        let sources = sources.time_to_settle(started).is_none().then_some(sources);
        let latest = LoadedConfig { setup: setup?, error: None, sources, read_at: Instant::now() };
        let (backend, observer, latest) = (backend.clone(), observer.clone(), watch::Sender::new(Arc::new(latest)));
        Ok(Arc::new(Self { backend, startup_role, observer, latest, reload_lock: Default::default() }))
    }

    /// Reloads the configuration if its files have changed. Call this before each message and each tool call.
    ///
    /// It fails for as long as the files have a mistake, because the edit that doesn't load may be one that removes a
    /// permission.
    pub async fn refresh(&self) -> Result<(), ConfigError> {
        if !self.latest().is_current() {
            let _guard = self.reload_lock.lock().await;
            if !self.latest().is_current() {
                self.read_again().await;
            }
        }
        self.latest().error.clone().map_or(Ok(()), Err)
    }

    /// Like [`Self::refresh`], for a call by `by` as `agent`. A mistake refuses the call, and that is logged.
    pub async fn refresh_for_call(&self, agent: &str, by: &str, via: &str) -> Result<(), Failure> {
        let Err(mistake) = self.refresh().await else { return Ok(()) };
        let failure = Failure::invalid_config(mistake);
        let event = Event::TurnedAway { by: by.into(), via: via.into(), reason: failure.message.clone() };
        // The call is refused whether or not the log can be written.
        let _ = self.backend.state.events().append_alone(agent, &event);
        Err(failure)
    }

    /// Reads the files again, whether or not they seem to have changed.
    pub async fn reload(&self) {
        let _guard = self.reload_lock.lock().await;
        self.read_again().await;
    }

    /// Returns a receiver that is notified of each new configuration and each new mistake.
    pub fn changes(&self) -> watch::Receiver<Arc<LoadedConfig>> {
        self.latest.subscribe()
    }

    /// Returns the setup as of the last `refresh`.
    pub fn setup(&self) -> Arc<Setup> {
        self.latest.borrow().setup.clone()
    }

    /// Fails unless the plugin could be run.
    pub async fn check_plugin(&self, plugin: &Arc<Plugin>, observer: &Arc<dyn Observer>) -> Result<()> {
        let call = call_outside_turn(plugin, self.setup().config.manifest.limits, observer);
        self.backend.sandbox.check_plugin(plugin, &call).await
    }

    /// Returns the agent for `caller`. If they are turned away, the refusal is logged.
    pub fn admit(self: &Arc<Self>, caller: &Caller) -> Result<Arc<Agent>> {
        self.agent_for(caller).or_else(|error| {
            if let Some(TurnedAway(reason)) = error.downcast_ref() {
                let event =
                    Event::TurnedAway { by: caller.by.clone(), via: caller.space.to_string(), reason: reason.clone() };
                self.backend.state.events().append_alone(caller.agent.as_deref().unwrap_or(NO_AGENT), &event)?;
            }
            Err(error)
        })
    }

    /// Like [`Self::admit`], but logs nothing.
    pub fn agent_for(self: &Arc<Self>, caller: &Caller) -> Result<Arc<Agent>> {
        Agent::new(self.clone(), self.setup(), caller.clone()).map(Arc::new)
    }

    /// Whether the sender has a role at all. A space may still refuse that role.
    pub fn has_role(&self, sender: &Sender) -> bool {
        self.setup().configs().all(|config| identify(config, &self.startup_role, sender).is_ok())
    }

    pub fn is_approver(&self, sender: &Sender) -> bool {
        self.setup().configs().all(|config| {
            identify(config, &self.startup_role, sender)
                .is_ok_and(|(_, role)| config.manifest.serve.is_approver(&role.name))
        })
    }

    /// Whether anyone on this connector may answer an `ask`.
    pub fn has_approver_on(&self, connector: &str) -> bool {
        let Config { manifest, people, .. } = &self.setup().config;
        let is_approver = |role: &Name| manifest.serve.is_approver(role);
        let Some(people) = people else { return is_approver(&self.startup_role) };
        let on_connector = people
            .members
            .iter()
            .filter(|person| person.handles().any(|(name, _)| name.eq_ignore_ascii_case(connector)));
        on_connector.filter_map(|person| person.role.as_ref()).chain(&people.default_role).any(is_approver)
    }

    fn latest(&self) -> Arc<LoadedConfig> {
        self.latest.borrow().clone()
    }

    async fn read_again(&self) {
        let (loaded, sources) = load_settled(&self.backend, &self.startup_role, &self.observer).await;
        let read_at = Instant::now();
        self.latest.send_if_modified(|latest| {
            let next = match loaded {
                Ok(setup) => LoadedConfig { setup, error: None, sources, read_at },
                // The fix may be a file that doesn't exist yet, so each refresh reads everything again.
                Err(error) => LoadedConfig { setup: latest.setup.clone(), error: Some(error), sources: None, read_at },
            };
            let should_notify = next.error.is_none() || next.error != latest.error;
            *latest = Arc::new(next);
            should_notify
        });
    }
}

/// Reads the configuration until its files stop changing. An editor may briefly empty or remove a file as it saves, and
/// no caller should be admitted or refused on that basis.
async fn load_settled(
    backend: &Backend,
    startup_role: &Name,
    observer: &Arc<dyn Observer>,
) -> (Result<Arc<Setup>, ConfigError>, Option<Sources>) {
    let mut previous_sources = None;
    let mut readings = 1;
    loop {
        let started = SystemTime::now();
        let (setup, sources) = Setup::load(backend, startup_role, observer).await;
        // If the disk's clock is ahead of ours, only two equal readings show that the files have stopped changing.
        match sources.time_to_settle(started).filter(|_| previous_sources.as_ref() != Some(&sources)) {
            None => return (setup, Some(sources)),
            Some(_) if readings == MAX_READINGS => return (setup, None),
            Some(wait) => tokio::time::sleep(wait).await,
        }
        previous_sources = Some(sources);
        readings += 1;
    }
}
