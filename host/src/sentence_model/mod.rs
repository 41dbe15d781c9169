//! Installs a sentence model in `var/model/`, from the model hub or from a folder.

mod hub;
mod source;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use agent::Backend;
use anyhow::{Context, Result, ensure};
use config::ModelLock;
use embedding::{Model, REQUIRED_FILES};
use notes::installed;

pub use self::source::{DEFAULT, Source};

/// A model that has been fetched and tried, and isn't in use yet. Dropping it deletes it.
pub struct Fetched {
    folder: PathBuf,
    pub pin: ModelLock,
    /// It keeps a second download out of the folder.
    _lock: fs::File,
}

impl Fetched {
    pub async fn from(backend: &Backend, source: &Source) -> Result<Self> {
        // The name is fixed, so that what an interrupted download leaves is deleted by the next one.
        let folder = backend.state.model_folder().with_extension("new");
        let lock = create(&folder.with_file_name("model-download.lock"))?;
        lock.try_lock().context("another `embed` is fetching a model; wait for it to finish")?;
        remove(&folder)?;
        let pin = ModelLock { source: source.name(), revision: None, sha256: Default::default() };
        let mut fetched = Self { folder, pin, _lock: lock };
        match source {
            Source::Hub { name, revision } => {
                fetched.pin.revision = Some(hub::download(name, revision, &fetched.folder).await?);
            }
            Source::Folder(from) => copy(from, &fetched.folder)?,
        }
        Model::load(&fetched.folder).with_context(|| cannot_run(&fetched.pin.source))?;
        fetched.pin.sha256 = installed::digests(&fetched.folder)?;
        Ok(fetched)
    }

    pub fn install(&self, backend: &Backend) -> Result<()> {
        let folder = backend.state.model_folder();
        remove(&folder)?;
        fs::rename(&self.folder, &folder).with_context(|| format!("can't write {}", folder.display()))
    }
}

impl Drop for Fetched {
    fn drop(&mut self) {
        let _ = remove(&self.folder);
    }
}

pub fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("can't delete {}", folder.display())),
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    check_has_files(&from.display().to_string(), |name| from.join(name).is_file())?;
    for name in installed::file_names().filter(|name| from.join(name).is_file()) {
        let mut original =
            fs::File::open(from.join(name)).with_context(|| format!("can't read {}", from.join(name).display()))?;
        std::io::copy(&mut original, &mut create(&to.join(name))?).with_context(|| format!("can't copy {name}"))?;
    }
    Ok(())
}

fn create(file: &Path) -> Result<fs::File> {
    let created = fs::create_dir_all(file.parent().unwrap_or(file)).and_then(|()| fs::File::create(file));
    created.with_context(|| format!("can't write {}", file.display()))
}

fn check_has_files(model: &str, has: impl Fn(&str) -> bool) -> Result<()> {
    let missing = Vec::from_iter(REQUIRED_FILES.into_iter().filter(|name| !has(name)));
    ensure!(missing.is_empty(), "{}: it has no {}", cannot_run(model), missing.join(" or "));
    Ok(())
}

fn cannot_run(model: &str) -> String {
    format!("{model} isn't a sentence model that can be run here (`english` and `multilingual` are)")
}
