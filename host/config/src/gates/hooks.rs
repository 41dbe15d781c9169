//! Reads and checks the `hooks` section of a role or a settings file, which uses Claude Code's format.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use gate::{Hook, WrittenHook, WsPath, fold};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{ConfigError, Workspace};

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

/// A hook group in a settings file. Unlike `HookGroup`, it ignores unknown keys, which may be Claude Code's.
#[derive(Deserialize)]
#[serde(expecting = "an object with `matcher` and `hooks`")]
pub struct LooseGroup {
    #[serde(default)]
    matcher: String,
    hooks: Vec<LooseEntry>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `type` and `command`")]
struct LooseEntry {
    #[serde(flatten)]
    entry: HookEntry,
}

impl From<Vec<LooseGroup>> for Hooks {
    fn from(groups: Vec<LooseGroup>) -> Self {
        let strict = |LooseGroup { matcher, hooks }| HookGroup {
            matcher,
            hooks: hooks.into_iter().map(|it| it.entry).collect(),
        };
        Self { groups: groups.into_iter().map(strict).collect() }
    }
}

impl Hooks {
    /// Returns each hook, with its dotted path below `hooks`.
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

/// Parses a hook and reads its script. This is done at load, because a hook that can't run would refuse every call that
/// it matches.
pub fn check(workspace: &Workspace, written: &WrittenHook) -> Result<Hook, String> {
    let mut hook = Hook::parse(written, &workspace.rule_context)?;
    hook.digest = script_digest(workspace, &hook).map_err(|error| error.to_string())?;
    Ok(hook)
}

pub fn script_digest(workspace: &Workspace, hook: &Hook) -> Result<Vec<u8>, ConfigError> {
    Ok(Sha256::digest(workspace.config_text(hook.script.as_str(), "write it, or remove the hook")?).to_vec())
}

/// Whether `file` is `script` itself, or a module that `script` could import.
pub fn may_be_loaded_by(script: &WsPath, file: &WsPath) -> bool {
    let [folder, file] = [&script.parent(), file].map(|path| fold(path.as_str()));
    [".py", ".pyc"].iter().any(|ending| file.ends_with(ending)) && std::path::Path::new(&file).starts_with(folder)
}
