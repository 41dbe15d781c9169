//! Finds a workspace's root and opens it. Every file is then reached from that one handle.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, io};

use cap_std::fs::Dir;
use files::{Files, if_present};
use gate::{Anchors, BadPath, Gate, OKF, Place, RuleContext, Rules, WsPath, fold};

use crate::{ConfigError, MANIFEST};

pub const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// Resolves a command's `WORKSPACE` argument to an absolute path, which may not exist yet.
pub fn locate(argument: Option<&str>) -> Result<PathBuf, ConfigError> {
    let path = match argument {
        Some(path) if path.contains('/') || path == "." || path == ".." => PathBuf::from(path),
        Some(name) => {
            let home = env::var_os("OPENSTATION_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
            let home = home.or_else(|| Some(env::home_dir()?.join("openstation")));
            home.ok_or(ConfigError::new("there is no home folder; set OPENSTATION_HOME, or give a path"))?.join(name)
        }
        None => {
            let here = env::current_dir().map_err(|cause| ConfigError::in_file("the current folder", cause))?;
            here.ancestors().find(|folder| is_workspace(folder)).unwrap_or(&here).to_owned()
        }
    };
    std::path::absolute(&path).map_err(|cause| ConfigError::in_file(path.display(), cause))
}

pub fn is_workspace(folder: &Path) -> bool {
    folder.join(MANIFEST).symlink_metadata().is_ok()
}

pub struct Workspace {
    root: PathBuf,
    handle: Arc<Dir>,
    pub(crate) rule_context: RuleContext,
    /// The contents to use for these configuration files instead of reading the disk. `None` means that the file is
    /// treated as missing.
    pub(crate) accepted_files: BTreeMap<WsPath, Option<Vec<u8>>>,
}

impl Workspace {
    /// `note_tools` are the names of the notebook tools, which its rules may mention.
    pub fn open(path: &Path, note_tools: Vec<&'static str>) -> Result<Self, ConfigError> {
        let problem = |cause: &dyn std::fmt::Display| ConfigError::in_file(path.display(), cause);
        if !is_workspace(path) {
            let advice = match path.file_name().filter(|name| is_workspace(name.as_ref())) {
                Some(name) => format!("for the one in the current folder, write ./{}", name.display()),
                None => "create one with `init` or `dev --init`".into(),
            };
            return Err(problem(&format!("this is not a workspace, as it has no {MANIFEST}; {advice}")));
        }
        let root = path.canonicalize().map_err(|cause| problem(&cause))?;
        if root.join(OKF).symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
            return Err(problem(&"okf must be a real folder, since links are never followed; move the notes here"));
        }
        let handle = Dir::open_ambient_dir(&root, cap_std::ambient_authority()).map_err(|cause| problem(&cause))?;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let anchors = Anchors { roots: vec![text(&root), text(path)], home: env::home_dir().map(|home| text(&home)) };

        let rule_context = RuleContext { anchors, note_tools };
        let workspace = Self { root, handle: Arc::new(handle), rule_context, accepted_files: BTreeMap::new() };
        let files = workspace.files().map_err(|cause| problem(&cause))?;
        files.metadata(&WsPath::default()).map_err(|cause| problem(&cause))?;
        Ok(workspace)
    }

    /// Returns the same workspace, but reading `accepted_files` in place of the configuration files that `sync` has
    /// changed.
    pub fn with_accepted_files(&self, accepted_files: BTreeMap<WsPath, Option<Vec<u8>>>) -> Self {
        Self {
            root: self.root.clone(),
            handle: self.handle.clone(),
            rule_context: self.rule_context.clone(),
            accepted_files,
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn files(&self) -> io::Result<Files> {
        Files::new(self.handle.clone(), &self.root)
    }

    /// Returns the operator's gate, which allows everything except what the floor forbids.
    pub fn operator_gate(&self) -> anyhow::Result<Arc<Gate>> {
        Ok(Arc::new(Gate::restricting("", &Rules::default(), &self.rule_context.anchors).map_err(ConfigError::new)?))
    }

    pub fn resolve(&self, text: &str) -> Result<WsPath, BadPath> {
        self.rule_context.anchors.resolve(text)
    }

    /// Resolves a path as a shell in `folder` would mean it.
    pub fn locate(&self, folder: &Place, text: &str) -> Result<Place, BadPath> {
        self.rule_context.anchors.locate(folder, text)
    }

    /// A configuration file's text. `advice` says what to do if it is missing.
    pub fn config_text(&self, file: &str, advice: &str) -> Result<String, ConfigError> {
        self.optional_config_text(file)?.ok_or_else(|| ConfigError::new(format!("{file} is missing: {advice}")))
    }

    pub(crate) fn optional_config_text(&self, file: &str) -> Result<Option<String>, ConfigError> {
        let normalize = |text: String| text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(self.verbatim_config_text(file)?.map(normalize))
    }

    pub(crate) fn verbatim_config_text(&self, file: &str) -> Result<Option<String>, ConfigError> {
        let path = WsPath::parse(file).map_err(|cause| ConfigError::in_file(file, cause))?;
        let read = || if_present(self.files()?.read(&path, MAX_CONFIG_BYTES));
        // Match in any case, because on a case-insensitive disk a pulled `People.yaml` is the roster.
        let in_other_case =
            || self.accepted_files.iter().find(|(other, _)| fold(other.as_str()) == fold(file)).map(|it| it.1);
        let bytes = match self.accepted_files.get(&path).or_else(in_other_case) {
            Some(accepted) => accepted.clone(),
            None => read().map_err(|cause| ConfigError::in_file(file, cause))?,
        };
        let Some(bytes) = bytes else { return Ok(None) };
        String::from_utf8(bytes).map(Some).map_err(|_| ConfigError::in_file(file, "it is not UTF-8; save it as UTF-8"))
    }
}
