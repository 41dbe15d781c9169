//! Carries a project's own Claude Code restrictions into a new gate.

use anyhow::Result;
use gate::{Effect, has_effect};
use serde_json::Value;

use crate::{Amendment, Workspace};

pub const PROJECT_SETTINGS: &str = ".claude/settings.json";

/// Gives how many rules were added to the file `gate`. Those that mean nothing here are left.
pub fn inherit_restrictions(workspace: &Workspace, gate: &str) -> Result<usize> {
    let Some(theirs) = workspace.optional_config_text(PROJECT_SETTINGS)? else { return Ok(0) };
    let theirs: Value = serde_json::from_str(&theirs)?;
    let mut ours: Value = serde_json::from_str(&workspace.config_text(gate, "run `init` again")?)?;
    let mut added = 0;
    for effect in [Effect::Deny, Effect::Ask] {
        let mut list = ours["permissions"][effect.key()].as_array().cloned().unwrap_or_default();
        for rule in theirs["permissions"][effect.key()].as_array().into_iter().flatten() {
            if !list.contains(rule)
                && rule.as_str().is_some_and(|text| has_effect(effect, text, &workspace.rule_context))
            {
                list.push(rule.clone());
                added += 1;
            }
        }
        if !list.is_empty() {
            ours["permissions"][effect.key()] = list.into();
        }
    }
    let mut amendment = Amendment::begin(workspace)?;
    amendment.write(gate, &format!("{ours:#}\n"))?;
    amendment.keep();
    Ok(added)
}
