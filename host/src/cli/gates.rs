use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use config::{Amendment, Config, Drift, GateFile, MANIFEST, ROLES, SettingsFile};

use super::{exit_code, explain, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Generate each agent's gate from its roles and inline rules
    Write {
        /// Drop rules and hooks that were written into a gate by hand
        #[arg(long)]
        force: bool,
    },
    /// Show how the gates differ from what `write` would make, and exit with 1 if they do
    Check,
    /// Give the verdict on a call, with the rule behind it, without making the call
    Explain(explain::Args),
}

pub async fn run(path: &Path, agent: Option<String>, command: Command) -> Result<ExitCode> {
    let workspace = agent::open_workspace(path)?;
    match command {
        Command::Explain(args) => explain::run(path, agent, args).await,
        Command::Check => check(&generated(&Config::load(&workspace)?, agent.as_deref())?),
        Command::Write { force } => {
            let mut amendment = Amendment::begin(&workspace)?;
            let config = Config::load(&workspace)?;
            let gates = generated(&config, agent.as_deref())?;
            write(&mut amendment, &gates, force)?;
            amendment.keep();
            for gate in gates {
                let drift = gate.drift();
                terminal::print(format!("{} {}", if drift.is_some() { "wrote" } else { "unchanged" }, gate.path))?;
                drift.iter().try_for_each(show)?;
            }
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// All that are generated, or one agent's.
fn generated<'a>(config: &'a Config, agent: Option<&str>) -> Result<Vec<&'a GateFile>> {
    let label = agent.map(|name| config.manifest.agent(Some(name))).transpose()?.map(|(name, it)| it.gate_label(name));
    let chosen =
        config.gates.iter().filter(|(its, gate)| gate.declared.is_some() && label.is_none_or(|label| label == *its));
    let gates: Vec<_> = chosen.map(|(_, gate)| gate).collect();
    if gates.is_empty() {
        terminal::inform(format!(
            "Nothing is generated: that takes `roles`, `allow`, `ask` or `deny` on an agent in {MANIFEST}."
        ));
    }
    Ok(gates)
}

fn check(gates: &[&GateFile]) -> Result<ExitCode> {
    let mut is_current = true;
    for gate in gates {
        let drift = gate.drift();
        let state = match (&drift, &gate.on_disk) {
            (None, _) => "ok",
            (_, None) => "missing",
            _ => "drifted",
        };
        terminal::print(format!("{state} {}", gate.path))?;
        drift.iter().try_for_each(show)?;
        is_current &= drift.is_none();
    }
    if !is_current {
        terminal::error(
            "no agent runs until this drift is gone; `gates write` adds the + lines and drops the - lines, though not hand-written ones without --force",
        );
    }
    Ok(exit_code(is_current))
}

/// Writes nothing if any of them would lose a person's rule.
pub fn write(amendment: &mut Amendment, gates: &[&GateFile], force: bool) -> Result<()> {
    let is_untouched = |gate: &GateFile| gate.on_disk.as_ref().is_some_and(SettingsFile::is_untouched);
    let at_risk = gates.iter().filter(|gate| !force && !is_untouched(gate)).filter_map(|gate| {
        let dropped = gate.drift()?.dropped;
        (!dropped.is_empty()).then(|| {
            format!("{} has rules that no role gave it, and would lose:\n  {}\n", gate.path, dropped.join("\n  "))
        })
    });
    let at_risk: String = at_risk.collect();
    if !at_risk.is_empty() {
        bail!(
            "{at_risk}Nothing was written. To keep these, put them under `allow`, `ask`, `deny` or `hooks` of a role in \
             {ROLES}, and list that role in the agent's `roles`, or put rules under the agent's own `allow`, `ask` or `deny`. To drop them, run `gates write --force`."
        );
    }
    for gate in gates.iter().filter(|gate| gate.drift().is_some() || !is_untouched(gate)) {
        let (blank, policy) = (SettingsFile::default(), gate.policy().cloned().unwrap_or_default());
        amendment.write(&gate.path, &gate.on_disk.as_ref().unwrap_or(&blank).rewritten(&policy))?;
    }
    Ok(())
}

fn show(drift: &Drift) -> std::io::Result<()> {
    let mut lines = drift.dropped.iter().map(|line| ('-', line)).chain(drift.added.iter().map(|line| ('+', line)));
    lines.try_for_each(|(sign, line)| terminal::print(format!("{sign} {line}")))
}
