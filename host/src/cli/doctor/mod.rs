//! The `doctor` command, which checks a workspace and says how to fix each problem.

mod models;
mod notebooks;
mod servers;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use agent::{Agent, Backend, LiveConfig, Observer};
use anyhow::Result;
use config::{ConfigError, Repeat, Space};
use errors::with_fix;
use gate::BASH;
use indexmap::IndexSet;
use notes::Freshness;
use record::outer_repository;
use serde::Serialize;

use super::caller::{CallerArgs, RoleArg};
use super::terminal;
use super::terminal::Screen;
use crate::serve::chat::{scheduled_caller, scheduled_message};

#[derive(clap::Args)]
pub struct Args {
    /// Also ask each agent's model to call a test tool, which costs a few hundred tokens
    #[arg(long)]
    models: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    role: RoleArg,
}

#[derive(Serialize, PartialEq, Eq, Hash, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Error,
}

#[derive(Serialize, PartialEq, Eq, Hash)]
struct Finding {
    level: Level,
    message: String,
}

/// The findings, without duplicates. Agents share plugins, so several agents can have the same problem.
#[derive(Default)]
struct Findings(IndexSet<Finding>);

impl Findings {
    fn add(&mut self, level: Level, message: impl ToString) {
        self.0.insert(Finding { level, message: message.to_string() });
    }

    /// Returns the value, or else adds each of the error's problems as a finding.
    fn ok_or_report<T>(&mut self, result: Result<T, ConfigError>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                for problem in &error.0 {
                    self.add(Level::Error, problem);
                }
                None
            }
        }
    }
}

pub async fn run(path: &Path, agent: Option<String>, args: Args) -> Result<ExitCode> {
    let mut findings = Findings::default();
    match check_all(path, agent, &args, &mut findings).await {
        Err(error) if error.is::<ConfigError>() => return Err(error),
        Err(error) => findings.add(Level::Error, with_fix(&error)),
        Ok(()) => {}
    }
    if args.json {
        terminal::print(serde_json::to_string(&findings.0)?)?;
    } else {
        for Finding { level, message } in &findings.0 {
            terminal::print(format!("{:8}{message}", serde_json::to_value(level)?.as_str().unwrap_or_default()))?;
        }
    }
    let has_error = findings.0.iter().any(|finding| finding.level == Level::Error);
    Ok(ExitCode::from(if has_error { 2 } else { 0 }))
}

/// Runs every check. It returns an error only for a problem that prevents the remaining checks.
async fn check_all(path: &Path, agent: Option<String>, args: &Args, findings: &mut Findings) -> Result<()> {
    let backend = Backend::open(path, Freshness::Scan)?;
    findings.add(Level::Ok, format!("workspace: {}", backend.workspace.root().display()));
    if let Err(damage) = backend.state.check() {
        findings.add(Level::Error, with_fix(&damage));
    }
    match backend.sandbox.cache_folder() {
        Ok(folder) => findings.add(Level::Ok, format!("compiled code is cached in {}", folder.display())),
        Err(problem) => findings.add(Level::Warning, problem),
    }
    let observer: Arc<dyn Observer> = Arc::new(Screen::default());
    if let Some(live_config) =
        findings.ok_or_report(LiveConfig::open(&backend, args.role.role.clone(), &observer).await)
    {
        let setup = live_config.setup();
        let manifest = &setup.config.manifest;
        let names: Vec<String> = match agent {
            Some(name) => vec![name],
            None => manifest.agents.keys().map(ToString::to_string).collect(),
        };
        for name in names {
            let caller = CallerArgs { person: None, space: Some(Space::default()) }.caller("doctor", Some(name));
            if let Some(agent) = findings.ok_or_report(live_config.agent_for(&caller).map_err(ConfigError::new)) {
                check_agent(&live_config, &agent, findings);
                models::check_executor(&live_config, &agent, args.models, &observer, findings).await;
            }
        }
        findings.add(Level::Ok, manifest.now().strftime("time: %A %Y-%m-%d %H:%M (%:Q)"));
        models::check_budgets(&live_config, findings)?;
        check_plugins(&live_config, &observer, findings).await;
        servers::check(&live_config, findings).await;
        check_serving(&live_config, &observer, findings).await;
        let gate_warnings = setup.config.gates.values().flat_map(|gate| &gate.rules.warnings);
        gate_warnings.chain(&setup.warnings).for_each(|warning| findings.add(Level::Warning, warning));
        if let Some(outer) = outer_repository(path) {
            findings.add(Level::Ok, format!("git: the workspace is inside the repository at {}", outer.display()));
        }
        match backend.record.check_git() {
            _ if !manifest.auto_commit => findings.add(Level::Ok, "git: autoCommit is off, so nothing is committed"),
            Ok(None) => findings.add(Level::Ok, "git: ready to take commits"),
            Ok(Some(warning)) => findings.add(Level::Warning, format!("git: {warning}")),
            Err(problem) => findings.add(Level::Warning, format!("notes will be saved but not committed: {problem:#}")),
        }
    }
    notebooks::check(&backend, findings)
}

fn check_agent(live_config: &LiveConfig, agent: &Agent, findings: &mut Findings) {
    let tools: Vec<_> = agent.principal.tools.offered(&agent.principal.gate).collect();
    let names: Vec<_> = tools.iter().map(|tool| tool.info.name.as_str()).collect();
    match names.is_empty() {
        true => findings.add(Level::Warning, format!("agent {}: its gate allows no tool; add allow rules", agent.name)),
        false => findings.add(Level::Ok, format!("agent {}: tools {}", agent.name, names.join(", "))),
    }
    let scripts = agent.principal.gate.allowed_commands().into_iter().filter_map(|line| line.split(' ').nth(1));
    for script in scripts.filter(|word| word.ends_with(".py") && !word.contains('*')) {
        if !live_config.backend.workspace.root().join(script).is_file() {
            findings
                .add(Level::Warning, format!("agent {}: a {BASH} rule allows {script}, which isn't there", agent.name));
        }
    }
}

async fn check_plugins(live_config: &LiveConfig, observer: &Arc<dyn Observer>, findings: &mut Findings) {
    for plugin in live_config.setup().plugins.iter().filter(|plugin| !plugin.is_builtin()) {
        let name = plugin.name();
        match live_config.check_plugin(plugin, observer).await {
            Ok(()) => findings
                .add(Level::Ok, format!("plugin {name} ({}): {}", plugin.manifest.kind, plugin.manifest.description)),
            Err(problem) => findings.add(Level::Warning, format!("the plugin {name} is left out: {problem:#}")),
        }
        let signs_in = config::MailOAuth::is_wanted(name, &live_config.setup().config.env);
        let needed = plugin.authority.secrets.iter().filter(|secret| !signs_in || secret.slot != config::Slot::Login);
        for problem in needed.filter_map(|secret| secret.value().err()) {
            findings.add(Level::Warning, format!("plugin {name}: {problem}"));
        }
    }
}

/// Checks what `serve` needs: `.env`, connectors and schedules. Each connector contacts its service with the
/// credentials that `serve` would use.
async fn check_serving(live_config: &Arc<LiveConfig>, observer: &Arc<dyn Observer>, findings: &mut Findings) {
    let connectors = live_config.connectors(observer);
    if connectors.is_empty() {
        findings.add(
            Level::Ok,
            "connectors: none, as SLACK_BOT_TOKEN, TELEGRAM_BOT_TOKEN, EMAIL_PASSWORD and EMAIL_OAUTH_CLIENT_ID are all unset",
        );
    } else {
        findings.add(Level::Ok, format!("admission: {}", live_config.setup().config.describe_admission()));
    }
    let secrets = live_config.backend.workspace.root().join(".env").metadata();
    if secrets.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o077 != 0) {
        findings.add(Level::Warning, ".env: other users may be able to read it; run `chmod 600 .env`");
    }
    live_config.backend.record.check_env_file().into_iter().for_each(|risk| findings.add(Level::Warning, risk));
    for (name, connector) in &connectors {
        let checked = async { connector.as_ref().map_err(ToString::to_string)?.check().await.map_err(|it| it.message) };
        match checked.await {
            Ok(identity) => findings.add(Level::Ok, format!("connector {name}: {identity}")),
            Err(problem) => findings.add(Level::Error, format!("connector {name}: {problem}")),
        }
    }
    for (name, schedule) in &live_config.setup().config.manifest.schedules {
        let (Ok(timing), Ok(space)) = (schedule.timing(), schedule.space()) else { continue };
        if let Some(idle) = space.connector.as_ref().filter(|wanted| connectors.iter().all(|(name, _)| name != *wanted))
        {
            findings.add(Level::Warning, format!("schedule {name}: it posts to {idle}, whose credentials aren't set"));
        }
        let incoming = scheduled_message(&live_config.backend.state, &live_config.setup().config, name, schedule);
        match incoming.and_then(|incoming| live_config.agent_for(&scheduled_caller(&incoming))) {
            Ok(agent) => {
                let (gate, next) = (&agent.placement.gate.name, timing.show(timing.next_after(jiff::Timestamp::now())));
                let when = if let Repeat::Interval(_) = timing.repeat {
                    timing.repeat.describe()
                } else {
                    format!("next on {next}")
                };
                findings.add(Level::Ok, format!("schedule {name}: agent {}, gate {gate}, {when}", agent.name));
            }
            Err(problem) => findings.add(Level::Error, format!("schedule {name}: {problem}")),
        }
    }
}
