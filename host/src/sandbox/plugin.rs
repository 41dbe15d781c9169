//! A plugin as a workspace installs it: its code, its settings and its authority.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::Value;

use super::bundle::Summary;
use super::code::Code;
use super::{Sandbox, builtin};
use crate::gate::OKF;
use crate::suggest::did_you_mean;
use crate::workspace::{
    Authority, CLI, Capabilities, Config, ConfigError, Environment, LOCK, MANIFEST, Manifest, PLUGIN_YAML, PluginEntry,
    PluginKind, PluginManifest, SCHEDULE, Settings, is_plugins_file,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Provenance {
    BuiltIn,
    Pinned,
    /// Its author is at hand, and is shown what it prints.
    Linked,
}

pub struct Plugin {
    pub kind: PluginKind,
    pub description: String,
    pub provenance: Provenance,
    pub settings: Settings,
    pub authority: Arc<Authority>,
    pub(super) grant: Capabilities,
    pub(super) code: Arc<Code>,
}

/// A plugin that has been found, and not yet given anything.
pub struct Package {
    pub manifest: PluginManifest,
    provenance: Provenance,
    code: Arc<Code>,
}

/// The built-in ones first.
pub fn plugin_names(manifest: &Manifest) -> IndexSet<&str> {
    builtin_names().chain(manifest.plugins.keys().map(|name| &**name)).collect()
}

fn builtin_names<'a>() -> impl Iterator<Item = &'a str> {
    builtin::PLUGINS.iter().map(|builtin| builtin.name)
}

pub fn is_builtin(name: &str) -> bool {
    builtin_names().any(|builtin| builtin == name)
}

/// For a third party's plugin. No name may pass for another's, or for one of the host's own.
pub fn check_plugin_name(name: &str, kind: PluginKind) -> Result<(), String> {
    let is_reserved = |taken: &str| taken.eq_ignore_ascii_case(name);
    let problem = if builtin_names().chain([CLI, SCHEDULE, "auto", "python3"]).any(is_reserved) {
        "that name is built in"
    } else if name.contains("__") || name.ends_with('_') {
        // With either, `mcp__a__b__c` would have two readings.
        "a plugin's name can't hold `__` or end in `_`"
    } else if kind == PluginKind::Connector && name != name.to_lowercase() {
        "a connector's name must be in lower case, as contacts are"
    } else {
        return Ok(());
    };
    Err(format!("{problem}; choose another"))
}

/// `known` has every setting that the plugin takes, each with a value of the right kind.
pub fn check_settings(known: &Settings, given: &Settings) -> Result<(), String> {
    given.iter().try_for_each(|(key, value)| match known.get(key) {
        None => {
            let elsewhere =
                if known.contains_key("extraBody") { " (a field of the API's goes under `extraBody`)" } else { "" };
            Err(format!("it has no setting `{key}`{}{elsewhere}", did_you_mean(key, known.keys().map(String::as_str))))
        }
        Some(Value::Number(_)) if !value.is_number() => {
            Err(format!("the setting `{key}` is {value}; write a plain number, with no unit"))
        }
        // The value isn't quoted, since headers may be private.
        Some(Value::Object(_)) if !value.is_object() => {
            Err(format!("under the setting `{key}`, write `name: value` lines"))
        }
        Some(_) => Ok(()),
    })
}

impl Package {
    pub fn find(sandbox: &Sandbox, config: &Config, name: &str) -> Result<Self, ConfigError> {
        let (entry, root) = (config.manifest.plugin(name), sandbox.workspace.root());
        let builtin = builtin::PLUGINS.iter().find(|builtin| builtin.name == name);
        let package = match (&entry.path, builtin, config.lock.plugins.get(name)) {
            (None, Some(builtin), _) => {
                let manifest = PluginManifest::parse(name, builtin.manifest)?;
                let code = Arc::new(Code::embedded(name, &builtin.component));
                return Ok(Self { manifest, provenance: Provenance::BuiltIn, code });
            }
            // Its bytes aren't pinned, so pulled ones would get its grant.
            (Some(_), ..) if let Some(file) = config.unaccepted_files.iter().find(|file| is_plugins_file(file)) => {
                return Err(ConfigError::in_file(file, "`sync` has changed it; run `sync accept`"));
            }
            (Some(path), ..) => Self::linked(sandbox, name, &root.join(path), &entry)?,
            (None, None, Some(pin)) => {
                let file = root.join(pin.file(name));
                let Some(summary) = sandbox.summarise(&file).ok().filter(|summary| summary.digest == pin.sha256) else {
                    let problem =
                        if file.exists() { "its SHA-256 isn't the one in plugins.lock" } else { "it isn't here" };
                    return Err(ConfigError::in_file(pin.file(name), format!("{problem}; run `plugin install`")));
                };
                Self::new(name, file, summary, &entry, Provenance::Pinned)?
            }
            (None, None, None) => {
                let problem = format!(
                    "it has no `path`, isn't in {LOCK} and isn't built in{}",
                    did_you_mean(name, builtin_names())
                );
                return Err(ConfigError::in_file(MANIFEST, format!("plugins.{name}: {problem}")));
            }
        };
        let misnamed = |cause| ConfigError::in_file(MANIFEST, format!("plugins.{name}: {cause}"));
        check_plugin_name(name, package.manifest.kind).map_err(misnamed).map(|()| package)
    }

    /// From a folder with a `plugin.yaml`, or from a `.wasm` file, as it is now.
    pub fn linked(sandbox: &Sandbox, name: &str, path: &Path, entry: &PluginEntry) -> Result<Self, ConfigError> {
        let beside = path.is_dir().then(|| PluginManifest::load(path)).transpose()?.map(|(manifest, _)| manifest);
        let file = beside.as_ref().map_or(path.into(), |manifest| path.join(&manifest.component));
        let okf = sandbox.workspace.root().join(OKF);
        let is_in_okf = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(&okf));
        if is_in_okf(&file) || is_in_okf(&path.join(PLUGIN_YAML)) {
            return Err(ConfigError::in_file(
                path.display(),
                "agents can write under okf/, so no plugin loads from there; move it",
            ));
        }
        let summary = sandbox.summarise(&file).map_err(|cause| ConfigError::in_file(file.display(), cause))?;
        Self::new(name, file, Summary { manifest: beside.or(summary.manifest), ..summary }, entry, Provenance::Linked)
    }

    fn new(
        name: &str,
        file: PathBuf,
        summary: Summary,
        entry: &PluginEntry,
        provenance: Provenance,
    ) -> Result<Self, ConfigError> {
        let bare =
            || PluginManifest::bare(summary.kind, entry.settings.clone(), entry.grant.clone().unwrap_or_default());
        let manifest = summary.manifest.unwrap_or_else(bare);
        if manifest.kind != summary.kind {
            let problem = format!(
                "it is not built for the `{}` world; in {PLUGIN_YAML}, write `kind: {}`",
                manifest.kind, summary.kind
            );
            return Err(ConfigError::in_file(file.display(), problem));
        }
        Ok(Self { manifest, provenance, code: Arc::new(Code::in_file(name, file, summary.digest)) })
    }

    /// A third party gets only `entry.grant`. A built-in gets what it requests, unless `entry.grant`
    /// narrows that, with its secret taken from `key_variable`.
    pub fn install(
        self,
        entry: &PluginEntry,
        key_variable: Option<&str>,
        env: &Environment,
    ) -> Result<Plugin, ConfigError> {
        let Self { manifest, provenance, code } = self;
        let problem = |cause: String| ConfigError::in_file(MANIFEST, format!("plugins.{}: {cause}", code.name()));

        let mut settings = manifest.settings;
        check_settings(&settings, &entry.settings).map_err(problem)?;
        settings.extend(entry.settings.clone());

        let granted = entry
            .grant
            .clone()
            .or_else(|| (provenance == Provenance::BuiltIn).then(|| manifest.requests.granted_with(key_variable)));
        let grant = granted.unwrap_or_default();
        let authority = Arc::new(Authority::new(&manifest.requests, &grant, &settings, env).map_err(problem)?);
        Ok(Plugin {
            kind: manifest.kind,
            description: manifest.description,
            provenance,
            settings,
            authority,
            grant,
            code,
        })
    }
}

impl Plugin {
    pub fn is_builtin(&self) -> bool {
        self.provenance == Provenance::BuiltIn
    }

    /// An executor's setting of that name.
    pub fn model(&self) -> Option<&str> {
        self.settings.get("model")?.as_str()
    }

    pub fn name(&self) -> &str {
        self.code.name()
    }
}
