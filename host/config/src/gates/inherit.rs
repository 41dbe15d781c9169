//! Carries a project's own Claude Code restrictions into a new gate.

use anyhow::Result;
use gate::{Effect, has_effect};
use serde_json::Value;

use crate::{ConfigEdit, Workspace};

pub const PROJECT_SETTINGS: &str = ".claude/settings.json";

/// Copies the project's deny and ask rules into the settings file `gate`, and returns how many were added. Rules that
/// have no effect in OpenStation are skipped.
pub fn inherit_restrictions(workspace: &Workspace, gate: &str) -> Result<usize> {
    let Some(project) = workspace.optional_config_text(PROJECT_SETTINGS)? else { return Ok(0) };
    let project: Value = serde_json::from_str(&project)?;
    let mut settings: Value = serde_json::from_str(&workspace.config_text(gate, "run `init` again")?)?;
    let mut added = 0;
    for effect in [Effect::Deny, Effect::Ask] {
        let mut list = settings["permissions"][effect.key()].as_array().cloned().unwrap_or_default();
        for rule in project["permissions"][effect.key()].as_array().into_iter().flatten() {
            if !list.contains(rule)
                && rule.as_str().is_some_and(|text| has_effect(effect, text, &workspace.rule_context))
            {
                list.push(rule.clone());
                added += 1;
            }
        }
        if !list.is_empty() {
            settings["permissions"][effect.key()] = list.into();
        }
    }
    let mut config_edit = ConfigEdit::begin(workspace)?;
    config_edit.write(gate, &format!("{settings:#}\n"))?;
    config_edit.commit();
    Ok(added)
}
