//! Locks and unpacks the packages in a Python plugin's `requirements.txt`. None of their code runs on the host.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use agent::Observer;
use anyhow::{Result, bail};
use config::{ConfigError, Limits, PLUGIN_PACKAGES, PythonLock, package_name, read_text};

use super::build::replace;
use super::scratch::empty_workspace;
use crate::cli::terminal::{self, Screen};
use crate::python::{self, Installer};

const REQUIREMENTS: &str = "requirements.txt";
const LOCK: &str = "python.lock";

/// Brings the project's lock into line with its requirements, and its packages into line with the lock. This needs uv
/// or pip only if either has changed.
pub async fn install(folder: &Path) -> Result<()> {
    let (lock_file, packages) = (folder.join(LOCK), folder.join(PLUGIN_PACKAGES));
    // Through a link, a stranger's project could have any file sent to the package index.
    if let Some(link) =
        [REQUIREMENTS, LOCK, PLUGIN_PACKAGES].iter().map(|it| folder.join(it)).find(|it| it.is_symlink())
    {
        bail!(ConfigError::in_file(link.display(), "a link can't be part of a plugin; put a copy here"));
    }
    let requested = read_requirements(&folder.join(REQUIREMENTS))?;
    let mut lock = match lock_file.exists() {
        true => PythonLock::parse(lock_file.display(), &read_text(&lock_file)?)?,
        false => PythonLock::default(),
    };
    let is_locked = lock.requested() == requested;
    if !is_locked {
        // A package keeps its version unless its own line has changed.
        lock.packages.retain(|name, pin| pin.requested.as_ref() == requested.get(name));
        lock = if requested.is_empty() { PythonLock::default() } else { resolve(&requested, &lock)? };
    }
    if !lock.is_installed_in(&packages) {
        terminal::inform(format!("unpacking the packages in {}", folder.join(REQUIREMENTS).display()));
        let (_workspace, backend) = empty_workspace()?;
        let observer: Arc<dyn Observer> = Arc::new(Screen::default());
        python::install_for_plugin(&backend, Limits::default(), &lock, &packages, &observer).await?;
    }
    if !is_locked {
        replace(&lock_file, lock.text().as_bytes())?;
        terminal::inform(format!("wrote {}; commit it", lock_file.display()));
    }
    Ok(())
}

/// A changed line may need newer versions of the packages that are only dependencies.
fn resolve(requested: &BTreeMap<String, String>, kept: &PythonLock) -> Result<PythonLock> {
    let installer = Installer::find()?;
    installer.resolve(requested, kept).or_else(|error| {
        let mut fewer = kept.clone();
        fewer.packages.retain(|_, pin| pin.requested.is_some());
        if fewer.packages.len() < kept.packages.len() { installer.resolve(requested, &fewer) } else { Err(error) }
    })
}

/// Returns each requirement by its package's name.
fn read_requirements(file: &Path) -> Result<BTreeMap<String, String>, ConfigError> {
    let text = if file.exists() { read_text(file)? } else { String::new() };
    let mut requested = BTreeMap::new();
    for (number, line) in (1..).zip(text.lines()) {
        let requirement = line.split('#').next().unwrap_or_default().trim();
        if requirement.is_empty() {
            continue;
        }
        let mistake = |cause| ConfigError::in_file(format!("{}, line {number}", file.display()), cause);
        let name = package_name(requirement)
            .map_err(|cause| mistake(format!("{cause}; options, addresses and markers aren't taken")))?;
        if name == "openstation" {
            return Err(mistake("`openstation` is built in; remove this line".into()));
        } else if requested.insert(name.clone(), requirement.to_owned()).is_some() {
            return Err(mistake(format!("{name} is named twice; keep one line")));
        }
    }
    Ok(requested)
}
