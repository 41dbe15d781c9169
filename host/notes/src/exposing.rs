//! Reports the text from outside that the notebook tools show without reading a whole note. Even a note's name can
//! carry an instruction.

use std::collections::HashSet;

use anyhow::Result;
use config::notebook::NotebookSettings;
use gate::WsPath;
use record::outside;
use serde_json::Value;

use crate::note::TEMPLATE_STATUS;
use crate::{NotebookCall, id};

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
            let has_summary = value["verification"].is_string() && value["status"] != TEMPLATE_STATUS;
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

    /// Observes the names in folders that a tool has listed, and those of the folders that lead to a marked note.
    pub fn observe_names_in(&self, folders: &[WsPath]) -> Result<()> {
        for folder in folders {
            let marked = self.with_index(|index| index.first_marked(folder, |path| self.can_read(path)))?;
            marked.iter().for_each(|path| outside::observe_stored(self.view, path));
        }
        Ok(())
    }
}
