//! The `gates` commands, which generate gate files from roles and check that those files are up to date.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use config::{Config, ConfigEdit, Drift, GateFile, MANIFEST, ROLES, SettingsFile};

use super::{exit_code, explain, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Generate each agent's gate file from its roles and its rules in openstation.yaml
    Write {
        /// Overwrite a gate file even if that drops rules or hooks that were added by hand
        #[arg(long)]
        force: bool,
    },
    /// Show how the gate files differ from what `gates write` would generate, and exit with 1 if they differ
    Check,
    /// Show whether a tool call would be allowed, and by which rule, without making the call
    Explain(explain::Args),
}

pub async fn run(path: &Path, agent: Option<String>, command: Command) -> Result<ExitCode> {
    let workspace = agent::open_workspace(path)?;
    match command {
        Command::Explain(args) => explain::run(path, agent, args).await,
        Command::Check => check(&generated_gates(&Config::load(&workspace)?, agent.as_deref())?),
        Command::Write { force } => {
            let mut config_edit = ConfigEdit::begin(&workspace)?;
            let config = Config::load(&workspace)?;
            let gates = generated_gates(&config, agent.as_deref())?;
            write(&mut config_edit, &gates, force)?;
            config_edit.commit();
            for gate in gates {
                let drift = gate.drift();
                terminal::print(format!("{} {}", if drift.is_some() { "wrote" } else { "unchanged" }, gate.path))?;
                drift.iter().try_for_each(print_drift)?;
            }
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Returns the gates that are generated rather than written by hand. With `agent`, returns only that agent's.
fn generated_gates<'a>(config: &'a Config, agent: Option<&str>) -> Result<Vec<&'a GateFile>> {
    let only_label = match agent {
        Some(name) => {
            let (name, entry) = config.manifest.agent(Some(name))?;
            Some(entry.gate_label(name))
        }
        None => None,
    };
    let mut gates = Vec::new();
    for (label, gate) in &config.gates {
        if gate.declared.is_some() && only_label.is_none_or(|only| only == label) {
            gates.push(gate);
        }
    }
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
        drift.iter().try_for_each(print_drift)?;
        is_current &= drift.is_none();
    }
    if !is_current {
        terminal::error(
            "no agent runs until this drift is gone; `gates write` adds the + lines and drops the - lines, though not hand-written ones without --force",
        );
    }
    Ok(exit_code(is_current))
}

/// Writes the gate files. Without `force`, it writes nothing if any file would lose a rule that was added by hand.
pub fn write(config_edit: &mut ConfigEdit, gates: &[&GateFile], force: bool) -> Result<()> {
    let is_unedited = |gate: &GateFile| gate.on_disk.as_ref().is_some_and(SettingsFile::is_unedited);
    let mut at_risk = String::new();
    for gate in gates.iter().filter(|gate| !force && !is_unedited(gate)) {
        if let Some(drift) = gate.drift()
            && !drift.dropped.is_empty()
        {
            let dropped = drift.dropped.join("\n  ");
            at_risk += &format!("{} has rules that no role gave it, and would lose:\n  {}\n", gate.path, dropped);
        }
    }
    if !at_risk.is_empty() {
        bail!(
            "{at_risk}Nothing was written. To keep these, put them under `allow`, `ask`, `deny` or `hooks` of a role in \
             {ROLES}, and list that role in the agent's `roles`, or put rules under the agent's own `allow`, `ask` or `deny`. To drop them, run `gates write --force`."
        );
    }
    for gate in gates.iter().filter(|gate| gate.drift().is_some() || !is_unedited(gate)) {
        let (blank, policy) = (SettingsFile::default(), gate.policy().cloned().unwrap_or_default());
        config_edit.write(&gate.path, &gate.on_disk.as_ref().unwrap_or(&blank).rewritten(&policy))?;
    }
    Ok(())
}

fn print_drift(drift: &Drift) -> std::io::Result<()> {
    for line in &drift.dropped {
        terminal::print(format!("- {line}"))?;
    }
    for line in &drift.added {
        terminal::print(format!("+ {line}"))?;
    }
    Ok(())
}
