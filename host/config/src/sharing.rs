//! `.openstation/notebooks.yaml`: the outside actors, the server that they reach, and the store's limits.

use std::net::{IpAddr, Ipv4Addr};
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use formats::yaml::Source;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::Name;
use crate::manifest::never_blank;
use crate::presets::Preset;

pub const SHARING: &str = ".openstation/notebooks.yaml";
/// The person at the command line. It is never an actor's name.
pub const HUMAN: &str = "human";
/// Larger notes aren't read or searched.
pub const MAX_READ_BYTES: u64 = 1 << 20;

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "`actors`, `server`, `limits`, `git` or `notebook_creation`")]
pub struct Sharing {
    pub actors: IndexMap<Name, ActorEntry>,
    pub server: Server,
    pub limits: StoreLimits,
    pub git: GitSettings,
    pub notebook_creation: CreationSettings,
    #[serde(skip)]
    pub presets: Vec<Preset>,
}

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "an actor's keys, such as `allow`")]
pub struct ActorEntry {
    /// The actor's rights. The list replaces its default rights.
    #[serde(deserialize_with = "never_blank")]
    pub allow: Option<Vec<Right>>,
    pub notebook_creation: Option<Creation>,
    /// The label of a gate for this actor. The actor is then also offered the tools that the gate allows.
    #[serde(rename = "claudeSettings", alias = "gate", deserialize_with = "never_blank")]
    pub gate: Option<Name>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(!try_from, rename_all = "snake_case"))]
#[serde(try_from = "String")]
pub enum Right {
    Read,
    Write,
    Delete,
    NotebookCreation,
    Comments,
}

impl TryFrom<String> for Right {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const NAMES: [&str; 5] = ["read", "write", "delete", "notebook_creation", "comments"];
        let word = text.trim().to_lowercase();
        match NAMES.iter().position(|name| *name == word) {
            Some(index) => Ok([Self::Read, Self::Write, Self::Delete, Self::NotebookCreation, Self::Comments][index]),
            None if ["verify", "archive"].contains(&&*word) => Err(format!("only a person can {word}; remove it")),
            None => Err(format!("there is no permission `{text}`{}", base::suggest::did_you_mean(&text, NAMES))),
        }
    }
}

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "`default`, as in `notebook_creation: {default: proposal}`")]
pub struct CreationSettings {
    pub default: Option<Creation>,
}

// The strictest comes first.
#[derive(Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(!try_from, extend("type" = ["string", "boolean"], "enum" = ["proposal", "direct", "off", false])))]
#[serde(try_from = "Value")]
pub enum Creation {
    Off,
    Proposal,
    Direct,
}

impl TryFrom<Value> for Creation {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value.as_str().map(|text| text.trim().to_lowercase()).as_deref() {
            Some("proposal") => Ok(Self::Proposal),
            Some("direct") => Ok(Self::Direct),
            // Some tools rewrite a bare `off` as `false`.
            word if word == Some("off") || value == false => Ok(Self::Off),
            _ => Err(format!("{value} is not a policy; write proposal, direct or off")),
        }
    }
}

#[derive(Deserialize, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// The IP address to listen on.
    pub host: IpAddr,
    pub port: u16,
    pub max_body_bytes: NonZeroUsize,
    /// `N/sec`, `N/min` or `N/hour`.
    #[cfg_attr(test, schemars(with = "String"))]
    pub rate_limit_per_token: Rate,
    /// Names, besides loopback's, that clients may reach the server by.
    pub allowed_hosts: Vec<String>,
    /// Web pages, besides loopback's, that may call it.
    pub allowed_origins: Vec<String>,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            host: Ipv4Addr::LOCALHOST.into(),
            port: 8765,
            max_body_bytes: positive(256 << 10),
            rate_limit_per_token: Rate { count: 120, period: Duration::from_secs(60) },
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
        }
    }
}

#[derive(Deserialize, Clone, Copy)]
#[serde(try_from = "Value")]
pub struct Rate {
    pub count: u32,
    pub period: Duration,
}

impl TryFrom<Value> for Rate {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let rate = value.as_str().and_then(|text| text.split_once('/')).and_then(|(count, unit)| {
            let seconds = match &*unit.trim().to_lowercase() {
                "s" | "sec" | "second" => 1,
                "m" | "min" | "minute" => 60,
                "h" | "hour" => 3600,
                _ => return None,
            };
            Some(Self { count: count.trim().parse::<NonZeroU32>().ok()?.get(), period: Duration::from_secs(seconds) })
        });
        rate.ok_or(format!("{value} is not a rate; write N/sec, N/min or N/hour, with N at least 1"))
    }
}

#[derive(Deserialize, Clone, Copy)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct StoreLimits {
    pub max_notebooks: usize,
    /// The size of a note that an agent writes.
    pub max_concept_bytes: NonZeroUsize,
    pub max_search_results: NonZeroUsize,
}

impl Default for StoreLimits {
    fn default() -> Self {
        Self { max_notebooks: 30, max_concept_bytes: positive(64 << 10), max_search_results: positive(50) }
    }
}

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct GitSettings {
    /// The default is `autoCommit`.
    pub commit_per_write: Option<bool>,
    /// How often `serve` runs `sync`, such as `5m`.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub sync: Option<Interval>,
}

/// A duration, or `None` for `off`.
#[derive(Deserialize, Clone, Copy)]
#[serde(try_from = "Value")]
pub struct Interval(pub Option<Duration>);

impl TryFrom<Value> for Interval {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value.as_str().and_then(parse_span).filter(|span| span.as_secs() > 0) {
            None if value != "off" && value != false => {
                Err(format!("{value} is not an interval; write it like 30s, 5m or 1h"))
            }
            span => Ok(Self(span)),
        }
    }
}

/// Parses a duration such as `90s`, `1h 30m` or `180d`.
pub fn parse_span(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.trim().to_lowercase().parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

fn positive(number: usize) -> NonZeroUsize {
    NonZeroUsize::new(number).expect("no default is zero")
}

pub fn check_actor_name(name: &str) -> Result<(), String> {
    match name.eq_ignore_ascii_case(HUMAN) {
        true => Err("`human` is the person at the command line, and can't be an actor or have a token".into()),
        false => Ok(()),
    }
}

impl Sharing {
    pub fn check(&self, source: &mut Source) {
        for (index, name) in self.actors.keys().enumerate() {
            let is_repeat = self.actors.keys().take(index).any(|other| other.eq_ignore_ascii_case(name));
            if let Err(problem) = check_actor_name(name) {
                source.report(format!("actors.{name}"), problem);
            } else if is_repeat {
                source.report(format!("actors.{name}"), "duplicate entry, in another case; keep one of the two");
            }
        }
        if self.limits.max_concept_bytes.get() as u64 > MAX_READ_BYTES {
            source.report("limits.max_concept_bytes", format!("it can't be over {MAX_READ_BYTES}; lower it"));
        }
        for (index, origin) in self.server.allowed_origins.iter().enumerate() {
            if !url::Url::parse(origin).is_ok_and(|url| url.origin().is_tuple()) {
                source.report(format!("server.allowed_origins.{index}"), "write it like https://app.example.com");
            }
        }
        for (index, host) in self.server.allowed_hosts.iter().enumerate() {
            if host.contains('*') || host.parse::<http::uri::Authority>().is_err() {
                source.report(format!("server.allowed_hosts.{index}"), "write one name, like notes.example.com");
            }
        }
    }

    /// Finds an actor's entry. Letter case is ignored, so that an actor can't get the default rights by changing the
    /// case of its name.
    pub fn actor(&self, name: &str) -> Option<&ActorEntry> {
        self.actors.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, entry)| entry)
    }
}
