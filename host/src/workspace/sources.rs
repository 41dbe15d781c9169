//! The files that a configuration came from, so that it is read again only when one of them changes.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::Config;
use crate::file_stamp::FileStamp;

pub struct Sources(Vec<(PathBuf, Option<FileStamp>)>);

impl Sources {
    /// For a `config` whose reading began at `started`. `None` if a change could go unnoticed.
    pub fn of(root: &Path, config: &Config, started: SystemTime) -> Option<Self> {
        // A linked plugin's files can be anywhere.
        if config.manifest.plugins.values().any(|plugin| plugin.path.is_some()) {
            return None;
        }
        // A folder's own stamp shows files coming and going.
        let ours = [".openstation", ".claude"].into_iter().flat_map(|top| WalkDir::new(root.join(top)).max_depth(2));
        let mut paths = ours.map(|entry| Some(entry.ok()?.into_path())).collect::<Option<Vec<_>>>()?;
        let scripts = config.gates.values().flat_map(|gate| &gate.hooks).map(|hook| hook.script.as_str());
        paths.extend(scripts.chain([".env"]).map(|file| root.join(file)));

        let stamped = paths.into_iter().map(|path| {
            let stamp = FileStamp::of(&path);
            // A file that isn't there may have gone since it was read.
            let witness = stamp.or_else(|| FileStamp::of(path.parent()?))?;
            witness.had_settled_by(started).then_some((path, stamp))
        });
        stamped.collect::<Option<_>>().map(Self)
    }

    pub fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, stamp)| FileStamp::of(path) == *stamp)
    }
}
