//! Installs Python packages for scripts in the sandbox. None of a package's code runs on the host.
//!
//! `installer` has uv or pip resolve and unpack wheels. Whatever needs an interpreter is then done in the sandbox.

mod installer;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use agent::{Backend, Observer};
use anyhow::{Context, Result, ensure};
use config::{Config, PythonLock};
use gate::WsPath;
pub use installer::Installer;
use walkdir::WalkDir;

/// Makes the installed packages those of `lock`. If this fails, they stay as they were.
pub async fn install(
    backend: &Backend,
    config: &Config,
    lock: &PythonLock,
    observer: &Arc<dyn Observer>,
) -> Result<()> {
    let installed = backend.state.packages_folder();
    let staging = tempfile::Builder::new().prefix("python-packages-").tempdir_in(backend.state.folder())?;
    let (new, old) = (staging.path().join("new"), staging.path().join("old"));
    fs::create_dir(&new)?;
    if !lock.packages.is_empty() {
        Installer::find()?.unpack(lock, &new)?;
        remove_native_code(&new)?;
        // Without bytecode, every call would compile what it imports.
        write_bytecode(&new, &backend.run_on_packages(config, &new, "compile", observer).await?)?;
        let native = backend.run_on_packages(config, &new, "check", observer).await?;
        ensure!(
            native.trim().is_empty(),
            "{} can't work without native code, which doesn't run in the sandbox, so nothing was changed; choose a \
             package that is pure Python, and needs only such packages",
            Vec::from_iter(native.lines()).join(" and ")
        );
    }
    lock.mark_installed_in(&new)?;
    if installed.exists() {
        fs::rename(&installed, old)?;
    }
    Ok(fs::rename(new, installed)?)
}

/// Python falls back on a package's own pure modules only if the native ones are gone.
fn remove_native_code(folder: &Path) -> Result<()> {
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        if entry.file_type().is_file() && (name.ends_with(".so") || name.contains(".so.")) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Each line of `listing` is a path, a tab and the file's bytes in hexadecimal.
fn write_bytecode(folder: &Path, listing: &str) -> Result<()> {
    for line in listing.lines() {
        let (path, content) = line.rsplit_once('\t').context("a package has a line break in a file's name")?;
        let file = folder.join(WsPath::parse(path)?.as_str());
        fs::create_dir_all(file.parent().unwrap_or(folder))?;
        fs::write(file, hex::decode(content)?)?;
    }
    Ok(())
}
