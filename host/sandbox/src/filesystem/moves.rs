//! Which of a call's new files are old ones under another name.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use gate::WsPath;
use record::{Change, version_of};

#[derive(Default)]
pub struct Moves {
    /// The name on disk of each file that was renamed, by its name now.
    origins: BTreeMap<WsPath, WsPath>,
    /// Whatever has one of these names now isn't the file that is on disk under it.
    vacated: BTreeSet<WsPath>,
}

impl Moves {
    pub fn rename(&mut self, from: &WsPath, to: &WsPath, is_on_disk: bool) {
        let is_original = is_on_disk && !self.vacated.contains(from);
        let origin = self.origins.remove(from).or(is_original.then(|| from.clone()));
        self.remove(to);
        self.origins.extend(origin.map(|origin| (to.clone(), origin)));
    }

    pub fn remove(&mut self, path: &WsPath) {
        self.origins.remove(path);
        self.vacated.insert(path.clone());
    }

    /// Each old name by its new one. A copy whose source is deleted counts too, since that is how folders are moved.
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
                && let Some(twins) = deleted.get_mut(&version_of(content)).filter(|twins| !twins.is_empty())
            {
                let likeliest = twins.iter().position(|twin| twin.name() == path.name()).unwrap_or(0);
                self.origins.insert(path.clone(), twins.remove(likeliest).clone());
            }
        }
        self.origins
    }
}
