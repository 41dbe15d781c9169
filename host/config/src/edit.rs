//! Edits configuration files as a transaction.

use std::fs::{self, File};

use anyhow::{Context, Result};
use formats::yaml;
use formats::yaml::Step;
use serde::Serialize;

use crate::Workspace;

/// A set of edits, made under a lock that keeps other processes from editing. Dropping it undoes the edits, unless
/// `commit` was called.
pub struct ConfigEdit<'a> {
    workspace: &'a Workspace,
    /// Each file that has been changed, with its original text. The text is `None` if the file is new.
    changed: Vec<(String, Option<String>)>,
    _lock: File,
}

pub enum FileEdit {
    Created,
    Changed,
    Deleted,
}

impl<'a> ConfigEdit<'a> {
    pub fn begin(workspace: &'a Workspace) -> Result<Self> {
        let lock = File::open(workspace.root().join(".openstation"))?;
        lock.lock()?;
        Ok(Self { workspace, changed: Vec::new(), _lock: lock })
    }

    pub fn write(&mut self, file: &str, text: &str) -> Result<()> {
        let before = self.workspace.verbatim_config_text(file)?;
        if before.as_deref() != Some(text) {
            self.replace(file, text).with_context(|| format!("can't write {file}"))?;
            if !self.changed.iter().any(|(changed, _)| changed == file) {
                self.changed.push((file.into(), before));
            }
        }
        Ok(())
    }

    pub fn delete(&mut self, file: &str) -> Result<()> {
        if let Some(before) = self.workspace.verbatim_config_text(file)? {
            fs::remove_file(self.workspace.root().join(file)).with_context(|| format!("can't delete {file}"))?;
            self.changed.push((file.into(), Some(before)));
        }
        Ok(())
    }

    /// Writes `file` unless it already exists. Returns true if it was written.
    pub fn create(&mut self, file: &str, text: &str) -> Result<bool> {
        let is_absent = self.workspace.verbatim_config_text(file)?.is_none();
        if is_absent {
            self.write(file, text)?;
        }
        Ok(is_absent)
    }

    pub fn insert(&mut self, file: &str, path: &[Step], value: impl Serialize) -> Result<()> {
        let text = self.workspace.verbatim_config_text(file)?.unwrap_or_default();
        let value = serde_yaml::to_value(value)?;
        let edited = yaml::insert(&text, path, &value).with_context(|| {
            let entry = serde_yaml::to_string(&yaml::nest(path, &value)).unwrap_or_default();
            format!("{file} is laid out in a way that can't be edited safely, so nothing was changed; add this by hand:\n{entry}")
        })?;
        self.write(file, &edited)
    }

    /// Removes the entry at the path `keys`, or only `item` from the list there.
    pub fn remove(&mut self, file: &str, keys: &[&str], item: Option<&str>) -> Result<()> {
        let what = item.map_or(keys.join("."), |item| format!("{item} from {}", keys.join(".")));
        self.apply_removal(file, &what, |text| yaml::remove(text, keys, item))
    }

    /// Removes one item from the list under a top-level key.
    pub fn remove_item(&mut self, file: &str, key: &str, index: usize) -> Result<()> {
        self.apply_removal(file, &format!("entry {} of {key}", index + 1), |text| yaml::remove_item(text, key, index))
    }

    fn apply_removal(&mut self, file: &str, what: &str, edit: impl FnOnce(&str) -> Option<String>) -> Result<()> {
        let text = self.workspace.verbatim_config_text(file)?.unwrap_or_default();
        let edited = edit(&text).with_context(|| {
            format!(
                "{file} is laid out in a way that can't be edited safely, so nothing was changed; remove {what} by hand"
            )
        })?;
        self.write(file, &edited)
    }

    /// Makes the edits permanent. Returns each file that they touched, and what became of it.
    pub fn commit(mut self) -> Vec<(String, FileEdit)> {
        let root = self.workspace.root();
        let describe = |(file, before): (String, Option<String>)| match before {
            None => (file, FileEdit::Created),
            Some(_) if root.join(&file).exists() => (file, FileEdit::Changed),
            Some(_) => (file, FileEdit::Deleted),
        };
        self.changed.drain(..).map(describe).collect()
    }

    fn replace(&self, file: &str, text: &str) -> Result<()> {
        let path = self.workspace.root().join(file);
        base::atomic::write(&path, text.as_bytes(), path.metadata().ok().map(|old| old.permissions()))
    }
}

impl Drop for ConfigEdit<'_> {
    fn drop(&mut self) {
        for (file, before) in &self.changed {
            let _ = match before {
                Some(text) => self.replace(file, text),
                None => fs::remove_file(self.workspace.root().join(file)).map_err(Into::into),
            };
        }
    }
}
