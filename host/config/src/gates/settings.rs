//! A gate's file, `.claude/settings.<label>.json`. Its other keys are Claude Code's and are left alone.

use std::collections::BTreeSet;

use gate::{Effect, WrittenHook};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::hooks;
use super::hooks::{Hooks, LooseGroup};
use crate::manifest::Settings;
use crate::{ConfigError, Name, Workspace};

/// Holds the digest of what `gates write` last wrote, which tells its rules from a person's.
const MARK: &str = "openstation";

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an object with `permissions`")]
struct Shape {
    permissions: Permissions,
    hooks: Events,
    #[serde(flatten)]
    others: Settings,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an object with `PreToolUse`")]
struct Events {
    #[serde(rename = "PreToolUse")]
    groups: Vec<LooseGroup>,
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

/// The part of a settings file that is ours. Order and repeats mean nothing in it.
#[derive(Default, PartialEq, Clone)]
pub struct Policy {
    pub rules: BTreeSet<(Effect, String)>,
    pub hooks: BTreeSet<WrittenHook>,
}

impl Policy {
    pub fn rules_with(&self, effect: Effect) -> impl Iterator<Item = &str> {
        self.rules.iter().filter(move |(of, _)| *of == effect).map(|(_, rule)| rule.as_str())
    }

    /// One for each rule and hook.
    pub fn lines(&self) -> BTreeSet<String> {
        let rules = self.rules.iter().map(|(effect, text)| format!("{} {text}", effect.key()));
        let hooks = self.hooks.iter().map(|WrittenHook { matcher, command, timeout }| {
            let timeout = timeout.map(|seconds| format!(" (timeout {seconds})")).unwrap_or_default();
            format!("hook on {matcher:?}: {command}{timeout}")
        });
        rules.chain(hooks).collect()
    }

    pub fn digest(&self) -> String {
        hex::encode(&Sha256::digest(json!(self.lines()).to_string())[..16])
    }
}

#[derive(Default)]
pub struct SettingsFile {
    pub policy: Policy,
    whole: Settings,
}

pub fn settings_path(label: &Name) -> String {
    format!(".claude/settings.{label}.json")
}

impl SettingsFile {
    pub fn read(workspace: &Workspace, label: &Name) -> Result<Option<Self>, ConfigError> {
        let file = settings_path(label);
        let text = workspace.optional_config_text(&file)?;
        text.map(|text| Self::parse(&text).map_err(|cause| ConfigError::in_file(&file, cause))).transpose()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let explain = |cause: serde_json::Error| match cause.is_syntax() {
            true => format!("{cause}; JSON takes double quotes, and no comments or trailing commas"),
            false => cause.to_string(),
        };
        let shape: Shape = serde_json::from_str(text).map_err(explain)?;
        // Skipping any of these would quietly lift a restriction.
        check_spelling(&shape.others, &["permissions", "hooks"])?;
        check_spelling(&shape.permissions.others, &["allow", "ask", "deny"])?;
        check_spelling(&shape.hooks.others, &["PreToolUse"])?;

        let Permissions { allow, ask, deny, .. } = shape.permissions;
        let lists = Effect::ALL.into_iter().zip([allow, ask, deny]);
        let policy = Policy {
            rules: lists
                .flat_map(|(effect, list)| list.into_iter().map(move |text| (effect, text.trim().into())))
                .collect(),
            hooks: Hooks::from(shape.hooks.groups).written().map(|(_, hook)| hook).collect(),
        };
        Ok(Self { policy, whole: serde_json::from_str(text).map_err(explain)? })
    }

    pub fn was_generated(&self) -> bool {
        self.whole.contains_key(MARK)
    }

    /// Whether its rules are just as `gates write` left them.
    pub fn is_untouched(&self) -> bool {
        self.whole.get(MARK).is_some_and(|mark| mark["generated"] == self.policy.digest())
    }

    /// The file's text once `edit` has changed its `allow` list, whose order is a person's.
    pub fn with_allow(&self, edit: impl FnOnce(&mut Vec<Value>)) -> String {
        let mut whole = Value::Object(self.whole.clone());
        let mut allow = whole["permissions"]["allow"].as_array().cloned().unwrap_or_default();
        edit(&mut allow);
        whole["permissions"]["allow"] = allow.into();
        format!("{whole:#}\n")
    }

    /// The file's text with `policy` in place of its own.
    pub fn rewritten(&self, policy: &Policy) -> String {
        let mut whole = self.whole.clone();
        let mut set = |section: &str, key: &str, list: Value| {
            if list != json!([]) {
                whole.entry(section).or_insert(json!({}))[key] = list;
            } else if let Some(section) = whole.get_mut(section).and_then(Value::as_object_mut) {
                section.shift_remove(key);
            }
        };
        for effect in Effect::ALL {
            set("permissions", effect.key(), policy.rules_with(effect).collect());
        }
        if policy.hooks != self.policy.hooks {
            set("hooks", "PreToolUse", hooks::to_settings(&policy.hooks));
        }
        whole.insert(MARK.into(), json!({"generated": policy.digest()}));
        format!("{:#}\n", Value::Object(whole))
    }
}

fn check_spelling(keys: &Settings, ours: &[&str]) -> Result<(), String> {
    keys.keys().try_for_each(|key| {
        match ours.iter().find(|name| strsim::osa_distance(&key.to_lowercase(), &name.to_lowercase()) <= 1) {
            Some(meant) => Err(format!("the key `{key}` would be ignored; did you mean `{meant}`?")),
            None => Ok(()),
        }
    })
}
