//! Which executor carries an agent's turns.

use std::sync::Arc;

use base::suggest::did_you_mean;
use config::{AgentEntry, ClaudeInstall, Config, ConfigError, Environment, MANIFEST, Manifest, Origin, PluginKind};
use sandbox::Plugin;

use crate::budgets::check_price;
use crate::plugins::{Package, check_settings};
use crate::{Agent, Backend, Observer};

const AUTO: &str = "auto";
const BUILT_IN: [&str; 4] = ["anthropic", "claude-cli", "openai", "offline"];

/// A built-in executor for an HTTP API, and the variables that it is set up from.
struct Api {
    name: &'static str,
    key_variable: &'static str,
    url_variable: &'static str,
    /// Whether a server other than the default one may well need no key.
    is_often_local: bool,
}

const ANTHROPIC: Api = Api {
    name: "anthropic",
    key_variable: "ANTHROPIC_API_KEY",
    url_variable: "ANTHROPIC_BASE_URL",
    is_often_local: false,
};
const OPENAI: Api =
    Api { name: "openai", key_variable: "OPENAI_API_KEY", url_variable: "OPENAI_BASE_URL", is_often_local: true };

pub struct Executor {
    pub plugin: Arc<Plugin>,
    /// Its name, its model, and why `auto` took it.
    pub summary: String,
}

impl Executor {
    /// `wanted` overrides the agent's own. One that is named and can't run is an error, never a downgrade.
    pub async fn choose(
        agent: &Agent,
        wanted: Option<&str>,
        observer: &Arc<dyn Observer>,
    ) -> Result<Self, ConfigError> {
        let backend = &agent.principal.live_config.backend;
        // The entry that was skipped may have been the base URL, and the key would then go elsewhere.
        if let Some(problem) = &agent.env().problem {
            return Err(ConfigError::new(problem));
        }
        let own = agent.entry().executor.as_deref().unwrap_or(AUTO);
        let wanted = wanted.unwrap_or(own);
        // An agent's model, address, key and settings are meant for its own executor, not for one tried in its place.
        let entry = if own == AUTO || own == wanted { agent.entry() } else { &AgentEntry::default() };
        let (name, reason) = match wanted {
            AUTO if entry.base_url.is_some() || entry.api_key_env.is_some() => {
                return Err(mistake(agent, "executor", "with `baseUrl` or `apiKeyEnv`, name one: openai or anthropic"));
            }
            AUTO => best(backend, agent.env()).await,
            name => (name, String::new()),
        };

        let plugin = Arc::new(install(backend, agent, entry, name)?);
        let cannot_run = |cause: String| ConfigError::new(format!("the executor {name} can't run: {cause}"));
        if let Some(secret) = plugin.authority.secrets.iter().find(|secret| secret.value.is_none()) {
            let variable = &secret.variable;
            let other =
                if variable == OPENAI.key_variable { "; for a local server, set OPENAI_BASE_URL instead" } else { "" };
            return Err(cannot_run(format!(
                "{variable} is not set; export it, or put it in the workspace's .env{other}"
            )));
        }
        if let Some(claude) = &plugin.authority.claude {
            claude.program().map_err(|cause| cannot_run(cause.into()))?;
        }
        agent
            .principal
            .live_config
            .examine(&plugin, observer)
            .await
            .map_err(|cause| cannot_run(format!("{cause:#}")))?;

        if plugin.settings.contains_key("model") {
            check_price(agent.manifest(), &agent.name, plugin.model()).map_err(ConfigError::new)?;
        }

        let model = plugin.model().map(|model| format!(" ({model})"));
        Ok(Self { summary: format!("{name}{}{reason}", model.unwrap_or_default()), plugin })
    }

    pub fn can_reach_a_model(&self) -> bool {
        self.plugin.authority.claude.is_some() || self.plugin.authority.holds_any_host()
    }
}

/// Whether an executor can run depends on the environment, and is found out when it is chosen.
pub async fn check_agents(backend: &Backend, config: &Config, plugins: &[Arc<Plugin>]) -> Vec<String> {
    let (manifest, mut problems) = (&config.manifest, Vec::new());
    let find = |name: &str| plugins.iter().find(|plugin| plugin.name() == name);
    for (name, agent) in &manifest.agents {
        let mut executor = agent.executor.as_deref().unwrap_or(AUTO);
        if let Err((key, problem)) = check_entry(manifest, agent, executor, find(executor)) {
            problems.push(format!("{MANIFEST}: agents.{name}.{key}: {problem}"));
        } else if manifest.budgets.iter().any(|budget| budget.limits_money_of(name)) {
            if executor == AUTO {
                (executor, _) = best(backend, &config.env).await;
            }
            let with_model = find(executor).filter(|plugin| plugin.settings.contains_key("model"));
            problems.extend(
                with_model.and_then(|it| check_price(manifest, name, agent.model.as_deref().or(it.model())).err()),
            );
        }
    }
    problems
}

/// Gives the key that is wrong, and why.
fn check_entry(
    manifest: &Manifest,
    agent: &AgentEntry,
    executor: &str,
    plugin: Option<&Arc<Plugin>>,
) -> Result<(), (&'static str, String)> {
    check_name(manifest, executor).map_err(|problem| ("executor", problem))?;
    // Set here, a base URL would get the key that is meant for the usual one.
    if let Some(key) = ["baseUrl", "model"].into_iter().find(|key| agent.settings.contains_key(*key)) {
        return Err(("settings", format!("write `{key}` beside `settings`, not in it")));
    }
    if executor == AUTO && !agent.settings.is_empty() {
        return Err(("executor", "with `settings`, name the one that they are for".into()));
    }
    let checked = plugin.map_or(Ok(()), |plugin| check_settings(&plugin.settings, &agent.settings));
    checked.map_err(|problem| ("settings", format!("{executor}: {problem}")))
}

fn check_name(manifest: &Manifest, name: &str) -> Result<(), String> {
    match name == AUTO || BUILT_IN.contains(&name) || manifest.plugins.contains_key(name) {
        true => Ok(()),
        false => {
            Err(format!("there is no executor `{name}`{}", did_you_mean(name, BUILT_IN.into_iter().chain([AUTO]))))
        }
    }
}

async fn best(backend: &Backend, env: &Environment) -> (&'static str, String) {
    let is_set = |variable: &&str| env.get(variable).is_some();
    let (name, reason) = if is_set(&ANTHROPIC.key_variable) {
        (ANTHROPIC.name, format!("{} is set", ANTHROPIC.key_variable))
    } else if backend.sandbox.claude_login(&ClaudeInstall::find(env)).await.logged_in {
        ("claude-cli", "Claude Code is installed and has a login".into())
    } else if let Some(variable) = [OPENAI.url_variable, OPENAI.key_variable].into_iter().find(is_set) {
        (OPENAI.name, format!("{variable} is set"))
    } else {
        (
            "offline",
            "no model is set up; run `claude auth login`, or set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL"
                .into(),
        )
    };
    (name, format!(", chosen because {reason}"))
}

fn install(backend: &Backend, agent: &Agent, own: &AgentEntry, name: &str) -> Result<Plugin, ConfigError> {
    let mut entry = agent.manifest().plugin(name);
    check_name(agent.manifest(), name).map_err(ConfigError::new)?;
    let package = Package::find(backend, &agent.principal.setup.config, name)?;
    if package.manifest.kind != PluginKind::Executor {
        return Err(ConfigError::in_file(MANIFEST, format!("the plugin {name} is not an executor")));
    }
    entry.settings.extend(own.settings.clone());
    if let Some(model) = own.model.as_deref().filter(|_| package.manifest.settings.contains_key("model")) {
        entry.settings.insert("model".into(), model.into());
    }
    let Some(api) = [ANTHROPIC, OPENAI].into_iter().find(|api| api.name == name) else {
        return match own.base_url.is_some() || own.api_key_env.is_some() {
            true => Err(mistake(agent, "executor", "only openai and anthropic take `baseUrl` and `apiKeyEnv`")),
            false => package.install(&entry, None, agent.env()),
        };
    };

    if let Some(url) = &own.base_url {
        Origin::parse_url(url).map_err(|cause| mistake(agent, "baseUrl", &cause))?;
        entry.settings.insert("baseUrl".into(), url.as_str().into());
    } else if let Some(url) = agent.env().get(api.url_variable) {
        Origin::parse_url(url).map_err(|cause| ConfigError::in_file(api.url_variable, cause))?;
        entry.settings.insert("baseUrl".into(), url.into());
    }
    let can_do_without = api.is_often_local && entry.settings.contains_key("baseUrl");
    let key_variable = match own.api_key_env.as_deref() {
        // Not quoted, as it is probably the key itself.
        Some(name) if !name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_') => {
            return Err(mistake(agent, "apiKeyEnv", "give the name of a variable, such as OPENROUTER_API_KEY"));
        }
        Some(name) => Some(name),
        // The usual key never follows an agent to a server of its own.
        None if own.base_url.is_some() => None,
        None => Some(api.key_variable).filter(|name| !can_do_without || agent.env().get(name).is_some()),
    };
    package.install(&entry, key_variable, agent.env())
}

fn mistake(agent: &Agent, key: &str, problem: &str) -> ConfigError {
    ConfigError::in_file(MANIFEST, format!("agents.{}.{key}: {problem}", agent.name))
}
