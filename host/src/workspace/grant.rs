//! A plugin's authority: what its `plugin.yaml` requests, cut down to what the workspace grants.

use serde::{Deserialize, Serialize};
use url::Url;

use super::manifest::Settings;
use super::secret::{Secret, SecretEntry};
use super::{ClaudeInstall, Environment, Origin};
use crate::gate::{Access, Kind, PathGrant, Refusal, WsPath};

/// The shape of both `requests` and `grant`.
#[derive(Deserialize, Serialize, Default, Clone, PartialEq)]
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
    /// A grant of all that is requested. A secret comes from the variable that it suggests, or else from
    /// `variable`, and is withheld with neither.
    pub fn granted_with(&self, variable: Option<&str>) -> Self {
        let bind = |secret: &SecretEntry| {
            Some(SecretEntry { env: Some(secret.env.as_deref().or(variable)?.into()), ..secret.clone() })
        };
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
    Websocket,
}

impl Interface {
    pub fn refusal(self) -> Refusal {
        Refusal::new(
            format!("use {}", serde_json::json!(self).as_str().unwrap_or_default()),
            "the plugin doesn't hold it; it must be under `uses` in both its `requests` and its `grant`",
        )
    }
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
                hosts: capabilities
                    .hosts
                    .iter()
                    .filter_map(|host| origin(host, settings).transpose())
                    .collect::<Result<_, _>>()?,
            })
        };
        let mut secrets = Vec::new();
        for entry in &granted.secrets {
            let target = origin(&entry.origin, settings)?;
            let variable = entry.env.clone().ok_or("a granted secret needs `env`, the variable that holds it")?;
            if target.as_ref().is_some_and(|target| !target.is_one_server()) {
                return Err(format!("the secret {variable} needs one exact origin, not {}", entry.origin));
            }
            let is_same = |asked: &SecretEntry| {
                (&asked.slot, &asked.path) == (&entry.slot, &entry.path)
                    && origin(&asked.origin, settings).as_ref() == Ok(&target)
            };
            if requested.secrets.iter().any(is_same) {
                let url = Origin::url(&address(&entry.origin, settings)?);
                secrets.push(Secret {
                    value: env.get(&variable).map(str::to_owned),
                    base_path: url.map(|url| url.path().trim_end_matches('/').into()).unwrap_or_default(),
                    origin: target,
                    path: entry.path.clone(),
                    slot: entry.slot.clone(),
                    variable,
                });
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
fn address(text: &str, settings: &Settings) -> Result<String, String> {
    let Some(key) = text.strip_prefix('$') else { return Ok(text.into()) };
    let (key, any_port) = key.split_at(key.find(":*").unwrap_or(key.len()));
    let value =
        settings.get(key).and_then(|value| value.as_str()).ok_or(format!("`{text}`: there is no such setting"))?;
    Ok(if value.is_empty() { String::new() } else { format!("{value}{any_port}") })
}

/// A blank setting names no host.
fn origin(text: &str, settings: &Settings) -> Result<Option<Origin>, String> {
    let address = Some(address(text, settings)?).filter(|address| !address.is_empty());
    address.map(|address| Origin::parse(&address).map_err(|cause| format!("`{text}`: {cause}"))).transpose()
}
