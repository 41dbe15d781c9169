//! The network addresses that grants name.

use std::fmt;

use url::{Host, Url};

const MAIL_PORTS: [(&str, u16); 6] =
    [("imaps", 993), ("imap", 143), ("imap+insecure", 143), ("smtps", 465), ("smtp", 587), ("smtp+insecure", 25)];

/// A scheme, host and port. The host may be `*` or start with `*.`.
#[derive(Clone, PartialEq, Debug)]
pub struct Origin {
    pub scheme: String,
    pub host: String,
    pub port: u16,
    is_any_port: bool,
}

impl Origin {
    /// Parses an address in a grant. The default scheme is `https`, and a final `:*` means any port. A path is ignored,
    /// so that a base URL can serve as a grant.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (text, is_any_port) = text.strip_suffix(":*").map_or((text, false), |text| (text, true));
        let origin = Self::url(text).as_ref().and_then(Self::of).map(|origin| Self { is_any_port, ..origin });
        origin
            .filter(|origin| origin.host == "*" || !origin.host.trim_start_matches("*.").contains('*'))
            .ok_or_else(|| "it is not an address like https://api.example.com or *.example.com".into())
    }

    /// Parses an HTTP base URL, which must include its scheme.
    pub fn parse_url(text: &str) -> Result<Self, String> {
        let origin = Url::parse(text).ok().as_ref().and_then(Self::of);
        origin
            .filter(|origin| !origin.is_wildcard() && origin.scheme.starts_with("http"))
            .ok_or_else(|| "it is not a URL like https://api.example.com/v1 or http://localhost:8080/v1".into())
    }

    /// Parses a mail server's URL. `protocol` is `imap` or `smtp`.
    pub fn parse_mail(text: &str, protocol: &str) -> Result<Self, String> {
        let origin = Url::parse(text).ok().as_ref().and_then(Self::of);
        origin.filter(|origin| !origin.is_wildcard() && origin.scheme.starts_with(protocol)).ok_or_else(|| {
            format!("it is not a URL like {protocol}s://mail.example.com, with no user or password in it")
        })
    }

    pub fn url(text: &str) -> Option<Url> {
        Url::parse(&if text.contains("://") { text.into() } else { format!("https://{text}") }).ok()
    }

    fn of(url: &Url) -> Option<Self> {
        let usual_port = match url.scheme() {
            "http" | "https" => url.port_or_known_default()?,
            scheme => MAIL_PORTS.iter().find(|(name, _)| *name == scheme)?.1,
        };
        let (scheme, host, port) =
            (url.scheme().into(), url.host_str()?.to_lowercase(), url.port().unwrap_or(usual_port));
        let is_plain = url.username().is_empty() && url.password().is_none();
        is_plain.then_some(Self { scheme, host, port, is_any_port: false })
    }

    pub fn is_wildcard(&self) -> bool {
        self.host.starts_with('*')
    }

    pub fn is_one_server(&self) -> bool {
        !self.is_wildcard() && !self.is_any_port
    }

    /// Whether `url` is on this origin. A wildcard matches only domain names, never an IP address.
    pub fn covers(&self, url: &Url) -> bool {
        Self::of(url).is_some_and(|target| {
            let host_fits = match self.host.strip_prefix('*') {
                Some(suffix) => matches!(url.host(), Some(Host::Domain(_))) && target.host.ends_with(suffix),
                None => self.host == target.host,
            };
            host_fits && self.scheme == target.scheme && (self.is_any_port || self.port == target.port)
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = match (&*self.scheme, self.port) {
            _ if self.is_any_port => ":*".into(),
            ("https", 443) | ("http", 80) => String::new(),
            (_, port) => format!(":{port}"),
        };
        write!(formatter, "{}://{}{port}", self.scheme, self.host)
    }
}
