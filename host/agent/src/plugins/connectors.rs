//! Sets up the connectors that a configuration enables: those with a credential set, and third parties' connectors that
//! need none.

use std::sync::Arc;

use config::{Config, ConfigError, MailOAuth, Origin, PluginKind, Slot};
use sandbox::{Connector, Plugin, check_webhook_secret};

use crate::observer::ProgressListener;
use crate::plugins::{Package, plugin_names};
use crate::{Backend, LiveConfig, Observer};

/// The environment variables that override built-in connectors' settings, as (connector, setting, variable).
const SETTING_VARIABLES: [(&str, &str, &str); 8] = [
    ("slack", "apiUrl", "SLACK_API_URL"),
    ("slack", "filesUrl", "SLACK_FILES_URL"),
    ("telegram", "apiUrl", "TELEGRAM_API_URL"),
    ("email", "address", "EMAIL_ADDRESS"),
    ("email", "user", "EMAIL_USER"),
    ("email", "imapUrl", "EMAIL_IMAP_URL"),
    ("email", "smtpUrl", "EMAIL_SMTP_URL"),
    ("email", "authservId", "EMAIL_AUTHSERV_ID"),
];

impl LiveConfig {
    pub fn connectors(&self, observer: &Arc<dyn Observer>) -> Vec<(String, Result<Connector, ConfigError>)> {
        enabled_connectors(&self.backend, &self.setup().config, observer)
    }
}

/// Returns the name of each enabled connector, with the connector or the reason that it can't run.
pub fn enabled_connectors(
    backend: &Backend,
    config: &Config,
    observer: &Arc<dyn Observer>,
) -> Vec<(String, Result<Connector, ConfigError>)> {
    let mut connectors: Vec<(String, Result<Connector, ConfigError>)> = Vec::new();
    for name in plugin_names(&config.manifest) {
        // A missing plugin was reported when the configuration was read.
        let Ok(package) = Package::find(backend, config, name) else { continue };
        if package.manifest.kind != PluginKind::Connector {
            continue;
        }
        let connector = match install(config, name, package) {
            Ok(Some(plugin)) => {
                let listener = Arc::new(ProgressListener(observer.clone()));
                Ok(Connector::new(&backend.sandbox, plugin, config.manifest.limits, listener))
            }
            Ok(None) => continue,
            Err(error) => Err(error),
        };
        connectors.push((name.into(), connector));
    }
    connectors
}

/// Returns `None` if the connector isn't enabled.
fn install(config: &Config, name: &str, package: Package) -> Result<Option<Plugin>, ConfigError> {
    let mut entry = config.manifest.plugin(name);
    for (_, key, variable) in SETTING_VARIABLES.into_iter().filter(|(connector, ..)| *connector == name) {
        let Some(value) = config.env.get(variable) else { continue };
        let checked = match key.strip_suffix("Url") {
            Some("api" | "files") => Origin::parse_url(value).map(drop),
            Some(protocol) => Origin::parse_mail(value, protocol).map(drop),
            None => Ok(()),
        };
        checked.map_err(|cause| ConfigError::in_file(variable, cause))?;
        entry.settings.insert(key.into(), value.into());
    }
    let oauth = MailOAuth::is_wanted(name, &config.env).then(|| MailOAuth::load(name, &config.env)).transpose()?;
    if let Some(provider) = oauth.as_ref().and_then(|oauth| oauth.provider).filter(|_| name == "email") {
        let defaults =
            [("imapUrl", provider.imap_url), ("smtpUrl", provider.smtp_url), ("authservId", provider.authserv_id)];
        for (key, value) in defaults {
            entry.settings.entry(key).or_insert(value.into());
        }
    }
    package.check_required_settings(&entry)?;
    let mut plugin = package.prepare(&entry, None, &config.env)?;
    let (signed_in, secrets): (Vec<_>, Vec<_>) =
        plugin.authority.secrets.iter().partition(|secret| oauth.is_some() && secret.slot == Slot::Login);
    let has_credential = !signed_in.is_empty() || secrets.iter().any(|secret| secret.value.is_some());
    if !has_credential && (plugin.is_builtin() || !secrets.is_empty()) {
        return Ok(None);
    }
    if let Some(oauth) = &oauth {
        let mut servers = signed_in.iter().flat_map(|secret| &secret.origin);
        servers.try_for_each(|server| oauth.check_server(server)).map_err(ConfigError::new)?;
    }
    plugin.mail_oauth = oauth;
    // If an entry in `.env` was skipped, it may have been the server's address, and the token would then go to the
    // wrong server.
    let problem = config.env.problem.clone().or(secrets.iter().find_map(|secret| secret.value().err()));
    let problem = problem.or(plugin.authority.webhook_secrets().find_map(|it| check_webhook_secret(it).err()));
    match problem {
        Some(problem) => Err(ConfigError::new(problem)),
        None => Ok(Some(plugin)),
    }
}
