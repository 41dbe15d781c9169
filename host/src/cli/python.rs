//! The `python` commands, which manage the packages that scripts in the sandbox can import.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use agent::{Backend, Observer};
use anyhow::{Result, bail};
use base::suggest::did_you_mean;
use config::{Config, ConfigEdit, ConfigError, PYTHON_LOCK, PythonLock, package_name};
use notes::Freshness;
use serde_json::json;

use super::terminal::{self, Screen};
use crate::python::{Installer, install};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fetch pure-Python packages with uv or pip, and pin them. Adding one again upgrades it
    Add {
        /// A package's name, with versions if you like, as in 'jinja2>=3'
        #[arg(required = true, value_name = "NAME")]
        requirements: Vec<String>,
    },
    /// List the pinned packages
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove packages, and the ones that only they needed
    Remove {
        /// A package's name, from `python list`
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Fetch the pinned packages, as on a new machine
    Install,
}

pub async fn run(path: &Path, command: Command) -> Result<ExitCode> {
    let backend = Backend::open(path, Freshness::Scan)?;
    let mut edit = ConfigEdit::begin(&backend.workspace)?;
    let config = Config::load(&backend.workspace)?;
    let before = &config.python_lock;
    let lock = match &command {
        Command::List { json } => return list(&backend, before, *json),
        Command::Add { requirements } => with_added(before, requirements)?,
        Command::Remove { names } => with_removed(before, names)?,
        Command::Install if before.packages.is_empty() && before.is_installed_in(&backend.state.packages_folder()) => {
            terminal::print("No packages are pinned. Add one with `python add NAME`.")?;
            return Ok(ExitCode::SUCCESS);
        }
        Command::Install => before.clone(),
    };
    let is_install = matches!(command, Command::Install);
    if !is_install {
        edit.write(PYTHON_LOCK, &lock.text())?;
    }
    let observer: Arc<dyn Observer> = Arc::new(Screen::default());
    install(&backend, config.manifest.limits, &lock, &observer).await?;

    for (name, pin) in before.packages.iter().filter(|(name, _)| !lock.packages.contains_key(*name)) {
        terminal::print(format!("Removed {name} {}", pin.version))?;
    }
    for (name, pin) in lock.packages.iter().filter(|(name, pin)| is_install || before.packages.get(*name) != Some(pin))
    {
        terminal::print(format!("Installed {name} {}", pin.version))?;
    }
    terminal::print_changes(edit.commit())?;
    Ok(ExitCode::SUCCESS)
}

fn with_added(lock: &PythonLock, requirements: &[String]) -> Result<PythonLock> {
    let (mut requested, mut kept) = (lock.requested(), lock.clone());
    for requirement in requirements.iter().map(|text| text.trim()) {
        let name = package_name(requirement).map_err(ConfigError::new)?;
        kept.packages.remove(&name);
        requested.insert(name, requirement.into());
    }
    Installer::find()?.resolve(&requested, &kept)
}

fn with_removed(lock: &PythonLock, names: &[String]) -> Result<PythonLock> {
    let mut requested = lock.requested();
    for name in names {
        let name = package_name(name).map_err(ConfigError::new)?;
        match lock.packages.get(&name) {
            Some(pin) if pin.requested.is_some() => requested.remove(&name),
            Some(_) => bail!(ConfigError::new(format!(
                "another package needs {name}; remove one of {} instead",
                Vec::from_iter(requested.into_keys()).join(", ")
            ))),
            None => {
                let advice = did_you_mean(&name, lock.packages.keys().map(String::as_str));
                bail!(ConfigError::new(format!("{PYTHON_LOCK} has no package {name}{advice}")))
            }
        };
    }
    if requested.is_empty() { Ok(PythonLock::default()) } else { Installer::find()?.resolve(&requested, lock) }
}

fn list(backend: &Backend, lock: &PythonLock, as_json: bool) -> Result<ExitCode> {
    if !lock.is_installed_in(&backend.state.packages_folder()) {
        terminal::warn("these aren't the packages that are installed; run `python install`");
    }
    let packages = lock
        .packages
        .iter()
        .map(|(name, pin)| json!({"name": name, "version": pin.version, "requested": pin.requested}));
    let columns = [("NAME", "name"), ("VERSION", "version"), ("REQUESTED", "requested")];
    terminal::print_list(&packages.collect(), as_json, columns)?;
    Ok(ExitCode::SUCCESS)
}
