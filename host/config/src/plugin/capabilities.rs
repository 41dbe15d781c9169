//! The shape of both a plugin's `requests` and a workspace's `grant`.

use gate::Refusal;
use serde::{Deserialize, Serialize};

use super::secret::SecretEntry;
use crate::manifest::Settings;

#[derive(Deserialize, Serialize, Default, Clone, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Capabilities {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<Interface>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretEntry>,
}

impl Capabilities {
    /// Returns a grant of everything that a built-in plugin requests. Each secret comes from the variable that it
    /// names, or else from `variable`. A secret with neither is left out.
    pub fn granted_with(&self, variable: Option<&str>) -> Self {
        let bind = |secret: &SecretEntry| {
            Some(SecretEntry { env: Some(secret.env.as_deref().or(variable)?.into()), ..secret.clone() })
        };
        Self { secrets: self.secrets.iter().filter_map(bind).collect(), ..self.clone() }
    }

    /// Returns the entries that `other` doesn't have. Patterns and addresses are compared as text.
    pub fn without(&self, other: &Self) -> Self {
        fn rest<T: Clone>(items: &[T], others: &[T], is_same: impl Fn(&T, &T) -> bool) -> Vec<T> {
            items.iter().filter(|item| !others.iter().any(|other| is_same(item, other))).cloned().collect()
        }
        Self {
            read: rest(&self.read, &other.read, PartialEq::eq),
            write: rest(&self.write, &other.write, PartialEq::eq),
            uses: rest(&self.uses, &other.uses, PartialEq::eq),
            hosts: rest(&self.hosts, &other.hosts, PartialEq::eq),
            secrets: rest(&self.secrets, &other.secrets, SecretEntry::has_same_place),
        }
    }

    pub fn add(&mut self, more: Self) {
        self.read.extend(more.read);
        self.write.extend(more.write);
        self.uses.extend(more.uses);
        self.hosts.extend(more.hosts);
        self.secrets.extend(more.secrets);
    }

    /// The settings that addresses are taken from.
    pub fn settings_used(&self) -> impl Iterator<Item = &str> {
        self.hosts.iter().chain(self.secrets.iter().map(|secret| &secret.origin)).filter_map(|text| setting_in(text))
    }

    pub fn remove_unresolved_addresses(&mut self, settings: &Settings) {
        self.hosts.retain(|host| address(host, settings).is_ok());
        self.secrets.retain(|secret| address(&secret.origin, settings).is_ok());
    }
}

fn setting_in(text: &str) -> Option<&str> {
    Some(text.strip_prefix('$')?.trim_end_matches(":*"))
}

/// Resolves an address. `$name` stands for the value of the setting `name`, and gives an empty string if that is blank.
pub fn address(text: &str, settings: &Settings) -> Result<String, String> {
    let Some(key) = setting_in(text) else { return Ok(text.into()) };
    let value = settings.get(key).and_then(|value| value.as_str().or(value.is_null().then_some("")));
    let value = value.ok_or(format!("`{text}`: there is no such setting"))?;
    Ok(if value.is_empty() { String::new() } else { format!("{value}{}", &text[1 + key.len()..]) })
}

#[derive(Deserialize, Serialize, Clone, Copy, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Interface {
    Notebooks,
    Skills,
    Commands,
    ClaudeCode,
    Websocket,
    Membership,
    Web,
    Reply,
}

impl Interface {
    pub fn refusal(self) -> Refusal {
        Refusal::new(
            format!("use {}", serde_json::json!(self).as_str().unwrap_or_default()),
            "the plugin doesn't hold it; it must be under `uses` in both its `requests` and its `grant`",
        )
    }
}
