//! Which connectors a configuration asks for: those with a credential set, and those that need none.

use std::sync::Arc;

use config::{Config, ConfigError, Origin, PluginKind};
use sandbox::{Connector, Plugin};

use crate::observer::ProgressListener;
use crate::plugins::{Package, plugin_names};
use crate::{LiveConfig, Observer};

/// The variables that stand in for built-in connectors' settings.
const VARIABLES: [(&str, &str, &str); 7] = [
    ("slack", "apiUrl", "SLACK_API_URL"),
    ("telegram", "apiUrl", "TELEGRAM_API_URL"),
    ("email", "address", "EMAIL_ADDRESS"),
    ("email", "user", "EMAIL_USER"),
    ("email", "imapUrl", "EMAIL_IMAP_URL"),
    ("email", "smtpUrl", "EMAIL_SMTP_URL"),
    ("email", "authservId", "EMAIL_AUTHSERV_ID"),
];

impl LiveConfig {
    /// Each by its name, or why it can't run.
    pub fn connectors(&self, observer: &Arc<dyn Observer>) -> Vec<(String, Result<Connector, ConfigError>)> {
        let (setup, backend) = (self.setup(), &self.backend);
        let config = &setup.config;
        let connector = |name: &str| {
            // One that isn't there has been warned of already.
            let package = Package::find(backend, config, name).ok()?;
            let plugin = (package.manifest.kind == PluginKind::Connector).then(|| install(config, name, package))?;
            let listener = Arc::new(ProgressListener(observer.clone()));
            let start = |plugin| Connector::new(&backend.sandbox, plugin, config.manifest.limits, listener);
            Some((name.into(), plugin.transpose()?.map(start)))
        };
        plugin_names(&config.manifest).into_iter().filter_map(connector).collect()
    }
}

fn install(config: &Config, name: &str, package: Package) -> Result<Option<Plugin>, ConfigError> {
    let mut entry = config.manifest.plugin(name);
    for (_, key, variable) in VARIABLES.into_iter().filter(|(connector, ..)| *connector == name) {
        let Some(value) = config.env.get(variable) else { continue };
        let checked = match key.strip_suffix("Url") {
            Some("api") => Origin::parse_url(value).map(drop),
            Some(protocol) => Origin::parse_mail(value, protocol).map(drop),
            None => Ok(()),
        };
        checked.map_err(|cause| ConfigError::in_file(variable, cause))?;
        entry.settings.insert(key.into(), value.into());
    }
    let plugin = package.install(&entry, None, &config.env)?;
    let secrets = &plugin.authority.secrets;
    if secrets.iter().all(|secret| secret.value.is_none()) && (plugin.is_builtin() || !secrets.is_empty()) {
        return Ok(None);
    }
    // The entry that was skipped may have been the address, and the token would then go elsewhere.
    let problem = config.env.problem.clone().or(secrets.iter().find_map(|secret| secret.value().err()));
    problem.map_or(Ok(Some(plugin)), |problem| Err(ConfigError::new(problem)))
}
