//! Which executor carries an agent's turns.

use std::sync::Arc;

use super::{Agent, Observer, Onlooker, Station};
use crate::sandbox::{Call, Package, Plugin};
use crate::suggest::did_you_mean;
use crate::workspace::{ConfigError, MANIFEST, Origin, PluginKind};

const AUTO: &str = "auto";

/// A built-in executor, and the variables that it is set up from.
struct Provider {
    name: &'static str,
    key_variable: Option<&'static str>,
    url_variable: Option<&'static str>,
}

/// Best first, which is the order that `auto` tries them in.
const PROVIDERS: [Provider; 2] = [
    Provider { name: "anthropic", key_variable: Some("ANTHROPIC_API_KEY"), url_variable: Some("ANTHROPIC_BASE_URL") },
    Provider { name: "offline", key_variable: None, url_variable: None },
];

pub struct Executor {
    pub plugin: Arc<Plugin>,
    /// Its name, its model, and why `auto` took it.
    pub summary: String,
}

impl Executor {
    /// `wanted` overrides the agent's own. One that is named and can't run is an error, never a downgrade.
    pub async fn choose(
        station: &Station,
        agent: &Agent,
        wanted: Option<&str>,
        observer: &Arc<dyn Observer>,
    ) -> Result<Self, ConfigError> {
        let wanted = wanted.or(agent.entry.executor.as_deref()).unwrap_or(AUTO);
        let is_ready = |provider: &&Provider| provider.key_variable.is_none_or(|key| agent.env.get(key).is_some());
        let best = PROVIDERS.iter().find(is_ready).filter(|_| wanted == AUTO);
        let name = best.map_or(wanted, |provider| provider.name);

        let plugin = Arc::new(install(station, agent, name)?);
        let cannot_run = |cause: String| ConfigError::new(format!("the executor {name} can't run: {cause}"));
        if let Some(secret) = plugin.authority.secrets.iter().find(|secret| secret.value.is_none()) {
            return Err(cannot_run(format!(
                "{} is not set; export it, or put it in the workspace's .env",
                secret.variable
            )));
        }
        let call = Call::new(plugin.clone(), name, "", agent.manifest.limits, Arc::new(Onlooker(observer.clone())));
        station.sandbox.check_executor(&call).await.map_err(|cause| cannot_run(format!("{cause:#}")))?;

        let model = plugin.settings.get("model").and_then(|model| model.as_str()).map(|model| format!(" ({model})"));
        let reason = match best.map(|provider| provider.key_variable) {
            Some(Some(key)) => format!(", chosen because {key} is set"),
            Some(None) => ", chosen because no model is set up; set ANTHROPIC_API_KEY to use Claude".into(),
            None => String::new(),
        };
        Ok(Self { summary: format!("{name}{}{reason}", model.unwrap_or_default()), plugin })
    }
}

fn install(station: &Station, agent: &Agent, name: &str) -> Result<Plugin, ConfigError> {
    let provider = PROVIDERS.iter().find(|provider| provider.name == name);
    let mut entry = agent.manifest.plugin(name);
    if provider.is_none() && entry.path.is_none() {
        let known = PROVIDERS.iter().map(|provider| provider.name).chain([AUTO]);
        return Err(ConfigError::new(format!("there is no executor `{name}`{}", did_you_mean(name, known))));
    }
    let package = Package::find(&station.workspace, name, &entry)?;
    if package.manifest.kind != PluginKind::Executor {
        return Err(ConfigError::in_file(MANIFEST, format!("the plugin {name} is not an executor")));
    }
    if let Some(variable) = provider.and_then(|provider| provider.url_variable)
        && let Some(url) = agent.env.get(variable)
    {
        Origin::parse(url).map_err(|cause| ConfigError::in_file(variable, cause))?;
        entry.settings.insert("baseUrl".into(), url.into());
    }
    if let Some(model) = agent.entry.model.as_deref().filter(|_| package.manifest.settings.contains_key("model")) {
        entry.settings.insert("model".into(), model.into());
    }
    package.install(&entry, provider.and_then(|provider| provider.key_variable), &agent.env)
}
