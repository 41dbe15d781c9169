//! A plugin's own `plugin.yaml`.

pub mod capabilities;
pub mod claude;
pub mod lock;
pub mod mail_oauth;
pub mod origin;
pub mod project_files;
pub mod python;
pub mod secret;
pub mod server;
pub mod settings;
pub mod version;
pub mod webhook;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use gate::{WsPath, fold};
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};

use crate::manifest::Settings;
use crate::{Capabilities, ConfigError, DeclaredSettings, MAX_CONFIG_BYTES, Manifest, Name, PLUGIN_PY, Version};

pub const PLUGIN_YAML: &str = "plugin.yaml";
/// The limit leaves room for a component that contains a whole interpreter.
pub const MAX_COMPONENT_BYTES: u64 = 128 << 20;

#[derive(Deserialize, Serialize, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a plugin's keys, such as `kind`")]
pub struct PluginManifest {
    /// The name to install the plugin under, unless the operator chooses another.
    pub name: Option<Name>,
    pub kind: PluginKind,
    #[serde(default)]
    pub description: String,
    /// Such as `1.2.0`.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub version: Option<Version>,
    #[serde(default, alias = "author", deserialize_with = "one_or_more")]
    pub authors: Vec<String>,
    /// An SPDX expression, such as `Apache-2.0`.
    #[serde(alias = "licence")]
    pub license: Option<String>,
    pub homepage: Option<String>,
    /// The path of the component, relative to the plugin's folder.
    #[serde(default = "default_component")]
    pub component: PathBuf,
    /// Patterns for the files, besides `.py` files, that are packed with a Python plugin.
    #[serde(default)]
    pub include: Vec<String>,
    /// Every setting that it takes: its `type`, `description`, and `required` or `default`. Any other value is a default.
    #[serde(default)]
    #[cfg_attr(test, schemars(with = "Settings"))]
    pub settings: DeclaredSettings,
    #[serde(default)]
    pub requests: Capabilities,
    /// What the host should know about each tool, by the tool's name.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub tools: IndexMap<String, Vec<Behaviour>>,
}

/// Something that a tool does, and that the host acts on. None of them widens what the tool may touch.
#[derive(Deserialize, Serialize, Clone, Copy, PartialEq, Debug)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Behaviour {
    /// After a call, the model knows the text of each file that the call opened or wrote.
    ShowsText,
    /// It replaces a file with text from the model, so the conversation must have seen that file's current text.
    ReplacesText,
    /// It checks its own arguments, and takes a null to mean "not given". The host then doesn't check them against its
    /// schema, and shows models a shorter one.
    ChecksArguments,
    /// It starts in the workspace's real path, which is in `PWD`, and gives only absolute paths. `/tmp` is then always
    /// scratch space. `TZ` names the workspace's time zone.
    AbsolutePaths,
    /// It only adds to the agent's reply, so it isn't offered to an MCP client, which gets none.
    AddsToReply,
}

impl Behaviour {
    pub fn name(self) -> &'static str {
        match self {
            Self::ShowsText => "shows-text",
            Self::ReplacesText => "replaces-text",
            Self::ChecksArguments => "checks-arguments",
            Self::AbsolutePaths => "absolute-paths",
            Self::AddsToReply => "adds-to-reply",
        }
    }
}

fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "write a name, or a list of names")]
    enum Written {
        One(String),
        More(Option<Vec<String>>),
    }
    Ok(match Written::deserialize(deserializer)? {
        Written::One(name) => vec![name],
        Written::More(names) => names.unwrap_or_default(),
    })
}

fn default_component() -> PathBuf {
    "plugin.wasm".into()
}

#[derive(Deserialize, Serialize, Clone, Copy, PartialEq, Debug)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PluginKind {
    Tool,
    Executor,
    Connector,
    /// Any `wasi:cli` program, which `Bash` runs.
    Command,
}

impl fmt::Display for PluginKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

impl PluginManifest {
    pub fn parse(file: impl fmt::Display, text: &str) -> Result<Self, ConfigError> {
        formats::yaml::parse(text).and_then(Self::checked).map_err(|cause| ConfigError::in_file(file, cause))
    }

    fn checked(self) -> Result<Self, String> {
        for secret in &self.requests.secrets {
            let check = secret.webhook_check().map_err(|cause| format!("requests.secrets: {cause}"))?;
            if check.is_some() && self.kind != PluginKind::Connector {
                return Err("requests.secrets: only a connector can have a webhook".into());
            }
        }
        let is_web_address =
            |text: &String| url::Url::parse(text).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        if !self.homepage.iter().all(is_web_address) {
            return Err("homepage: write a whole address, such as https://example.com/words".into());
        }
        Ok(self)
    }

    /// Returns the manifest and its text. The text has LF line endings and no byte-order mark, so it is the same in
    /// every checkout.
    pub fn load(folder: &Path) -> Result<(Self, String), ConfigError> {
        let file = folder.join(PLUGIN_YAML);
        let text = read_project_file(&file)?;
        Ok((Self::parse(file.display(), &text)?, text))
    }

    /// A release with no version may be from before the first that had one.
    pub fn may_be_older_than(&self, other: &Self) -> bool {
        let is_older = |theirs: &Version| {
            self.version.as_ref().is_none_or(|ours| ours.parsed.cmp_precedence(&theirs.parsed).is_lt())
        };
        other.version.as_ref().is_some_and(is_older)
    }

    /// Makes a manifest for a component that has no `plugin.yaml`, with exactly these settings and requests.
    pub fn bare(kind: PluginKind, settings: Settings, requests: Capabilities) -> Self {
        Self {
            name: None,
            kind,
            description: String::new(),
            version: None,
            authors: Vec::new(),
            license: None,
            homepage: None,
            component: default_component(),
            include: Vec::new(),
            settings: DeclaredSettings::with_defaults(settings),
            requests,
            tools: IndexMap::new(),
        }
    }
}

impl Manifest {
    /// Whether this file could be part of a plugin that is loaded from a `path`.
    pub fn may_link_to(&self, root: &Path, file: &WsPath) -> bool {
        let name = fold(file.name());
        let real = |path: &Path| PathBuf::from(fold(&path.canonicalize().unwrap_or(path.into()).to_string_lossy()));
        let mut linked = self.plugins.values().filter_map(|plugin| Some(root.join(plugin.path.as_ref()?)));
        linked.any(|folder| {
            let is_python = name == PLUGIN_PY || folder.join(PLUGIN_PY).exists();
            name.ends_with(".wasm")
                || name == PLUGIN_YAML
                || (is_python && real(root).join(fold(file.as_str())).starts_with(real(&folder)))
        })
    }
}

/// Reads a small text file that the operator or a plugin author named, and normalizes its line endings.
pub fn read_text(file: &Path) -> Result<String, ConfigError> {
    let bytes = read_up_to(file, MAX_CONFIG_BYTES).map_err(|cause| ConfigError::in_file(file.display(), cause))?;
    let text = String::from_utf8(bytes)
        .map_err(|_| ConfigError::in_file(file.display(), "it is not UTF-8; save it as UTF-8"))?;
    Ok(without_bom_and_crlf(&text))
}

fn without_bom_and_crlf(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Like `read_text`, for a file that a project must have under exactly this name.
pub fn read_project_file(file: &Path) -> Result<String, ConfigError> {
    if file.exists() {
        return read_text(file);
    }
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let advice = match lookalike(file) {
        Some(name) => format!("rename {name}"),
        None if folder.is_dir() => "`plugin new` makes a project that has one".into(),
        None => format!("nor is there a folder {}", folder.display()),
    };
    Err(ConfigError::in_file(file.display(), format!("there is no such file; {advice}")))
}

/// The name of a file beside `file` that was probably meant to be it, such as `Plugin.yml`.
pub fn lookalike(file: &Path) -> Option<String> {
    let mut names =
        file.parent()?.join(".").read_dir().ok()?.flatten().filter_map(|it| it.file_name().into_string().ok());
    names.find(|name| file.file_name().is_some_and(|wanted| *wanted == *name.to_lowercase().replace(".yml", ".yaml")))
}

pub fn read_component(file: &Path) -> io::Result<Vec<u8>> {
    read_up_to(file, MAX_COMPONENT_BYTES).map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => io::Error::other(too_large()),
        io::ErrorKind::NotFound => io::Error::other("there is no such file; `plugin build` makes it"),
        _ => error,
    })
}

pub fn too_large() -> String {
    format!("it is over {} MiB; build it for release, without debug information", MAX_COMPONENT_BYTES >> 20)
}

fn read_up_to(file: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let (metadata, mut bytes) = (file.metadata()?, Vec::new());
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    } else if metadata.len() > max_bytes {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over {max_bytes} bytes")));
    }
    File::open(file)?.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}
