//! A plugin as a workspace installs it: its code, its settings and its authority.

use std::sync::{Arc, LazyLock};

use indexmap::IndexSet;
use serde_json::Value;

use super::builtin;
use super::code::Code;
use crate::suggest::did_you_mean;
use crate::workspace::{
    Authority, Capabilities, ConfigError, Environment, MANIFEST, Manifest, PluginEntry, PluginManifest, Settings,
    Workspace,
};

/// Shared between loads of the configuration, so that each is hashed once.
static BUILTIN_CODE: LazyLock<Vec<Arc<Code>>> = LazyLock::new(|| {
    builtin::PLUGINS.iter().map(|builtin| Arc::new(Code::embedded(builtin.name, builtin.compressed))).collect()
});

pub struct Plugin {
    pub description: String,
    pub is_builtin: bool,
    pub settings: Settings,
    pub authority: Arc<Authority>,
    pub(super) grant: Capabilities,
    pub(super) code: Arc<Code>,
}

/// A plugin that has been found, and not yet given anything.
pub struct Package {
    pub manifest: PluginManifest,
    is_builtin: bool,
    code: Arc<Code>,
}

/// The built-in ones first.
pub fn plugin_names(manifest: &Manifest) -> IndexSet<&str> {
    builtin_names().chain(manifest.plugins.keys().map(|name| &**name)).collect()
}

fn builtin_names<'a>() -> impl Iterator<Item = &'a str> {
    builtin::PLUGINS.iter().map(|builtin| builtin.name)
}

impl Package {
    pub fn find(workspace: &Workspace, name: &str, entry: &PluginEntry) -> Result<Self, ConfigError> {
        let problem = |cause: String| Err(ConfigError::in_file(MANIFEST, format!("plugins.{name}: {cause}")));
        match (builtin::PLUGINS.iter().zip(&*BUILTIN_CODE).find(|(builtin, _)| builtin.name == name), &entry.path) {
            (Some((builtin, code)), None) => {
                let manifest = PluginManifest::parse(name, builtin.manifest)?;
                Ok(Self { manifest, is_builtin: true, code: code.clone() })
            }
            // With either, `mcp__a__b__c` would have two readings.
            (None, Some(_)) if name.contains("__") || name.ends_with('_') => {
                problem("a plugin's name can't hold `__` or end in `_`".into())
            }
            (None, Some(folder)) => {
                let (manifest, wasm) = PluginManifest::load(workspace, folder)?;
                Ok(Self { manifest, is_builtin: false, code: Arc::new(Code::loaded(name, wasm)) })
            }
            (Some(_), Some(_)) => problem("a built-in plugin has this name; choose another".into()),
            (None, None) => {
                problem(format!("it has no `path`, and isn't built in{}", did_you_mean(name, builtin_names())))
            }
        }
    }

    /// A third party gets only `entry.grant`. A built-in gets what it requests, unless `entry.grant`
    /// narrows that, with its secret taken from `key_variable`.
    pub fn install(
        self,
        entry: &PluginEntry,
        key_variable: Option<&str>,
        env: &Environment,
    ) -> Result<Plugin, ConfigError> {
        let Self { manifest, is_builtin, code } = self;
        let problem = |cause: String| ConfigError::in_file(MANIFEST, format!("plugins.{}: {cause}", code.name()));

        let mut settings = manifest.settings;
        if let Some(key) = entry.settings.keys().find(|key| !settings.contains_key(*key)) {
            let advice = did_you_mean(key, settings.keys().map(String::as_str));
            return Err(problem(format!("it has no setting `{key}`{advice}")));
        }
        let is_no_number = |(key, value): &(&String, &Value)| settings[*key].is_number() && !value.is_number();
        if let Some((key, value)) = entry.settings.iter().find(is_no_number) {
            return Err(problem(format!("the setting `{key}` is {value}; write a plain number, with no unit")));
        }
        settings.extend(entry.settings.clone());

        let granted = entry.grant.clone().or_else(|| is_builtin.then(|| manifest.requests.granted_with(key_variable)));
        let grant = granted.unwrap_or_default();
        let authority = Arc::new(Authority::new(&manifest.requests, &grant, &settings, env).map_err(problem)?);
        Ok(Plugin { description: manifest.description, is_builtin, settings, authority, grant, code })
    }
}

impl Plugin {
    pub fn name(&self) -> &str {
        self.code.name()
    }
}
