//! One reading of the configuration, with the plugins and tools that it names.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::toolbox::{Toolbox, install_plugins};
use super::{Observer, Station, executors};
use crate::gate::Effect;
use crate::gate::command::could_run;
use crate::sandbox::{Package, Plugin, Programs, is_builtin};
use crate::trouble::with_fix;
use crate::workspace::{Capabilities, Config, ConfigError, GateFile, Name, PluginKind, Sharing, Sources, Standing};

/// What all of a workspace's agents share, until the configuration is next read.
pub struct Setup {
    pub config: Config,
    /// The files as they are, while they differ from the accepted ones in `config`. A caller must pass both.
    pub unaccepted: Option<Config>,
    pub plugins: Vec<Arc<Plugin>>,
    pub tools: Toolbox,
    pub programs: Arc<Programs>,
    /// What is amiss without stopping any agent.
    pub warnings: Vec<String>,
}

impl Setup {
    pub async fn load(
        station: &Station,
        startup_role: &Name,
        observer: &Arc<dyn Observer>,
    ) -> (Result<Arc<Self>, ConfigError>, Sources) {
        let (config, unaccepted, mut problems) = block_in_place(|| read(station, startup_role));
        let sources = Sources::of(station.workspace.root(), [&config].into_iter().chain(&unaccepted));
        let mut warnings = config.warnings.clone();
        warnings.extend(station.sandbox.cache_folder().err());
        let plugins =
            Vec::from_iter(install_plugins(station, &config, &mut problems, &mut warnings).into_iter().map(Arc::new));
        problems.extend(executors::check_agents(station, &config, &plugins).await);
        if !problems.is_empty() {
            return (Err(ConfigError(problems)), sources);
        }
        let tools = Toolbox::load(station, &plugins, config.manifest.limits, observer, &mut warnings).await;
        for gate in config.gates.values() {
            let idle = gate.hooks.iter().filter(|hook| !tools.names().any(|tool| hook.sees(tool)));
            warnings.extend(
                idle.map(|hook| format!("{}: the matcher of the hook {} fits no tool", gate.path, hook.script)),
            );
        }
        let commands = plugins.iter().filter(|plugin| plugin.kind == PluginKind::Command);
        let programs = Arc::new(commands.map(|plugin| (plugin.name().into(), plugin.clone())).collect());
        let mut setup = Self { config, unaccepted, plugins, tools, programs, warnings };
        setup.warnings.extend(setup.idle_command_rules());
        (Ok(Arc::new(setup)), sources)
    }

    /// Each configuration that a caller must pass.
    pub fn configs(&self) -> impl Iterator<Item = &Config> {
        [&self.config].into_iter().chain(&self.unaccepted)
    }

    /// The rights that `of` gives under each of them.
    pub fn standing(&self, of: impl Fn(&Arc<Sharing>) -> Standing) -> Arc<Standing> {
        Arc::new(self.unaccepted.iter().fold(of(&self.config.sharing), |own, limit| own.within(&of(&limit.sharing))))
    }

    /// Whether an allow rule's command line names a program that is here.
    pub fn has_program_for(&self, rule: &str) -> bool {
        self.programs.keys().map(String::as_str).chain(["python3"]).any(|program| could_run(rule, program))
    }

    fn idle_command_rules(&self) -> Vec<String> {
        let in_gate = |gate: &GateFile| {
            let lines = gate.rules_with(Effect::Allow).filter_map(|rule| rule.strip_prefix("Bash(")?.strip_suffix(')'));
            let why = "only `python3 SCRIPT` and the commands from `plugin add` run here";
            let idle = lines.filter(|line| !self.has_program_for(line.trim()));
            Vec::from_iter(idle.map(|line| format!("allow rule Bash({line}) in {} has no effect: {why}", gate.path)))
        };
        self.config.gates.values().flat_map(in_gate).collect()
    }
}

/// Gives the configuration, the unaccepted one if there is any, and the mistakes in either.
fn read(station: &Station, startup_role: &Name) -> (Config, Option<Config>, Vec<String>) {
    let (on_disk, mut problems) = Config::inspect(&station.workspace, startup_role);
    let unaccepted = match station.record.unaccepted() {
        Ok(unaccepted) if !unaccepted.paths().is_empty() && problems.is_empty() => unaccepted,
        outcome => {
            problems.extend(outcome.err().as_ref().map(with_fix));
            return (on_disk, None, problems);
        }
    };
    let (mut accepted, problems) = Config::inspect(&unaccepted.taken_back_in(&station.workspace), startup_role);
    narrow_grants(station, &mut accepted, &on_disk);
    accepted.warnings.extend(unaccepted.notice());
    let explain = |problem| format!("without what `sync` pulled, which `sync accept` would put in force: {problem}");
    (accepted, Some(on_disk), problems.into_iter().map(explain).collect())
}

/// Cuts each plugin's grant down to what `on_disk` gives it too.
fn narrow_grants(station: &Station, accepted: &mut Config, on_disk: &Config) {
    let grant_in = |config: &Config, name: &str| {
        let requests =
            || Package::find(&station.sandbox, config, name).ok().map(|it| it.manifest.requests.granted_with(None));
        config.manifest.plugin(name).grant.or_else(|| is_builtin(name).then(requests)?).unwrap_or_default()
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
