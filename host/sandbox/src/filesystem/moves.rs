//! Works out which of a call's new files are existing files that were moved.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use gate::WsPath;
use record::{Change, version_of};

#[derive(Default)]
pub struct Moves {
    /// Maps the current path of each renamed file to its path on disk.
    origins: BTreeMap<WsPath, WsPath>,
    /// Paths whose original file was removed or replaced. A file that is now at one of them isn't the file on disk.
    vacated: BTreeSet<WsPath>,
}

impl Moves {
    pub fn rename(&mut self, from: &WsPath, to: &WsPath, is_on_disk: bool) {
        let is_original = is_on_disk && !self.vacated.contains(from);
        let origin = self.origins.remove(from).or(is_original.then(|| from.clone()));
        self.remove(to);
        if let Some(origin) = origin {
            self.origins.insert(to.clone(), origin);
        }
    }

    pub fn remove(&mut self, path: &WsPath) {
        self.origins.remove(path);
        self.vacated.insert(path.clone());
    }

    /// Returns a map from each moved file's new path to its old path. A copy whose source was deleted also counts as a
    /// move, since that is how folders are moved.
    pub fn finish(mut self, changes: &BTreeMap<WsPath, Change>) -> BTreeMap<WsPath, WsPath> {
        self.origins.retain(|to, from| to != from);
        let renamed: BTreeSet<_> = self.origins.values().cloned().collect();
        let mut deleted = HashMap::<_, Vec<_>>::new();
        for (path, change) in changes.iter().filter(|(path, _)| !renamed.contains(path)) {
            if let Change::Replace { base: Some(version), content: None } = change {
                deleted.entry(version).or_default().push(path);
            }
        }
        for (path, change) in changes {
            if let Change::Replace { content: Some(content), .. } = change
                && !deleted.is_empty()
                && !self.origins.contains_key(path)
                && let Some(candidates) =
                    deleted.get_mut(&version_of(content)).filter(|candidates| !candidates.is_empty())
            {
                let likeliest = candidates.iter().position(|candidate| candidate.name() == path.name()).unwrap_or(0);
                self.origins.insert(path.clone(), candidates.remove(likeliest).clone());
            }
        }
        self.origins
    }
}
