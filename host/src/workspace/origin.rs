//! The network addresses that grants name.

use std::fmt;

use url::{Host, Url};

/// A scheme, host and port. The host may be `*` or start with `*.`.
#[derive(Clone, PartialEq, Debug)]
pub struct Origin {
    scheme: String,
    host: String,
    port: u16,
}

impl Origin {
    /// With no scheme it is `https`. A path is ignored, so that a base URL can serve as a grant.
    pub fn parse(text: &str) -> Result<Self, String> {
        let full = if text.contains("://") { text.into() } else { format!("https://{text}") };
        let origin = Url::parse(&full).ok().as_ref().and_then(Self::of);
        origin
            .filter(|origin| origin.host == "*" || !origin.host.trim_start_matches("*.").contains('*'))
            .ok_or_else(|| "it is not an address like https://api.example.com or *.example.com".into())
    }

    /// For a base URL, which needs its scheme.
    pub fn parse_url(text: &str) -> Result<Self, String> {
        let origin = Url::parse(text).ok().as_ref().and_then(Self::of).filter(|origin| !origin.host.contains('*'));
        origin.ok_or_else(|| "it is not a URL like https://api.example.com/v1 or http://localhost:8080/v1".into())
    }

    fn of(url: &Url) -> Option<Self> {
        let is_plain =
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none();
        let origin =
            Self { scheme: url.scheme().into(), host: url.host_str()?.into(), port: url.port_or_known_default()? };
        is_plain.then_some(origin)
    }

    pub fn is_wildcard(&self) -> bool {
        self.host.starts_with('*')
    }

    /// A wildcard covers names only, never an address written as numbers.
    pub fn covers(&self, url: &Url) -> bool {
        Self::of(url).is_some_and(|target| {
            let host_fits = match self.host.strip_prefix('*') {
                Some(suffix) => matches!(url.host(), Some(Host::Domain(_))) && target.host.ends_with(suffix),
                None => self.host == target.host,
            };
            host_fits && self.scheme == target.scheme && self.port == target.port
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}:{}", self.scheme, self.host, self.port)
    }
}
