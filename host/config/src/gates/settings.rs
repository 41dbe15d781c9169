//! Reads and rewrites a gate's file, `.claude/settings.<label>.json`. Keys that only Claude Code uses are left alone.

use std::collections::BTreeSet;

use gate::{Effect, WrittenHook};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::hooks;
use super::hooks::{Hooks, LooseGroup};
use crate::manifest::Settings;
use crate::{ConfigError, Name, Workspace};

/// The key that holds the digest of what `gates write` last wrote. It shows whether a person has edited the rules
/// since.
const GENERATED_KEY: &str = "openstation";

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an object with `permissions`")]
struct ParsedSettings {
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

/// The rules and hooks in a settings file. Their order and any duplicates make no difference.
#[derive(Default, PartialEq, Clone)]
pub struct Policy {
    pub rules: BTreeSet<(Effect, String)>,
    pub hooks: BTreeSet<WrittenHook>,
}

impl Policy {
    pub fn rules_with(&self, effect: Effect) -> impl Iterator<Item = &str> {
        self.rules.iter().filter(move |(of, _)| *of == effect).map(|(_, rule)| rule.as_str())
    }

    /// Describes each rule and hook in one line.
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
        let Some(text) = workspace.optional_config_text(&file)? else { return Ok(None) };
        Self::parse(&text).map(Some).map_err(|cause| ConfigError::in_file(&file, cause))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let explain = |cause: serde_json::Error| match cause.is_syntax() {
            true => format!("{cause}; JSON takes double quotes, and no comments or trailing commas"),
            false => cause.to_string(),
        };
        let parsed: ParsedSettings = serde_json::from_str(text).map_err(explain)?;
        // Ignoring a misspelling of any of these keys would silently drop a restriction.
        check_spelling(&parsed.others, &["permissions", "hooks"])?;
        check_spelling(&parsed.permissions.others, &["allow", "ask", "deny"])?;
        check_spelling(&parsed.hooks.others, &["PreToolUse"])?;

        let Permissions { allow, ask, deny, .. } = parsed.permissions;
        let lists = Effect::ALL.into_iter().zip([allow, ask, deny]);
        let policy = Policy {
            rules: lists
                .flat_map(|(effect, list)| list.into_iter().map(move |text| (effect, text.trim().into())))
                .collect(),
            hooks: Hooks::from(parsed.hooks.groups).written().map(|(_, hook)| hook).collect(),
        };
        Ok(Self { policy, whole: serde_json::from_str(text).map_err(explain)? })
    }

    pub fn was_generated(&self) -> bool {
        self.whole.contains_key(GENERATED_KEY)
    }

    /// Whether its rules are just as `gates write` left them.
    pub fn is_unedited(&self) -> bool {
        self.whole.get(GENERATED_KEY).is_some_and(|mark| mark["generated"] == self.policy.digest())
    }

    /// Returns the file's text after `edit` has changed its `allow` list. The list keeps the order that its author
    /// chose.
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
        whole.insert(GENERATED_KEY.into(), json!({"generated": policy.digest()}));
        format!("{:#}\n", Value::Object(whole))
    }
}

fn check_spelling(keys: &Settings, known: &[&str]) -> Result<(), String> {
    for key in keys.keys() {
        let is_near = |name: &str| strsim::osa_distance(&key.to_lowercase(), &name.to_lowercase()) <= 1;
        if let Some(meant) = known.iter().copied().find(|&name| is_near(name)) {
            return Err(format!("the key `{key}` would be ignored; did you mean `{meant}`?"));
        }
    }
    Ok(())
}
