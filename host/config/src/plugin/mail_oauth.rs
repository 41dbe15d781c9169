//! The OAuth client that a connector signs in to its mail servers with. It comes from variables that start with the
//! connector's name, such as `EMAIL_OAUTH_CLIENT_ID`, so neither a plugin nor a pulled file can say where tokens go.

use url::{Host, Url};

use crate::{ConfigError, Environment, Origin};

/// A mail provider whose addresses are built in.
#[derive(PartialEq)]
pub struct MailProvider {
    name: &'static str,
    pub imap_url: &'static str,
    pub smtp_url: &'static str,
    pub authserv_id: &'static str,
    authorize_url: &'static str,
    token_url: &'static str,
    scope: &'static str,
    /// The only servers that may get its tokens.
    mail_hosts: &'static [&'static str],
    /// The name of this machine in the address that the browser returns to.
    pub callback_host: &'static str,
    /// What the link needs so that the person can choose the account, and so that there is a refresh token.
    pub link_parameters: &'static [(&'static str, &'static str)],
}

static PROVIDERS: [MailProvider; 2] = [
    MailProvider {
        name: "microsoft",
        imap_url: "imaps://outlook.office365.com",
        smtp_url: "smtp://smtp.office365.com",
        authserv_id: "mx.microsoft.com",
        authorize_url: "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/authorize",
        token_url: "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token",
        scope: "https://outlook.office.com/IMAP.AccessAsUser.All https://outlook.office.com/SMTP.Send offline_access",
        mail_hosts: &["outlook.office365.com", "outlook.office.com", "smtp.office365.com", "smtp-mail.outlook.com"],
        // Microsoft's portal accepts no other name in a plain HTTP address.
        callback_host: "localhost",
        link_parameters: &[("prompt", "select_account")],
    },
    MailProvider {
        name: "google",
        imap_url: "imaps://imap.gmail.com",
        smtp_url: "smtp://smtp.gmail.com",
        authserv_id: "mx.google.com",
        authorize_url: "https://accounts.google.com/o/oauth2/v2/auth",
        token_url: "https://oauth2.googleapis.com/token",
        scope: "https://mail.google.com/",
        mail_hosts: &["imap.gmail.com", "smtp.gmail.com"],
        callback_host: "127.0.0.1",
        link_parameters: &[("access_type", "offline"), ("prompt", "consent")],
    },
];

/// It has no `Debug`, so that the secret can't be printed by accident.
#[derive(Clone, PartialEq)]
pub struct MailOAuth {
    /// What its variables start with, such as `EMAIL_OAUTH`.
    pub prefix: String,
    pub provider: Option<&'static MailProvider>,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub authorize_url: Url,
    pub token_url: Url,
    pub scope: String,
    /// This is `None` if the operator has named a token server, whose mail servers can't be known.
    mail_hosts: Option<&'static [&'static str]>,
}

impl MailOAuth {
    /// Whether the connector is meant to sign in, in place of sending a password.
    pub fn is_wanted(connector: &str, env: &Environment) -> bool {
        ["PROVIDER", "CLIENT_ID"].iter().any(|key| env.get(&format!("{}_{key}", Self::prefix(connector))).is_some())
    }

    pub fn prefix(connector: &str) -> String {
        format!("{}_OAUTH", connector.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
    }

    pub fn load(connector: &str, env: &Environment) -> Result<Self, ConfigError> {
        let prefix = Self::prefix(connector);
        let get = |key: &str| env.get(&format!("{prefix}_{key}"));
        let problem = |key: &str, cause: &str| ConfigError::in_file(format!("{prefix}_{key}"), cause);

        let provider = get("PROVIDER").map(|name| {
            let found = PROVIDERS.iter().find(|provider| provider.name.eq_ignore_ascii_case(name));
            found.ok_or_else(|| problem("PROVIDER", "write microsoft or google, or leave it out for another provider"))
        });
        let provider = provider.transpose()?;
        let tenant = get("TENANT").unwrap_or("common");
        if !tenant.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !tenant.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        {
            return Err(problem("TENANT", "write the app's directory (tenant) ID, or your organisation's domain"));
        }
        let or_built_in = |key: &str, built_in: fn(&MailProvider) -> &'static str| {
            let unset =
                || problem(key, &format!("it is not set; set it, or set {prefix}_PROVIDER to microsoft or google"));
            get(key).or(provider.map(built_in)).ok_or_else(unset)
        };
        let url = |key: &str, built_in| {
            let url = Url::parse(&or_built_in(key, built_in)?.replace("{tenant}", tenant)).ok().filter(is_confidential);
            url.ok_or_else(|| problem(key, "write an https:// address, with no user or password in it"))
        };
        let client_id =
            get("CLIENT_ID").ok_or_else(|| problem("CLIENT_ID", "set it to the id of the app that you registered"))?;
        let client_secret = get("CLIENT_SECRET");
        client_secret.into_iter().for_each(|secret| base::secrets::hold(&format!("{prefix}_CLIENT_SECRET"), secret));
        Ok(Self {
            client_id: client_id.into(),
            client_secret: client_secret.map(Into::into),
            authorize_url: url("AUTHORIZE_URL", |provider| provider.authorize_url)?,
            token_url: url("TOKEN_URL", |provider| provider.token_url)?,
            scope: or_built_in("SCOPE", |provider| provider.scope)?.into(),
            mail_hosts: provider.filter(|_| get("TOKEN_URL").is_none()).map(|provider| provider.mail_hosts),
            provider,
            prefix,
        })
    }

    /// Checks that a built-in provider's token would go to that provider, over TLS.
    pub fn check_server(&self, server: &Origin) -> Result<(), String> {
        match self.mail_hosts {
            Some(hosts) if !hosts.contains(&&*server.host) || server.scheme.ends_with("+insecure") => Err(format!(
                "{server} can't have this provider's tokens, which go only to {}, over TLS; correct the server's \
                 address, or {}_PROVIDER",
                hosts.join(", "),
                self.prefix
            )),
            _ => Ok(()),
        }
    }
}

/// Whether what is sent to `url` is encrypted, or stays on this machine.
fn is_confidential(url: &Url) -> bool {
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    Origin::parse_url(url.as_str()).is_ok() && (url.scheme() == "https" || is_local)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(lines: &str) -> Result<MailOAuth, String> {
        let folder = tempfile::tempdir().unwrap();
        let lines = String::from_iter(lines.split(' ').map(|line| format!("HELP_DESK_OAUTH_{line}\n")));
        std::fs::write(folder.path().join(".env"), lines).unwrap();
        MailOAuth::load("help-desk", &Environment::load(folder.path())).map_err(|error| error.to_string())
    }

    #[test]
    fn a_mistake_names_its_variable() {
        for (lines, variable) in [
            ("PROVIDER=gmail CLIENT_ID=a", "PROVIDER"),
            ("PROVIDER=google", "CLIENT_ID"),
            ("CLIENT_ID=a", "AUTHORIZE_URL"),
            ("PROVIDER=microsoft CLIENT_ID=a TENANT=a/b", "TENANT"),
            ("PROVIDER=microsoft CLIENT_ID=a TENANT=..", "TENANT"),
            ("PROVIDER=google CLIENT_ID=a TOKEN_URL=http://example.com/token", "TOKEN_URL"),
            ("PROVIDER=google CLIENT_ID=a TOKEN_URL=https://a:b@example.com/token", "TOKEN_URL"),
            ("CLIENT_ID=a AUTHORIZE_URL=https://example.com/a TOKEN_URL=http://[::1]/t", "SCOPE"),
        ] {
            let problem = load(lines).err().unwrap();
            assert!(problem.starts_with(&format!("HELP_DESK_OAUTH_{variable}: ")), "{lines}: {problem}");
        }
    }

    #[test]
    fn a_built_in_providers_tokens_go_only_to_its_own_servers_over_tls() {
        let allows = |oauth: &MailOAuth, url| oauth.check_server(&Origin::parse(url).unwrap()).is_ok();
        for provider in &PROVIDERS {
            let oauth = load(&format!("PROVIDER={} CLIENT_ID=a", provider.name)).unwrap();
            assert!(allows(&oauth, provider.imap_url) && allows(&oauth, provider.smtp_url));
        }
        let google = load("PROVIDER=google CLIENT_ID=a").unwrap();
        for url in ["imaps://outlook.office365.com", "imaps://imap.gmail.com.example", "imap+insecure://imap.gmail.com"]
        {
            assert!(!allows(&google, url), "{url}");
        }
    }

    #[test]
    fn the_tenant_goes_in_microsofts_addresses() {
        let oauth = load("PROVIDER=Microsoft CLIENT_ID=a TENANT=example.com").unwrap();
        assert_eq!(oauth.token_url.as_str(), "https://login.microsoftonline.com/example.com/oauth2/v2.0/token");
    }
}
