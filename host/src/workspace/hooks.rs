//! `hooks`, in Claude Code's shape, as both a role and a settings file hold them.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Workspace;
use crate::gate::{Hook, WrittenHook};

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "`PreToolUse`, with a list of matchers and their hooks")]
pub struct Hooks {
    #[serde(rename = "PreToolUse")]
    groups: Vec<HookGroup>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "`matcher` and `hooks`")]
struct HookGroup {
    /// Tool names joined by `|`, or a regular expression. The default is every tool.
    #[serde(default)]
    matcher: String,
    hooks: Vec<HookEntry>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "`type` and `command`")]
struct HookEntry {
    #[serde(rename = "type")]
    _kind: Option<HookType>,
    /// `python3 SCRIPT.py [ARGUMENTS]`
    command: String,
    /// In seconds. The default is `limits.toolSeconds`.
    timeout: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
enum HookType {
    Command,
}

impl Hooks {
    /// From a settings file's `PreToolUse`, less the keys that only Claude Code knows.
    pub fn from_settings(mut groups: Value) -> Result<Self, String> {
        let keep = |value: &mut Value, keys: &[&str]| {
            value.as_object_mut().into_iter().for_each(|object| object.retain(|key, _| keys.contains(&&**key)));
        };
        for group in groups.as_array_mut().into_iter().flatten() {
            keep(group, &["matcher", "hooks"]);
            let hooks = group.get_mut("hooks").and_then(Value::as_array_mut);
            hooks.into_iter().flatten().for_each(|hook| keep(hook, &["type", "command", "timeout"]));
        }
        serde_path_to_error::deserialize(json!({"PreToolUse": groups})).map_err(|error| format!("hooks.{error}"))
    }

    /// Each with its path below `hooks`.
    pub fn written(&self) -> impl Iterator<Item = (String, WrittenHook)> {
        self.groups.iter().enumerate().flat_map(|(outer, group)| {
            group.hooks.iter().enumerate().map(move |(inner, hook)| {
                let (matcher, command) = (group.matcher.clone(), hook.command.clone());
                let written = WrittenHook { matcher, command, timeout: hook.timeout.map(NonZeroU32::get) };
                (format!("PreToolUse.{outer}.hooks.{inner}"), written)
            })
        })
    }
}

pub fn to_settings(hooks: &BTreeSet<WrittenHook>) -> Value {
    let group = |WrittenHook { matcher, command, timeout }: &WrittenHook| {
        let mut hook = json!({"type": "command", "command": command});
        if let Some(seconds) = timeout {
            hook["timeout"] = json!(seconds);
        }
        json!({"matcher": matcher, "hooks": [hook]})
    };
    hooks.iter().map(group).collect()
}

/// A hook that can't run would refuse every call that it sees, so that is said at load.
pub fn check(workspace: &Workspace, written: &WrittenHook) -> Result<Hook, String> {
    let hook = Hook::parse(written, &workspace.anchors)?;
    workspace.config_text(hook.script.as_str(), "write it, or remove the hook").map_err(|error| error.to_string())?;
    Ok(hook)
}
