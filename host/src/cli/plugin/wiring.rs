//! Edits the configuration to let an agent use a plugin, or to stop every agent from using it.

use anyhow::{Result, bail};
use config::{Config, ConfigEdit, MANIFEST, Name, PluginKind, SettingsFile, Space, Workspace};
use formats::yaml::Step::{End, Key};
use gate::{Effect, rule_text};
use serde_json::json;

use crate::cli::gates;

pub fn connect(
    workspace: &Workspace,
    config_edit: &mut ConfigEdit,
    agent: &Name,
    name: &Name,
    kind: PluginKind,
) -> Result<()> {
    let config = Config::load(workspace)?;
    let entry = &config.manifest.agents[agent];
    let rule = match kind {
        PluginKind::Executor => {
            return config_edit.insert(MANIFEST, &[Key("agents"), Key(agent), Key("executor")], name);
        }
        PluginKind::Connector if entry.channels.iter().any(|channel| channel.pattern() == Space::of(name)) => {
            return Ok(());
        }
        PluginKind::Connector => {
            return config_edit.insert(MANIFEST, &[Key("agents"), Key(agent), Key("channels"), End], Space::of(name));
        }
        PluginKind::Tool => rule_text::for_plugin(name),
        PluginKind::Command => rule_text::for_command(name),
    };
    let label = entry.gate_label(agent);
    let gate = &config.gates[label];
    if gate.policy().is_some_and(|policy| policy.rules.contains(&(Effect::Allow, rule.clone()))) {
        return Ok(());
    }
    match (&gate.declared, &gate.on_disk) {
        (None, Some(file)) => config_edit.write(&gate.path, &file.with_allow(|allow| allow.push(json!(rule)))),
        (Some(_), _) if !entry.declares_gate() && gate.policy().is_some_and(|policy| !policy.rules.is_empty()) => {
            bail!("{} is generated from another agent's rules; pass that one as --agent", gate.path)
        }
        _ => {
            config_edit.insert(MANIFEST, &[Key("agents"), Key(agent), Key("allow"), End], rule)?;
            gates::write(config_edit, &[&Config::load(workspace)?.gates[label]], false)
        }
    }
}

/// Removes the agents' allow rules for a plugin, so that they can't apply to another plugin that is later installed
/// under the same name. Returns the roles that still allow it.
pub fn disconnect(
    workspace: &Workspace,
    config_edit: &mut ConfigEdit,
    config: &Config,
    name: &Name,
) -> Result<Vec<Name>> {
    let is_for_plugin = |rule: &str| rule_text::names_plugin(rule, name);
    let mut regenerated = Vec::new();
    for (agent, entry) in &config.manifest.agents {
        if entry.executor.as_ref() == Some(name) {
            bail!("{agent} runs on {name}; first give it another `executor` in {MANIFEST}");
        }
        for rule in entry.rules(Effect::Allow).iter().filter(|rule| is_for_plugin(rule)) {
            config_edit.remove(MANIFEST, &["agents", agent, "allow"], Some(rule))?;
            regenerated.push(entry.gate_label(agent));
        }
    }
    for gate in config.gates.values().filter(|gate| gate.declared.is_none()) {
        let allows_it = |file: &&SettingsFile| {
            file.policy.rules.iter().any(|(effect, rule)| *effect == Effect::Allow && is_for_plugin(rule))
        };
        if let Some(file) = gate.on_disk.as_ref().filter(allows_it) {
            config_edit.write(
                &gate.path,
                &file.with_allow(|allow| allow.retain(|rule| !rule.as_str().is_some_and(is_for_plugin))),
            )?;
        }
    }
    let after = Config::load(workspace)?;
    gates::write(config_edit, &Vec::from_iter(regenerated.into_iter().map(|label| &after.gates[label])), false)?;
    let roles = config.roles.iter().flat_map(|roster| &roster.roles);
    Ok(roles
        .filter(|(_, role)| role.rules(Effect::Allow).iter().any(|rule| is_for_plugin(rule)))
        .map(|(name, _)| name.clone())
        .collect())
}
