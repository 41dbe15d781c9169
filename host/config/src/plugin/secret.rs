//! A plugin's secrets. Each comes from one variable, goes to one origin, and is put in one slot of a request.
//! A webhook's secret is looked for in that slot of incoming requests instead.

use std::fmt;

use http::HeaderName;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Hmac, Origin, WebhookCheck, WebhookMethod};

#[derive(Deserialize, Serialize, Clone, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SecretEntry {
    /// The environment variable that holds the secret. The operator chooses it, so it is ignored in a third-party
    /// plugin's `requests`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<String>,
    /// The server that it is sent to, or `webhook` for a secret that incoming requests are checked against.
    pub origin: String,
    /// Limits the secret to one path below `origin`. On that path, it is used instead of any secret with no `path`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[cfg_attr(test, schemars(with = "String"))]
    pub slot: Slot,
    /// The method of the webhook requests that it checks. The default is `POST`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<WebhookMethod>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hmac: Option<Hmac>,
}

impl SecretEntry {
    pub fn has_same_place(&self, other: &Self) -> bool {
        self.origin == other.origin && self.has_same_use(other)
    }

    /// Whether both are used in the same way, whatever their origins.
    pub fn has_same_use(&self, other: &Self) -> bool {
        (&self.path, &self.slot, self.webhook_check()) == (&other.path, &other.slot, other.webhook_check())
    }
}

/// Where the host puts a secret.
#[derive(Deserialize, Serialize, Clone, PartialEq)]
#[serde(try_from = "String", into = "String")]
pub enum Slot {
    Bearer,
    /// The value is `user:password`.
    Basic,
    Header(HeaderName),
    Query(String),
    /// The secret is appended to this word, when the word is the first path segment below the origin.
    Segment(String),
    /// The password for IMAP or SMTP. A connector that signs in with OAuth has a token sent in its place.
    Login,
}

impl TryFrom<String> for Slot {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(':').map(|(kind, name)| (kind, name.trim())) {
            None if text == "bearer" => Ok(Self::Bearer),
            None if text == "basic" => Ok(Self::Basic),
            None if text == "login" => Ok(Self::Login),
            Some(("header", name)) if let Ok(name) = name.parse() => Ok(Self::Header(name)),
            Some(("query", key)) if !key.is_empty() => Ok(Self::Query(key.into())),
            Some(("segment", word)) if !word.is_empty() => Ok(Self::Segment(word.into())),
            _ => {
                Err(format!("`{text}` is not a slot; use bearer, basic, header:NAME, query:KEY, segment:WORD or login"))
            }
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bearer => write!(formatter, "bearer"),
            Self::Basic => write!(formatter, "basic"),
            Self::Header(name) => write!(formatter, "header:{name}"),
            Self::Query(key) => write!(formatter, "query:{key}"),
            Self::Segment(word) => write!(formatter, "segment:{word}"),
            Self::Login => write!(formatter, "login"),
        }
    }
}

impl From<Slot> for String {
    fn from(slot: Slot) -> Self {
        slot.to_string()
    }
}

/// It has no `Debug` or `Display`, so that the value can't be printed by accident.
pub struct Secret {
    pub variable: String,
    /// `None` if the origin comes from a setting that is blank, or the secret is a webhook's.
    pub origin: Option<Origin>,
    pub webhook: Option<WebhookCheck>,
    /// The path in the origin's address, with no final slash.
    pub base_path: String,
    pub path: Option<String>,
    pub slot: Slot,
    /// `None` when the variable isn't set.
    pub value: Option<String>,
}

impl Secret {
    pub fn is_for(&self, url: &Url) -> bool {
        let is_at = |path: &String| url.path() == format!("{}/{}", self.base_path, path.trim_start_matches('/'));
        self.origin.as_ref().is_some_and(|origin| origin.covers(url)) && self.path.as_ref().is_none_or(is_at)
    }

    pub fn value(&self) -> Result<&str, String> {
        self.value.as_deref().ok_or_else(|| format!("{} is not set; export it or put it in .env", self.variable))
    }
}
