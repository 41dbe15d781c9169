//! Checks the model in `var/model/` against its pin.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use base::file_stamp::FileStamp;
use config::ModelLock;
use embedding::{OPTIONAL_FILES, REQUIRED_FILES};
use sha2::{Digest, Sha256};

/// It records that the files matched a pin when they had certain stamps. Hashing them takes longer than a search.
const CHECKED: &str = "checked.json";

pub fn file_names() -> impl Iterator<Item = &'static str> {
    OPTIONAL_FILES.into_iter().chain(REQUIRED_FILES)
}

pub(super) fn stamps(folder: &Path) -> impl Iterator<Item = Option<FileStamp>> {
    file_names().map(|name| FileStamp::of(&folder.join(name)))
}

/// The SHA-256 of each of a model's files that the folder has.
pub fn digests(folder: &Path) -> Result<BTreeMap<String, String>> {
    let mut digests = BTreeMap::new();
    for name in file_names() {
        let mut digest = Sha256::new();
        match File::open(folder.join(name)).and_then(|mut file| std::io::copy(&mut file, &mut digest)) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            hashed => hashed.context(name)?,
        };
        digests.insert(name.into(), hex::encode(digest.finalize()));
    }
    Ok(digests)
}

/// Reads every byte, and fails at the first file that isn't as pinned.
pub fn verify(folder: &Path, pin: &ModelLock) -> Result<()> {
    compare(&digests(folder)?, pin)
}

/// Fails at the first file whose digest isn't the pinned one.
pub fn compare(found: &BTreeMap<String, String>, pin: &ModelLock) -> Result<()> {
    match file_names().find(|name| found.get(*name) != pin.sha256.get(*name)) {
        _ if found.is_empty() => bail!("it isn't installed here"),
        Some(name) if found.contains_key(name) => bail!("its {name} isn't the pinned one"),
        Some(name) => bail!("its {name} is missing"),
        None => Ok(()),
    }
}

/// Like [`verify`], but it reads the files only if they have changed since they last passed.
pub(super) fn check(folder: &Path, pin: &ModelLock) -> Result<()> {
    let (started, stamps) = (SystemTime::now(), Vec::from_iter(stamps(folder)));
    let record = serde_json::to_vec(&(pin.id(), &stamps))?;
    if fs::read(folder.join(CHECKED)).is_ok_and(|last| last == record) {
        return Ok(());
    }
    verify(folder, pin)?;
    if stamps.iter().flatten().all(|stamp| stamp.had_settled_by(started)) {
        // Without the record, the next check is only slower.
        let _ = fs::write(folder.join(CHECKED), record);
    }
    Ok(())
}

pub(super) fn unusable(pin: &ModelLock, cause: anyhow::Error) -> String {
    format!("the sentence model {} can't be used: {cause:#}; run `embed` to install it", pin.source)
}
