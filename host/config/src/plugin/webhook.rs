//! How a connector asks the host to check the requests that come to its webhook.

use serde::{Deserialize, Serialize};

use super::secret::{SecretEntry, Slot};

/// The `origin` of a secret that is never sent, and that incoming requests must prove they know.
pub const WEBHOOK: &str = "webhook";
pub const BODY: &str = "{body}";
pub const TIMESTAMP: &str = "{timestamp}";

#[derive(Deserialize, Serialize, Default, Clone, Copy, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "UPPERCASE")]
pub enum WebhookMethod {
    #[default]
    #[serde(alias = "post")]
    Post,
    #[serde(alias = "get")]
    Get,
}

/// The slot holds an HMAC that is made with the secret, in place of the secret itself.
#[derive(Deserialize, Serialize, Clone, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Hmac {
    pub algorithm: HmacAlgorithm,
    /// What comes before the signature, such as `sha256=`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    /// How the signature is written.
    pub encoding: SignatureEncoding,
    /// How the secret is written.
    pub key: KeyEncoding,
    /// The header that holds the time of sending, in seconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
    /// The text that is signed, with `{body}` and `{timestamp}` filled in.
    pub signs: String,
}

impl Default for Hmac {
    fn default() -> Self {
        Self {
            algorithm: HmacAlgorithm::Sha256,
            prefix: String::new(),
            encoding: SignatureEncoding::Hex,
            key: KeyEncoding::Text,
            timestamp: None,
            signs: BODY.into(),
        }
    }
}

#[derive(Deserialize, Serialize, Clone, Copy, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum HmacAlgorithm {
    Sha1,
    Sha256,
    Sha512,
}

#[derive(Deserialize, Serialize, Clone, Copy, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum SignatureEncoding {
    Hex,
    Base64,
}

#[derive(Deserialize, Serialize, Clone, Copy, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum KeyEncoding {
    Text,
    Base64,
}

/// What a request with this method must prove.
#[derive(Clone, PartialEq)]
pub struct WebhookCheck {
    pub method: WebhookMethod,
    /// Without it, the slot must hold the secret itself.
    pub hmac: Option<Hmac>,
}

impl SecretEntry {
    /// Returns the check that this secret is for, or `None` if it is sent to a server. A check that would prove nothing
    /// is refused.
    pub fn webhook_check(&self) -> Result<Option<WebhookCheck>, String> {
        let check = WebhookCheck { method: self.method.unwrap_or_default(), hmac: self.hmac.clone() };
        let problem = match &self.hmac {
            _ if self.origin != WEBHOOK && self.hmac.is_none() && self.method.is_none() => return Ok(None),
            _ if self.origin != WEBHOOK => "`hmac` and `method` are for a secret with `origin: webhook`",
            _ if self.path.is_some() => "a webhook's secret takes no `path`",
            _ if matches!(self.slot, Slot::Segment(_) | Slot::Login) => {
                "a webhook's secret comes in the slot bearer, basic, header:NAME or query:KEY"
            }
            Some(_) if check.method == WebhookMethod::Get => "a GET has no body to sign; leave out `hmac`",
            Some(hmac) if hmac.signs.matches(BODY).count() != 1 => "`hmac.signs` must hold {body} once",
            Some(hmac) if hmac.signs.matches(TIMESTAMP).count() != usize::from(hmac.timestamp.is_some()) => {
                "`hmac.signs` must hold {timestamp} once if `hmac.timestamp` names a header, and otherwise not at all"
            }
            _ => return Ok(Some(check)),
        };
        Err(problem.into())
    }
}

#[cfg(test)]
mod tests {
    use super::SecretEntry;

    #[test]
    fn a_check_that_would_prove_nothing_is_refused() {
        for (fields, problem) in [
            ("origin: webhook, slot: bearer, hmac: {signs: hello}", "must hold {body}"),
            ("origin: webhook, slot: bearer, hmac: {timestamp: X-Time}", "must hold {timestamp}"),
            ("origin: webhook, slot: bearer, hmac: {signs: '{timestamp}{body}'}", "must hold {timestamp}"),
            ("origin: webhook, slot: bearer, method: GET, hmac: {}", "no body to sign"),
            ("origin: webhook, slot: login", "comes in the slot"),
            ("origin: example.com, slot: bearer, hmac: {}", "`origin: webhook`"),
        ] {
            let entry: SecretEntry = formats::yaml::parse(&format!("{{{fields}}}")).unwrap();
            assert!(entry.webhook_check().is_err_and(|error| error.contains(problem)), "{fields}");
        }
    }
}
