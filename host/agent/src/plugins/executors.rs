//! Chooses and sets up the executor that runs an agent's turns.

use std::sync::Arc;

use base::suggest::did_you_mean;
use config::{AgentEntry, ClaudeInstall, Config, ConfigError, Environment, MANIFEST, Manifest, Origin, PluginKind};
use sandbox::Plugin;

use crate::budgets::check_price;
use crate::plugins::Package;
use crate::{Agent, Backend, Observer};

const AUTO: &str = "auto";
const BUILT_IN: [&str; 4] = ["anthropic", "claude-cli", "openai", "offline"];

/// A built-in executor for an HTTP API, and the variables that it is set up from.
struct Api {
    name: &'static str,
    key_variable: &'static str,
    url_variable: &'static str,
    /// Whether the API is often served locally, so that a server other than the default may need no key.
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
    /// A line that gives the executor's name, its model and, if `auto` chose it, the reason.
    pub summary: String,
}

impl Executor {
    /// Sets up the executor `wanted`, or else the agent's own. If a named executor can't run, this fails and never
    /// falls back to another.
    pub async fn choose(
        agent: &Agent,
        wanted: Option<&str>,
        observer: &Arc<dyn Observer>,
    ) -> Result<Self, ConfigError> {
        let backend = &agent.principal.live_config.backend;
        // If an entry in `.env` was skipped, it may have been the base URL, and the key would then go to the wrong
        // server.
        if let Some(problem) = &agent.env().problem {
            return Err(ConfigError::new(problem));
        }
        let own = agent.entry().executor.as_deref().unwrap_or(AUTO);
        let wanted = wanted.unwrap_or(own);
        // An agent's model, address, key and settings are meant for its own executor, not for one tried in its place.
        let entry = if own == AUTO || own == wanted { agent.entry() } else { &AgentEntry::default() };
        let (name, reason) = match wanted {
            AUTO if entry.base_url.is_some() || entry.api_key_env.is_some() => {
                return Err(agent_error(
                    agent,
                    "executor",
                    "with `baseUrl` or `apiKeyEnv`, name one: openai or anthropic",
                ));
            }
            AUTO => choose_automatically(backend, agent.env()).await,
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
            .check_plugin(&plugin, observer)
            .await
            .map_err(|cause| cannot_run(format!("{cause:#}")))?;

        if plugin.settings.contains_key("model") {
            check_price(agent.manifest(), &agent.name, plugin.model()).map_err(ConfigError::new)?;
        }

        let model = plugin.model().map(|model| format!(" ({model})"));
        Ok(Self { summary: format!("{name}{}{reason}", model.unwrap_or_default()), plugin })
    }

    /// The name of the executor that the agent would run on here.
    pub async fn name_for(agent: &Agent) -> &str {
        match agent.entry().executor.as_deref().unwrap_or(AUTO) {
            AUTO => choose_automatically(agent.backend(), agent.env()).await.0,
            name => name,
        }
    }

    pub fn can_reach_a_model(&self) -> bool {
        self.plugin.authority.claude.is_some() || self.plugin.authority.holds_any_host()
    }
}

/// Returns the mistakes in the agents' executor settings. Whether an executor can run depends on the environment, so
/// that is left to [`Executor::choose`].
pub async fn check_agents(backend: &Backend, config: &Config, plugins: &[Arc<Plugin>]) -> Vec<String> {
    let (manifest, mut problems) = (&config.manifest, Vec::new());
    let find = |name: &str| plugins.iter().find(|plugin| plugin.name() == name);
    for (name, agent) in &manifest.agents {
        let mut executor = agent.executor.as_deref().unwrap_or(AUTO);
        if let Err((key, problem)) = check_entry(manifest, agent, executor, find(executor)) {
            problems.push(format!("{MANIFEST}: agents.{name}.{key}: {problem}"));
        } else if manifest.budgets.iter().any(|budget| budget.limits_money_of(name)) {
            if executor == AUTO {
                (executor, _) = choose_automatically(backend, &config.env).await;
            }
            if let Some(plugin) = find(executor)
                && plugin.settings.contains_key("model")
            {
                let model = agent.model.as_deref().or(plugin.model());
                problems.extend(check_price(manifest, name, model).err());
            }
        }
    }
    problems
}

/// Checks one agent's entry. The error holds the key that is wrong, and the reason.
fn check_entry(
    manifest: &Manifest,
    agent: &AgentEntry,
    executor: &str,
    plugin: Option<&Arc<Plugin>>,
) -> Result<(), (&'static str, String)> {
    check_name(manifest, executor).map_err(|problem| ("executor", problem))?;
    // A base URL inside `settings` would be sent the key that is meant for the default server.
    if let Some(key) = ["baseUrl", "model"].into_iter().find(|key| agent.settings.contains_key(*key)) {
        return Err(("settings", format!("write `{key}` beside `settings`, not in it")));
    }
    if executor == AUTO && !agent.settings.is_empty() {
        return Err(("executor", "with `settings`, name the one that they are for".into()));
    }
    let checked = plugin.map_or(Ok(()), |plugin| plugin.manifest.settings.check(&agent.settings));
    checked.map_err(|problem| ("settings", format!("{executor}: {problem}")))
}

fn check_name(manifest: &Manifest, name: &str) -> Result<(), String> {
    if name == AUTO || BUILT_IN.contains(&name) || manifest.plugins.contains_key(name) {
        return Ok(());
    }
    Err(format!("there is no executor `{name}`{}", did_you_mean(name, BUILT_IN.into_iter().chain([AUTO]))))
}

/// Returns the executor that `auto` stands for, and a clause for the summary that says why.
async fn choose_automatically(backend: &Backend, env: &Environment) -> (&'static str, String) {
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

fn install(backend: &Backend, agent: &Agent, agent_entry: &AgentEntry, name: &str) -> Result<Plugin, ConfigError> {
    let mut entry = agent.manifest().plugin(name);
    check_name(agent.manifest(), name).map_err(ConfigError::new)?;
    let package = Package::find(backend, &agent.principal.setup.config, name)?;
    if package.manifest.kind != PluginKind::Executor {
        return Err(ConfigError::in_file(MANIFEST, format!("the plugin {name} is not an executor")));
    }
    entry.settings.extend(agent_entry.settings.clone());
    if let Some(model) = agent_entry.model.as_deref().filter(|_| package.manifest.settings.contains("model")) {
        entry.settings.insert("model".into(), model.into());
    }
    let Some(api) = [ANTHROPIC, OPENAI].into_iter().find(|api| api.name == name) else {
        if agent_entry.base_url.is_some() || agent_entry.api_key_env.is_some() {
            return Err(agent_error(agent, "executor", "only openai and anthropic take `baseUrl` and `apiKeyEnv`"));
        }
        package.check_required_settings(&entry)?;
        return package.prepare(&entry, None, agent.env());
    };

    if let Some(url) = &agent_entry.base_url {
        Origin::parse_url(url).map_err(|cause| agent_error(agent, "baseUrl", &cause))?;
        entry.settings.insert("baseUrl".into(), url.as_str().into());
    } else if let Some(url) = agent.env().get(api.url_variable) {
        Origin::parse_url(url).map_err(|cause| ConfigError::in_file(api.url_variable, cause))?;
        entry.settings.insert("baseUrl".into(), url.into());
    }
    let is_key_optional = api.is_often_local && entry.settings.contains_key("baseUrl");
    let key_variable = match agent_entry.api_key_env.as_deref() {
        // The error doesn't quote the value, which is probably the key itself.
        Some(name) if !name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_') => {
            return Err(agent_error(agent, "apiKeyEnv", "give the name of a variable, such as OPENROUTER_API_KEY"));
        }
        Some(name) => Some(name),
        // The default key is never sent to a server that the agent's own `baseUrl` names.
        None if agent_entry.base_url.is_some() => None,
        None if is_key_optional && agent.env().get(api.key_variable).is_none() => None,
        None => Some(api.key_variable),
    };
    package.prepare(&entry, key_variable, agent.env())
}

fn agent_error(agent: &Agent, key: &str, problem: &str) -> ConfigError {
    ConfigError::in_file(MANIFEST, format!("agents.{}.{key}: {problem}", agent.name))
}
