//! Reports the text from outside that the notebook tools show without reading a whole note. Even a note's name can
//! carry an instruction.

use std::collections::HashSet;

use anyhow::Result;
use config::notebook::NotebookSettings;
use files::Files;
use gate::WsPath;
use record::outside;
use serde_json::Value;

use crate::note::TEMPLATE_STATUS;
use crate::{Hit, NotebookCall, id};

impl Hit {
    /// Where the note's text from outside came from. The mark of a template or an attachment is a file of its own, so
    /// the index lacks it.
    pub(crate) fn outside(&self, files: &Files) -> Vec<String> {
        let has_mark_file = self.summary.status == TEMPLATE_STATUS || self.is_attachment();
        match has_mark_file && outside::may_be_marked(files, &self.path) {
            true => outside::origins_of_stored(files, &self.path),
            false => self.summary.outside.clone(),
        }
    }
}

impl NotebookCall<'_> {
    /// Observes every note that a result gives the address of. Going by the result covers each operation, and any that
    /// is added later.
    pub fn observe_notes_in(&self, result: &Value) {
        let (mut pending, mut observed) = (vec![result], HashSet::new());
        while let Some(value) = pending.pop() {
            pending.extend(value.as_array().into_iter().flatten());
            pending.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
            let Some((notebook, id)) = value["notebook"].as_str().zip(value["id"].as_str()) else { continue };
            // A note that is shown with its summary has been observed already, and needn't be opened again.
            let has_summary = value["verification"].is_string();
            // A note's frontmatter may look like an address too, so the gate is asked.
            if let Some(path) = id::path_of(notebook, id).ok().filter(|path| !has_summary && self.can_read(path))
                && observed.insert(path.clone())
            {
                outside::observe_stored(self.view, &path);
            }
        }
    }

    pub(crate) fn observe_settings(&self, slug: &str) {
        if let Some(file) = NotebookSettings::path(slug).ok().filter(|file| self.can_read(file)) {
            outside::observe_stored(self.view, &file);
        }
    }

    /// An error about a note's type may quote its notebook's settings.
    pub fn observe_all_settings(&self) {
        self.visible_notebooks().iter().for_each(|folder| self.observe_settings(folder.name()));
    }

    /// Observes a marked note below each of the folders that a tool has listed, if `is_shown` takes it.
    pub fn observe_names_in(&self, folders: &[WsPath], is_shown: impl Fn(&WsPath) -> bool) -> Result<()> {
        for folder in folders {
            let marked =
                self.with_index(|index| index.first_marked(folder, |path| is_shown(path) && self.can_read(path)))?;
            marked.iter().for_each(|path| outside::observe_stored(self.view, path));
        }
        Ok(())
    }
}
