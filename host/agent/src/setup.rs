//! One reading of the configuration, with the plugins and tools that it names.

use std::sync::Arc;

use access::NotebookUser;
use config::{Capabilities, Config, ConfigError, Name, PYTHON_LOCK, PluginKind, Sharing, Sources};
use errors::with_fix;
use gate::command::{could_run, has_operator};
use gate::{Effect, PYTHON, rule_text};
use sandbox::{Plugin, Programs};
use tokio::task::block_in_place;

use crate::plugins::{self, Package, executors, is_builtin};
use crate::tools::{NotebookProvider, PluginProvider, Provider, ScheduleProvider, ServerProvider, Toolbox};
use crate::{Backend, Observer};

/// What all of a workspace's agents share, until the configuration is next read.
pub struct Setup {
    pub config: Config,
    /// The configuration on disk, if it has pulled changes that aren't accepted yet. A caller must then be allowed by
    /// both this and `config`.
    pub unaccepted: Option<Config>,
    pub plugins: Vec<Arc<Plugin>>,
    pub tools: Toolbox,
    pub programs: Arc<Programs>,
    /// Problems in the configuration that don't stop any agent from running.
    pub warnings: Vec<String>,
}

impl Setup {
    pub async fn load(
        backend: &Backend,
        startup_role: &Name,
        observer: &Arc<dyn Observer>,
    ) -> (Result<Arc<Self>, ConfigError>, Sources) {
        let (config, unaccepted, mut problems) = block_in_place(|| read(backend, startup_role));
        let sources = Sources::of(backend.workspace.root(), [&config].into_iter().chain(&unaccepted));
        let mut warnings = config.warnings.clone();
        warnings.extend(backend.sandbox.cache_folder().err());
        let plugins = plugins::prepare_all(backend, &config, &mut problems, &mut warnings);
        problems.extend(executors::check_agents(backend, &config, &plugins).await);
        let notebooks = NotebookProvider::load(backend, &config, &mut warnings);
        let runners = Package::interpreter().and_then(|interpreter| Ok([interpreter, Package::decoder()?]));
        let (notebooks, [interpreter, decoder]) = match (notebooks, runners) {
            (Ok(notebooks), Ok(runners)) if problems.is_empty() => (notebooks, runners.map(Arc::new)),
            (notebooks, runners) => {
                problems.extend([notebooks.err(), runners.err()].into_iter().flatten().flat_map(|error| error.0));
                return (Err(ConfigError(problems)), sources);
            }
        };

        let of_kind = |kind| plugins.iter().filter(move |plugin| plugin.manifest.kind == kind);
        let installed = of_kind(PluginKind::Command).map(|plugin| (plugin.name().into(), plugin.clone())).collect();
        let programs =
            Arc::new(Programs { interpreter, decoder, installed, packages: backend.state.packages_folder() });
        if !config.python_lock.is_installed_in(&programs.packages) {
            warnings.push(format!("the packages in {PYTHON_LOCK} aren't the ones installed; run `python install`"));
        }
        let description: Arc<str> = describe_installed(&programs, &config).into();
        let provider = |plugin: &Arc<Plugin>| -> Arc<dyn Provider> {
            let (sandbox, limits) = (backend.sandbox.clone(), config.manifest.limits);
            let installed = description.clone();
            Arc::new(PluginProvider { sandbox, plugin: plugin.clone(), limits, observer: observer.clone(), installed })
        };
        let mut providers = Vec::from_iter(of_kind(PluginKind::Tool).filter(|it| it.is_builtin()).map(provider));
        if let Some(notebooks) = notebooks {
            providers.push(Arc::new(notebooks));
        }
        match ScheduleProvider::new() {
            Ok(schedules) => providers.push(Arc::new(schedules)),
            Err(problem) => warnings.push(format!("the schedule tools are left out: {problem}")),
        }
        providers.extend(of_kind(PluginKind::Tool).filter(|it| !it.is_builtin()).map(provider));
        for (name, entry) in config.manifest.servers() {
            match ServerProvider::new(backend, &config, name, entry) {
                Ok(server) => providers.push(Arc::new(server)),
                Err(problem) => warnings.push(format!("the plugin {name} is left out: {problem:#}")),
            }
        }
        let tools = Toolbox::load(&providers, &config.manifest, &mut warnings).await;
        for gate in config.gates.values() {
            let unmatched = gate.hooks.iter().filter(|hook| !tools.names().any(|tool| hook.matches_tool(tool)));
            warnings.extend(
                unmatched.map(|hook| format!("{}: the matcher of the hook {} fits no tool", gate.path, hook.script)),
            );
        }
        let mut setup = Self { config, unaccepted, plugins, tools, programs, warnings };
        setup.warnings.extend(setup.ineffective_command_rules());
        (Ok(Arc::new(setup)), sources)
    }

    /// Returns each configuration that must allow a caller: the accepted one, and any unaccepted one.
    pub fn configs(&self) -> impl Iterator<Item = &Config> {
        [&self.config].into_iter().chain(&self.unaccepted)
    }

    /// Returns a user with only the notebook rights that `user_for` gives under every configuration.
    pub fn notebook_user(&self, user_for: impl Fn(&Arc<Sharing>) -> NotebookUser) -> Arc<NotebookUser> {
        let mut user = user_for(&self.config.sharing);
        if let Some(unaccepted) = &self.unaccepted {
            user = user.within(&user_for(&unaccepted.sharing));
        }
        Arc::new(user)
    }

    /// The plugin that runs command lines.
    pub fn shell(&self) -> Option<&Arc<Plugin>> {
        let tool = self.tools.iter().find(|tool| tool.is_shell())?;
        self.plugins.iter().find(|plugin| plugin.name() == tool.plugin())
    }

    /// The commands that the shell carries out itself.
    pub fn shell_commands(&self) -> impl Iterator<Item = &str> {
        let listed = self.shell().and_then(|shell| shell.settings.get("commands")?.as_str());
        listed.unwrap_or_default().split_whitespace()
    }

    /// Whether an allow rule's command line names a command that exists in the sandbox.
    pub fn has_program_for(&self, rule: &str) -> bool {
        self.programs.names().chain(self.shell_commands()).any(|program| could_run(rule, program))
    }

    fn ineffective_command_rules(&self) -> Vec<String> {
        let why = format!("the sandbox has only the shell's own commands, {PYTHON} and the commands from `plugin add`");
        let mut warnings = Vec::new();
        for gate in self.config.gates.values() {
            for rule in gate.rules_with(Effect::Allow) {
                if rule_text::command_line(rule).is_some_and(|line| !self.has_program_for(line)) {
                    warnings.push(format!("allow rule {rule} in {} has no effect: {why}", gate.path));
                }
            }
            for effect in [Effect::Allow, Effect::Ask, Effect::Deny] {
                for rule in
                    gate.rules_with(effect).filter(|rule| rule_text::command_line(rule).is_some_and(has_operator))
                {
                    let why = "each command of a line is judged by itself, so name one command, or a path";
                    warnings.push(format!("{} rule {rule} in {} has no effect: {why}", effect.key(), gate.path));
                }
            }
        }
        warnings
    }
}

/// Returns a sentence on the installed programs and one on the Python packages, each if there are any.
fn describe_installed(programs: &Programs, config: &Config) -> String {
    let sentence = |start: &str, names: Vec<&str>| {
        if names.is_empty() { String::new() } else { format!(" {start}: {}.", names.join(", ")) }
    };
    let packages = config.python_lock.packages.iter().filter(|(_, pin)| pin.requested.is_some());
    sentence("Other programs", programs.installed.keys().map(String::as_str).collect())
        + &sentence("Python packages", packages.map(|(name, _)| name.as_str()).collect())
}

/// Returns the accepted configuration, the unaccepted one if there is any, and the mistakes in either.
fn read(backend: &Backend, startup_role: &Name) -> (Config, Option<Config>, Vec<String>) {
    let (on_disk, mut problems) = Config::inspect(&backend.workspace, startup_role);
    let unaccepted = match backend.record.unaccepted() {
        Ok(unaccepted) if !unaccepted.paths().is_empty() && problems.is_empty() => unaccepted,
        outcome => {
            problems.extend(outcome.err().as_ref().map(with_fix));
            return (on_disk, None, problems);
        }
    };
    let (mut accepted, problems) = Config::inspect(&unaccepted.accepted_workspace(&backend.workspace), startup_role);
    narrow_grants(backend, &mut accepted, &on_disk);
    narrow_outside_access(&mut accepted, &on_disk);
    accepted.warnings.extend(unaccepted.notice());
    let explain = |problem| format!("without what `sync` pulled, which `sync accept` would put in force: {problem}");
    (accepted, Some(on_disk), problems.into_iter().map(explain).collect())
}

/// Removes from each plugin's accepted grant whatever `on_disk` doesn't also grant.
fn narrow_grants(backend: &Backend, accepted: &mut Config, on_disk: &Config) {
    let grant_in = |config: &Config, name: &str| {
        if let Some(grant) = config.manifest.plugin(name).grant {
            return grant;
        }
        if is_builtin(name)
            && let Ok(package) = Package::find(backend, config, name)
        {
            return package.manifest.requests.granted_with(None);
        }
        Capabilities::default()
    };
    let names = Vec::from_iter(accepted.manifest.plugins.keys().chain(on_disk.manifest.plugins.keys()).cloned());
    for name in names {
        let held = grant_in(accepted, &name);
        let taken_away = held.without(&grant_in(on_disk, &name));
        if taken_away != Capabilities::default() {
            accepted.manifest.plugins.entry(name).or_default().grant = Some(held.without(&taken_away));
        }
    }
}

/// Keeps only the MCP servers, and the tools marked safe, that `on_disk` still has.
fn narrow_outside_access(accepted: &mut Config, on_disk: &Config) {
    accepted.manifest.plugins.retain(|name, entry| {
        let pulled = on_disk.manifest.plugin(name);
        entry.safe.retain(|tool| pulled.safe.contains(tool));
        entry.mcp.is_none() || pulled.mcp.is_some()
    });
}
