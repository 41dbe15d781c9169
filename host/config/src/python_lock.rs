//! `.openstation/python.lock`: the Python packages that scripts may import, and the bytes that were agreed to.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{ConfigError, Workspace, read_text};

pub const PYTHON_LOCK: &str = ".openstation/python.lock";
/// The file among installed packages that says which they are.
const INSTALLED: &str = ".requirements.txt";

#[derive(Deserialize, Serialize, Default, Clone)]
#[serde(deny_unknown_fields)]
pub struct PythonLock {
    /// The keys are normalized names.
    pub packages: BTreeMap<String, PackagePin>,
}

#[derive(Deserialize, Serialize, Clone, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct PackagePin {
    /// What the operator asked for, such as `jinja2>=3`. A package that is only a dependency has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested: Option<String>,
    pub version: String,
    /// The digests of the files that may be installed for it.
    pub sha256: Vec<String>,
}

/// Returns the normalized name in a requirement such as `Jinja2[i18n]>=3`. Fails on anything else that an installer
/// would accept, such as an option, a path or an address.
pub fn package_name(requirement: &str) -> Result<String, String> {
    let is_separator = |c: char| "-_.".contains(c);
    let name_end = requirement.find(|c: char| !c.is_ascii_alphanumeric() && !is_separator(c));
    let (name, rest) = requirement.split_at(name_end.unwrap_or(requirement.len()));
    let is_file =
        [".whl", ".gz", ".zip", ".tar", ".tgz", ".bz2", ".xz"].iter().any(|end| name.to_lowercase().ends_with(end));
    let is_name = !name.is_empty() && name.trim_matches(is_separator) == name && !is_file;
    let is_version = (rest.is_empty() || rest.trim_start().starts_with(['[', '<', '>', '=', '!', '~']))
        && !rest.contains(" -")
        && rest.chars().all(|c| c.is_ascii_alphanumeric() || "-_.[],<>=!~*+ ".contains(c));
    if !is_name || !is_version {
        return Err(format!("{requirement:?} isn't a package's name, such as `tabulate` or `jinja2>=3`"));
    }
    Ok(Vec::from_iter(name.split(is_separator).filter(|part| !part.is_empty())).join("-").to_lowercase())
}

impl PythonLock {
    pub fn load(workspace: &Workspace) -> Result<Self, ConfigError> {
        let Some(text) = workspace.optional_config_text(PYTHON_LOCK)? else { return Ok(Self::default()) };
        Self::parse(PYTHON_LOCK, &text)
    }

    pub fn parse(file: impl std::fmt::Display, text: &str) -> Result<Self, ConfigError> {
        let lock = serde_json::from_str::<Self>(text).map_err(|cause| cause.to_string()).and_then(Self::checked);
        lock.map_err(|cause| ConfigError::in_file(file, format!("{cause}; restore it from git, or mend the JSON")))
    }

    /// The requirement that each package was asked for by, leaving out those that are only dependencies.
    pub fn requested(&self) -> BTreeMap<String, String> {
        self.packages.iter().filter_map(|(name, pin)| Some((name.clone(), pin.requested.clone()?))).collect()
    }

    /// Every field becomes part of an installer's input, so none may hold anything else.
    pub fn checked(self) -> Result<Self, String> {
        for (name, PackagePin { requested, version, sha256 }) in &self.packages {
            for requirement in [name].into_iter().chain(requested) {
                if package_name(requirement)? != *name {
                    return Err(format!(
                        "packages.{name} is for {requirement:?}, so its key must be that name in lower case"
                    ));
                }
            }
            if version.is_empty() || !version.chars().all(|c| c.is_ascii_alphanumeric() || ".!+".contains(c)) {
                return Err(format!("packages.{name}.version is not a version"));
            }
            let is_digest = |text: &String| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
            if sha256.is_empty() || !sha256.iter().all(is_digest) {
                return Err(format!("packages.{name}.sha256 must list digests of 64 hexadecimal digits"));
            }
        }
        Ok(self)
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    /// The pins in the form that pip and uv read.
    pub fn requirements(&self) -> String {
        let line = |(name, pin): (&String, &PackagePin)| {
            format!("{name}=={} --hash=sha256:{}\n", pin.version, pin.sha256.join(" --hash=sha256:"))
        };
        self.packages.iter().map(line).collect()
    }

    pub fn mark_installed_in(&self, folder: &Path) -> std::io::Result<()> {
        fs::write(folder.join(INSTALLED), self.requirements())
    }

    pub fn is_installed_in(&self, folder: &Path) -> bool {
        read_text(&folder.join(INSTALLED)).unwrap_or_default() == self.requirements()
    }
}

#[cfg(test)]
mod tests {
    use super::package_name;

    #[test]
    fn a_requirement_is_a_name_with_perhaps_extras_and_versions() {
        for (text, name) in
            [("Jinja2", "jinja2"), ("python_dateutil >= 2, <3", "python-dateutil"), ("a.b[c]==1.*", "a-b")]
        {
            assert_eq!(package_name(text).as_deref(), Ok(name));
        }
        let others = [
            "",
            "-e",
            "--pre",
            ".",
            "./a",
            "a.whl",
            "a @ https://x/a.zip",
            "git+https://x",
            "a\n-r b",
            "a==1 --pre",
            "a b",
        ];
        for text in others {
            assert!(package_name(text).is_err(), "{text}");
        }
    }
}
