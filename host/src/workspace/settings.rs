//! A gate's file, `.claude/settings.<label>.json`. Its other keys are Claude Code's and are left alone.

use serde::Deserialize;
use serde_json::Value;

use super::manifest::Settings;
use super::{ConfigError, Name, Workspace};
use crate::gate::{Effect, Gate, Written};

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an object with `permissions`")]
struct SettingsFile {
    permissions: Permissions,
    hooks: Settings,
    #[serde(flatten)]
    others: Settings,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an object with `allow`, `ask` and `deny` lists")]
struct Permissions {
    allow: Vec<String>,
    ask: Vec<String>,
    deny: Vec<String>,
    #[serde(flatten)]
    others: Settings,
}

pub fn load_gate(workspace: &Workspace, label: &Name) -> Result<Gate, ConfigError> {
    let file = format!(".claude/settings.{label}.json");
    let text = workspace.config_text(&file, "it is the agent's gate; create it, or change `claudeSettings`")?;
    let settings: SettingsFile = serde_json::from_str(&text).map_err(|cause| {
        let fix = if cause.is_syntax() { "; JSON takes double quotes, and no comments or trailing commas" } else { "" };
        ConfigError::in_file(&file, format!("{cause}{fix}"))
    })?;

    // Skipping either of these would quietly lift a restriction.
    let misspelt = near_miss(&settings.others, &["permissions", "hooks"])
        .or_else(|| near_miss(&settings.permissions.others, &["allow", "ask", "deny"]));
    if let Some(problem) = misspelt {
        return Err(ConfigError::in_file(&file, problem));
    }
    if settings.hooks.get("PreToolUse").is_some_and(|hooks| *hooks != Value::Array(vec![])) {
        return Err(ConfigError::in_file(&file, "PreToolUse hooks aren't supported; express them as deny rules"));
    }

    let Permissions { allow, ask, deny, .. } = settings.permissions;
    let lists = [(Effect::Deny, deny), (Effect::Ask, ask), (Effect::Allow, allow)];
    let rules = lists.into_iter().flat_map(|(effect, list)| list.into_iter().map(move |text| (effect, text)));
    let written = rules.map(|(effect, text)| Written { effect, text, file: file.clone() }).collect();
    Gate::compile(&file, written, &workspace.anchors).map_err(ConfigError)
}

fn near_miss(keys: &Settings, ours: &[&str]) -> Option<String> {
    keys.keys().find_map(|key| {
        let meant = ours.iter().find(|name| strsim::osa_distance(&key.to_lowercase(), name) <= 1)?;
        Some(format!("the key `{key}` would be ignored; did you mean `{meant}`?"))
    })
}
