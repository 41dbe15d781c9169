//! The files that a configuration came from, so that it is read again only when one of them changes.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base::file_stamp::FileStamp;
use walkdir::{DirEntry, WalkDir};

use crate::plugin::python::watched_python_paths;
use crate::{Config, PLUGIN_PY, PLUGIN_YAML, PluginManifest};

/// The file that lists configuration changes which `sync` has pulled and the operator hasn't accepted yet.
pub const UNACCEPTED: &str = "var/unaccepted.json";

#[derive(PartialEq)]
pub struct Sources(Vec<(PathBuf, Option<FileStamp>)>);

impl Sources {
    pub fn of<'a>(root: &Path, configs: impl Iterator<Item = &'a Config>) -> Self {
        // The folders are stamped too, because a folder's stamp changes when a file is added or removed.
        let folders = [".openstation", ".claude"].map(|folder| root.join(folder));
        let below = folders.iter().flat_map(|folder| WalkDir::new(folder).min_depth(1).max_depth(2)).flatten();
        // Skip files that are never configuration, such as another program's log, which may change constantly.
        let may_be_loaded = |entry: &DirEntry| {
            let extension = entry.path().extension().unwrap_or_default();
            !entry.file_type().is_file()
                || ["json", "lock", "md", "wasm", "yaml", "yml"].iter().any(|it| extension.eq_ignore_ascii_case(it))
        };
        let mut paths = Vec::from_iter(below.filter(may_be_loaded).map(DirEntry::into_path));
        paths.extend(folders.into_iter().chain([".env", UNACCEPTED].map(|file| root.join(file))));
        for config in configs {
            paths.extend(config.hook_scripts().map(|script| root.join(script.as_str())));
            for linked in config.manifest.plugins.values().filter_map(|it| Some(root.join(it.path.as_ref()?))) {
                if let Ok((manifest, _)) = PluginManifest::load(&linked) {
                    paths.push(linked.join(&manifest.component));
                    if linked.join(PLUGIN_PY).exists() {
                        paths.extend(watched_python_paths(&linked, &manifest));
                    }
                }
                paths.extend([linked.join(PLUGIN_YAML), linked]);
            }
        }
        Self(paths.into_iter().map(|path| (path.clone(), FileStamp::of(&path))).collect())
    }

    /// Returns how long to wait before repeating a load that began at `started`, or `None` if there is no need to.
    ///
    /// A file that changed very recently may have been read half written, or could change again without altering its
    /// stamp.
    pub fn time_to_settle(&self, started: SystemTime) -> Option<Duration> {
        // A missing file may have been removed since it was read, so use its folder's stamp. `UNACCEPTED` is exempt,
        // because it is never removed.
        let own_or_folder_stamp = |(path, stamp): &(PathBuf, Option<FileStamp>)| {
            stamp.or_else(|| FileStamp::of(path.parent().filter(|_| !path.ends_with(UNACCEPTED))?))
        };
        let stamps = self.0.iter().filter_map(own_or_folder_stamp);
        stamps.filter(|stamp| !stamp.had_settled_by(started)).map(|stamp| stamp.tick()).max()
    }

    pub fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, stamp)| FileStamp::of(path) == *stamp)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_file_that_could_be_loaded_counts_as_a_change() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| std::fs::write(root.path().join(".claude").join(name), text).unwrap();
        std::fs::create_dir(root.path().join(".claude")).unwrap();
        for loaded in ["settings.a.json", "preset.yml"] {
            ["debug.log", loaded].into_iter().for_each(|name| write(name, ""));
            let sources = super::Sources::of(root.path(), std::iter::empty());
            write("debug.log", "more");
            assert!(sources.are_unchanged());
            write(loaded, "{}");
            assert!(!sources.are_unchanged());
        }
    }
}
