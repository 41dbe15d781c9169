//! Installs Python packages for scripts and plugins. None of a package's code runs on the host.
//!
//! `installer` has uv or pip resolve and unpack wheels. Whatever needs an interpreter is then done in the sandbox.

mod installer;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent::{Backend, Observer};
use anyhow::{Context, Result, ensure};
use config::{Limits, PythonLock};
use gate::WsPath;
pub use installer::Installer;
use tempfile::TempDir;
use walkdir::WalkDir;

/// Makes the packages for scripts those of `lock`. If this fails, they stay as they were.
pub async fn install(backend: &Backend, limits: Limits, lock: &PythonLock, observer: &Arc<dyn Observer>) -> Result<()> {
    let staged = Staged::unpack(lock, backend.state.folder(), "python-packages-")?;
    if !lock.packages.is_empty() {
        // Without bytecode, every call would compile what it imports.
        write_bytecode(&staged.new, &backend.run_on_packages(limits, &staged.new, "compile", observer).await?)?;
        staged.check_pure(backend, limits, observer).await?;
    }
    staged.replace(lock, &backend.state.packages_folder())
}

/// Like `install`, for the packages that are packed with a plugin. They have no bytecode.
pub async fn install_for_plugin(
    backend: &Backend,
    limits: Limits,
    lock: &PythonLock,
    folder: &Path,
    observer: &Arc<dyn Observer>,
) -> Result<()> {
    let staged = Staged::unpack(lock, folder.parent().unwrap_or(folder), ".packages-")?;
    if !lock.packages.is_empty() {
        staged.check_pure(backend, limits, observer).await?;
    }
    staged.replace(lock, folder)
}

/// Packages that have been unpacked beside the folder that they will replace.
struct Staged {
    folder: TempDir,
    new: PathBuf,
}

impl Staged {
    fn unpack(lock: &PythonLock, parent: &Path, prefix: &str) -> Result<Self> {
        // The installer runs in another folder.
        let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(parent.canonicalize()?)?;
        let new = folder.path().join("new");
        fs::create_dir(&new)?;
        if !lock.packages.is_empty() {
            Installer::find()?.unpack(lock, &new)?;
            remove_native_code(&new)?;
        }
        Ok(Self { folder, new })
    }

    async fn check_pure(&self, backend: &Backend, limits: Limits, observer: &Arc<dyn Observer>) -> Result<()> {
        let native = backend.run_on_packages(limits, &self.new, "check", observer).await?;
        ensure!(
            native.trim().is_empty(),
            "{} can't work without native code, which doesn't run in the sandbox, so nothing was changed; choose a \
             package that is pure Python, and needs only such packages",
            Vec::from_iter(native.lines()).join(" and ")
        );
        Ok(())
    }

    fn replace(self, lock: &PythonLock, installed: &Path) -> Result<()> {
        lock.mark_installed_in(&self.new)?;
        if installed.symlink_metadata().is_ok() {
            fs::rename(installed, self.folder.path().join("old"))?;
        }
        Ok(fs::rename(self.new, installed)?)
    }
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
