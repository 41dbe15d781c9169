//! Finds a plugin's code, and gives it its settings and its authority.

use std::path::Path;
use std::sync::Arc;

use access::Authority;
use base::suggest::did_you_mean;
use config::{
    Capabilities, Config, ConfigError, Environment, LOCK, MANIFEST, PLUGIN_PY, PLUGIN_YAML, PluginEntry,
    PluginManifest, Settings, read_python_files,
};
use gate::OKF;
use sandbox::{Code, Plugin, Provenance, Stored, Summary, ToolSource, sections};

use super::{builtin_names, check_plugin_name};
use crate::Backend;
use crate::tools::notebooks;

const INTERPRETER: &str = "Python";

/// A plugin that has been found, but has no settings or authority yet.
pub struct Package {
    pub manifest: PluginManifest,
    name: String,
    provenance: Provenance,
    /// The notebook tools are granted like any built-in plugin, but they run in the host and so have no component.
    code: Option<Code>,
}

/// What a workspace gives a plugin.
pub(crate) struct Granted {
    settings: Settings,
    grant: Capabilities,
    pub authority: Arc<Authority>,
}

impl Package {
    pub fn find(backend: &Backend, config: &Config, name: &str) -> Result<Self, ConfigError> {
        let (entry, root) = (config.manifest.plugin(name), backend.workspace.root());
        let builtin = builtin::PLUGINS.iter().find(|builtin| builtin.name == name);
        let package = match (&entry.path, builtin, config.lock.plugins.get(name)) {
            (None, ..) if name == notebooks::NAME => return Self::built_in(name, notebooks::MANIFEST, None),
            (None, Some(builtin), _) => return Self::built_in(name, builtin.manifest, Some(&builtin.component)),
            // A linked plugin isn't pinned to a digest, so code that `sync` pulled would run with the plugin's grant.
            (Some(_), ..)
                if let Some(file) =
                    config.unaccepted_files.iter().find(|file| config.manifest.may_link_to(root, file)) =>
            {
                return Err(ConfigError::in_file(file, "`sync` has changed it; run `sync accept`"));
            }
            (Some(path), ..) => Self::linked(backend, name, &root.join(path), &entry)?,
            (None, None, Some(pin)) => {
                let file = root.join(pin.file(name));
                let Some(summary) =
                    backend.sandbox.summarise(&file).ok().filter(|summary| summary.digest == pin.sha256)
                else {
                    let problem =
                        if file.exists() { "its SHA-256 isn't the one in plugins.lock" } else { "it isn't here" };
                    return Err(ConfigError::in_file(pin.file(name), format!("{problem}; run `plugin install`")));
                };
                Self::new(name, &file, Stored::File(file.clone()), summary, &entry, Provenance::Pinned)?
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
        check_plugin_name(name, package.manifest.kind).map_err(misnamed)?;
        Ok(package)
    }

    /// Reads an unpinned plugin from a folder with a `plugin.yaml`, or from a `.wasm` file.
    pub fn linked(backend: &Backend, name: &str, path: &Path, entry: &PluginEntry) -> Result<Self, ConfigError> {
        let folder_manifest = if path.is_dir() { Some(PluginManifest::load(path)?.0) } else { None };
        let file = folder_manifest.as_ref().map_or(path.into(), |manifest| path.join(&manifest.component));
        let okf = backend.workspace.root().join(OKF);
        let is_in_okf = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(&okf));
        if is_in_okf(&file) || is_in_okf(&path.join(PLUGIN_YAML)) {
            return Err(ConfigError::in_file(
                path.display(),
                "agents can write under okf/, so no plugin loads from there; move it",
            ));
        }
        let built = backend.sandbox.summarise(&file);
        let (stored, summary) = match &folder_manifest {
            Some(manifest) if is_python_project(path, built.as_ref().ok()) => {
                if path.canonicalize().is_ok_and(|real| okf.starts_with(real)) {
                    let problem =
                        "agents can write under okf/, which is inside it; give the plugin a folder of its own";
                    return Err(ConfigError::in_file(path.display(), problem));
                }
                let packed = sections::pack_python(&read_python_files(path, manifest)?);
                let summary = Summary::of(&packed);
                (Stored::Memory(packed), summary)
            }
            _ => (Stored::File(file.clone()), built),
        };
        let summary = summary.map_err(|cause| ConfigError::in_file(file.display(), cause))?;
        Self::new(name, &file, stored, summary.with_manifest(folder_manifest), entry, Provenance::Linked)
    }

    fn new(
        name: &str,
        file: &Path,
        stored: Stored,
        summary: Summary,
        entry: &PluginEntry,
        provenance: Provenance,
    ) -> Result<Self, ConfigError> {
        let interpreter = Arc::new(embedded(INTERPRETER, &builtin::PYTHON));
        let code = Some(Code::new(name, stored, &summary, interpreter));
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
        Ok(Self { manifest, provenance, name: name.into(), code })
    }

    /// Returns the Python interpreter. It has no authority of its own: a script gets the authority of the tool that
    /// runs it.
    pub(crate) fn interpreter() -> Result<Plugin, ConfigError> {
        let package = Self::built_in(INTERPRETER, "kind: command", Some(&builtin::PYTHON))?;
        package.prepare(&PluginEntry::default(), None, &Environment::default())
    }

    /// Returns the component that opens pictures and PDFs. It has no authority at all.
    pub(crate) fn decoder() -> Result<Plugin, ConfigError> {
        let package = Self::built_in("the decoder of pictures and PDFs", "kind: command", Some(&builtin::DECODER))?;
        package.prepare(&PluginEntry::default(), None, &Environment::default())
    }

    fn built_in(name: &str, manifest: &str, component: Option<&builtin::Embedded>) -> Result<Self, ConfigError> {
        Ok(Self {
            manifest: PluginManifest::parse(name, manifest)?,
            name: name.into(),
            provenance: Provenance::BuiltIn,
            code: component.map(|component| embedded(name, component)),
        })
    }

    /// Fails if a required setting has no value.
    pub(crate) fn check_required_settings(&self, entry: &PluginEntry) -> Result<(), ConfigError> {
        let advice = |key: &str| format!("run `plugin configure {} --set {key}=…`", self.name);
        self.manifest.settings.check_required(&entry.settings, advice).map_err(ConfigError::new)
    }

    /// Makes the plugin ready to run. A built-in plugin's secret is read from `key_variable`, unless the secret names
    /// its own variable.
    pub fn prepare(
        self,
        entry: &PluginEntry,
        key_variable: Option<&str>,
        env: &Environment,
    ) -> Result<Plugin, ConfigError> {
        let Granted { settings, grant, authority } = self.authorise(entry, key_variable, env)?;
        let code =
            self.code.ok_or_else(|| ConfigError::new(format!("{} is part of the host, not a component", self.name)))?;
        Ok(Plugin {
            manifest: self.manifest,
            provenance: self.provenance,
            settings,
            grant,
            authority,
            mail_oauth: None,
            code: Arc::new(code),
        })
    }

    /// A third party gets only `entry.grant`. A built-in gets what it requests, unless `entry.grant` narrows that.
    pub(crate) fn authorise(
        &self,
        entry: &PluginEntry,
        key_variable: Option<&str>,
        env: &Environment,
    ) -> Result<Granted, ConfigError> {
        let problem = |cause: String| ConfigError::in_file(MANIFEST, format!("plugins.{}: {cause}", self.name));
        self.manifest.settings.check(&entry.settings).map_err(problem)?;
        let settings = self.manifest.settings.filled_in(&entry.settings);

        let grant = match (&entry.grant, self.provenance) {
            (Some(grant), _) => grant.clone(),
            (None, Provenance::BuiltIn) => self.manifest.requests.granted_with(key_variable),
            (None, _) => Capabilities::default(),
        };
        let authority = Authority::new(&self.manifest.requests, &grant, &settings, env).map_err(problem)?;
        Ok(Granted { settings, grant, authority: Arc::new(authority) })
    }
}

/// Whether a folder is run from its `.py` files. `built` describes its built file, if it has one. A component that was
/// compiled from Python runs as any other does, until `plugin build` replaces it.
pub fn is_python_project(folder: &Path, built: Option<&Summary>) -> bool {
    folder.join(PLUGIN_PY).is_file()
        && !folder.join("Cargo.toml").exists()
        && built.is_none_or(|built| built.tools == ToolSource::Python)
}

fn embedded(name: &str, component: &builtin::Embedded) -> Code {
    Code::embedded(name, component.compressed, component.digest, component.tools)
}
