//! A plugin's authority: what its `plugin.yaml` requests, cut down to what the workspace grants.

use http::HeaderName;
use serde::{Deserialize, Serialize};
use url::Url;

use super::manifest::Settings;
use super::{ClaudeInstall, Environment, Origin};
use crate::gate::{Access, Kind, PathGrant, Refusal, WsPath};

/// The shape of both `requests` and `grant`.
#[derive(Deserialize, Default, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Capabilities {
    read: Vec<String>,
    write: Vec<String>,
    uses: Vec<Interface>,
    hosts: Vec<String>,
    secrets: Vec<SecretEntry>,
}

impl Capabilities {
    /// A grant of all that is requested. Secrets come from `variable`, or are withheld without one.
    pub fn granted_with(&self, variable: Option<&str>) -> Self {
        let bind = |secret: &SecretEntry| Some(SecretEntry { env: Some(variable?.into()), ..secret.clone() });
        Self { secrets: self.secrets.iter().filter_map(bind).collect(), ..self.clone() }
    }
}

#[derive(Deserialize, Serialize, Clone, Copy, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Interface {
    Notebooks,
    Skills,
    Commands,
    ClaudeCode,
}

impl Interface {
    pub fn refusal(self) -> Refusal {
        Refusal::new(
            format!("use {}", serde_json::json!(self).as_str().unwrap_or_default()),
            "the plugin doesn't hold it; it must be under `uses` in both its `requests` and its `grant`",
        )
    }
}

#[derive(Deserialize, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct SecretEntry {
    /// The operator's choice. In a request it means nothing.
    env: Option<String>,
    origin: String,
    #[cfg_attr(test, schemars(with = "String"))]
    slot: Slot,
}

/// Where in a request the host puts a secret.
#[derive(Deserialize, Clone, PartialEq)]
#[serde(try_from = "String")]
pub enum Slot {
    Bearer,
    /// The value is `user:password`.
    Basic,
    Header(HeaderName),
    Query(String),
}

impl TryFrom<String> for Slot {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(':') {
            None if text == "bearer" => Ok(Self::Bearer),
            None if text == "basic" => Ok(Self::Basic),
            Some(("header", name)) if let Ok(name) = name.trim().parse() => Ok(Self::Header(name)),
            Some(("query", key)) if !key.trim().is_empty() => Ok(Self::Query(key.trim().into())),
            _ => Err(format!("`{text}` is not a slot; use bearer, basic, header:NAME or query:KEY")),
        }
    }
}

/// It has no `Debug` or `Display`, so that the value can't be printed by accident.
pub struct Secret {
    pub variable: String,
    pub origin: Origin,
    pub slot: Slot,
    /// `None` when the variable isn't set.
    pub value: Option<String>,
}

/// What one side, the plugin or the workspace, agrees to.
struct Side {
    read: PathGrant,
    write: PathGrant,
    hosts: Vec<Origin>,
}

pub struct Authority {
    sides: [Side; 2],
    uses: Vec<Interface>,
    pub secrets: Vec<Secret>,
    /// Present if the plugin holds `claude-code`.
    pub claude: Option<ClaudeInstall>,
}

impl Authority {
    pub fn new(
        requested: &Capabilities,
        granted: &Capabilities,
        settings: &Settings,
        env: &Environment,
    ) -> Result<Self, String> {
        let side = |capabilities: &Capabilities| -> Result<Side, String> {
            Ok(Side {
                read: PathGrant::new(&capabilities.read)?,
                write: PathGrant::new(&capabilities.write)?,
                hosts: capabilities.hosts.iter().map(|host| origin(host, settings)).collect::<Result<_, _>>()?,
            })
        };
        let mut secrets = Vec::new();
        for entry in &granted.secrets {
            let target = origin(&entry.origin, settings)?;
            let variable = entry.env.clone().ok_or("a granted secret needs `env`, the variable that holds it")?;
            if target.is_wildcard() {
                return Err(format!("the secret {variable} needs one exact origin, not {}", entry.origin));
            }
            let is_same = |asked: &SecretEntry| {
                asked.slot == entry.slot && origin(&asked.origin, settings).as_ref() == Ok(&target)
            };
            if requested.secrets.iter().any(is_same) {
                let value = env.get(&variable).map(str::to_owned);
                secrets.push(Secret { variable, origin: target, slot: entry.slot.clone(), value });
            }
        }
        let uses: Vec<_> =
            requested.uses.iter().copied().filter(|interface| granted.uses.contains(interface)).collect();
        let claude = uses.contains(&Interface::ClaudeCode).then(|| ClaudeInstall::find(env));
        Ok(Self { sides: [side(requested)?, side(granted)?], uses, secrets, claude })
    }

    /// Whatever the gate lets be read, and nothing else.
    pub fn to_read() -> anyhow::Result<Self> {
        let side = || {
            Ok::<_, String>(Side {
                read: PathGrant::new(&["**".into()])?,
                write: PathGrant::new(&[])?,
                hosts: Vec::new(),
            })
        };
        Ok(Self {
            sides: [side().map_err(anyhow::Error::msg)?, side().map_err(anyhow::Error::msg)?],
            uses: Vec::new(),
            secrets: Vec::new(),
            claude: None,
        })
    }

    /// A write grant includes reading.
    pub fn covers_path(&self, access: Access, path: &WsPath, kind: Kind) -> bool {
        let covers =
            |side: &Side| (access != Access::Write && side.read.covers(path, kind)) || side.write.covers(path, kind);
        self.sides.iter().all(covers)
    }

    pub fn may_use(&self, interface: Interface) -> bool {
        self.uses.contains(&interface)
    }

    pub fn covers_url(&self, url: &Url) -> bool {
        self.sides.iter().all(|side| side.hosts.iter().any(|host| host.covers(url)))
    }

    /// Whether the operator named this very host, and so meant it even if it is a private one.
    pub fn names_host_exactly(&self, url: &Url) -> bool {
        let [_, granted] = &self.sides;
        granted.hosts.iter().any(|host| !host.is_wildcard() && host.covers(url))
    }
}

/// `$name` takes the address from that setting.
fn origin(text: &str, settings: &Settings) -> Result<Origin, String> {
    let address = match text.strip_prefix('$') {
        Some(key) => {
            settings.get(key).and_then(|value| value.as_str()).ok_or(format!("`{text}`: there is no such setting"))?
        }
        None => text,
    };
    Origin::parse(address).map_err(|cause| format!("`{text}`: {cause}"))
}
