//! The `gates explain` command, which says what the gate would decide about a tool call, and why.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use agent::{Backend, LiveConfig, Observer, Placement, TurnedAway};
use anyhow::{Result, bail};
use base::suggest::did_you_mean;
use config::{CLI, ConfigError};
use gate::Effect;
use indexmap::IndexSet;
use notes::Freshness;
use serde::Serialize;

use super::caller::{CallerArgs, RoleArg};
use super::explain_line::{explain_line, strictest};
use super::terminal;
use super::terminal::Screen;

#[derive(clap::Args)]
pub struct Args {
    /// A tool's name, such as Read
    tool: String,

    /// What the tool is called on: a path, a command line for Bash, a skill's name for Skill, or an address for WebFetch
    #[arg(value_name = "ARG")]
    argument: Option<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    role: RoleArg,

    #[command(flatten)]
    caller: CallerArgs,
}

#[derive(Serialize)]
struct Explanation {
    verdict: &'static str,
    reasons: Vec<String>,
    /// The commands and redirects of a shell's line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<StepVerdict>,
    /// The hook scripts that would see the call. They aren't run.
    hooks: Vec<String>,
    #[serde(flatten)]
    placement: Option<Placement>,
}

#[derive(Serialize)]
struct StepVerdict {
    step: String,
    verdict: &'static str,
    reasons: Vec<String>,
}

pub async fn run(path: &Path, agent: Option<String>, args: Args) -> Result<ExitCode> {
    let observer: Arc<dyn Observer> = Arc::new(Screen::default());
    let live_config = LiveConfig::open(&Backend::open(path, Freshness::Scan)?, args.role.role, &observer).await?;
    // Accept rule syntax too, so that `Edit(okf/a.md)` means the same as `Edit okf/a.md`.
    let (tool, argument) = match args.tool.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
        Some((tool, argument)) => (tool, Some(argument)),
        None => (args.tool.as_str(), args.argument.as_deref()),
    };
    let known = &live_config.setup().tools;
    if known.get(tool).is_none() {
        bail!(ConfigError::new(format!("there is no tool `{tool}`{}", did_you_mean(tool, known.names()))));
    }

    let explanation = match live_config.agent_for(&args.caller.caller(CLI, agent)) {
        Ok(agent) => {
            let (mut effect, mut reasons) = agent.explain(tool, argument)?;
            let mut steps = Vec::new();
            if let (Some(shell), Some(line)) = (agent.principal.tools.get(tool).filter(|it| it.is_shell()), argument)
                && effect != Effect::Deny
            {
                steps = explain_line(&live_config, &agent, &shell.for_gate, line, &observer).await?;
                let of_steps = strictest(steps.iter().map(|step| step.effect));
                if !steps.is_empty() && strictest([effect, of_steps].into_iter()) == of_steps {
                    let deciding = steps.iter().filter(|step| step.effect == of_steps).flat_map(|step| &step.reasons);
                    (effect, reasons) = (of_steps, IndexSet::<_>::from_iter(deciding.cloned()).into_iter().collect());
                }
            }
            if effect == Effect::Allow && agent.principal.tools.get(tool).is_some_and(|it| it.is_guarded()) {
                reasons.push(
                    "it can send, so it may need an approval once the conversation has read text from outside".into(),
                );
            }
            let steps = steps.into_iter().map(|it| StepVerdict {
                step: it.text,
                verdict: it.effect.key(),
                reasons: it.reasons,
            });
            let hooks = agent.principal.gate_file().hooks.iter().filter(|hook| hook.sees_tool(tool));
            let hooks = hooks.map(|hook| hook.script.to_string()).collect();
            Explanation {
                verdict: effect.key(),
                reasons,
                steps: steps.collect(),
                hooks,
                placement: Some(agent.placement.clone()),
            }
        }
        Err(error) => {
            let TurnedAway(reason) = error.downcast()?;
            Explanation {
                verdict: Effect::Deny.key(),
                reasons: vec![reason],
                steps: Vec::new(),
                hooks: Vec::new(),
                placement: None,
            }
        }
    };
    if let Some(notice) = live_config.backend.record.unaccepted()?.notice() {
        terminal::warn(notice);
    }
    terminal::print(if args.json { serde_json::to_string(&explanation)? } else { explanation.lines().join("\n") })?;
    Ok(ExitCode::SUCCESS)
}

impl Explanation {
    fn lines(&self) -> Vec<String> {
        let line = |label: &str, text: &dyn std::fmt::Display| format!("{label:9}{text}");
        let mut lines = vec![self.verdict.to_owned()];
        lines.extend(self.reasons.iter().map(|reason| line("because:", reason)));
        for StepVerdict { step, verdict, reasons } in self.steps.iter().filter(|_| self.steps.len() > 1) {
            lines.push(line(&format!("{verdict}:"), &format!("{step}  ({})", reasons.join("; "))));
        }
        lines.extend(
            self.hooks.iter().map(|script| line("hook:", &format!("{script} sees the call first, and wasn't run"))),
        );
        if let Some(Placement { person, role, space, agent, profile, gate }) = &self.placement {
            lines.extend(person.iter().map(|id| line("person:", id)));
            lines.extend([line("role:", role), line("space:", space), line("agent:", agent)]);
            lines.extend([line("profile:", profile), line("gate:", gate)]);
        }
        lines
    }
}
